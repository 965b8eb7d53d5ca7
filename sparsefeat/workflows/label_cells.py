"""Reading label sets from cells: lists, separated tags, Gmail's header and 0/1 columns."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.arrow import from_label_indicator
from sparsefeat.data.labels import normalize_label
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.io.source import Source
from sparsefeat.workflows.messages import logger

GMAIL_HEADER = "x-gmail-labels"
# Gmail assigns these itself, and they record a message's state or inbox tab.
_GMAIL_SYSTEM_LABEL = re.compile(
    r"inbox|archived|opened|unread|important|starred|sent|drafts?|trash|chats?|snoozed|scheduled"
    r"|category .+|imap_.+",
    re.IGNORECASE,
)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A list as JSON, Python or NumPy writes it into a cell.
_LIST_LITERAL = re.compile(rf"\[\s*(?:(?:{_QUOTED}|-?\d+\b)[,\s]*)*\]")
_LIST_ITEM = re.compile(rf"{_QUOTED}|-?\d+")
# As Stack Exchange exports tags.
_ANGLE_LIST = re.compile(r"(?:<[^<>\s]+>)+")
_NUMBER_WITH_COMMA = re.compile(r"\D{0,4}(?:[\d.]+,\d+|\d{1,3}(?:,\d{3})+(?:\.\d+)?)\D{0,4}")
_SEPARATORS = ("\n", "|", ";", ",", " ")
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "x"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", ""), 0),
    "-1": -1,  # A withheld label.
}
# "very good" beside "good", or a path beside its parent, scores 0.5 in `_score_separator`.
# Each pair has the scores above which cells cause a warning, and above which they are split.
_SCORE_LIMITS = (0.3, 2 / 3)
# Class names often share words, so a space needs more evidence.
_SPACE_SCORE_LIMITS, _MIN_SPACE_CELLS = (0.5, 0.75), 8
# In a small sample few tags recur, so the score is low, but most combinations occur only once.
_SINGLETON_WARNING_SCORE, _MIN_SINGLETON_CELLS = 0.1, 3


@dataclass(frozen=True)
class LabelSetFormat:
    """How label columns become one list column. Lists and list literals need no setting."""

    separator: str | None = None
    indicator_labels: list[str] = field(default_factory=list)  # The label of each 0/1 column.
    is_gmail: bool = False

    @classmethod
    def from_metadata(cls, stored: object) -> LabelSetFormat:
        match stored:
            case {
                "separator": str() | None as separator,
                "indicator_labels": [*labels],
                "is_gmail": bool(is_gmail),
            }:
                return cls(separator, list(map(str, labels)), is_gmail)
        raise InputError(f"Invalid model: metadata_['label_sets'] is {stored!r:.60}.")

    def parse_columns(self, columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ListArray:
        """Return each row's labels as a list of strings, or null for a row without label cells."""
        if self.indicator_labels:
            return self._parse_indicators(columns)
        is_list = pa.types.is_list(columns[0].type)
        if is_list and pa.types.is_nested(columns[0].type.value_type):
            raise InputError("A label must be a value or a list of values, not a list of lists.")
        target = Target.from_arrow(columns[0])
        if is_list and not self.separator:
            return expand_labels(target, lambda item: _trim_tags([item]))
        return expand_labels(target, self._split_cell)

    def _split_cell(self, cell: str) -> list[str]:
        if self.is_gmail:
            return [tag for tag in split_tags(cell, ",") if not _GMAIL_SYSTEM_LABEL.fullmatch(tag)]
        return split_tags(cell, self.separator)

    def _parse_indicators(self, columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ListArray:
        from scipy.sparse import csr_array

        cells = [Target.from_arrow(column.cast(pa.string())) for column in columns]
        flags = np.column_stack(list(map(_parse_flags, cells, self.indicator_labels, strict=True)))
        is_labeled = np.any([column.is_labeled for column in cells], axis=0)
        is_labeled &= (flags >= 0).all(axis=1)
        indicator = csr_array((flags > 0) & is_labeled[:, None])
        return from_label_indicator(indicator, self.indicator_labels, is_labeled)


def resolve_label_set_format(
    source: Source, columns: Sequence[str], separator: str | None
) -> LabelSetFormat | None:
    """Return the format that follows from the options and the schema, if they imply label sets."""
    if len(columns) > 1:
        return LabelSetFormat(indicator_labels=list(columns))
    if columns and separator:
        return LabelSetFormat(separator)
    if list(columns) == [GMAIL_HEADER] and separator is None:
        return LabelSetFormat(is_gmail=True)
    is_list = columns and pa.types.is_list(source.schema.field(columns[0]).type)
    return LabelSetFormat() if is_list else None


def expand_labels(target: Target, convert: Callable[[str], Sequence[str]]) -> pa.ListArray:
    """Return the label sets in which each class of `target` is replaced by `convert(class)`."""
    assert target.classes is not None
    expansions = [convert(name) for name in target.classes.tolist()]
    class_indices = np.repeat(np.arange(len(expansions)), list(map(len, expansions)))
    names = np.array([name for labels in expansions for name in labels], str)
    pairs = Target.from_codes(np.arange(names.size), names)
    by_class = Target.from_label_pairs(class_indices, pairs, len(expansions))
    assert by_class.classes is not None
    indicator = (target.indicator @ by_class.indicator).sorted_indices()
    return from_label_indicator(indicator, by_class.classes.tolist(), target.is_labeled)


def split_tags(cell: str, separator: str | None) -> list[str]:
    """Return the labels in a cell.

    >>> split_tags('work, "tax, 2026",', ","), split_tags("['a', 'b']", None)
    (['work', 'tax, 2026'], ['a', 'b'])
    """
    cell = cell.strip()
    if _LIST_LITERAL.fullmatch(cell):
        tags = list(map(_parse_list_item, _LIST_ITEM.findall(cell)))
    elif _ANGLE_LIST.fullmatch(cell):
        tags = cell[1:-1].split("><")
    elif not separator:
        tags = [cell]
    else:
        cell = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}") else cell
        if '"' in cell and len(separator) == 1 and separator not in '"\r\n':
            line = " ".join(cell.splitlines())
            tags = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
        else:
            tags = cell.split(None if separator == " " else separator)
    return _trim_tags(tags)


