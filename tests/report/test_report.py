"""The report's figures against scikit-learn and plain counting, and its page as parsed."""

import base64
import copy
import hashlib
from collections import Counter

import mmh3
import numpy as np
import pandas as pd
import pytest
from selectolax.lexbor import LexborHTMLParser
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_curve, r2_score
from sklearn.naive_bayes import BernoulliNB

import sparsefeat as sf
from sparsefeat.report import render_report
from sparsefeat.report.evaluation import (
    ModelEvaluation,
    compute_collision_rate,
    estimate_collision_rate,
)
from sparsefeat.report.probabilities import compute_precision_recall_curves

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SECTIONS = [
    "results",
    "probabilities",
    "features",
    "steps",
    "kept",
    "collisions",
    "ablation",
    "mistakes",
]


def make_dataset(count, seed, n_classes=3):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % n_classes
    records = {
        "text": [" ".join(f"w{w}" for w in rng.integers(20 * n, 20 * n + 90, 6)) for n in labels],
        "noise": [f"n{rng.integers(4)}" for _ in labels],
        "size": 100 + labels + rng.normal(size=count),
    }
    return records, labels


TRAIN, TEST = make_dataset(150, 0), make_dataset(90, 1)
TEMPLATE = sf.Unigram() + sf.Category("noise")


def fit_model(*steps, template=TEMPLATE, data=TRAIN):
    return sf.Pipeline(sf.Featurizer(template), *(steps or [sf.JointClassifier()])).fit(*data)


def render_page(model, *data, **options):
    return LexborHTMLParser(render_report(model, *(data or TEST), **options))


def select_texts(node, selector):
    return [element.text() for element in node.css(selector)]


def test_the_page_agrees_with_the_model():
    model = fit_model(sf.PruneRare(min_count=4), sf.JointClassifier())
    shown, predicted = render_page(model), model.predict(TEST[0])
    assert [node.id for node in shown.css("section")] == SECTIONS
    assert select_texts(shown, ".tiles b")[0] == f"{model.score(*TEST):.1%}"
    cells = [int(text or 0) for text in select_texts(shown, "td.cell")]
    assert cells == confusion_matrix(TEST[1], predicted).ravel().tolist()
    before, after = model.summary()
    assert str(after.columns - before.columns) in select_texts(shown, "#steps i")
    scores = model.decision_function(TEST[0])
    margins = scores.max(axis=1) - scores[np.arange(90), TEST[1]]
    worst = np.argsort(-margins)[:12]
    assert select_texts(shown, ".mistake .id") == [f"row {row}" for row in worst]
    assert select_texts(shown, ".total span:last-child") == [
        f"{margin:+.3f}" for margin in margins[worst]
    ]


def test_no_change_has_no_sign():
    data = {"text": ["a", "b"] * 5, "noise": ["n"] * 10}, [0, 1] * 5
    shown = render_page(fit_model(data=data), *data)
    assert select_texts(shown, "#ablation .amount span") == ["-50.0", "0.0"]


def test_ablation_by_zeroing_and_by_retraining():
    model = fit_model(LogisticRegression())
    noise = np.char.startswith(model.get_feature_names_out().astype(str), "Category")
    zeroed = copy.deepcopy(model)
    means = model.transform_matrix(TEST[0]).toarray().mean(axis=0)
    zeroed[-1].intercept_ += zeroed[-1].coef_[:, noise] @ means[noise]
    zeroed[-1].coef_[:, noise] = 0
    (words, category), total = ModelEvaluation(model, *TEST).compute_ablation()
    assert (words.name, total, category.columns) == ("Unigram()", 2, 4)
    assert category.without == words.alone == zeroed.score(*TEST)
    retrained = ModelEvaluation(model, *TEST, TRAIN).compute_ablation()[0][0]
    assert retrained.without == fit_model(
        LogisticRegression(), template=sf.Category("noise")
    ).score(*TEST)
    assert "by zeroing" in render_page(model).css_first("#ablation").text()
    assert "by retraining" in render_page(model, training=TRAIN).css_first("#ablation").text()


@pytest.mark.parametrize("training", [None, TRAIN], ids=["zeroed", "retrained"])
@pytest.mark.parametrize(
    "last", [sf.JointClassifier(calibrate=False), sf.RidgeRegressor()], ids=repr
)
def test_the_curve_ends_at_the_whole_model(last, training):
    model = fit_model(sf.Center(on="text"), last)
    curve = ModelEvaluation(model, *TEST, training).compute_curve()
    assert curve[-1] == pytest.approx((model.summary()[-1].columns, model.score(*TEST)))
    assert curve[0][1] < curve[-1][1]


