"""Validating labels and sample weights for the stages that read them."""

from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.external import ExternalPredictor
from sparsefeat.base.messages import emit_warning
from sparsefeat.base.predictor import Classifier
from sparsefeat.data.dataframes import convert_label_column
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight
from sparsefeat.pipeline.stages import Stages


def validate_labels(
    stages: Stages, y: object, sample_weight: object, n_rows: int
) -> tuple[Target | None, Array | None]:
    return _validate_target(stages, y, n_rows), validate_sample_weight(sample_weight, n_rows)


def _validate_target(stages: Stages, y: Any, n_rows: int) -> Target | None:
    consumer = next((step for step in stages.chain.steps if step.needs_labels), None)
    if consumer is None and y is None:
        return None
    y = convert_label_column(y)
    # Several outputs per row concern the model alone, as long as no step reads them.
    array = None if isinstance(y, list | tuple | Target | None) else np.asarray(y)
    if array is not None and array.ndim == 2 and len(array) == n_rows:
        if array.shape[1] == 1 and not isinstance(stages.predictor, ExternalPredictor | None):
            from sklearn.exceptions import DataConversionWarning

            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            emit_warning(message, DataConversionWarning)
        elif consumer is None and not isinstance(stages.predictor, Classifier):
            return Target(array)
    return Target.from_labels(y, n_rows, consumer, stages.target_kind)
