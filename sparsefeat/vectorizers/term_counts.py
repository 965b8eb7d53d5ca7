"""The counts of a corpus, kept between reading it and choosing its columns."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.hashing import HashStream, count_entries
from sparsefeat.features.assembly import CsrArrays
from sparsefeat.kernels import term_counts


class TermCounts:
    """Each row's distinct term ids in ascending order, with their counts.

    A count usually takes one byte, and the ids are freed before the values are allocated, so
    fitting needs one byte per entry more than its result.
    """

    def __init__(self, streams: Iterable[HashStream], binary: bool, n_jobs: int | None) -> None:
        def count_batch(stream: HashStream) -> CsrArrays:
            indptr, ids, counts = count_entries(
                stream.offsets, stream.hashes, stream.offsets.size - 1, 2**31, False, np.int32
            )
            if binary:
                counts.fill(1)
            fits_byte = counts.max(initial=0) < 256
            return CsrArrays(indptr, ids.copy(), counts.astype(np.uint8) if fits_byte else counts)

        self._batches = deque(map_in_threads(count_batch, streams, n_jobs))
        self.row_count = sum(batch.indptr.size - 1 for batch in self._batches)
        ids = [batch.indices for batch in self._batches if batch.indices.size]
        term_count = max((int(batch_ids.max()) + 1 for batch_ids in ids), default=0)
        self.document_frequencies = np.zeros(term_count, np.uint32)
        for batch_ids in ids:
            term_counts.count_ids(batch_ids, self.document_frequencies)

    def sum_counts(self) -> Array:
        """Return each term's number of occurrences."""
        totals = np.zeros(self.document_frequencies.size, np.int64)
        for _, ids, counts in self._batches:
            term_counts.sum_counts(ids, counts, totals)
        return totals

    def convert_to_csr(
        self, columns: Array, dtype: np.dtype, weight_rows: Callable[[CsrArrays], None]
    ) -> CsrArrays:
        """Consume the counts. Term `i` gets the int32 `columns[i]`, or is omitted if that is -1.

        `weight_rows` changes a batch's values in place. Rows keep the order of the term ids, as
        scikit-learn's do.
        """
        size = int(self.document_frequencies.sum(where=columns >= 0, dtype=np.int64))
        indices, byte_counts = np.empty(size + 1, np.int32), np.empty(size + 1, np.uint8)
        batches, start = [], 0
        while self._batches:
            offsets, ids, counts = self._batches.popleft()
            # One array for the counts, so that the freed batches leave a heap without holes.
            results = byte_counts[start:] if counts.dtype == np.uint8 else counts
            count = term_counts.map_ids(offsets, ids, counts, columns, indices[start:], results)
            batches.append(CsrArrays(offsets, indices[start : start + count], results[:count]))
            start += count
        indptr = np.zeros(self.row_count + 1, choose_index_dtype(size, columns.size))
        data, start, row = np.empty(size, dtype), 0, 1
        for offsets, batch_indices, counts in batches:
            values = data[start : start + counts.size]
            values[:] = counts
            weight_rows(CsrArrays(offsets, batch_indices, values))
            indptr[row : row + offsets.size - 1] = offsets[1:] + start
            start, row = start + counts.size, row + offsets.size - 1
        return CsrArrays(indptr, indices[:size].astype(indptr.dtype, copy=False), data)
