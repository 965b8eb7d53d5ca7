"""`sparsefeat rank`, against SciPy's statistics."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import sparsefeat as sf

WORDS = ["alpha", "beta", "gamma", "delta", "epsilon"]


def test_chi2_matches_contingency_tables(run):
    generator = np.random.default_rng(0)
    labels = generator.integers(3, size=90)
    presence = generator.random((90, 5)) < 0.2 + labels[:, None] * np.arange(5) / 12
    rows = [
        f"the {' '.join(np.array(WORDS)[row])},c{y}"
        for row, y in zip(presence, labels, strict=True)
    ]
    Path("a.csv").write_text("\n".join(["text,label", *rows, "alpha unlabeled,"]))
    tables = (stats.contingency.crosstab(labels, column).count for column in presence.T)
    scores = [stats.chi2_contingency(table, correction=False).statistic for table in tables]
    expected = [
        {"name": f"UNIGRAM:{word}", "score": pytest.approx(score), "row_count": count}
        for score, word, count in sorted(zip(scores, WORDS, presence.sum(axis=0), strict=True))
    ][::-1]
    expected.append({"name": "UNIGRAM:the", "score": 0, "row_count": 90})
    assert run("rank a.csv --score chi2 --set bigrams=0 --top 0 --json").json == expected
    header, first = run("rank a.csv --set bigrams=0 --top 1").out.splitlines()
    assert (header.split(), first.split()[0]) == (["feature", "chi2", "rows"], expected[0]["name"])
    frequent = run("rank a.csv --min-count 90 --json").json
    assert [feature["name"] for feature in frequent] == ["UNIGRAM:the", "BIGRAM:# the"]


def test_correlation_with_continuous_target(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    rows = (f"{a},{b},{-3 * a + b}" for a, b in zip(x, noise, strict=True))
    (path := tmp_path / "a.csv").write_text("\n".join(["x,noise,label", *rows]))
    expected = abs(stats.pearsonr(x, -3 * x + noise).statistic)
    assert sf.rank(path, score="correlation", top=1) == [("x", pytest.approx(expected), 60)]


def test_unknown_score_is_rejected_before_reading(run_failing):
    assert "'chi2'" in run_failing("rank absent.csv --score chi")
