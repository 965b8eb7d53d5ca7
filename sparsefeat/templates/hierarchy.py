"""A tree of classes, given as a mapping or read from label paths."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeGuard

from sparsefeat.data.strings import format_category
from sparsefeat.errors import SpecError


@dataclass(frozen=True, repr=False)
class Hierarchy:
    """Which classes belong together, so that they can share weights.

    Parameters
    ----------
    tree : mapping or list, optional
        A nested mapping (`{"SPAM": ["FRAUD", "ADVERTISE"]}`, to any depth), a mapping or pairs from
        class to parent (`{"FRAUD": "SPAM"}`), or label paths (`["ham/work", "ham/list"]`). Without
        it, every label is read as a path.
    weights : float or sequence of float
        The value of a class's own feature, then of its parent's, and so on upward; the last one
        repeats. A single number is the value of every ancestor, beside 1 for the class itself.
    separator : str, optional
        What divides a path. By default `/`, or `.` in a label with neither slash nor space.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Hierarchy({"SPAM": ["FRAUD", "ADVERTISE"], "HAM": ["WORK"]}).features("FRAUD")
    {'FRAUD': 1.0, 'SPAM': 1.0}
    >>> sf.Hierarchy(weights=0.5).features("comp.sys.mac")
    {'comp.sys.mac': 1.0, 'comp.sys': 0.5, 'comp': 0.5}
    """

    tree: Any = None
    weights: Any = (1.0,)
    separator: str | None = None

    def __post_init__(self) -> None:
        if not (self.separator is None or (isinstance(self.separator, str) and self.separator)):
            raise SpecError(f"Hierarchy needs text such as '/' as separator: {self.separator!r}.")
        object.__setattr__(self, "weights", _validate_weights(self.weights))
        if self.tree is not None:
            parents = _build_parent_map(_iter_edges(self.tree, self.separator))
            _reject_cycles(parents)
            object.__setattr__(self, "tree", tuple(parents.items()))

    @cached_property
    def parents(self) -> Mapping[str, str | None]:
        """Each class and group that the tree names, with its parent."""
        return dict(self.tree or ())

    def leaves(self) -> list[str]:
        """Return the classes without children, in written order."""
        groups = set(self.parents.values())
        return [name for name in self.parents if name not in groups]

    def __contains__(self, label: object) -> bool:
        return self.tree is None or format_category(label) in self.parents

    def list_lineage(self, label: object) -> list[str]:
        """Return the name of a class, of its parent, and so on to the root."""
        names = [format_category(label)]
        if self.tree is None:
            return _list_prefixes(names[0], self.separator)
        while (parent := self.parents.get(names[-1])) is not None:
            names.append(parent)
        return names

    def features(self, label: object) -> dict[str, float]:
        """Return the class and its ancestors, each with the weight of its level."""
        last = len(self.weights) - 1
        lineage = enumerate(self.list_lineage(label))
        weighted = ((name, self.weights[min(level, last)]) for level, name in lineage)
        return {name: weight for name, weight in weighted if weight}

    def __repr__(self) -> str:
        arguments = [] if self.tree is None else [repr(dict(self.tree))]
        if self.weights != (1.0,):
            arguments.append(f"weights={self.weights!r}")
        if self.separator:
            arguments.append(f"separator={self.separator!r}")
        return f"Hierarchy({', '.join(arguments)})"


def is_collection(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _validate_weights(weights: Any) -> tuple[float, ...]:
    levels = tuple(weights) if is_collection(weights) else (1.0, weights)
    if not all(isinstance(w, Real) and 0 <= float(w) < math.inf for w in levels) or not any(levels):
        raise SpecError(
            f"Hierarchy needs non-negative weights that are not all 0, got {weights!r}. "
            "Pass the class's weight first, such as (1, 0.5)."
        )
    return tuple(map(float, levels))


def _list_prefixes(path: str, separator: str | None) -> list[str]:
    """Return `path` and each shorter path that it starts with."""
    # A period in a phrase such as "U.S. politics" is only punctuation.
    separator = separator or ("/" if "/" in path or " " in path else ".")
    names = [path]
    while parent := names[-1].rpartition(separator)[0]:
        names.append(parent)
    return names


def _iter_edges(tree: object, separator: str | None) -> Iterator[tuple[Any, Any]]:
    """Yield (class, parent) for any of the accepted forms; the parent is None if not stated."""
    if not is_collection(tree):
        raise SpecError(
            f"Hierarchy needs a mapping such as {{'SPAM': ['FRAUD']}} or a list of label paths, "
            f"got {tree!r}."
        )
    if isinstance(tree, Mapping):
        nested = any(map(is_collection, tree.values()))
        yield from _iter_nested_edges(tree, None) if nested else tree.items()
        return
    for item in tree:
        if not is_collection(item):
            names = _list_prefixes(format_category(item), separator)
            yield from zip(names, [*names[1:], None], strict=True)
        elif isinstance(item, tuple | list) and len(item) == 2:
            yield item[0], item[1]
        else:
            raise SpecError(f"{item!r} is neither a label path nor a pair of class and parent.")


def _iter_nested_edges(subtree: object, parent: object) -> Iterator[tuple[Any, Any]]:
    if isinstance(subtree, Mapping):
        for name, children in subtree.items():
            yield name, parent
            if is_collection(children):
                yield from _iter_nested_edges(children, name)
            elif children is not None:
                raise SpecError(
                    f"In a nested hierarchy, {name!r}: {children!r} could name a child or a "
                    f"parent. Put children in a list: {name!r}: [{children!r}]."
                )
    elif is_collection(subtree):
        # A set's order changes from process to process.
        for child in sorted(subtree, key=repr) if isinstance(subtree, set | frozenset) else subtree:
            yield from _iter_nested_edges(child, parent)
    else:
        yield subtree, parent


def _build_parent_map(edges: Iterable[tuple[Any, Any]]) -> dict[str, str | None]:
    parents: dict[str, str | None] = {}
    for child, parent_label in edges:
        name = format_category(child)
        previous = parents.setdefault(name, None)
        if parent_label is None:
            continue
        parent = parents[name] = format_category(parent_label)
        if previous not in (None, parent):
            raise SpecError(
                f"{name!r} is under both {previous!r} and {parent!r}, and a class has one parent. "
                f"Give them unique names, such as '{parent}/{name}', or use a second Hierarchy."
            )
    if not parents:
        raise SpecError("This Hierarchy names no class. Leave the tree out to read label paths.")
    roots = [name for name in parents.values() if name is not None and name not in parents]
    return parents | dict.fromkeys(roots)


def _reject_cycles(parents: Mapping[str, str | None]) -> None:
    acyclic: set[str] = set()
    for start in parents:
        path: dict[str, None] = {}
        name: str | None = start
        while name is not None and name not in acyclic:
            if name in path:
                cycle = [*list(path)[list(path).index(name) :], name]
                raise SpecError(
                    f"The hierarchy has a cycle: {' under '.join(map(repr, cycle))}. "
                    "No class can be below itself; remove one of these links."
                )
            path[name] = None
            name = parents[name]
        acyclic.update(path)
