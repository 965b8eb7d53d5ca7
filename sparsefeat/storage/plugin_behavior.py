"""Detecting that a plugin has changed, from its results on synthetic inputs.

Neither source code nor training data is involved. A result is stored as a digest of its strings
and a few sums of its numbers, which are compared with a tolerance for rounding.
"""

import copy
import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.data.columns import collect_columns
from sparsefeat.errors import StorageError
from sparsefeat.storage.probes import build_probes
from sparsefeat.templates import registry
from sparsefeat.templates.base import Atom, Template
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.frames import FramesFunction, read_frames
from sparsefeat.templates.scores import ScoreFunction

_RELATIVE_TOLERANCE = 1e-5
_MAX_MIXED_FIELDS = 4

# The probe family of each field, and each probe's result or None.
type Behavior = dict[str, Any]


class ProbeResult(NamedTuple):
    digest: str
    # A weighted sum, and the sum of magnitudes that scales the tolerance.
    checksum: float
    magnitude: float

    def matches(self, other: ProbeResult) -> bool:
        error = max(abs(self.checksum - other.checksum), abs(self.magnitude - other.magnitude))
        return self.digest == other.digest and error <= _RELATIVE_TOLERANCE * self.magnitude


def is_plugin(template: Template) -> bool:
    return not type(template).__module__.startswith("sparsefeat.")


def record_behavior(plugin: Template) -> list[Behavior | None]:
    """Return the results of the plugin and, for a compound one, of its atoms, as JSON values."""
    return list(map(_record_results, _list_components(plugin)))


def has_same_behavior(plugin: Template, behaviors: Sequence[Behavior | None]) -> bool:
    """Return whether the plugin still gives what `record_behavior` returned."""
    return all(
        _are_consistent(
            [result and ProbeResult(*result) for result in behavior["results"]],
            _run_probes(component, behavior["probes"]),
        )
        for component, behavior in zip(_list_components(plugin), behaviors, strict=False)
        if behavior is not None
    )


def require_same_behavior(plugin: Template, behaviors: Sequence[Behavior | None]) -> None:
    if not has_same_behavior(plugin, behaviors):
        raise StorageError(
            f"The plugin {registry.get_registered_name(plugin)!r} gives other features than when "
            "the model was saved. Restore its earlier version, or train the model again. To accept "
            "the change, save the result of sf.load(path, check_plugins=False)."
        )


def _list_components(plugin: Template) -> list[Template]:
    if isinstance(plugin, Atom | FramesFunction):
        return [plugin]
    atoms = dict.fromkeys(atom for block in plugin.blocks() for atom in block.inputs)
    return [plugin, *sorted(atoms, key=lambda atom: atom.namespace)]


def _record_results(plugin: Template) -> Behavior | None:
    """Return None for a plugin that accepts no probe, or whose results are random."""
    best: tuple[int, Sequence[str], list[ProbeResult | None]] = 0, (), []
    for families in _iter_family_choices(len(_list_fields(plugin))):
        results = _run_probes(plugin, families)
        informative_count = len({result for result in results if result})
        if informative_count > best[0]:
            best = informative_count, families, results
        # With equal results throughout, the plugin may be ignoring input of the wrong type.
        if informative_count > 1 and 2 * results.count(None) <= len(results):
            break
    informative_count, families, results = best
    if not informative_count or not _are_consistent(results, _run_probes(plugin, families)):
        return None
    return {"probes": list(families), "results": [result and list(result) for result in results]}


def _are_consistent(
    expected: Sequence[ProbeResult | None], actual: Sequence[ProbeResult | None]
) -> bool:
    """A probe that raises is no evidence: stricter validation changes no valid record."""
    return all(old.matches(new) for old, new in zip(expected, actual, strict=False) if old and new)


def _iter_family_choices(field_count: int) -> Iterator[Sequence[str]]:
    """Yield a probe family for each field: first one for all, then mixes of text and numbers."""
    yield from ([family] * field_count for family in build_probes())
    if 1 < field_count <= _MAX_MIXED_FIELDS:
        mixes = product(("text", "number"), repeat=field_count)
        yield from (mix for mix in mixes if len(set(mix)) > 1)


def _list_fields(plugin: Template) -> list[str]:
    return list(plugin.fields) if isinstance(plugin, Atom | FramesFunction) else []


def _run_probes(plugin: Template, families: Sequence[str]) -> list[ProbeResult | None]:
    columns = dict(zip(_list_fields(plugin), map(build_probes().get, families), strict=False))
    results: list[ProbeResult | None] = []
    for index in range(min((len(probes or ()) for probes in columns.values()), default=1)):
        record = {
            field: [copy.deepcopy(probes[(index + offset) % len(probes)])]
            for offset, (field, probes) in enumerate(columns.items())
            if probes
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                results.append(_summarize(*_run_plugin(plugin, record)))
        except Exception:
            results.append(None)
    return results


def _run_plugin(plugin: Template, record: dict[str, list[Any]]) -> tuple[object, Any]:
    """Return the part of the plugin's output that must be equal, and its numbers."""
    if not isinstance(plugin, Atom | FramesFunction):
        blocks = sorted(([a.namespace for a in b.inputs], b.weight) for b in plugin.blocks())
        return [namespaces for namespaces, _ in blocks], [weight for _, weight in blocks]
    batch = Batch(collect_columns(record, list(record)))
    if isinstance(plugin, FramesFunction):
        frames = next(read_frames(plugin, batch)).frames
        return frames.shape, frames
    if isinstance(plugin, ScoreFunction):
        return None, plugin.measure(batch)
    spans = plugin.emit(batch)
    spans.check(1, plugin)
    names = spans.pack_strings().decode_strings()
    # Order is left out: a set iterates differently in every process.
    totals = dict.fromkeys(sorted(names), 0.0)
    values = np.ones(len(names)) if spans.values is None else spans.values
    for name, value in zip(names, values, strict=True):
        totals[name] = 1.0 if plugin.repeats == "once" else totals[name] + value
    return [plugin.namespace, *totals], list(totals.values())


def _summarize(exact: object, numbers: Any) -> ProbeResult:
    values = np.asarray(numbers, np.float64).ravel()
    is_finite = np.isfinite(values)
    text = json.dumps([exact, np.flatnonzero(~is_finite).tolist()])
    values = values[is_finite]
    checksum = values @ np.cos(np.arange(values.size))
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return ProbeResult(digest, float(checksum), float(np.abs(values).sum()))
