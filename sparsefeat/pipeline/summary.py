"""The size of the training matrix after each stage of a pipeline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageSize:
    """The training matrix after one stage. `emptied` counts rows that lost every feature there."""

    name: str
    rows: int
    columns: int
    values: int
    emptied: int = 0


class Summary(tuple[StageSize, ...]):
    """The size of the training matrix after each step. It prints as a table."""

    def __repr__(self) -> str:
        table = [("step", "rows", "columns", "stored values", "emptied rows")]
        table += [
            (s.name, f"{s.rows:,}", f"{s.columns:,}", f"{s.values:,}", f"{s.emptied:,}")
            for s in self
        ]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)])
            for name, *cells in table
        )
