"""The validated options of `read`."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sparsefeat.errors import SpecError, suggest_name

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "workbook")
FORMATS = ("mail", "mbox", "text", "lines", "fasttext", *TABLE_FORMATS)
# These columns are never inferred as numbers; only `types` overrides that.
TEXT_COLUMNS = ("id", "label", "user", "text")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    names: tuple[str, ...] | None = None
    headers: tuple[str, ...] = ()
    users: bool | Literal["each"] = False
    types: Mapping[str, str] = field(default_factory=dict)
    has_header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    table: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise SpecError(f"Unknown format {self.format!r}. {suggest_name(self.format, FORMATS)}")
        for name, column_type in self.types.items():
            if column_type not in ("text", "number") or (name, column_type) == ("id", "number"):
                allowed = "'text'" if name == "id" else "'text' or 'number'"
                raise SpecError(f"The type of {name!r} must be {allowed}, not {column_type!r}.")
        if self.users not in (False, True, "each"):
            raise SpecError(f"users= must be True, False or 'each', not {self.users!r}.")
        if self.decimal not in (None, ".", ","):
            raise SpecError(f"decimal= must be '.' or ',', not {self.decimal!r}.")
        separator = self.separator
        if separator is not None and not (
            len(separator) == 1 and separator.isascii() and separator not in '"\r\n\0 '
        ):
            raise SpecError(
                "separator= must be one ASCII character other than a quote, a space or a "
                f"line break, not {separator!r}."
            )
        names = self.names or ()
        if not (all(names) and len(set(names)) == len(names)):
            raise SpecError(f"names= must be non-empty and distinct, not {list(names)}.")

    @property
    def known_names(self) -> frozenset[str]:
        """The names by which a header row is recognized."""
        return frozenset([*TEXT_COLUMNS, *self.types, *(self.names or ())])


def normalize_codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except LookupError, ValueError:
        raise SpecError(
            f"Unknown encoding {encoding!r}. Use a name such as 'utf-8' or 'cp1252'."
        ) from None
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    # A byte-order mark overrides this; without one, such files come from Windows.
    return f"{name}-le" if name in ("utf-16", "utf-32") else name