def test_a_number_that_is_left_out_stays_at_its_mean():
    model = fit_model(sf.RidgeRegressor(), template=sf.Unigram() + sf.Numeric("size"))
    level = TEST[0] | {"size": np.full(90, TEST[0]["size"].mean())}
    by_name = {row.name: row for row in ModelEvaluation(model, *TEST).compute_ablation()[0]}
    expected = r2_score(TEST[1], model.predict(level))
    assert by_name["Numeric('size')"].without == pytest.approx(expected, abs=1e-4)
    assert len(render_page(model).css("#results circle")) == 90


def test_collisions_are_counted_and_estimated():
    words = [f"w{number}" for number in range(3000)]
    model = sf.Pipeline(sf.Featurizer(n_features=2**12), sf.RidgeRegressor()).fit(
        words, range(3000)
    )
    evaluation, seed = (
        ModelEvaluation(model, words, range(3000)),
        mmh3.hash("UNIGRAM", signed=False),
    )
    for width in (2**8, 2**12, 2**16):
        loads = Counter(abs(mmh3.hash(word, seed)) % width for word in words)
        rate = sum(load for load in loads.values() if load > 1) / 3000
        assert compute_collision_rate(evaluation.collect_hashes(), width) == pytest.approx(rate)
        assert estimate_collision_rate(evaluation.estimate_name_counts(), width) == pytest.approx(
            rate, abs=0.03
        )


def test_rows_from_training_are_flagged_and_scored_apart():
    model = fit_model()
    wrong = model.predict(TEST[0]) != TEST[1]
    shown = render_page(model, in_training=wrong)
    assert f"other {np.sum(~wrong)} rows, accuracy is 100.0%" in shown.css_first(".warning").text()
    assert len(shown.css(".badge")) == len(shown.css(".mistake")) == 12
    assert not render_page(model, in_training=wrong & False).css(".warning, .badge")


@pytest.mark.parametrize(
    "template",
    [sf.Unigram(), sf.Multitask(sf.Unigram() + sf.Bigram()), sf.CharNGram(n=4, within_words=True)],
    ids=repr,
)
def test_the_contributing_words_are_found_and_marked_in_a_long_text(template):
    data = {"text": ["viagra", "lunch"], "user": ["a", "a"]}, ["spam", "ham"]
    record = {"text": ["filler " * 500 + "ＶＩＡＧＲＡ! and lunch, vi\xadagra"], "user": ["a"]}
    model = fit_model(template=template, data=data)
    [predicted] = model.predict(record)
    shown = render_page(model, record, ["ham" if predicted == "spam" else "spam"])
    marks = {side: select_texts(shown, f"dd mark[class^={side}]") for side in ("for", "against")}
    spam, ham = ("for", "against") if predicted == "spam" else ("against", "for")
    assert marks == {spam: ["ＶＩＡＧＲＡ!", "vi\xadagra"], ham: ["lunch,"]}
    assert len(shown.css_first("dd").text()) < 620


def test_markup_is_escaped_and_nothing_is_loaded():
    hostile = "\"'><img src=x onerror=a()></title></svg><script>\u202e\x1b[0m\0"
    records = {"text": [hostile, "plain"], hostile: [hostile, "b"]}
    model = fit_model(
        template=sf.Unigram() + sf.Category(hostile), data=(records, [hostile, "ham"])
    )
    html = render_report(
        model, records, ["ham", hostile], ids=[hostile + "\ud800"] * 2, title=hostile
    )
    shown = LexborHTMLParser(html.encode())
    assert not shown.css("script, img, link, iframe, [src], [onerror], [style]")
    assert all(link.attributes["href"].startswith("#") for link in shown.css("[href]"))
    assert html.replace("\n", "").isprintable()
    assert shown.css_first("h1").text().endswith(r"<script>\u202e\x1b[0m\x00")
    digest = base64.b64encode(hashlib.sha256(shown.css_first("style").text().encode()).digest())
    policy = shown.css_first("meta[http-equiv]").attributes["content"]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest.decode()}';")


@pytest.mark.parametrize(("n_classes", "rendered"), [(2, 2), (50, 50), (70, 60)])
def test_few_and_many_classes(n_classes, rendered):
    shown = render_page(
        fit_model(data=make_dataset(210, 0, n_classes)), *make_dataset(140, 1, n_classes)
    )
    assert (len(shown.css("td.cell")), len(shown.css("#features article"))) == (
        rendered**2,
        rendered,
    )


