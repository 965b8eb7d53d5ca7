"""Schema inference: which columns the input has, and which of them are numeric."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.io.numbers import EXACT_INTEGER_LIMIT, list_units
from sparsefeat.io.options import TEXT_COLUMNS, ReadOptions
from sparsefeat.io.problems import Problem, ReadLog
from sparsefeat.io.reader import CellBlock, Reader, RowBlock, build_partition_block
from sparsefeat.io.schema import ColumnSpec, ReadSchema, is_list, is_numeric
from sparsefeat.kernels.decimals import COMMA, FORMATTED, IDENTIFIER, NUMBER, POINT, WORD

# Types are inferred from this many bytes of input.
INFERENCE_BYTES = 2**26
# Input of up to this size in memory is cached, so that it is parsed only once.
_CACHE_BYTES = 2**27
_PROBE_ROWS = 16
_DECIMAL_MARKS = {0: "", POINT: ".", COMMA: ",", POINT | COMMA: "both"}


@dataclass
class InferenceResult:
    """The schema, the problems of inferring it, and the row blocks if the input is small."""

    schema: ReadSchema
    inference_problems: list[Problem]
    cached_blocks: list[RowBlock] | None
    read_problems: list[Problem]


def infer_schema(readers: Sequence[Reader], options: ReadOptions) -> InferenceResult:
    statistics = _TypeStatistics({**dict.fromkeys(TEXT_COLUMNS, "text"), **options.types})
    log, cached_blocks, input_bytes, cached_bytes, saw_all_keys = ReadLog(), [], 0, 0, True
    is_cached = sum(reader.size for reader in readers) <= INFERENCE_BYTES
    for reader in readers:
        has_new_columns = any(name not in statistics.flags for name in reader.columns)
        statistics.declare_columns(reader.columns)
        has_types = reader.kind == "table" or reader.has_dynamic_columns
        if not has_types or (input_bytes >= INFERENCE_BYTES and not has_new_columns):
            is_cached, saw_all_keys = False, saw_all_keys and not reader.has_dynamic_columns
            continue
        for block in reader.iter_blocks(log):
            statistics.add_block(block)
            statistics.add_block(build_partition_block(block))
            input_bytes, cached_bytes = input_bytes + block.input_bytes, cached_bytes + block.nbytes
            is_cached &= cached_bytes <= _CACHE_BYTES
            cached_blocks += [block] if is_cached else []
            if is_cached and reader.is_loaded_whole:
                continue
            is_inconclusive = reader.has_dynamic_columns or not block.row_count
            needs_more_rows = is_inconclusive or statistics.list_undecided_columns(block)
            if not block.is_last and (input_bytes >= INFERENCE_BYTES or not needs_more_rows):
                is_cached, saw_all_keys = False, saw_all_keys and not reader.has_dynamic_columns
                break
    if any(reader.first_file.user for reader in readers):
        statistics.declare_columns(["user"])
    if not saw_all_keys:
        statistics.declare_columns(list(options.types))
    problems = statistics.problems + _find_missing_columns(readers)
    schema = statistics.build_schema(options)
    return InferenceResult(schema, problems, cached_blocks if is_cached else None, log.problems)


@dataclass
class _TypeStatistics:
    user_types: Mapping[str, str]
    # Per column: the union of its cell flags, and its list nesting depth.
    flags: dict[str, int] = field(default_factory=dict)
    depths: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    # Per file and column: the decimal marks that occur unambiguously.
    marks: dict[str, dict[str, int]] = field(default_factory=dict)
    number_counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    units: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    problems: list[Problem] = field(default_factory=list)

    def declare_columns(self, names: Sequence[str]) -> None:
        for name in names:
            self.flags.setdefault(name, 0)

    def list_undecided_columns(self, block: RowBlock) -> list[str]:
        """Return the block's string columns that may still turn out to be numbers."""
        return [
            name
            for name in block.string_columns
            if (
                self.user_types[name] == "number"
                if name in self.user_types
                else name in block.untyped and not self.flags[name] & (WORD | IDENTIFIER)
            )
        ]

    def add_block(self, block: RowBlock) -> None:
        self.declare_columns(list(block.columns))
        self.marks.setdefault(block.file.name, {})
        for name in block.columns:
            if name not in block.untyped or name not in block.string_columns:
                self._add_typed_column(name, block.columns[name])
        if not block.row_count or not (names := self.list_undecided_columns(block)):
            return
        # Probing the first rows avoids parsing entire text columns.
        word_counts = (block.parse_first_rows(names, _PROBE_ROWS).flags & WORD > 0).sum(axis=1)
        for index in np.flatnonzero(word_counts > _PROBE_ROWS // 2):
            self.flags[names[index]] |= WORD
        if names := self.list_undecided_columns(block):
            self._add_cells(block, names)

    def _add_typed_column(self, name: str, array: pa.Array) -> None:
        depth = 0
        while is_list(array.type):
            array, depth = array.flatten(), depth + 1
        self.depths[name] = max(self.depths[name], depth)
        if pa.types.is_integer(array.type) or (
            pa.types.is_decimal(array.type) and not array.type.scale
        ):
            extremes = pc.min_max(array).as_py().values()
            is_exact = all(abs(value or 0) < EXACT_INTEGER_LIMIT for value in extremes)
            self.flags[name] |= NUMBER if is_exact else IDENTIFIER
        elif is_numeric(array.type):
            self.flags[name] |= NUMBER
        elif array.null_count < len(array):
            self.flags[name] |= WORD

    def _add_cells(self, block: RowBlock, names: list[str]) -> None:
        flags = block.parse_columns(names).flags
        marks = self.marks[block.file.name]
        block_flags = 0 if isinstance(block, CellBlock) else FORMATTED
        unions = np.bitwise_or.reduce(flags, axis=1).tolist()
        counts = np.count_nonzero(flags & NUMBER, axis=1).tolist()
        for name, row_flags, union, count in zip(names, flags, unions, counts, strict=True):
            self.flags[name] |= union | block_flags
            self.number_counts[name] += count
            marks[name] = marks.get(name, 0) | union & (POINT | COMMA)
            if union & WORD and name not in self.user_types:
                rows = np.flatnonzero(row_flags & WORD).tolist()
                if self.number_counts[name] >= max(3, 9 * (len(rows) - 1)):
                    cause = (
                        f"Column {name!r} is read as text, because of "
                        f"{block.columns[name][rows[0]].as_py()[:40]!r} among its numbers. "
                        f"Set types={ {name: 'number'} } to read such cells as missing values."
                    )
                    self.problems.append(block.locate_problem(rows[0], cause))
            elif union & FORMATTED and name not in self.user_types:
                self.units[name] |= list_units(block.columns[name])
                if len(units := sorted(self.units[name])) > 1:
                    self.flags[name] |= WORD
                    cause = f"Column {name!r} is read as text, because it mixes the units {units}."
                    self.problems.append(Problem(block.file.display_path, None, cause))

    def build_schema(self, options: ReadOptions) -> ReadSchema:
        self.declare_columns(["id"])
        columns = {}
        for name, flags in self.flags.items():
            inferred_type = "number" if flags & (NUMBER | WORD | IDENTIFIER) == NUMBER else "text"
            depth = 0 if name == "id" else self.depths[name]
            column_type = self.user_types.get(name, inferred_type)
            is_formatted = bool(flags & FORMATTED)
            columns[name] = ColumnSpec(column_type, depth, name in self.user_types, is_formatted)
        if options.decimal:
            return ReadSchema(columns, {}, options.decimal)
        marks, all_marks = {}, 0
        for file, by_column in self.marks.items():
            names = [
                name for name in by_column if by_column[name] and columns[name].type == "number"
            ]
            file_marks = int(np.bitwise_or.reduce([0, *(by_column[name] for name in names)]))
            all_marks |= file_marks
            marks[file, ""] = _DECIMAL_MARKS[file_marks]
            if file_marks == POINT | COMMA:
                marks |= {(file, name): _DECIMAL_MARKS[by_column[name]] for name in names}
        return ReadSchema(columns, marks, _DECIMAL_MARKS[all_marks])


def _find_missing_columns(readers: Sequence[Reader]) -> list[Problem]:
    """Return a problem for each table that lacks columns which other tables have."""
    tables = [item for item in readers if item.kind == "table" and not item.has_dynamic_columns]
    all_columns = dict.fromkeys(name for table in tables for name in table.columns if name != "id")
    log = ReadLog()
    for table in tables:
        columns = set(table.columns)
        if missing := [repr(name) for name in all_columns if name not in columns]:
            cause = f"It lacks {', '.join(missing[:10])}, which other files have"
            log.report(table.first_file, f"{cause}; those values are missing.")
    return log.problems
