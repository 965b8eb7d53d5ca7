"""Scoring rows with sparse weights, and selecting each row's highest scores."""

from numpy import uint64 as u64

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel
from sparsefeat.kernels.matrix import contains_column, get_rank


@kernel
def add_sparse_scores(
    indptr: Array,
    indices: Array,
    data: Array,
    table: Array,
    weight_indptr: Array,
    weight_classes: Array,
    weight_values: Array,
    scores: Array,
) -> None:
    """Add `X @ weights` to `scores`. The CSR weights have a row for each column in `table`."""
    for row in range(indptr.size - 1):
        row_scores = scores[row]
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            if contains_column(table, u64(indices[entry])):
                weight_row, value = get_rank(table, u64(indices[entry])), data[entry]
                start, stop = weight_indptr[weight_row], weight_indptr[weight_row + u64(1)]
                for index in range(u64(start), u64(stop)):
                    row_scores[u64(weight_classes[index])] += value * weight_values[index]


@kernel
def select_top_scores(scores: Array, top_classes: Array, top_scores: Array) -> None:
    """Write each row's k highest scores in descending order; k >= 1 is the outputs' column count.

    Ties go to the lower class index. k is at most the class count.
    """
    last = top_scores.shape[1] - 1
    for row in range(scores.shape[0]):
        lowest_score = 0.0
        for class_index in range(scores.shape[1]):
            score = scores[row, class_index]
            if class_index <= last or score > lowest_score:
                rank = min(class_index, last)
                while rank > 0 and top_scores[row, rank - 1] < score:
                    top_scores[row, rank] = top_scores[row, rank - 1]
                    top_classes[row, rank] = top_classes[row, rank - 1]
                    rank -= 1
                top_classes[row, rank], top_scores[row, rank] = class_index, score
                lowest_score = top_scores[row, min(class_index, last)]
