"""`Source`, the re-iterable record batches that `read` returns, and its `Split` objects."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat

import pyarrow as pa

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.columns import TypedSource
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.io.filesystem.files import InputFile, check_unchanged, closing_archive
from sparsefeat.io.inference import InferenceResult, infer_schema
from sparsefeat.io.options import ReadOptions
from sparsefeat.io.problems import Problem, ReadLog
from sparsefeat.io.reader import Reader
from sparsefeat.io.schema import ColumnSpec, ReadSchema

_WORD_SEPARATORS = re.compile(r"[-_ ]")


class Split:
    """A range of a `Source` that is cheap to pickle and can be read in any process.

    Iterating yields `pyarrow.RecordBatch` objects of a few megabytes, all of one schema.

    Attributes
    ----------
    kind : {"mail", "text", "table"}
    total_bytes : int
        The size in storage, which `bytes_read` reaches at the end of a pass.
    """

    def __init__(
        self, readers: Sequence[Reader], read_schema: ReadSchema, problems: Sequence[Problem]
    ) -> None:
        self._set_readers(readers, problems)
        self._read_schema = read_schema

    def _set_readers(self, readers: Sequence[Reader], problems: Sequence[Problem]) -> None:
        self._readers, self._initial_problems = tuple(readers), tuple(problems)
        self._log = ReadLog()
        self.kind = readers[0].kind if readers else "text"
        self.total_bytes = sum(reader.size for reader in readers)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        log = self._log = ReadLog()
        with closing_archive():
            for reader in self._readers:
                end = log.bytes_read + reader.size
                # A loop variable would retain a second copy of a long record.
                blocks = filter(lambda block: block.row_count, reader.iter_blocks(log))
                yield from map(self._read_schema.convert_block, blocks, repeat(log))
                log.bytes_read = end

    def table(self) -> pa.Table:
        """Return all the rows as one `pyarrow.Table`."""
        return pa.Table.from_batches(list(self), self.schema)

    @property
    def schema(self) -> pa.Schema:
        """The `pyarrow.Schema` of every batch."""
        return self._read_schema.schema

    @property
    def columns(self) -> list[str]:
        return list(self._read_schema.columns)

    @property
    def problems(self) -> list[Problem]:
        """The input that was skipped, repaired or guessed so far in the latest pass."""
        return [*self._initial_problems, *self._log.problems]

    @property
    def bytes_read(self) -> int:
        """The progress of the latest pass, out of `total_bytes`."""
        return min(self._log.bytes_read, self.total_bytes)

    @property
    def fingerprint(self) -> str:
        """A digest of the paths, sizes, modification times, ranges and read options."""
        return hashlib.sha256(ascii((self._readers, self._read_schema)).encode()).hexdigest()

    @property
    def files(self) -> list[InputFile]:
        """The files and archive members that are read, in order."""
        return list(dict.fromkeys(file for reader in self._readers for file in reader.files))

    @property
    def is_parsed_in_python(self) -> bool:
        """Whether documents are parsed one by one under the GIL, so that threads do not help."""
        return any(reader.is_parsed_in_python for reader in self._readers)

    def check_files_visible(self) -> None:
        """Raise `InputError` if this process sees none of the files of a reader.

        A reader would skip such files one by one and yield no rows.
        """
        for reader in self._readers:
            if reader.files and not any(os.path.exists(file.path) for file in reader.files):
                raise InputError(
                    f"{reader.first_file.path} was deleted, or a worker cannot see it. Every "
                    "worker needs the input on shared storage, at the driver's absolute path."
                )

    def check_files_unchanged(self) -> None:
        """Raise `InputError` if a file was modified after `read` listed it."""
        for file in {file.path: file for file in self.files}.values():
            # The reader reports a deleted file as a problem.
            with suppress(OSError):
                check_unchanged(file)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.kind}, {self.total_bytes:,} bytes>"


class Source(Split, TypedSource):
    """The rows of files, as `read` returns them.

    Iterating yields `pyarrow.RecordBatch` objects of a few megabytes, all of one schema, and
    reads the files anew each time. Column names are in lower case.

    Attributes
    ----------
    kind : {"mail", "text", "table"}
    total_bytes : int
        The size in storage, which `bytes_read` reaches at the end of a pass.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "shop.csv")
    ...     _ = path.write_text("Zip;Price\\n10115;2,50\\n")
    ...     source = sf.read(path)
    ...     source.types
    ...     source.with_types({source.resolve("ZIP"): "text"}).table().to_pylist()
    {'zip': 'number', 'price': 'number', 'id': 'text'}
    [{'zip': '10115', 'price': 2.5, 'id': 'shop.csv:1'}]
    """

    def __init__(
        self,
        readers: Sequence[Reader],
        options: ReadOptions,
        problems: Sequence[Problem],
        spool: object,
    ) -> None:
        self._set_readers(readers, problems)
        # The temporary copy of standard input is deleted with the last source that references it.
        self._options, self._spool = options, spool

    @cached_property
    def _inference(self) -> InferenceResult:
        with closing_archive():
            return infer_schema(self._readers, self._options)

    @property
    def _read_schema(self) -> ReadSchema:  # type: ignore[override]
        return self._inference.schema

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        # The cache serves one pass: keeping it would triple the memory of a loaded table.
        blocks, self._inference.cached_blocks = self._inference.cached_blocks, None
        if blocks is None:
            yield from super().__iter__()
            return
        log = self._log = ReadLog(list(self._inference.read_problems))
        total_count = len(blocks)
        while blocks:
            block = blocks.pop(0)
            log.bytes_read = self.total_bytes * (total_count - len(blocks)) // total_count
            if block.row_count:
                yield self._read_schema.convert_block(block, log)
        log.bytes_read = self.total_bytes

    def __getstate__(self) -> dict[str, object]:
        inference = replace(self._inference, cached_blocks=None, read_problems=[])
        return {**self.__dict__, "_inference": inference, "_spool": None}

    @property
    def problems(self) -> list[Problem]:
        """The input that was skipped, repaired or guessed so far in the latest pass."""
        return [*self._initial_problems, *self._inference.inference_problems, *self._log.problems]

    @property
    def types(self) -> dict[str, str]:
        """The type of each column, "text" or "number". Pass it to `read` for a test file."""
        return {name: column.type for name, column in self._read_schema.columns.items()}

    def with_types(self, types: Mapping[str | int, str]) -> Source:
        """Return the same input with these columns, by name or number, as "text" or "number"."""
        new_types = {self.resolve(column): kind for column, kind in types.items()}
        options = replace(self._options, types={**self._options.types, **new_types})
        return Source(self._readers, options, self._initial_problems, self._spool)

    def preserve_text(self, names: Collection[str]) -> Source:
        """Return the input with the amounts and quoted numbers in these columns as written."""
        columns = self._read_schema.columns
        types: dict[str | int, str] = {
            name: "text"
            for name in names
            if name in columns and columns[name] == ColumnSpec("number", 0, False, True)
        }
        return self.with_types(types) if types else self

    def resolve(self, column: str | int) -> str:
        """Return the canonical name of a column, specified by name or by 1-based number."""
        name, columns = normalize_column_name(column), self.columns
        if name in columns and not isinstance(column, int):
            return name
        if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(columns):
            return columns[int(name) - 1]
        compact_name = _WORD_SEPARATORS.sub("", name)
        matches = [other for other in columns if _WORD_SEPARATORS.sub("", other) == compact_name]
        if len(matches) == 1:
            return matches[0]
        hint = suggest_name(name, columns)
        if columns[0] == "1":
            hint = "It has no header, so use the 1-based column number, or set names=."
        display_path = self._readers[0].first_file.display_path if self._readers else "The input"
        raise InputError(f"{display_path} has no column {column!r}. {hint}")

    def splits(self, target_bytes: int) -> list[Split]:
        """Return splits of about `target_bytes` each, whose rows in order are this source's.

        Large files are scanned once, to find record boundaries and number the rows. A compressed
        stream cannot be split. The first split has the problems that belong to no row. Splits
        of standard input can be read only on this machine, and while this source exists.
        """
        if target_bytes < 1:
            raise SpecError(f"target_bytes must be at least 1, not {target_bytes!r}.")
        groups: list[list[Reader]] = []
        size = target_bytes
        with closing_archive():
            ranges = (reader.split_by_size(target_bytes) for reader in self._readers)
            for subreader in chain.from_iterable(ranges):
                if size + subreader.size > target_bytes or not groups:
                    groups.append([])
                    size = 0
                groups[-1].append(subreader)
                size += subreader.size
        problems = [*self._initial_problems, *self._inference.inference_problems]
        return [
            Split(group, self._read_schema, () if index else problems)
            for index, group in enumerate(groups)
        ]
