import numpy as np
import pandas as pd
import pytest

import sparsefeat as sf
from sparsefeat.data import chunks
from sparsefeat.workflows import recipe_binding

VALUES = np.random.default_rng(0).normal(size=(200, 6)).round(1)
TABLE = pd.DataFrame(VALUES, columns=list("abcdef")).assign(label=VALUES[:, :2].sum(axis=1) > 0)


@pytest.mark.parametrize(
    ("limit", "settings", "expected"), [(6, {}, True), (5, {}, False), (5, {"thresholds": 1}, True)]
)
def test_wide_table_has_thresholds_only_on_request(limit, settings, expected, monkeypatch):
    monkeypatch.setattr(recipe_binding, "_MAX_THRESHOLD_COLUMNS", limit)
    names = sf.train(TABLE, settings=settings).get_feature_names_out()
    assert any(">" in name for name in names) == expected


def test_row_chunks_do_not_change_the_model(monkeypatch):
    expected = sf.train(TABLE).decision_function(TABLE)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 100)
    np.testing.assert_allclose(sf.train(TABLE).decision_function(TABLE), expected, atol=1e-4)
