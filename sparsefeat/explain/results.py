"""What an `Explainer` returns. Each prints as a table with escaped names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# Controls, line breaks, direction overrides and lone surrogates. Joiners are part of words.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_NAME_LENGTH = 80
_MAX_NAMES = 5


def escape_control_characters(value: object, max_length: int | None = None) -> str:
    r"""Escape terminal control and text direction characters, and truncate to `max_length`.

    >>> print(escape_control_characters("\x1b[2Jinvoice\u202efdp.exe"))
    \x1b[2Jinvoice\u202efdp.exe
    """
    text = str(value)
    text = text if max_length is None or len(text) <= max_length else text[: max_length - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def mark_trailing_space(name: str) -> str:
    """Make a final space visible, which in a character n-gram is the end of a word.

    >>> mark_trailing_space("CHARNGRAM:who ")
    'CHARNGRAM:who␣'
    """
    return f"{name[:-1]}␣" if name.endswith(" ") else name


@dataclass(frozen=True)
class Feature:
    """A column with its weight, and each name in it with the number of rows that had it.

    `name` is the most frequent of them, or where none is known the template and hashed column.
    """

    column: int
    weight: float
    name: str
    names: dict[str, int]

    def format_names(self) -> str:
        """Return the names with their counts, so that a collision shows."""
        pairs = list(self.names.items()) or [(self.name, 0)]
        descriptions = [
            escape_control_characters(mark_trailing_space(name), _MAX_NAME_LENGTH)
            + (f" ({rows:,})" if rows else "")
            for name, rows in pairs[:_MAX_NAMES]
        ]
        n_omitted = len(pairs) - _MAX_NAMES
        return " | ".join(descriptions) + (f" | and {n_omitted:,} more" if n_omitted > 0 else "")


class TopFeatures(dict[Any, list[Feature]]):
    """Each class's features, strongest first. A regression has "higher" and "lower"."""

    def __repr__(self) -> str:
        def format_section(label: Any, features: list[Feature]) -> str:
            rows = [(f"{f.weight:+.4g}", str(f.column), f.format_names()) for f in features]
            table = _format_table(("weight", "column", "names (rows)"), rows)
            return f"{escape_control_characters(label)}\n{table}"

        return "\n\n".join(format_section(*pair) for pair in self.items())


class NameTable(dict[int, dict[str, int]]):
    """Column -> name -> the number of rows that had it, most frequent first."""

    def __repr__(self) -> str:
        rows = [
            (str(column), f"{count:,}", escape_control_characters(name))
            for column, names in self.items()
            for name, count in names.items()
        ]
        return _format_table(("column", "rows", "name"), rows)


class Contribution(NamedTuple):
    """`amount` is `value * weight`. The intercept and the absent features have no column."""

    name: str
    amount: float
    value: float
    weight: float
    column: int | None


@dataclass(frozen=True, repr=False)
class Explanation:
    """One record's score for `label`, less that for `against`, as the sum of its contributions.

    The contributions are in order of size. In a regression both classes are None.
    `probability` is that of `label`, or None if the model has no `predict_proba`.
    """

    label: Any
    against: Any
    score: float
    contributions: list[Contribution]
    probability: float | None = None

    def by_name(self) -> dict[str, float]:
        """Return name -> amount, added up where several templates give one name."""
        amounts: dict[str, float] = {}
        for contribution in self.contributions:
            amounts[contribution.name] = amounts.get(contribution.name, 0.0) + contribution.amount
        return amounts

    def format_table(self, top: int = 10) -> str:
        """Return the `top` largest contributions, and one line for all the others."""
        rows = [
            (
                f"{c.amount:+.4f}",
                f"{c.value:.4g}",
                f"{c.weight:+.4g}",
                escape_control_characters(mark_trailing_space(c.name), _MAX_NAME_LENGTH),
            )
            for c in self.contributions[:top]
        ]
        if omitted := self.contributions[top:]:
            rows.append(
                (f"{sum(c.amount for c in omitted):+.4f}", "", "", f"({len(omitted):,} more)")
            )
        title = "estimate" if self.label is None else escape_control_characters(self.label)
        if self.against is not None:
            title += f" against {escape_control_characters(self.against)}"
        title += f": {self.score:+.4f}"
        if self.probability is not None:
            title += f" (probability {self.probability:.1%})"
        return f"{title}\n{_format_table(('contribution', 'value', 'weight', 'name'), rows)}"

    def __repr__(self) -> str:
        return self.format_table()


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Align the numbers to the right, and leave the last column, of names, as it is."""
    lines = [header, *rows]
    widths = [max(len(line[index]) for line in lines) for index in range(len(header) - 1)]
    return "\n".join(
        "  ".join([*map(str.rjust, line[:-1], widths, strict=True), line[-1]]) for line in lines
    )
