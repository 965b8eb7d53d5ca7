"""Diagnostics and progress of a read."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sparsefeat.errors import InputError


class Problem(NamedTuple):
    """Input that was skipped, repaired or guessed. `line` is 1-based."""

    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        location = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{location}: {self.cause}"

    def to_error(self) -> InputError:
        return InputError(str(self))


@dataclass
class ReadLog:
    """The problems and the progress of one pass over the input."""

    problems: list[Problem] = field(default_factory=list)
    bytes_read: int = 0
    _reported: set[tuple[str, str]] = field(default_factory=set)

    def report(self, file: object, cause: str, line: int | None = None) -> None:
        """Record a problem with `file`, which is a listed file or a path."""
        self.problems.append(Problem(str(file), line, cause))

    def report_once(self, file: object, cause: str, line: int | None = None) -> None:
        if (str(file), cause) not in self._reported:
            self._reported.add((str(file), cause))
            self.report(file, cause, line)
