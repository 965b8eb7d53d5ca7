"""A fitted model applied to one raw message at a time, for one user."""

import unicodedata
from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.errors import InputError, SpecError
from sparsefeat.explain.explainer import Explainer
from sparsefeat.explain.results import Contribution
from sparsefeat.io.formats.documents import MAIL_COLUMNS
from sparsefeat.io.mail import parse_mail
from sparsefeat.pipeline.class_tree import find_descendants, list_ancestor_paths
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.positive_rule import PositiveClassThreshold
from sparsefeat.workflows.corrections import apply_correction
from sparsefeat.workflows.mapped_source import extract_address
from sparsefeat.workflows.messages import format_names
from sparsefeat.workflows.metadata import read_metadata
from sparsefeat.workflows.models import get_class_names, get_featurizer, get_input_spec
from sparsefeat.workflows.options import USER_FROM_DIRECTORY
from sparsefeat.workflows.positive import NEUTRAL_THRESHOLD, find_positive_mask

_SPAM_LABELS = ("spam", "junk")

type _Record = dict[str, str | None]


class Classification(NamedTuple):
    """`probability` is the total under the spam class. The two classes are each side's best."""

    is_spam: bool
    probability: float
    threshold: float
    spam_class: str
    ham_class: str
    record: _Record


class SpamFilter:
    """Classifies, explains and learns messages. `positive` names the spam class or ancestor."""

    def __init__(self, model: Pipeline, positive: str | None) -> None:
        self.model, self._classes = model, get_class_names(model)
        self._lineages = list_ancestor_paths(model[-1], self._classes)
        stored = read_metadata(model).positive or {}
        self._spam_label = positive or stored.get("label") or self._find_spam_label()
        mask = find_positive_mask(model, self._spam_label)
        rule = PositiveClassThreshold.from_metadata(model.get_metadata(), self._lineages)
        is_stored = rule is not None and np.array_equal(rule.mask, mask)
        self._rule = rule if rule and is_stored else PositiveClassThreshold(mask, NEUTRAL_THRESHOLD)
        self._sides = np.flatnonzero(mask), np.flatnonzero(~mask)
        self._spec, fields = get_input_spec(model), get_featurizer(model).plan.fields
        self._columns = {field: normalize_column_name(field) for field in fields}
        # A model of a table's text reads the subject and the body as that text.
        text_columns = {normalize_column_name(field) for field in self._spec.text_fields}
        reads_mail = self._spec.source_kind == "mail" or not text_columns.isdisjoint(MAIL_COLUMNS)
        if not (reads_mail or text_columns):
            raise SpecError("This model reads no text, so it cannot classify mail.")
        self._text_field = None if reads_mail else self._spec.text_fields[-1]
        user_option = self._spec.user_option if self._spec.source_kind == "mail" else None
        self._user_header = None if user_option == USER_FROM_DIRECTORY else user_option
        headers = [*self._columns.values(), self._user_header] if reads_mail else []
        self._headers = [name for name in headers if name not in (None, "user", *MAIL_COLUMNS)]

    def classify_message(self, message: bytes, user: str | None) -> Classification:
        record = self._build_record(message, user)
        probabilities: Array = self.model.predict_proba([record])
        probability, threshold = (
            self._rule.sum_probabilities(probabilities)[0],
            self._rule.threshold,
        )
        spam, ham = (self._classes[side[probabilities[0, side].argmax()]] for side in self._sides)
        is_spam = bool(probability >= threshold)
        return Classification(is_spam, float(probability), threshold, spam, ham, record)

    def list_top_features(self, result: Classification, count: int) -> list[Contribution]:
        """Return the features that matter most; a positive contribution is evidence of spam."""
        explainer = Explainer(self.model)
        if not explainer.is_linear:
            return []
        explanation = explainer.contributions([result.record], result.spam_class, result.ham_class)
        return [item for item in explanation[0].contributions if item.column is not None][:count]

    def learn_message(self, message: bytes, user: str | None, is_spam: bool) -> None:
        """Correct the model in place, for `user` alone if there is one."""
        result, label = self.classify_message(message, user), self._spam_label
        if not is_spam:
            # An ancestor of all other classes leaves the choice among them to the model.
            roots = {self._lineages[index][0] for index in self._sides[1]}
            is_ancestor = len(roots) == 1 and self._lineages[self._sides[0][0]][0] not in roots
            label = roots.pop() if is_ancestor else result.ham_class
        user_id = result.record[self._spec.user_field]
        if apply_correction(self.model, [result.record], label, user_id):
            raise InputError("The message has no features that the model can learn from.")

    def _build_record(self, message: bytes, user: str | None) -> _Record:
        mail = parse_mail(message, self._headers)
        names = (*MAIL_COLUMNS, *self._headers)
        values: _Record = dict(zip(names, (*mail[:6], *mail.extra), strict=True))
        record = {field: values.get(column) for field, column in self._columns.items()}
        if self._text_field:
            record[self._text_field] = f"{mail.subject}\n{mail.body}"
        if self._user_header:
            user = extract_address(user or values[self._user_header] or "")
        record[self._spec.user_field] = unicodedata.normalize("NFC", user) if user else None
        return record

    def _find_spam_label(self) -> str:
        for label in _SPAM_LABELS:
            if self._classes and find_descendants(self._lineages, label).any():
                return label
        raise SpecError(
            f"The model has no class 'spam' or 'junk'. Name its spam class with positive=: one of "
            f"{format_names(self._classes) or 'none'}."
        )
