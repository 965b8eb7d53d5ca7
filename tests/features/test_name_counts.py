import pickle
import random
from collections import Counter

import pytest

import sparsefeat as sf
from sparsefeat.features import plan
from sparsefeat.features.naming import NameCounter, count_names

TEMPLATES = [
    sf.Unigram(counts=True) + sf.Bigram(),
    sf.Multitask(sf.Unigram()) + sf.Unigram() * sf.Category("shop") * sf.Numeric("size"),
]


def build_records():
    rng = random.Random(0)
    return [
        {
            "text": " ".join(f"w{rng.randrange(150)}" for _ in range(rng.randrange(9))),
            "user": rng.choice(["ann", "bob", None]),
            "shop": rng.choice(["é", "b", None]),
            "size": rng.choice([0, 1.5, None]),
        }
        for _ in range(200)
    ]


@pytest.mark.parametrize("template", TEMPLATES, ids=["words", "crosses"])
def test_counts_across_batches_equal_those_of_single_records(template, monkeypatch):
    monkeypatch.setattr(plan, "BATCH_TEXT", 400)
    records, featurizer = build_records(), sf.Featurizer(template, None, keep_names=True)
    expected = Counter(name for record in records for name in featurizer.features(record))
    names = featurizer.fit(records).names_
    assert sorted(zip(names.names, names.counts.tolist(), strict=True)) == sorted(expected.items())
    assert set(expected) <= set(featurizer.get_feature_names_out())


@pytest.mark.parametrize("template", TEMPLATES, ids=["words", "crosses"])
def test_merged_counters_equal_one_counter(template):
    def list_rows(counter):
        names = counter.to_names()
        assert (names.blocks[1:] >= names.blocks[:-1]).all()
        return sorted(zip(names.blocks, names.hashes, names.counts, names.names, strict=True))

    records, execution_plan, merged = build_records(), sf.Featurizer(template).plan, NameCounter()
    assert list_rows(merged) == []
    for start in range(0, len(records), 20):
        counter = count_names(execution_plan, records[start : start + 20])
        merged += pickle.loads(pickle.dumps(counter))
    assert list_rows(merged) == list_rows(count_names(execution_plan, records))
