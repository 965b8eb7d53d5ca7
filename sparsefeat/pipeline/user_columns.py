"""Columns that belong to one user, so that a correction leaves the other users' scores alone."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.columns import ColumnBatch
from sparsefeat.features.column_insertion import HashedRecords
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.templates.multitask import Multitask, User
from sparsefeat.templates.words import Unigram

# As in the recipes. A larger weight would take more of each normalized row from the shared weights.
_USER_COPY_WEIGHT = 0.25


def add_user_copies(model: Pipeline, field: str) -> None:
    """Cross a fitted pipeline's template with the user in `field`, unless it already is.

    The copies have no columns yet, so no prediction changes.
    """
    featurizer, incremental = _get_featurizer(model), model.incremental_fit
    if any(User(field) in block.inputs for block in featurizer.plan.blocks):
        return
    incremental.merge_pending()
    previous, had_users = featurizer.block_columns, bool(featurizer.plan.user_atoms)
    learned = {name: value for name, value in vars(featurizer).items() if name.endswith("_")}
    template = Unigram() if featurizer.template is None else featurizer.template
    featurizer.template = Multitask(template, by=field, weight=_USER_COPY_WEIGHT)
    vars(featurizer).update(learned)
    if not had_users or "users_" in learned:
        missing_count = len(featurizer.plan.user_atoms) - len(known := learned.get("users_", []))
        featurizer.users_ = [*known, *[np.zeros(0, np.uint32)] * missing_count]
    no_records = HashedRecords(featurizer, dict.fromkeys(featurizer.plan.fields, ()))
    incremental.reindex_columns(no_records.extend_columns(previous, reserves=False))
    model.sizes_ = incremental.sizes


def add_user_columns(model: Pipeline, rows: ColumnBatch) -> Array:
    """Add the rows' features to the blocks of their users. No statistic changes.

    Return a prior variance for each column of the model's input, which is 0 for shared columns.
    """
    featurizer, incremental = _get_featurizer(model), model.incremental_fit
    blocks, user = featurizer.plan.blocks, featurizer.plan.user_atoms[0]
    shared_indices = {block.inputs: index for index, block in enumerate(blocks)}
    # From each personal block to the shared block that it is a copy of, if any.
    originals = {
        index: shared_indices.get(tuple(atom for atom in block.inputs if atom != user))
        for index, block in enumerate(blocks)
        if user in block.inputs
    }
    records = incremental.hash_records(rows)
    records.register_users()
    incremental.merge_pending()
    incremental.reindex_columns(records.extend_columns(featurizer.block_columns, False, originals))
    model.sizes_ = incremental.sizes
    return _compute_variances(model, records, originals)


def _compute_variances(
    model: Pipeline, records: HashedRecords, originals: dict[int, int | None]
) -> Array:
    """Weight each personal column as its shared one is.

    A user's copy of a common word is rare, and has a high idf. With equal variances, a correction
    would change all of that user's messages.
    """
    column_map, source_columns = _get_featurizer(model).block_columns, model.source_columns_
    matrix = model.stages.chain.transform(records.assemble())
    # The last element serves the column -1 of an unknown feature.
    squares, variances = np.zeros((2, column_map.n_columns + 1))
    squares[source_columns] = np.bincount(matrix.indices, matrix.data**2, matrix.n_columns)
    for index, original in originals.items():
        columns = records.find_columns(index)
        variances[columns] = 1
        shared = columns[:0] if original is None else records.find_columns(original)
        if shared.size == columns.size:
            is_used = (squares[shared] > 0) & (squares[columns] > 0)
            ratios = squares[shared[is_used]] / squares[columns[is_used]]
            if ratios.size:
                variances[columns[is_used]] = np.minimum(ratios / np.quantile(ratios, 0.9), 1)
    return np.asarray(variances[source_columns])


def _get_featurizer(model: Pipeline) -> Featurizer:
    assert isinstance(model.stages.source, Featurizer)
    return model.stages.source
