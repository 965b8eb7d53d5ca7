"""Vector quantization: vectors become the indices of their nearest centroids."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.layout import Kind
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import InputError, LimitError, SpecError
from sparsefeat.kernels.lanes import VECTOR_BYTES
from sparsefeat.kernels.nearest import find_nearest_centroids
from sparsefeat.templates.base import Atom, format_namespace
from sparsefeat.templates.batch import Batch, split_rows
from sparsefeat.templates.calls import require_unique_name, validate_fields
from sparsefeat.templates.frames import (
    FrameBatch,
    FramesFunction,
    convert_to_floats,
    read_frames,
    require_same_dimension,
)
from sparsefeat.templates.registry import get_arguments, register
from sparsefeat.templates.words import validate_ngram_range
from sparsefeat.text.tokenizer import Tokens

_DEFAULT_K = 256
_MAX_ITERATIONS = 100
_FIT_ROWS = 2**15


@register("VQ")
@dataclass(frozen=True, repr=False, eq=False)
class VQ(Atom):
    """The nearest centroid of a vector, or of each frame of a sequence, or `missing`.

    It turns sound, images and embeddings into words. Distances are Euclidean, so bring the
    numbers to one scale first.

    Parameters
    ----------
    field : str, sequence of str, or a frames plugin
        A field with a vector or a sequence of vectors for each record, several numeric fields
        that form one vector, or a template made by `frames_plugin`.
    k : int
        How many centroids k-means learns in `fit`: 256 by default, and fewer if there are not
        that many different vectors. Time grows in proportion.
    codebook : array of shape (k, dimensions), optional
        Centroids to use instead. Then nothing is learned.
    n : int or (int, int)
        The n-gram length over clusters, or its minimum and maximum; `#` is the start marker.
    counts : bool
        Count a sequence's repeats, or give 1 for presence.
    sample : int
        k-means sees at most this many vectors, drawn at random.
    seed : int
    name : str, optional
        Stands for the field in names and hashes. Two codebooks for one field need one each.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> clusters = sf.VQ("frames", codebook=[[0, 0], [9, 9]], n=(1, 2))
    >>> sf.Featurizer(clusters).features({"frames": [[8, 9], [9, 7]]})
    {'CLUSTER(frames)=1': 2.0, 'CLUSTER(frames)=# 1': 1.0, 'CLUSTER(frames)=1 1': 1.0}
    """

    kind: ClassVar[Kind] = "indicator"

    field: Any
    k: int | None = None
    _: KW_ONLY
    codebook: Any = dataclasses.field(default=None, repr=False)
    n: int | tuple[int, int] = 1
    counts: bool = True
    sample: int = 2**16
    seed: int = 0
    name: str | None = None

    def __post_init__(self) -> None:
        field, codebook = self.field, self._validate_codebook()
        if isinstance(field, type) and issubclass(field, FramesFunction):
            field = field()
        min_k = 1 if codebook is None else len(codebook)
        k = (_DEFAULT_K if codebook is None else min_k) if self.k is None else self.k
        k = _validate_integer("k", k, min_k)
        if k > limits.CODEBOOK_SIZE:
            raise LimitError(f"VQ takes up to {limits.CODEBOOK_SIZE:,} centroids, got k={k:,}.")
        vars(self).update(
            field=field if isinstance(field, FramesFunction) else validate_fields(field, self),
            k=k,
            codebook=codebook,
            n=validate_ngram_range(self.n, self),
            sample=_validate_integer("sample", self.sample, k if codebook is None else 1),
            seed=_validate_integer("seed", self.seed, 0),
        )

    @property
    def holds_gil(self) -> bool:  # type: ignore[override]
        return isinstance(self.field, FramesFunction)

    @property
    def namespace(self) -> str:
        source_name = (
            self.field.format_title(with_options=True) if self.holds_gil else ",".join(self.fields)
        )
        return format_namespace("CLUSTER", self.name or source_name)

    @property
    def fields(self) -> tuple[str, ...]:
        if isinstance(self.field, FramesFunction):
            return self.field.fields
        return (self.field,) if isinstance(self.field, str) else tuple(self.field)

    @property
    def repeats(self) -> str:
        return "add" if self.counts else "once"

    @property
    def learns(self) -> bool:
        return self.codebook is None

    def fit(self, batch: Batch) -> VQ:
        cache_key = ("codebook", self.field, self.k, self.sample, self.seed)
        codebook = batch.compute_once(cache_key, lambda: self._learn_codebook(batch))
        return replace(self, codebook=codebook)

    def vocabulary(self) -> Sequence[str] | None:
        return self._cluster_names if self.n in (1, (1, 1)) and not self.learns else None

    def emit(self, batch: Batch) -> Spans:
        definition = self.field, self._codebook_key
        require_unique_name(batch, self.namespace, definition, "Give each VQ its own name=.")
        cache_key = "clusters", definition
        picks, offsets = batch.compute_once(cache_key, lambda: self._assign_clusters(batch))
        names = self._vocabulary_spans
        low, high = (self.n, self.n) if isinstance(self.n, int) else self.n
        if high == 1:
            return names.with_entries(picks, offsets)
        words = Spans(names.text, names.starts[picks], names.ends[picks], offsets).pack_strings()
        return Tokens(Spans.from_packed(words, offsets)).build_ngrams(low, high, start_marker=True)

    def display(self, value: str) -> str:
        return f"{self.namespace}={value}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, VQ) or type(other) is not type(self):
            return False
        return self._get_identity() == other._get_identity()

    def __hash__(self) -> int:
        return hash(self._get_identity())

    def _get_identity(self) -> tuple[Any, ...]:
        return tuple((get_arguments(self) | {"codebook": self._codebook_key}).values())

    @cached_property
    def _codebook_key(self) -> tuple[Any, ...] | None:
        if self.codebook is None:
            return None
        return self.codebook.shape, hashlib.sha256(self.codebook).digest()

    @cached_property
    def _cluster_names(self) -> tuple[str, ...]:
        return (*map(str, range(len(self.codebook))), "missing")

    @cached_property
    def _vocabulary_spans(self) -> Spans:
        return Spans.from_lists([self._cluster_names])

    def _validate_codebook(self) -> Array | None:
        if self.codebook is None:
            return None
        try:
            codebook = convert_to_floats(np.array(self.codebook, order="C"))
        except TypeError, ValueError:
            codebook = np.empty(0)
        if codebook.ndim != 2 or not codebook.size or not np.isfinite(codebook).all():
            raise SpecError(
                "VQ needs a codebook of finite numbers with one row for each centroid, such as "
                f"KMeans.cluster_centers_; got {self.codebook!r:.60}."
            )
        return codebook

    def _learn_codebook(self, batch: Batch) -> Array:
        random = np.random.default_rng(self.seed)
        if batch.n_rows > self.sample and self.holds_gil:
            rows = np.sort(random.choice(batch.n_rows, self.sample, replace=False))
            batch = Batch(batch.columns.take(rows))
        chunks = split_rows(batch.columns, (), _FIT_ROWS, max_text_size=0)
        frame_batches = chain.from_iterable(read_frames(self.field, Batch(c)) for c in chunks)
        vectors = self._sample_frames(frame_batches, random)
        assert self.k is not None
        # Sorting all the vectors is slow, and the first few usually show that there are enough.
        if len(np.unique(vectors[: 2 * self.k], axis=0)) <= self.k:
            distinct: Array = np.unique(vectors, axis=0)
            if len(distinct) <= self.k:
                return distinct

        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        kmeans = KMeans(self.k, n_init=1, max_iter=_MAX_ITERATIONS, random_state=self.seed % 2**32)
        # Threads add their sums in the order they finish, which would change the codebook.
        with threadpool_limits(1):
            return np.asarray(kmeans.fit(vectors).cluster_centers_)

    def _sample_frames(
        self, frame_batches: Iterable[FrameBatch], random: np.random.Generator
    ) -> Array:
        """Return a uniform sample of the complete frames, in order, by reservoir sampling."""
        sampled, priorities = None, np.empty(0)
        for frames, _ in frame_batches:
            complete = np.flatnonzero(self._find_complete_frames(frames))
            if not complete.size:
                continue
            if sampled is None:
                sampled = frames[:0]
            require_same_dimension({sampled.shape[1], frames.shape[1]}, self.field)
            priorities = np.append(priorities, random.random(complete.size))
            size = min(self.sample, priorities.size)
            kept = np.sort(priorities.argpartition(size - 1)[:size])
            old, new = np.split(kept, [kept.searchsorted(len(sampled))])
            sampled = np.vstack([sampled[old], frames[complete[new - len(sampled)]]])
            priorities = priorities[kept]
        if sampled is None:
            raise InputError(f"{self!r} has no vector without missing values to learn from.")
        return sampled

    def _find_complete_frames(self, frames: Array) -> Array:
        """Return which frames have no NaN. Reject numbers whose squares would overflow."""
        if not frames.size:
            return np.zeros(len(frames), bool)
        complete = np.asarray(~np.isnan(frames).any(axis=1))
        largest = max(np.fmax.reduce(frames, None), -np.fmin.reduce(frames, None))
        if largest > np.sqrt(np.finfo(frames.dtype).max / frames.size) / 2:
            raise self._build_overflow_error()
        return complete

    def _build_overflow_error(self) -> InputError:
        return InputError(
            f"{self!r} got a number that is infinite or too large to square. Scale it down, or "
            "use NaN for a missing value."
        )

    def _assign_clusters(self, batch: Batch) -> tuple[Array, Array]:
        picks, sizes = [], []
        for frame_batch in read_frames(self.field, batch):
            picks.append(self._find_nearest(frame_batch.frames))
            sizes.append(frame_batch.sizes)
        return np.concatenate(picks, dtype=np.intp), compute_offsets(np.concatenate(sizes))

    def _find_nearest(self, frames: Array) -> Array:
        (missing_index, dimension), dtype = self.codebook.shape, self.codebook.dtype
        if not frames.size:
            return np.full(len(frames), missing_index)
        require_same_dimension({dimension, frames.shape[1]}, self.field)
        bits = np.dtype(f"u{dtype.itemsize}")
        with np.errstate(over="ignore"):
            vectors = np.require(frames, dtype, ["C", "A"]).view(bits)
        # Arrow's memory is read-only, and each mix of flags would be compiled on its own.
        codebook = self.codebook.view(bits)
        vectors.flags.writeable = codebook.flags.writeable = False
        infinity = int(np.array(np.inf, dtype).view(bits))
        tile = np.zeros(dimension * VECTOR_BYTES // bits.itemsize, bits)
        nearest = np.empty(len(frames), bits)
        find_nearest_centroids(vectors, codebook, infinity, tile, nearest)
        is_unassigned = nearest == missing_index
        if is_unassigned.any() and not np.isnan(frames[is_unassigned]).any(axis=1).all():
            raise self._build_overflow_error()
        return nearest.view(f"i{bits.itemsize}")


def _validate_integer(name: str, value: object, minimum: int) -> int:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise SpecError(f"VQ needs {name} as an integer of {minimum:,} or more, got {value!r:.60}.")
    return int(value)
