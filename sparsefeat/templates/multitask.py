"""Per-user copies of features, beside the global ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from sparsefeat.data.layout import Kind
from sparsefeat.data.spans import Spans
from sparsefeat.errors import SpecError
from sparsefeat.templates.base import Template, Weighted, format_namespace, require_template
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.registry import register
from sparsefeat.templates.tables import CellAtom

USER_FIELD = "user"


@register("User")
@dataclass(frozen=True, repr=False)
class User(CellAtom):
    """The record's user: the factor that `Multitask` crosses with."""

    kind: ClassVar[Kind] = "category"

    field: str = USER_FIELD

    def emit(self, batch: Batch) -> Spans:
        return batch.categories(self.field)

    @property
    def namespace(self) -> str:
        return format_namespace("USER", self.field, USER_FIELD)

    @property
    def optional(self) -> bool:
        return True

    def display(self, value: str) -> str:
        return f"{self.namespace}_{value}"

    def display_cross(self, before: str, value: str) -> str:
        return f"{self.display(value)}-{before}"


@register("Multitask")
@dataclass(frozen=True, repr=False)
class Multitask(Template):
    """A template's features once globally, and once more for the record's user.

    One model then learns what users share and where each differs. An unseen or missing user
    still gets the global features.

    Parameters
    ----------
    template : Template
    by : str or sequence of str
        The fields that name the task, such as user and domain. Each adds one copy.
    weight : float
        The weight of the copies. Below 1, a user's few examples have less influence.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> featurizer = sf.Featurizer(sf.Multitask(sf.Unigram(), by="user"))
    >>> list(featurizer.features({"text": "viagra", "user": "id4928"}))
    ['UNIGRAM:viagra', 'USER_id4928-UNIGRAM:viagra']
    """

    template: Template
    by: str | Sequence[str] = USER_FIELD
    weight: float = 1.0

    def __post_init__(self) -> None:
        require_template(self.template, "Multitask")
        if isinstance(self.by, list | tuple) and self.by:
            object.__setattr__(self, "by", tuple(dict.fromkeys(self.by)))
        elif not isinstance(self.by, str):
            raise SpecError(f"Multitask needs by= as one or several field names, got {self.by!r}.")
        self.expand()

    def expand(self) -> Template:
        keys = [self.by] if isinstance(self.by, str) else self.by
        copies = (Weighted(self.weight, self.template * User(key)) for key in keys)
        return sum(copies, self.template)
