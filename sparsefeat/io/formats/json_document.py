"""The reader of a file that is one JSON array or object."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.errors import InputError
from sparsefeat.io.filesystem.labels import DATASET_SPLIT
from sparsefeat.io.formats.jsonl import JsonLinesReader, decode_json
from sparsefeat.io.formats.text_reader import TextChunk
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import RowBlock, select_table


@dataclass(frozen=True, kw_only=True)
class JsonDocumentReader(JsonLinesReader):
    """An array of rows, an object of columns, of rows by id or of tables, or one record."""

    table: str | None
    names: tuple[str, ...] | None
    known_names: frozenset[str] = field(repr=False)

    def find_last_record(self, data: bytes) -> int:
        return 0

    def split_by_size(self, target_bytes: int) -> Sequence[Self]:
        return [self]

    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock:
        try:
            records = self._list_records(decode_json(chunk.data.decode()), self.names)
        except InputError:
            raise
        except (RecursionError, ValueError) as error:
            cause = "is neither JSON Lines nor one JSON array or object"
            raise InputError(f"{self.file} {cause}: {error}.") from None
        return replace(self._build_mixed_block(records), is_last=True)

    def _list_records(self, value: Any, names: Sequence[str] | None) -> list[dict[str, Any]]:
        if not isinstance(value, dict):
            rows = value if isinstance(value, list) else [value]
            return [_convert_row(row, names) for row in rows]
        if value.keys() - {"index"} == {"columns", "data"} and _is_column(value["columns"]):
            return self._list_records(value["data"], list(map(str, value["columns"])))
        keys = {normalize_column_name(key) for key in value}
        is_record = "train" not in keys and not keys.isdisjoint(self.known_names - {"id"})
        tables = [key for key, item in value.items() if _is_table(key, item)]
        if value and not tables and all(map(_is_column, value.values())):
            # pandas keys each column's cells by the row index.
            columns = [list(c.values()) if isinstance(c, dict) else c for c in value.values()]
            if len(set(map(len, columns))) == 1:
                return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
            tables = list(value)
        if tables and (not is_record or self.table in tables):
            # A wrapper, as in {"data": {"train": ...}}, needs no name.
            is_wrapper = len(tables) == 1 and isinstance(value[tables[0]], dict)
            name = tables[0] if is_wrapper else select_table(self.file, tables, self.table)
            return self._list_records(value[name], names)
        if len(value) > 1 and not is_record and all(isinstance(r, dict) for r in value.values()):
            return [{"id": key, **row} for key, row in value.items()]
        return [value]


def _is_table(key: str, value: object) -> bool:
    is_split = DATASET_SPLIT.fullmatch(key) is not None
    if isinstance(value, dict):
        return is_split or isinstance(value.get("train"), list | dict)
    return isinstance(value, list) and (is_split or isinstance(next(iter(value), 0), list | dict))


def _is_column(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and all(map(str.isdigit, value)))


def _convert_row(row: object, names: Sequence[str] | None) -> dict[str, Any]:
    if isinstance(row, list):
        return dict(zip(names or map(str, range(1, len(row) + 1)), row, strict=True))
    return row if isinstance(row, dict) else {"text": row}
