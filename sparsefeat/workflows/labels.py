"""Class names: merging the variants of a label, and detecting hierarchy paths."""

from collections import Counter
from collections.abc import Sequence

from sparsefeat.data.labels import normalize_label
from sparsefeat.data.target import Target
from sparsefeat.io.filesystem.labels import is_partition_name
from sparsefeat.workflows.messages import format_items, logger


def count_classes(target: Target) -> Counter[str]:
    """Return the row count of each class; nothing for a continuous target."""
    if target.classes is None:
        return Counter()
    return Counter(dict(zip(target.classes.tolist(), target.class_counts.tolist(), strict=True)))


def merge_label_variants(counts: Counter[str]) -> list[str]:
    """Return the most frequent variant of each label, sorted, and log the merged variants."""
    variants: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        variants.setdefault(normalize_label(label), []).append(label)
    merges = [f"{other!r} as {name!r}" for name, *others in variants.values() for other in others]
    if merges:
        logger.info("Variants of a label are one class: read %s.", format_items(merges))
    return sorted(labels[0] for labels in variants.values())


def has_user_prefixes(classes: Sequence[str]) -> bool:
    """Return whether the classes resemble alice/ham, alice/spam, bob/ham and bob/spam."""
    children: dict[str, set[str]] = {}
    for name in classes:
        parent, _, child = name.partition("/")
        children.setdefault(parent, set()).add(child)
    if any(map(is_partition_name, children)):
        return False
    return len(children) > 1 and len(set.intersection(*children.values())) > 1
