"""Templates that depend on the candidate class, and so give f(x, y)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.templates.base import ClassFactor, Template, require_template
from sparsefeat.templates.hierarchy import Hierarchy, is_collection
from sparsefeat.templates.registry import register


@register("Class")
@dataclass(frozen=True, repr=False)
class Class(ClassFactor):
    """The class itself and its ancestors in `trees`. Alone, it is a bias for each of them."""

    trees: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", _convert_hierarchies(self.trees))

    def features(self, classes: Sequence[Any]) -> list[dict[str, float]]:
        return [self._compute_features(label) for label in classes]

    def _compute_features(self, label: object) -> dict[str, float]:
        if not self.trees:
            return {format_category(label): 1.0}
        trees = [tree for tree in self.trees if label in tree]
        if not trees:
            name = format_category(label)
            known = [node for tree in self.trees for node in tree.parents]
            raise InputError(
                f"The class {name!r} is not in the hierarchy, which must name every class. "
                f"{suggest_name(name, known)}"
            )
        merged: dict[str, float] = {}
        for tree in trees:
            for name, weight in tree.features(label).items():
                merged[name] = max(weight, merged.get(name, 0.0))
        return merged

    def get_known_classes(self) -> Sequence[str]:
        groups = {parent for tree in self.trees for parent in tree.parents.values()}
        leaves = (leaf for tree in self.trees for leaf in tree.leaves() if leaf not in groups)
        return tuple(dict.fromkeys(leaves))


@register("ClassConjoined")
@dataclass(frozen=True, repr=False)
class ClassConjoined(Template):
    """A copy of each feature for each class: a flat classifier, written as f(x, y).

    Parameters
    ----------
    template : Template
        The input features. `UNIGRAM:viagra` becomes `UNIGRAM:viagra AND CLASS=FRAUD`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> [block] = sf.ClassConjoined(sf.Unigram()).blocks()
    >>> block.class_factor.features(["FRAUD", "WORK"])
    [{'FRAUD': 1.0}, {'WORK': 1.0}]
    """

    template: Template

    def __post_init__(self) -> None:
        require_template(self.template, "ClassConjoined")

    def expand(self) -> Template:
        return self.template * Class()


@register("HierarchicalClass")
@dataclass(frozen=True, repr=False)
class HierarchicalClass(Template):
    """A copy of each feature for the class and for each of its ancestors.

    What is learned from FRAUD then also counts for ADVERTISE, through their parent SPAM. That
    helps where siblings really are alike; at full weight it can cost accuracy on small data.

    Parameters
    ----------
    template : Template
        The input features.
    tree : Hierarchy, what `Hierarchy` takes, or a list of Hierarchy, optional
        By default the labels are read as paths, such as `ham/work`. Several hierarchies emit a
        name that they share once, at its greatest weight; a class must be in at least one.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> tree = sf.Hierarchy({"SPAM": ["FRAUD"], "HAM": ["WORK"]}, weights=0.5)
    >>> [block] = sf.HierarchicalClass(sf.Unigram(), tree).blocks()
    >>> block.class_factor.features(["FRAUD", "WORK"])
    [{'FRAUD': 1.0, 'SPAM': 0.5}, {'WORK': 1.0, 'HAM': 0.5}]
    """

    template: Template
    tree: Any = None

    def __post_init__(self) -> None:
        require_template(self.template, "HierarchicalClass")
        if self.tree is not None:
            trees = _convert_hierarchies(self.tree)
            object.__setattr__(self, "tree", trees[0] if len(trees) == 1 else trees)

    def expand(self) -> Template:
        return self.template * Class(self.tree)


@register("ClassIs")
@dataclass(frozen=True, repr=False)
class ClassIs(ClassFactor):
    """1 for one class and every class below it: a bias alone, a switch in a product.

    Parameters
    ----------
    name : str or int
        A class, a group in any hierarchy of the template, or the start of a label path.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.ClassIs("spam").features(["spam/fraud", "spam", "ham/work"])
    [{'spam': 1.0}, {'spam': 1.0}, {}]
    """

    name: Any
    trees: tuple[Hierarchy, ...] = field(default=(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.name is None or is_collection(self.name) or isinstance(self.name, Template):
            raise SpecError(
                f"ClassIs takes the name of one class or group, got {self.name!r}. "
                "Join several with +, and cross with *."
            )
        object.__setattr__(self, "name", format_category(self.name))
        object.__setattr__(self, "trees", tuple(self.trees))

    def resolve_against(self, factors: Sequence[ClassFactor]) -> Self:
        trees = (tree for factor in factors if isinstance(factor, Class) for tree in factor.trees)
        return replace(self, trees=tuple(dict.fromkeys(trees)))

    def features(self, classes: Sequence[Any]) -> list[dict[str, float]]:
        trees = (*self.trees, Hierarchy())
        lineages = [[name for tree in trees for name in tree.list_lineage(c)] for c in classes]
        # A group whose classes are all absent, as in a small fold, is not a typo.
        known = [name for names in (*lineages, *(t.parents for t in trees)) for name in names]
        if self.name not in known:
            raise SpecError(
                f"{self!r} matches no class, no group of a hierarchy and no start of a label "
                f"path. {suggest_name(self.name, known)}"
            )
        return [{self.name: 1.0} if self.name in names else {} for names in lineages]


@register("ClassFeatures")
@dataclass(frozen=True, repr=False)
class ClassFeatures(ClassFactor):
    """Any properties of the classes, for non-hierarchical similarity. Cross it with input features.

    Parameters
    ----------
    mapping : mapping
        From every class to a name, a list of names, or a mapping from name to value. Classes
        with equal features cannot be told apart, so add `ClassConjoined` beside it.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> traits = sf.ClassFeatures({"FRAUD": ["money", "urgent"], "WORK": {"urgent": 0.5}})
    >>> traits.features(["WORK"]), traits.display("urgent")
    ([{'urgent': 0.5}], 'CLASS_HAS=urgent')
    """

    mapping: Any

    def __post_init__(self) -> None:
        try:
            by_class = dict(self.mapping)
        except TypeError, ValueError:
            by_class = {}
        if not by_class:
            raise SpecError(
                "ClassFeatures needs a mapping from each class to its features, such as "
                f"{{'FRAUD': ['money']}}, got {self.mapping!r}."
            )
        pairs = tuple(
            (format_category(label), _normalize_features(label, features))
            for label, features in by_class.items()
        )
        object.__setattr__(self, "mapping", pairs)

    @property
    def namespace(self) -> str:
        return "CLASS_HAS"

    def get_known_classes(self) -> Sequence[str]:
        return tuple(name for name, _ in self.mapping)

    def features(self, classes: Sequence[Any]) -> list[dict[str, float]]:
        by_class = dict(self.mapping)
        names = [format_category(label) for label in classes]
        for name in names:
            if name not in by_class:
                raise InputError(
                    f"The class {name!r} is not in ClassFeatures, which must list every class "
                    f"(with [] if it has no features). {suggest_name(name, by_class)}"
                )
        return [dict(by_class[name]) for name in names]

    def __repr__(self) -> str:
        return f"ClassFeatures({ {name: dict(values) for name, values in self.mapping}!r})"


def _convert_hierarchies(trees: Any) -> tuple[Hierarchy, ...]:
    if isinstance(trees, Hierarchy):
        return (trees,)
    if isinstance(trees, tuple | list) and all(isinstance(t, Hierarchy | Mapping) for t in trees):
        return tuple(tree if isinstance(tree, Hierarchy) else Hierarchy(tree) for tree in trees)
    return (Hierarchy(trees),)


def _normalize_features(label: object, features: Any) -> tuple[tuple[str, float], ...]:
    """Return one class's features as sorted (name, value) pairs."""
    if isinstance(features, Mapping):
        features = features.items()
    elif not is_collection(features):
        features = () if features is None else (features,)
    values = {}
    for item in features:
        name, *value = item if isinstance(item, tuple | list) and item else (item, 1.0)
        if len(value) != 1 or not isinstance(value[0], Real) or not math.isfinite(value[0]):
            raise SpecError(
                f"ClassFeatures needs a name, or a name and a finite value, but {label!r} has "
                f"{item!r}. Write a category as one name, such as 'color=red'."
            )
        if value[0]:
            values[format_category(name)] = float(value[0])
    return tuple(sorted(values.items()))
