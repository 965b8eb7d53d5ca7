"""The worst mistakes, with the words that caused them marked in the text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.columns import ColumnBatch, convert_to_list
from sparsefeat.data.strings import StringBuffer, format_category
from sparsefeat.explain.results import Explanation, mark_trailing_space
from sparsefeat.report.evaluation import ModelEvaluation
from sparsefeat.report.markup import Html, render_bar, render_section, render_text, tag
from sparsefeat.templates.words import CharNGram, TextAtom

_TITLE = "Largest errors"
_MAX_MISTAKES = 12
_MAX_CONTRIBUTIONS = 6
_MAX_FIELDS = 12
_MAX_SEARCH_LENGTH = 50_000
_EXCERPT_LENGTH = 600
_SHADES = 3
# Scripts without spaces are marked character by character, as they are tokenized.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PIECE = re.compile(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]{{1,200}})\s*")


def render_prediction_errors(
    evaluation: ModelEvaluation, ids: Sequence[Any], in_training: Array | None
) -> Html:
    worst = evaluation.rank_errors()
    displayed = worst[:_MAX_MISTAKES].tolist()
    if not displayed:
        return render_section("mistakes", _TITLE, "No row has a wrong top prediction.")
    order = "with the largest margin over the true class" if evaluation.form else "that come first"
    subject = "rows whose top label is wrong," if evaluation.is_multilabel else "errors"
    method: list[Any] = [
        f"The {len(displayed)} of {worst.size:,} {subject} {order}. "
        if evaluation.classes
        else f"The {len(displayed)} largest errors. "
    ]
    if evaluation.form and any(block.kind == "text" for block in evaluation.layout.blocks):
        towards, away = (
            ("for the prediction", "for the true class") if evaluation.classes else ("up", "down")
        )
        method += [
            "Words count ", tag("mark.for2", towards), " or ", tag("mark.against2", away),
            "; contributions add up to the score, and an n-gram's is divided among its words.",
        ]  # fmt: skip
    cards = (
        _render_card(evaluation, row, ids[row], in_training is not None and in_training[row])
        for row in displayed
    )
    return render_section("mistakes", _TITLE, method, cards)


def _render_card(evaluation: ModelEvaluation, row: int, name: object, was_trained_on: bool) -> Html:
    record = evaluation.records.take([row])
    target, prediction = evaluation.targets[row], evaluation.predictions[row]
    explanation = None
    if evaluation.form:
        label, against = (
            (prediction, evaluation.find_true_class(row)) if evaluation.classes else (None, None)
        )
        [explanation] = evaluation.explainer.contributions(record, label, against)
    if evaluation.is_multilabel:
        target, prediction = ", ".join(target) or "none", ", ".join(evaluation.predicted_sets[row])
    texts = (value if evaluation.classes else f"{value:,.6g}" for value in (target, prediction))
    labels = [tag("b", render_text(text)) for text in texts]
    heading = tag(
        "header",
        tag("span", "true ", labels[0], "; predicted ", labels[1]),
        tag("span.badge", "was in training") if was_trained_on else None,
        tag("span.id", render_text(name, 100)),
    )
    contributions = explanation and _render_contributions(explanation)
    fields = _render_fields(evaluation, record, explanation)
    return tag("article.mistake", heading, fields, contributions)


def _render_contributions(explanation: Explanation) -> Html:
    terms = sorted(explanation.by_name().items(), key=lambda term: -abs(term[1]))
    displayed, rest = terms[:_MAX_CONTRIBUTIONS], terms[_MAX_CONTRIBUTIONS:]
    displayed += [(f"({len(rest):,} more)", sum(value for _, value in rest))] if rest else []
    largest = max((abs(value) for _, value in displayed), default=0)
    rows = [
        tag("li", tag("span.name", render_text(mark_trailing_space(name)), title=name[:300]),
            render_bar(abs(value) / largest if largest else 0, "for" if value > 0 else "against"),
            tag("span", f"{value:+.3f}"))
        for name, value in displayed
    ]  # fmt: skip
    total = tag(
        "li.total", tag("span.name", "score"), tag("span"), tag("span", f"{explanation.score:+.3f}")
    )
    return tag("ol.weights", rows, total)


def _render_fields(
    evaluation: ModelEvaluation, record: ColumnBatch, explanation: Explanation | None
) -> Html:
    cells = {field: convert_to_list(column)[0] for field, column in record.data.items()}
    texts = {field: _format_cell(cell) for field, cell in cells.items()}
    pieces = {field: _PIECE.findall(text[:_MAX_SEARCH_LENGTH]) for field, text in texts.items()}
    values = {field: np.zeros(len(segments)) for field, segments in pieces.items()}
    for atom, features in _group_by_atom(evaluation, explanation).items() if explanation else ():
        tokenizer = atom.tokenizer or evaluation.featurizer.plan.tokenizer
        if segments := pieces.get(atom.field):
            spans = tokenizer.split(StringBuffer.from_strings(segments))
            tokens = spans.pack_strings().decode_strings("replace")
            by_character = isinstance(atom, CharNGram)
            token_values = _attribute_to_tokens(Counter(tokens), features, by_character)
            sums = np.cumsum([0, *(token_values[token] for token in tokens)])
            values[atom.field] += [sums[b] - sums[a] for a, b in pairwise(spans.offsets)]
    largest = max((np.abs(segments).max(initial=0) for segments in values.values()), default=0)
    fields = [field for field in texts if pieces[field]]
    items = []
    for field in fields[:_MAX_FIELDS]:
        excerpt = _render_excerpt(pieces[field], values[field] / (largest or 1))
        items += [tag("dt", render_text(field, 24)), tag("dd", excerpt, dir="auto")]
    if (more := len(fields) - _MAX_FIELDS) > 0:
        items += [tag("dt"), tag("dd", f"and {more:,} more fields")]
    return tag("dl", items)


def _format_cell(cell: object) -> str:
    items = cell[:1000] if isinstance(cell, list | tuple) else [cell]
    return " ".join(map(format_category, items))


def _group_by_atom(
    evaluation: ModelEvaluation, explanation: Explanation
) -> dict[TextAtom, dict[str, float]]:
    """Return the contribution of each text template's strings, including per-user copies."""
    by_atom: dict[TextAtom, dict[str, float]] = {}
    for term in explanation.contributions:
        if term.column is None:
            continue
        block_index = np.searchsorted(evaluation.layout.bounds, term.column, "right") - 1
        inputs = evaluation.featurizer.plan.blocks[block_index].inputs
        atoms = [atom for atom in inputs if isinstance(atom, TextAtom)]
        rest = term.name
        for atom in atoms:
            string, _, rest = rest.partition(atom.display(""))[2].partition(" AND ")
            totals = by_atom.setdefault(atom, {})
            totals[string] = totals.get(string, 0.0) + term.amount / len(atoms)
    return by_atom


