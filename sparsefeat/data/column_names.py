"""Normalizing and deduplicating column names."""

import unicodedata
from collections.abc import Iterable


def normalize_column_name(name: object) -> str:
    """Return the canonical column name: lower case, NFC, with whitespace collapsed."""
    text = str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join(text.lower().split())


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return the normalized names, with the suffix `_2`, `_3` and so on for duplicates."""
    normalized = [normalize_column_name(name) for name in names]
    if len(set(normalized)) == len(normalized):
        return normalized
    used_names, occurrences, unique_names = set(normalized), dict.fromkeys(normalized, 0), []
    for name in normalized:
        occurrences[name] += 1
        while occurrences[name] > 1 and f"{name}_{occurrences[name]}" in used_names:
            occurrences[name] += 1
        unique_names.append(f"{name}_{occurrences[name]}" if occurrences[name] > 1 else name)
        used_names.add(unique_names[-1])
    return unique_names