def _trim_tags(tags: Sequence[str]) -> list[str]:
    return [" ".join(words) for tag in tags if (words := tag.split())]


def detect_label_set_format(cell_counts: Mapping[str, int]) -> LabelSetFormat | None:
    """Return the format of cells that clearly are lists of tags, and warn of a doubtful case."""
    literals = [c for c in cell_counts if _LIST_LITERAL.fullmatch(c) or _ANGLE_LIST.fullmatch(c)]
    has_several = any(len(split_tags(cell, None)) > 1 for cell in literals)
    if has_several and len(literals) == len(cell_counts):
        return LabelSetFormat()
    doubtful = None
    for separator in _SEPARATORS:
        cells = [cell for cell in cell_counts if separator in cell]
        if all(map(_NUMBER_WITH_COMMA.fullmatch, cells)):
            continue
        score = _score_separator(cell_counts, separator)
        example = max(cells, key=cell_counts.__getitem__)
        counts = [cell_counts[cell] for cell in cells]
        warning_score, split_score = (
            _select_space_limits(counts) if separator == " " else _SCORE_LIMITS
        )
        if score > split_score:
            logger.info(
                "Cells such as %r are read as sets of labels, as with label_separator=%r. "
                "To keep each cell as one class, pass label_separator=''.", example, separator,
            )  # fmt: skip
            return LabelSetFormat(separator)
        if score > warning_score:
            doubtful = doubtful or (example, separator)
    if doubtful:
        emit_warning(
            f"Each cell such as {doubtful[0]!r} is one class. If it lists several labels, pass "
            f"label_separator={doubtful[1]!r}; if not, label_separator='' confirms that."
        )
    return LabelSetFormat() if has_several and not doubtful else None


def _select_space_limits(row_counts: Sequence[int]) -> tuple[float, float]:
    """Return the warning and split scores, given the row count of each cell with a space."""
    warning_score, split_score = _SPACE_SCORE_LIMITS
    if len(row_counts) < _MIN_SPACE_CELLS:
        warning_score, split_score = split_score, math.inf
    if row_counts.count(1) >= max(_MIN_SINGLETON_CELLS, sum(row_counts) / 2):
        warning_score = _SINGLETON_WARNING_SCORE
    return warning_score, split_score


def find_known_separator(cells: Sequence[str], classes: Sequence[str]) -> str | None:
    """Return the separator that splits the most `cells` into a model's `classes`, if any does."""
    keys = set(map(normalize_label, classes))
    separators = [s for s in _SEPARATORS if not any(s in name for name in classes)]
    counts = Counter(
        separator
        for cell in cells
        for separator in separators
        if separator in cell and keys.issuperset(map(normalize_label, split_tags(cell, separator)))
    )
    return max(counts, key=counts.__getitem__, default=None)


def _score_separator(cell_counts: Mapping[str, int], separator: str) -> float:
    """Return the fraction of the items of lists that occur alone, or both first and later.

    Tags combine freely. The parts of a name, an address or a path keep their position.
    """
    alone, first, later, list_items = set[str](), set[str](), set[str](), Counter[str]()
    for cell, count in cell_counts.items():
        if len(tags := split_tags(cell.casefold(), separator)) < 2:
            alone.update(tags)
            continue
        first.add(tags[0])
        later.update(tags[1:])
        list_items.update(dict.fromkeys(tags, count))
    return sum(list_items[tag] for tag in alone | (first & later)) / max(list_items.total(), 1)


def _parse_list_item(item: str) -> str:
    if item[0] not in "'\"":
        return item
    text = item[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    # JSON escapes a character outside the basic plane as two surrogates.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _parse_flags(cells: Target, column: str) -> Array:
    assert cells.classes is not None
    keys = list(map(normalize_label, cells.classes.tolist()))
    if invalid := [key for key in keys if key not in _FLAGS]:
        raise InputError(
            f"With several columns in label=, each must hold 0 or 1, but {column!r} has "
            f"{invalid[0][:40]!r}. For such columns, train one model each, and pass the others "
            "to ignore=."
        )
    flags: Array = np.array([*(_FLAGS[key] for key in keys), 0], np.int8)[cells.values]
    return flags
