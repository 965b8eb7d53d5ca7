"""Recognizing a model's training rows by their digests."""

import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.features.digests import hash_rows
from sparsefeat.workflows.models import Model, get_featurizer


def compute_row_digests(rows: pa.Table | pa.RecordBatch, model: Model) -> Array:
    return hash_rows(rows, get_featurizer(model).unfitted_plan)


def match_digests(digests: Array, sorted_digests: Array) -> Array:
    """Return a mask of the `digests` that occur in `sorted_digests`."""
    return sorted_digests.searchsorted(digests, "right") > sorted_digests.searchsorted(digests)
