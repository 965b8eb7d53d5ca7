"""The page: its layout, and a section for each figure."""

import base64
import hashlib
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from sparsefeat.errors import InputError
from sparsefeat.explain.results import Feature, mark_trailing_space
from sparsefeat.report.charts import Axis, render_line_chart
from sparsefeat.report.evaluation import (
    ModelEvaluation,
    compute_collision_rate,
    estimate_collision_rate,
)
from sparsefeat.report.markup import (
    Html,
    format_percent,
    format_tick,
    render_bar,
    render_section,
    render_table,
    render_text,
    tag,
)
from sparsefeat.report.mistakes import render_prediction_errors
from sparsefeat.report.probabilities import render_probabilities
from sparsefeat.report.results import get_metric, render_results, render_summary, select_classes

_EXPANDED_CLASSES = 12
_TOP_FEATURES = 10
_SECTIONS = {
    "results": "Results", "probabilities": "Probabilities", "features": "Top features",
    "steps": "Steps", "kept": "Features kept", "collisions": "Collisions", "ablation": "Ablation",
    "mistakes": "Errors",
}  # fmt: skip


def render_report(
    model: Any,
    records: Any,
    labels: Any,
    *,
    ids: Sequence[Any] | None = None,
    in_training: Any = None,
    training: tuple[Any, Any] | None = None,
    title: str = "Model report",
) -> str:
    """Return a page about a fitted pipeline, which loads nothing and runs no script.

    The page quotes the records, so share it as you would share them.

    Parameters
    ----------
    model : Pipeline
        From a `Featurizer` to a classifier or regressor. Sections about weights need a linear one.
    records, labels
        The rows to measure on, preferably not training rows. Labels may be label sets.
    ids : sequence, optional
        What to call each row; by default its number from 0.
    in_training : array of bool, optional
        The rows that were also in training, to be flagged and scored apart.
    training : (records, labels), optional
        With these, fewer features are measured by retraining, not by zeroing weights.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier())
    >>> model = model.fit(["cheap pills", "lunch today"], ["spam", "ham"])
    >>> "UNIGRAM:cheap" in render_report(model, ["cheap lunch", "pills"], ["ham", "spam"])
    True
    """
    evaluation = ModelEvaluation(model, records, labels, training)
    n_rows = evaluation.targets.size
    ids = [f"row {row}" for row in range(n_rows)] if ids is None else list(ids)
    is_training = None if in_training is None else np.asarray(in_training, bool)
    if len(ids) != n_rows or (is_training is not None and is_training.shape != (n_rows,)):
        raise InputError(f"ids and in_training need one item for each of {n_rows:,} rows.")
    probabilities = render_probabilities(evaluation)
    anchors = [anchor for anchor in _SECTIONS if probabilities or anchor != "probabilities"]
    links = tag("nav", (tag("a", _SECTIONS[anchor], href=f"#{anchor}") for anchor in anchors))
    summary = render_summary(evaluation, is_training)
    sections = [
        tag("header.top", tag("h1", render_text(title)), links, summary),
        render_results(evaluation),
        probabilities,
        _render_features(evaluation),
        _render_steps(evaluation),
        tag("div.pair", _render_curve(evaluation), _render_collisions(evaluation)),
        _render_ablation(evaluation),
        render_prediction_errors(evaluation, ids, is_training),
    ]
    style = files(__package__).joinpath("style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    body = tag("body", tag("main", sections))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{style}</style></head>{body}</html>\n"
    )


def _render_unavailable(evaluation: ModelEvaluation, anchor: str, title: str) -> Html:
    name = type(evaluation.estimator).__name__
    return render_section(anchor, title, f"Not shown: {name} has no linear weights.")


