"""Fitting a pipeline's steps through the driver, on batches held in memory."""

import pickle

from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_matrix
from sparsefeat.pipeline.driver import BatchCursor, Batches, map_reduce_serially


def fit_in_batches(pipeline, batches):
    """Fit on `(X, y)` pairs. Results are pickled, as between processes."""

    def open_batch(batch, is_last_pass):
        matrix = validate_matrix(batch[0])
        target = Target.from_labels(batch[1], matrix.shape[0], pipeline)
        return BatchCursor(TrainingRows(matrix, target, is_complete=False))

    def map_reduce(stage, work, items):
        return map_reduce_serially(
            stage, lambda item: pickle.loads(pickle.dumps(work(item))), items
        )

    pipeline.fit_steps(Batches(batches, open_batch, map_reduce))
    return pipeline