def _attribute_to_tokens(
    tokens: Counter[str], features: dict[str, float], by_character: bool
) -> dict[str, float]:
    """Divide each feature's contribution among the occurrences of the tokens that it is made of."""
    tokens_by_ngram: dict[str, list[str]] = {}
    lengths = {len(string) for string in features} if by_character else ()
    for token in tokens:
        ngrams = {
            f" {token} "[start : start + n] for n in lengths for start in range(len(token) + 3 - n)
        }
        for ngram in ngrams & features.keys():
            tokens_by_ngram.setdefault(ngram, []).append(token)
    token_values = dict.fromkeys(tokens, 0.0)
    for string, value in features.items():
        words = tokens_by_ngram.get(string, []) if by_character else string.split(" ")
        words = [word for word in words if word in tokens]
        for word in words:
            token_values[word] += value / len(words) / tokens[word]
    return token_values


def _render_excerpt(pieces: list[str], strengths: Array) -> list[Any]:
    """Return the excerpt with the largest total contribution, shaded by `strengths`."""
    words = [piece.rstrip() + " " * piece[-1].isspace() for piece in pieces]
    edges = np.cumsum([0, *map(len, words)])
    stops = edges.searchsorted(edges[:-1] + _EXCERPT_LENGTH, "right") - 1
    weight = np.cumsum([0, *np.abs(strengths)])
    start = int((weight[stops] - weight[:-1]).argmax())
    marked: list[Any] = ["… " if start else None]
    for word, strength in zip(words[start : stops[start]], strengths[start:], strict=False):
        shade = round(abs(strength) ** 0.5 * _SHADES - 0.25)
        side, stripped = "for" if strength > 0 else "against", word.rstrip()
        suffix = word[len(stripped) :]
        marked.append([tag(f"mark.{side}{shade}", stripped), suffix] if shade else word)
    return [*marked, "…" if stops[start] < len(words) else None]