def _render_features(evaluation: ModelEvaluation) -> Html:
    if evaluation.form is None:
        return _render_unavailable(evaluation, "features", "Top features")
    records = evaluation.training[0] if evaluation.training else evaluation.records
    top = evaluation.explainer.top_features(records, _TOP_FEATURES)
    by_name = dict(zip(evaluation.classes or top, top.values(), strict=True))
    candidates = select_classes(evaluation) if evaluation.classes else top
    displayed = [name for name in candidates if name in by_name]
    largest = max((abs(f.weight) for name in displayed for f in by_name[name]), default=1)

    def render_feature(feature: Feature) -> Html:
        others = tag("i", f"+{len(feature.names) - 1:,}") if len(feature.names) > 1 else None
        hint = f"column {feature.column}: {feature.format_names()}"
        name = tag(
            "span.name" if feature.names else "span.name.unknown",
            others,
            render_text(mark_trailing_space(feature.name))
            if feature.names
            else f"unnamed column {feature.column}",
            title=hint,
        )
        weight = tag("span", f"{feature.weight:+#.3g}")
        return tag("li", name, render_bar(abs(feature.weight) / largest), weight)

    lists = {name: tag("ol.weights", map(render_feature, by_name[name])) for name in displayed}
    cards = [tag("article", tag("h3", render_text(name)), items) for name, items in lists.items()]
    content = [tag("div.cards", cards[:_EXPANDED_CLASSES])]
    if collapsed := cards[_EXPANDED_CLASSES:]:
        summary = tag("summary", f"Show all {len(cards)} classes")
        content.append(tag("details", summary, tag("div.cards", collapsed)))
    source = "the training" if evaluation.training else "these"
    method = (
        f"The model's largest weights, named from {source} "
        "rows and any names that it kept. +1 marks a hash collision; hover over it to see every "
        "name and its row count. An unnamed column occurs in none of those rows."
    )
    if not evaluation.training:
        method += " To name it, pass the training data (--train)."
    return render_section("features", "Top features", method, content)


def _render_steps(evaluation: ModelEvaluation) -> Html:
    sizes = evaluation.model.summary()
    steps = evaluation.model.named_steps
    counts = np.array([(size.rows, size.columns, size.values) for size in sizes])
    changes, maximums, rows = np.diff(counts, axis=0, prepend=counts[:1]), counts.max(axis=0), []
    for index, size in enumerate(sizes):
        cells = []
        for count, change, maximum in zip(counts[index], changes[index], maximums, strict=True):
            note = tag("i", f"{change:+,}") if change else None
            count_bar = render_bar(count / (maximum or 1))
            cells.append(tag("div.amount", tag("span", note, f"{count:,}"), count_bar))
        name = "Featurizer" if size is sizes[0] else repr(steps.get(size.name, size.name))
        emptied = tag("i", f"left {size.emptied:,} rows empty") if size.emptied else None
        rows.append([[tag("code", render_text(name)), emptied], *cells])
    first = tag("code", render_text(evaluation.featurizer, 700))
    last = tag("code", render_text(evaluation.estimator, 200))
    recipe = tag("p.recipe", first, " … ", last)
    method = "The training matrix after each step, as recorded when the model was fitted."
    size_table = render_table(("after", "rows", "columns", "stored values"), rows)
    return render_section("steps", "Matrix size after each step", method, size_table, recipe)


def _describe_removal(evaluation: ModelEvaluation) -> str:
    has_rule = evaluation.policy is not None and evaluation.policy.has_rule
    note = " The stored threshold is not applied." if has_rule else ""
    if evaluation.training:
        return (
            f"Made by retraining the final estimator on {len(evaluation.training[2]):,} training "
            f"rows, with the fitted steps unchanged and no row filtered.{note}"
        )
    return (
        "Made from the given model by zeroing the other weights; the intercept takes over their "
        f"mean effect on these rows. Pass the training data (--train) to retrain instead.{note}"
    )


