"""The users of records, identified by the hashes of their `User` features."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.hashing import HashStream, hash_entries
from sparsefeat.data.matrix import NO_USER
from sparsefeat.data.strings import compute_offsets
from sparsefeat.templates.base import Product, Sum, Template, Weighted
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.multitask import User
from sparsefeat.templates.registry import get_arguments


def iter_user_atoms(template: Template) -> Iterator[User]:
    """Yield the template's `User` factors, including those that a weight of 0 switches off."""
    if isinstance(template, User):
        yield template
    elif isinstance(template, Sum | Product | Weighted):
        for argument in get_arguments(template).values():
            for value in argument if isinstance(argument, tuple) else (argument,):
                if isinstance(value, Template):
                    yield from iter_user_atoms(value)
    elif type(template).expand is not Template.expand:
        yield from iter_user_atoms(template.expand())


def hash_batch_users(atoms: Sequence[User], batch: Batch) -> Array:
    """Return the user ids as rows by `atoms`, with `NO_USER` for a missing user."""
    users = np.full((batch.n_rows, len(atoms)), NO_USER, np.int64)
    for index, atom in enumerate(atoms):
        stream = hash_entries(atom.emit(batch), atom.namespace)
        users[np.diff(stream.offsets) > 0, index] = stream.hashes
    return users


def list_distinct_users(users: Array) -> list[Array]:
    """Return the sorted distinct ids in each column of `users`."""
    return [np.unique(column[column != NO_USER]).astype(np.uint32) for column in users.T]


def drop_unknown_users(stream: HashStream, known_users: Array) -> HashStream:
    """Return a `User` factor's stream without the hashes that the sorted `known_users` lacks."""
    hashes = stream.hashes
    is_known = known_users.searchsorted(hashes, "right") > known_users.searchsorted(hashes)
    return HashStream(compute_offsets(is_known)[stream.offsets], hashes[is_known])
