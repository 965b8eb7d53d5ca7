import os
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pytest

import sparsefeat as sf

CALLS = count(1)
RECORDS = {"text": ["b a a", "c", "a d"], "label": ["x", "y", "x"], "list": [[2, 1], [3], [4]]}


@sf.register("test.words")
@dataclass(frozen=True, repr=False)
class Words(sf.Atom):
    """A valid atom. Each variant below violates one contract."""

    namespace = "WORDS"
    fields = ("text",)

    def emit(self, batch):
        return sf.Spans.from_lists([(text or "").split() for text in batch.objects("text")])


def make_invalid_atom(name, **changes):
    return sf.register(f"test.{name}")(type(name, (Words,), changes))()


def emit_by_position(self, batch):
    return sf.Spans.from_picks(["a", "b"], np.arange(batch.n_rows) % 2)


@sf.register("test.learner")
@dataclass(frozen=True, repr=False)
class Learner(Words):
    rows: int = 0

    @property
    def learns(self):
        return not self.rows

    def fit(self, batch):
        return replace(self, rows=batch.n_rows)


@sf.register("test.holder")
@dataclass(frozen=True, repr=False)
class Holder(Words):
    thing: object = None


def test_valid_template_passes():
    sf.check_template(Words() * sf.Category("label") + sf.Bigram(), RECORDS, workers=False)


@pytest.mark.parametrize(
    "template, check",
    [
        (sf.plugin("test.silent")(lambda text: [])(), "nonempty output"),
        (Holder(object()), "immutability"),
        (Holder(len), "serialization"),
        (sf.LogScore(len), "serialization"),
        (Learner(), "fit"),
        (sf.plugin("test.counter")(lambda _: {"n": next(CALLS)})(), "batch independence"),
        (make_invalid_atom("Position", emit=emit_by_position), "batch independence"),
        (
            make_invalid_atom(
                "RejectsMissing", emit=lambda _, b: sf.Spans.from_lists(b.objects("text"))
            ),
            "missing values",
        ),
        (
            sf.plugin("test.sorter", "list")(lambda cell: cell.sort() or cell)(),
            "input unchanged",
        ),
        (
            make_invalid_atom("UndeclaredField", emit=lambda _, b: b.categories("label")),
            "declared fields",
        ),
        (make_invalid_atom("Repeater", repeats="never"), "vocabulary and repeats"),
        (make_invalid_atom("Unlisted", vocabulary=lambda _: ["a"]), "vocabulary and repeats"),
        (make_invalid_atom("AmbiguousName", display=lambda *_: "word"), "unique names"),
    ],
)
def test_each_contract_violation_is_reported(template, check):
    with pytest.raises(sf.SpecError, match=f"\n- {check}: "):
        sf.check_template(template, RECORDS, workers=False)


def test_process_dependent_output_is_reported():
    template = sf.plugin("test.process")(lambda text: str(os.getpid()))()
    with pytest.raises(sf.SpecError, match="worker process: record 0 has different features"):
        sf.check_template(template, RECORDS)