def _render_curve(evaluation: ModelEvaluation) -> Html:
    metric = get_metric(evaluation)[0]
    title = f"{metric[0].upper()}{metric[1:]} against features kept"
    if evaluation.form is None:
        return _render_unavailable(evaluation, "kept", title)
    if len(points := evaluation.compute_curve()) < 2:
        return render_section("kept", title, "The model has too few columns to leave any out.")
    decades = [10**power for power in range(math.ceil(math.log10(points[-1][0])) + 1)]
    x = Axis("columns kept", decades, _format_count, logarithmic=True)
    scores = [score for _, score in points]
    y = Axis.from_values(metric, scores, format_tick if evaluation.classes else "{:.3g}".format)
    removal = _describe_removal(evaluation)
    method = f"Columns are ranked by weight times mean absolute value. {removal}"
    name = "retrained" if evaluation.training else "weights zeroed"
    return render_section("kept", title, method, render_line_chart(x, y, {name: points}))


def _format_count(count: float) -> str:
    if count >= 1e6:
        return f"{count / 1e6:g}M"
    return f"{count / 1e3:g}k" if count >= 1e5 else f"{count:,.0f}"


def _render_ablation(evaluation: ModelEvaluation) -> Html:
    title, (metric, format_score) = "Ablation by template", get_metric(evaluation)
    if evaluation.form is None:
        return _render_unavailable(evaluation, "ablation", title)
    ablated, total = evaluation.compute_ablation()
    if not ablated:
        return render_section("ablation", title, "The model has only one template.")
    full_score = evaluation.score_columns(np.arange(evaluation.matrix.n_columns))
    changes = [row.without - full_score for row in ablated]
    largest, rows = max(map(abs, changes)) or 1, []
    for row, change in zip(ablated, changes, strict=True):
        text = f"{100 * change:+.1f}" if evaluation.classes else f"{change:+.3f}"
        if not float(text):  # Too small to show, so it gets no sign.
            text = text[1:]
        change_bar = render_bar(abs(change) / largest, "for" if change < 0 else "against")
        cells = f"{row.columns:,}", format_score(row.alone), format_score(row.without)
        name = tag("code", render_text(row.name, 100))
        rows.append([name, *cells, tag("div.amount", tag("span", text), change_bar)])
    removal = _describe_removal(evaluation)
    method = f"With every template, {metric} is {format_score(full_score)}. {removal}"
    if total > len(rows):
        method += f" These are the {len(rows)} of {total:,} templates with the most weight."
    head = ("template", "columns", "alone", "without it", "change")
    return render_section("ablation", title, method, render_table(head, rows))


def _render_collisions(evaluation: ModelEvaluation) -> Html:
    title, n_features = "Hash collisions against n_features", evaluation.featurizer.n_features
    hashes, trained = evaluation.collect_hashes(), evaluation.estimate_name_counts()
    if not (total := sum(array.size for array in hashes)):
        method = "These rows have no hashed feature, so none collides."
        return render_section("collisions", title, method)
    exponent = math.log2(n_features or 2**20)
    powers = range(min(8, int(exponent) // 4 * 4), max(24, math.ceil(exponent / 4) * 4) + 1)
    sizes = [min(2**power, 2**31 - 1) for power in powers[::2]]
    source = "the training rows" if evaluation.training else "these rows"
    series: dict[str, list[tuple[float, float]]] = {
        f"{total:,} features in {source}": [(w, compute_collision_rate(hashes, w)) for w in sizes]
    }
    method = (
        f"The fraction of features that collide with another of their template, counted in {source}"
    )
    if sum(trained) and not evaluation.training:
        name = f"about {sum(trained):,.0f} features in training"
        series[name] = [(w, estimate_collision_rate(trained, w)) for w in sizes]
        method += ", and estimated for the training rows from the columns that they filled"
    x = Axis("n_features", [2**p for p in powers[::4]], _format_power_of_two, logarithmic=True)
    y = Axis("collision rate", [0, 0.25, 0.5, 0.75, 1], format_tick)
    rate = n_features and format_percent(compute_collision_rate(hashes, n_features))
    mark = n_features and (n_features, f"this model: {rate} in {source}")
    method += "." if n_features else ". This model gives every hash a column of its own."
    return render_section("collisions", title, method, render_line_chart(x, y, series, mark))


def _format_power_of_two(n_features: float) -> str:
    return "2" + "".join("⁰¹²³⁴⁵⁶⁷⁸⁹"[int(digit)] for digit in str(round(math.log2(n_features))))
