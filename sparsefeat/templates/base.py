"""The three template types (atoms, sums, products) and the blocks they flatten into."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparsefeat import limits
from sparsefeat.data.layout import BlockInfo, Kind
from sparsefeat.errors import LimitError, SpecError

if TYPE_CHECKING:
    from sparsefeat.data.spans import Spans
    from sparsefeat.templates.batch import Batch


class Template:
    """An immutable description of features: `a + b` is both, `a * b` every pair, `0.5 * a` weights.

    Subclasses are frozen dataclasses (with `repr=False`). One that is not an `Atom` or a
    `ClassFactor` says in `expand` what it is made of.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> template = sf.Unigram() * sf.Category("plan") + 0.5 * sf.Unigram()
    >>> sf.Featurizer(template).features({"text": "Refund", "plan": "pro"})
    {'UNIGRAM:refund AND plan=pro': 1.0, 'UNIGRAM:refund': 0.5}
    """

    # Makes NumPy leave `np.float64(0.5) * template` to `__rmul__`.
    __array_ufunc__ = None

    def expand(self) -> Template:
        """Return this template in terms of simpler ones."""
        raise NotImplementedError

    def blocks(self) -> tuple[Block, ...]:
        """Flatten into blocks, in written order."""
        return self.expand().blocks()

    def __add__(self, other: Template) -> Template:
        if not isinstance(other, Template):
            return NotImplemented
        return Sum(_get_operands(self, Sum) + _get_operands(other, Sum))

    def __radd__(self, other: int) -> Template:
        # The built-in sum() starts from 0.
        return self if other == 0 else NotImplemented

    def __mul__(self, other: Template | float) -> Template:
        if isinstance(other, Real):
            return Weighted(float(other), self)
        if not isinstance(other, Template):
            return NotImplemented
        return Product(_get_operands(self, Product) + _get_operands(other, Product))

    def __rmul__(self, weight: float) -> Template:
        return self.__mul__(weight)

    def __repr__(self) -> str:
        arguments: list[str] = []
        for position, field in enumerate(dataclasses.fields(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if field.repr and repr(value) != repr(field.default):
                is_in_order = position == len(arguments) and not field.kw_only
                is_required = position == 0 or field.default is dataclasses.MISSING
                is_positional = is_in_order and is_required
                arguments.append(repr(value) if is_positional else f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


class Atom(Template):
    """An input factor: a template that reads fields and yields strings with values.

    A subclass defines `namespace`, `fields` and `emit`. Use `plugin` unless it must learn in `fit`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True, repr=False)
    ... class Initial(sf.Atom):
    ...     namespace = "INITIAL"
    ...     fields = ("name",)
    ...
    ...     def emit(self, batch):
    ...         return sf.Spans.from_lists([[name[0]] for name in batch.objects("name")])
    >>> sf.Featurizer(Initial()).features({"name": "Ann"})
    {'INITIAL:A': 1.0}
    """

    kind: ClassVar[Kind] = "text"
    # True where `emit` runs Python for each record, so that processes are faster than threads.
    holds_gil: ClassVar[bool] = False
    # False where `emit` also works before `fit`, although the atom `learns`.
    requires_fit: ClassVar[bool] = True

    @property
    def namespace(self) -> str:
        """The string whose hash seeds the hash of every value. Part of the stored format."""
        raise NotImplementedError

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields that `emit` and `fit` read."""
        raise NotImplementedError

    @property
    def repeats(self) -> str:
        """What a string that occurs twice in a row becomes.

        "once" gives 1, "add" gives the sum of its values, and "never" promises it does not occur.
        """
        return "add"

    @property
    def density(self) -> int:
        """Roughly how many strings one word of a field gives, so that batches fit the cache."""
        return 1

    @property
    def optional(self) -> bool:
        """Whether a table may lack the fields after `fit`."""
        return False

    @property
    def learns(self) -> bool:
        """Whether `fit` has yet to learn something."""
        return False

    def fit(self, batch: Batch) -> Atom:
        """Return the atom with what it learns from the training rows filled in."""
        return self

    def emit(self, batch: Batch) -> Spans:
        """Yield each row's strings. Hashing and naming both read the result."""
        raise NotImplementedError

    def vocabulary(self) -> Sequence[str] | None:
        """Return every string that `emit` can yield, if those are known."""
        return None

    def display(self, value: str) -> str:
        """Return the name of the feature for an emitted string."""
        return f"{self.namespace}:{value}"

    def display_cross(self, before: str, value: str) -> str:
        """Return the name of the feature named `before`, crossed with an emitted string."""
        return f"{before} AND {self.display(value)}"

    def blocks(self) -> tuple[Block, ...]:
        return (Block(1.0, (self,)),)