@pytest.mark.parametrize(
    "model",
    [
        lambda: fit_model(BernoulliNB()),
        lambda: fit_model(template=sf.Numeric("size")),
        lambda: fit_model(template=sf.ClassConjoined(sf.Unigram()) + sf.ClassIs(0)),
        lambda: fit_model(template=sf.ClassIs(0) + sf.Thermometer("size", [101]) * sf.ClassIs(2)),
        lambda: sf.Pipeline(sf.Featurizer(n_features=1), sf.JointClassifier()).fit(*TRAIN),
        lambda: sf.Pipeline(sf.Featurizer(n_features=None), sf.RidgeRegressor()).fit(*TRAIN),
    ],
)
def test_unusual_models_and_one_empty_row_of_an_unknown_class(model):
    empty = {"text": [""], "noise": [None], "size": [None]}
    for data, training in ((TEST, TRAIN), ((empty, [9]), None)):
        shown = render_page(model(), *data, training=training)
        has_probabilities = hasattr(model(), "predict_proba")
        expected = [name for name in SECTIONS if has_probabilities or name != "probabilities"]
        assert [node.id for node in shown.css("section")] == expected
        assert "nan" not in shown.body.html


def test_what_cannot_be_reported():
    with pytest.raises(sf.SpecError, match="ends in a model"):
        render_report(fit_model(sf.Normalize()), *TEST)
    with pytest.raises(sf.InputError, match="at least one labeled row"):
        render_report(fit_model(), [], [])
    with pytest.raises(sf.InputError, match="one item for each of 90"):
        render_report(fit_model(), *TEST, ids=["a"])
    with pytest.raises(sf.InputError, match="labels are text"):
        render_report(fit_model(sf.RidgeRegressor()), TEST[0], ["a"] * 90)


def test_probability_plots_agree_with_scikit_learn():
    model, (records, labels) = fit_model(data=make_dataset(150, 0, 2)), make_dataset(90, 1, 2)
    probabilities = model.predict_proba(records)
    curve, _ = compute_precision_recall_curves(ModelEvaluation(model, records, labels)).values()
    precision, recall, _ = precision_recall_curve(labels, probabilities[:, 1])
    assert np.array(curve) == pytest.approx(np.column_stack([recall, precision])[-2::-1])
    is_correct = model.predict(records) == labels
    accuracies, means = calibration_curve(
        is_correct, probabilities.max(axis=1), n_bins=10, strategy="uniform"
    )
    calibration = render_page(model, records, labels).css("#probabilities figure")[1]
    assert [text.split(" of ")[0] for text in select_texts(calibration, "circle title")] == [
        f"{100 * x:.3g}%: {100 * y:.3g}%" for x, y in zip(means, accuracies, strict=True)
    ]


def test_stored_threshold_applies():
    train, test = (
        pd.DataFrame({"text": records["text"], "label": labels})
        for records, labels in (make_dataset(300, 0, 2), make_dataset(200, 1, 2))
    )
    model = sf.train(train, positive="1", max_fpr=0.02)
    expected = sf.evaluate(model, test)
    page = render_page(model, test, test["label"])
    cells = [int(text or 0) for text in select_texts(page, "td.cell")]
    assert cells == [expected["confusion"][a].get(b, 0) for a in "01" for b in "01"]
    assert cells[1] < np.sum((model.predict_proba(test)[:, 1] > 0.5) & (test["label"] == 0))
    assert f"of {cells[1] + cells[2]} errors" in page.css_first("#mistakes .method").text()


@pytest.mark.parametrize("is_retrained", [False, True])
@pytest.mark.parametrize("calibrate", [False, True])
def test_label_sets(is_retrained, calibrate):
    train, test = (
        (records, np.column_stack([labels == 0, labels < 2, labels == 1]).astype(int))
        for records, labels in (TRAIN, TEST)
    )
    model = fit_model(sf.OneVsAllClassifier(calibrate=calibrate), data=train)
    page = render_page(model, *test, training=train if is_retrained else None)
    hits = test[1][np.arange(90), model.decision_function(test[0]).argmax(axis=1)]
    f1_scores = [f1_score(test[1], model.predict(test[0]), average=a) for a in ("micro", "macro")]
    assert select_texts(page, ".tiles b")[:3] == [f"{x:.1%}" for x in (hits.mean(), *f1_scores)]
    assert select_texts(page, "#results tbody th") == ["1", "0", "2"]
    assert len(page.css("#probabilities figure")) == 3 * calibrate
    wrong_rows = [int(text.split()[1]) for text in select_texts(page, ".mistake .id")]
    assert wrong_rows
    assert not hits[wrong_rows].any()
