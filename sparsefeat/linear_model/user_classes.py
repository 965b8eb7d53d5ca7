"""Classes that belong to users, such as mail folders."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream
from sparsefeat.data.matrix import NO_USER, Matrix
from sparsefeat.data.target import Target

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Classes belong to users if the restriction excludes at least this fraction of the class prior,
_MIN_EXCLUDED_FRACTION = 0.05
# and this many times the fraction of labels that it would miss. By chance the two are equal.
_MIN_EVIDENCE_RATIO = 10


@dataclass(frozen=True, eq=False)
class UserClasses:
    """The classes of the user `user_ids[u]` are `class_indices[indptr[u] : indptr[u + 1]]`.

    `user_ids` is sorted. All classes apply to any other user, and to a row without a user.
    """

    user_ids: Array
    indptr: Array
    class_indices: Array

    def find_user_indices(self, users: Array) -> Array:
        """Return each row's index in `user_ids`, or -1. `users` is `Matrix.users`."""
        indices = self.user_ids.searchsorted(users[:, 0]).clip(max=self.user_ids.size - 1)
        return np.where(self.user_ids[indices] == users[:, 0], indices, -1)

    def to_indicator(self, class_count: int) -> csr_array:
        """Return the Boolean matrix of users by classes."""
        from scipy.sparse import csr_array

        arrays = np.ones(self.class_indices.size, bool), self.class_indices, self.indptr
        return csr_array(arrays, (self.user_ids.size, class_count))

    def add_labels(self, label_users: Array, class_indices: Array, class_count: int) -> UserClasses:
        """Return the table with each class added to its user; a new one without a user, to all."""
        user_indices, user_count = self.find_user_indices(label_users), self.user_ids.size
        cells = np.repeat(np.arange(user_count), np.diff(self.indptr)) * class_count
        cells += self.class_indices
        added = (user_indices * class_count + class_indices)[user_indices >= 0]
        if (is_anonymous := label_users[:, 0] == NO_USER).any():
            shared = np.setdiff1d(class_indices[is_anonymous], self.class_indices)
            added = np.append(added, np.arange(user_count)[:, None] * class_count + shared)
        rows, classes = np.divmod(np.union1d(cells, added), class_count)
        return UserClasses(self.user_ids, rows.searchsorted(np.arange(user_count + 1)), classes)

    def mask_scores(self, scores: Array, users: Array | None) -> None:
        """Set the scores of the classes that do not apply to each row's user to -inf."""
        if users is None:
            return
        indices = self.find_user_indices(users)
        rows = np.flatnonzero(indices >= 0)
        table = HashStream(self.indptr, self.class_indices).take(indices[rows])
        cells = np.repeat(rows, np.diff(table.offsets)), table.hashes
        applicable_scores = scores[cells]
        scores[rows] = -np.inf
        scores[cells] = applicable_scores


def collect_users(matrices: Iterable[Matrix]) -> Array | None:
    """Return the concatenated `users` of the batches, or None if they have none."""
    arrays = []
    for matrix in matrices:
        if matrix.users is None:
            return None
        arrays.append(matrix.users)
    return np.concatenate(arrays)


def list_user_labels(users: Array | None, target: Target) -> tuple[Array | None, Array]:
    """Return the row of `users` and the class index of each label of `target`."""
    if target.kind != "multi-label":
        return users, target.values
    rows, class_indices = target.indicator.nonzero()
    return None if users is None else users[rows], class_indices


def infer_user_classes(
    label_users: Array, class_indices: Array, class_count: int
) -> UserClasses | None:
    """Return each user's classes, or None if the users share their classes.

    The two arrays have one item for each label of a training row: its row of `Matrix.users`, and
    its class.
    """
    from scipy.sparse import csr_array

    has_user = label_users[:, 0] != NO_USER
    user_ids, user_indices = np.unique(label_users[has_user, 0], return_inverse=True)
    if class_count <= 2 or user_ids.size < 2:
        return None
    pairs = np.ones(user_indices.size, np.int64), (user_indices, class_indices[has_user])
    counts = csr_array(pairs, (user_ids.size, class_count))
    owner_counts = np.bincount(counts.indices, minlength=class_count)
    is_used, is_common = counts.astype(bool), owner_counts > user_ids.size / 2
    # A user who has only common classes, such as ham, may receive the other common ones too.
    has_only_common = is_used @ ~is_common == 0
    applicable = is_used + _build_outer_product(has_only_common, is_common)
    prior = counts.sum(axis=0) / user_indices.size
    is_restricted = ~has_only_common | (np.count_nonzero(is_common) > 1)
    excluded_fraction = ((1 - applicable @ prior) * is_restricted)[user_indices].mean()
    # Leave-one-out: a user's only row of a class that another user has would have been missed.
    miss_count = np.count_nonzero((counts.data == 1) & (owner_counts[counts.indices] > 1))
    miss_rate = miss_count / user_indices.size
    if excluded_fraction < max(_MIN_EXCLUDED_FRACTION, _MIN_EVIDENCE_RATIO * miss_rate):
        return None
    # A class that occurs only in rows without a user belongs to everybody.
    applicable += _build_outer_product(is_restricted, owner_counts == 0)
    table = applicable[is_restricted].sorted_indices()
    arrays = user_ids[is_restricted], table.indptr, table.indices
    return UserClasses(*(array.astype(np.int64) for array in arrays))


def _build_outer_product(row_mask: Array, column_mask: Array) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array(row_mask[:, None]) @ csr_array(column_mask[None, :])
