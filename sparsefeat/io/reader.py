"""The `Reader` interface that every format implements, and the row blocks that it yields."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat import limits
from sparsefeat.data.arrow import CellSpans, from_strings, wrap_numpy_array
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.errors import InputError, LimitError
from sparsefeat.io.filesystem.files import InputFile
from sparsefeat.io.numbers import ParsedNumbers, parse_cells
from sparsefeat.io.problems import Problem, ReadLog

BLOCK_BYTES = 2**22


@dataclass
class RowBlock:
    """Consecutive rows of one file, before conversion to the schema."""

    file: InputFile
    columns: Mapping[str, pa.Array]
    row_count: int
    # The 1-based index in the file, counting data rows only.
    first_row: int = 1
    # Maps a row index to its line number. Only called for messages, so it may be slow.
    get_line: Callable[[int], int | None] = lambda row: None
    # The string columns that may be numeric.
    untyped: Collection[str] = ()
    # True if semicolons separate the cells, which suggests that "." separates thousands.
    has_ambiguous_points: bool = False
    # The columns in which "." is the decimal mark, whatever the other columns use.
    point_columns: Collection[str] = ()
    is_last: bool = False
    _parse_cache: tuple[Sequence[str], ParsedNumbers] | None = field(default=None, repr=False)

    @cached_property
    def string_columns(self) -> Collection[str]:
        """The names of the string columns."""
        return {name: None for name, array in self.columns.items() if array.type == pa.string()}

    @property
    def nbytes(self) -> int:
        """The memory size of the rows."""
        return sum(array.nbytes for array in self.columns.values())

    @property
    def input_bytes(self) -> int:
        """The approximate size of the rows in the input."""
        return max(self.row_count, self.nbytes)

    def locate_problem(self, row: int, cause: str) -> Problem:
        return Problem(self.file.display_path, self.get_line(row), cause)

    def parse_columns(self, names: Sequence[str]) -> ParsedNumbers:
        """Parse string columns in one call, as tables can be wide, into one row per column."""
        if self._parse_cache is None or self._parse_cache[0] != names:
            self._parse_cache = names, self.parse_first_rows(names, self.row_count)
        return self._parse_cache[1]

    def parse_first_rows(self, names: Sequence[str], row_count: int) -> ParsedNumbers:
        parsed = parse_cells(self._select_cells(names, row_count))
        return ParsedNumbers(*(flat.reshape(len(names), -1) for flat in parsed))

    def _select_cells(self, names: Sequence[str], row_count: int) -> CellSpans:
        arrays = [self.columns[name][:row_count] for name in names]
        return CellSpans.from_arrow(pa.concat_arrays(arrays))


class CellColumns(Mapping[str, pa.Array]):
    """Cells as Arrow string columns, built lazily: numeric columns never need one."""

    def __init__(self, cells: CellSpans, indices: Mapping[str, int]) -> None:
        self.cells, self.indices = cells, indices
        self._arrays: dict[str, pa.Array] = {}

    def __getitem__(self, name: str) -> pa.Array:
        if name not in self._arrays:
            self._arrays[name] = self.cells.pick(np.s_[:, self.indices[name]]).to_arrow()
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.indices

    def __iter__(self) -> Iterator[str]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)


class CellBlock(RowBlock):
    """Rows of delimited text."""

    columns: CellColumns

    @cached_property
    def string_columns(self) -> Collection[str]:
        return self.columns.indices

    @property
    def nbytes(self) -> int:
        return self.input_bytes + 2 * self.columns.cells.starts.nbytes

    @property
    def input_bytes(self) -> int:
        # Half of the text buffer is scratch space.
        return self.columns.cells.text.size // 2

    def _select_cells(self, names: Sequence[str], row_count: int) -> CellSpans:
        indices = [self.columns.indices[name] for name in names]
        return self.columns.cells.pick(np.s_[:row_count, indices])


class Reader(ABC):
    """A picklable range of the input that can be read independently, in any process."""

    # "mail", "text" or "table". Only a table needs type inference.
    kind: ClassVar[str] = "table"
    # Whether rows may have columns that `columns` does not list.
    has_dynamic_columns: ClassVar[bool] = False
    is_parsed_in_python: ClassVar[bool] = False
    # Whether the first block can cost as much as the whole file, so it is worth caching.
    is_loaded_whole: ClassVar[bool] = False

    @property
    @abstractmethod
    def files(self) -> Sequence[InputFile]: ...

    @property
    def first_file(self) -> InputFile:
        return self.files[0]

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The size in storage, in bytes."""

    @abstractmethod
    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]: ...

    def split_by_size(self, target_bytes: int) -> Sequence[Reader]:
        """Return readers of about `target_bytes` each, which together yield the same rows."""
        return [self]


@dataclass(frozen=True, kw_only=True)
class FileReader(Reader):
    """A reader of one file, or of the range of it that starts at row `first_row`."""

    file: InputFile
    first_row: int = 1

    @property
    def files(self) -> Sequence[InputFile]:
        return [self.file]

    @property
    def size(self) -> int:
        return self.file.size


def build_row_ids(file: InputFile, first_row: int, row_count: int) -> pa.Array:
    """Return the ids `name:first_row` and onward."""
    row_numbers = wrap_numpy_array(np.arange(first_row, first_row + row_count)).cast(pa.string())
    return pc.binary_replace_slice(row_numbers, 0, 0, f"{file.name}:")


def build_partition_block(block: RowBlock) -> RowBlock:
    """Return one row with the values of the Hive directories `key=value` that `block` lacks."""
    pairs = (unquote(name).partition("=") for name in block.file.name.split("/")[:-1])
    columns = {
        name: from_strings([None if value == "__HIVE_DEFAULT_PARTITION__" else value])
        for key, equals, value in pairs
        if key and equals and (name := normalize_column_name(key)) not in block.columns
    }
    return RowBlock(block.file, columns, 1, untyped=columns)


def list_path_columns(files: Sequence[InputFile]) -> tuple[str, ...]:
    """Return which of the columns `label` and `user` the file paths provide."""
    has_label, has_user = any(file.label for file in files), any(file.user for file in files)
    return ("label",) * has_label + ("user",) * has_user


def select_table(file: InputFile, names: Sequence[str], table: str | None) -> str:
    """Return the sheet or the JSON key that `table` names, or the only one."""
    if table in names or (table is None and len(names) == 1):
        return table or names[0]
    raise InputError(f"{file} has the tables {list(names[:20])}. Name one with table=.")


def check_shape(file: InputFile, row_count: int, column_count: int) -> None:
    """Raise `LimitError` for a block that would expand to a huge, almost empty table."""
    if column_count > limits.TABLE_COLUMNS:
        raise LimitError(f"{file} has more than {limits.TABLE_COLUMNS:,} columns, the limit.")
    if row_count * column_count > limits.BATCH_CELLS:
        raise LimitError(
            f"{file} has {row_count:,} rows in a few megabytes that leave nearly all of "
            f"{column_count:,} columns empty; the limit is {limits.BATCH_CELLS:,} such cells. "
            "Put sparse values into one list or text column."
        )