class ClassFactor(Template):
    """A factor that reads the candidate class instead of the record."""

    @property
    def namespace(self) -> str:
        return "CLASS"

    def features(self, classes: Sequence[Any]) -> list[dict[str, float]]:
        """Return each class's features, as name -> value. `classes` holds every class."""
        raise NotImplementedError

    def get_known_classes(self) -> Sequence[Any]:
        """Return the candidate classes that this factor names without having seen labels."""
        return ()

    def resolve_against(self, factors: Sequence[ClassFactor]) -> Self:
        """Return this factor resolved against all the class factors of its template."""
        return self

    def display(self, value: str) -> str:
        return f"{self.namespace}={value}"

    def blocks(self) -> tuple[Block, ...]:
        return (Block(1.0, (), self),)


@dataclass(frozen=True)
class Block:
    """A weight, some input factors and at most one class factor."""

    weight: float
    inputs: tuple[Atom, ...]
    class_factor: ClassFactor | None = None

    @property
    def kind(self) -> Kind:
        kinds = {atom.kind for atom in self.inputs}
        by_precedence: tuple[Kind, ...] = ("text", "numeric", "indicator", "category")
        return next((kind for kind in by_precedence if kind in kinds), "bias")

    def build_info(self) -> BlockInfo:
        name = " * ".join(map(repr, self.inputs)) or repr(self.class_factor)
        return BlockInfo(name, self.kind, self.weight, self.class_factor)

    def cross(self, other: Block) -> Block:
        if self.class_factor and other.class_factor:
            raise SpecError(
                f"{self.class_factor!r} and {other.class_factor!r} both depend on the class, "
                "and a product takes one such factor. Join them with + instead."
            )
        class_factor = self.class_factor or other.class_factor
        return Block(self.weight * other.weight, self.inputs + other.inputs, class_factor)


@dataclass(frozen=True, repr=False)
class Sum(Template):
    """The features of every operand."""

    operands: tuple[Template, ...]

    def blocks(self) -> tuple[Block, ...]:
        return tuple(block for operand in self.operands for block in operand.blocks())

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.operands))


@dataclass(frozen=True, repr=False)
class Product(Template):
    """Every combination of one feature from each operand, with the values multiplied."""

    operands: tuple[Template, ...]

    def blocks(self) -> tuple[Block, ...]:
        crossed: tuple[Block, ...] = (Block(1.0, ()),)
        for operand in self.operands:
            right = operand.blocks()
            if len(crossed) * len(right) > limits.TEMPLATE_BLOCKS:
                raise LimitError(
                    f"A product of sums multiplies out to over {limits.TEMPLATE_BLOCKS:,} blocks. "
                    "Cross fewer templates."
                )
            crossed = tuple(a.cross(b) for a in crossed for b in right)
        return crossed

    def __repr__(self) -> str:
        return " * ".join(map(_parenthesize, self.operands))


@dataclass(frozen=True, repr=False)
class Weighted(Template):
    """A template with its values multiplied. Weight 0 switches it off."""

    weight: float
    template: Template

    def __post_init__(self) -> None:
        if not isinstance(self.weight, Real) or not math.isfinite(self.weight):
            raise SpecError(f"A template's weight must be a finite number, got {self.weight!r}.")

    def blocks(self) -> tuple[Block, ...]:
        blocks = self.template.blocks() if self.weight else ()
        return tuple(replace(block, weight=block.weight * self.weight) for block in blocks)

    def __repr__(self) -> str:
        return f"{self.weight!r} * {_parenthesize(self.template)}"


def flatten_template(template: Template) -> tuple[Block, ...]:
    """Return a whole template's blocks, with each class factor aware of the others."""
    require_template(template, "Featurizer")
    blocks = template.blocks()
    factors = list(dict.fromkeys(b.class_factor for b in blocks if b.class_factor))
    return tuple(
        replace(block, class_factor=block.class_factor.resolve_against(factors))
        if block.class_factor
        else block
        for block in blocks
    )


def require_template(template: object, owner: str) -> None:
    if not isinstance(template, Template):
        raise SpecError(f"{owner} needs a template, such as sf.Unigram(), got {template!r}.")


def require_field(field: object, owner: Template) -> None:
    if not isinstance(field, str):
        raise SpecError(
            f"{type(owner).__name__} takes the name of a field first, got {field!r}. "
            "Pass other arguments by keyword."
        )


def format_namespace(kind: str, field: str, default: str | None = None) -> str:
    """Return `KIND(field)`, or `KIND` alone for the template's default field."""
    return kind if field == default else f"{kind}({field})"


def _get_operands(template: Template, operator: type[Sum | Product]) -> tuple[Template, ...]:
    return template.operands if isinstance(template, operator) else (template,)


def _parenthesize(template: Template) -> str:
    return f"({template!r})" if isinstance(template, Sum) else repr(template)
