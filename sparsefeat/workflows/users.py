"""Finding the users of a fitted model's input."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, compress

import numpy as np

from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.filesystem.listing import MAILDIR_SUBDIRECTORIES
from sparsefeat.io.formats.documents import MAIL_COLUMNS
from sparsefeat.io.source import Source
from sparsefeat.workflows.models import Model, get_class_names, get_featurizer


def normalize_user_id(user_id: object) -> str:
    """Return `user_id` as the readers write users."""
    if not (name := unicodedata.normalize("NFC", format_category(user_id)).strip()):
        raise SpecError(f"user_id= must name a user, got {user_id!r}.")
    return name


def select_known_users(model: Model, names: Iterable[str]) -> set[str] | None:
    """Return the `names` that were users in training, or None if the model does not record them."""
    featurizer, candidates = get_featurizer(model), list(set(names))
    if not (known_users := featurizer.get_known_users()):
        return None
    records = {featurizer.plan.user_atoms[0].field: candidates}
    users = featurizer.plan.hash_users(records)
    assert users is not None
    is_known = np.isin(users[:, 0], known_users[0]).tolist()
    return set(compress(candidates, is_known))


def find_path_users(model: Model, source: Source, paths: Sequence[str]) -> dict[str, str]:
    """Return the known user of each message file in `paths`, by the file's row id.

    In `ann/inbox/1.eml` the reader takes the parent for the user. The actual user is at most as
    many levels further up as the model's classes have.
    """
    depth = 1 + max((name.count("/") for name in get_class_names(model)), default=0)
    named_paths, ancestors = set(map(os.path.abspath, paths)), {}
    for file in (file for file in source.files if file.path in named_paths):
        names = unicodedata.normalize("NFC", os.path.dirname(file.path)).split(os.sep)
        names = names[:-1] if names[-1] in MAILDIR_SUBDIRECTORIES else names
        # A mailbox's name is the last level of its class.
        ancestors[file.name] = names[::-1][: depth + (file.label is None)]
    known = select_known_users(model, chain.from_iterable(ancestors.values())) or ()
    users = {
        file_name: next((name for name in names if name in known), "")
        for file_name, names in ancestors.items()
    }
    return {file_name: user for file_name, user in users.items() if user}


def check_user_header(source: Source, header: str) -> None:
    """Raise `InputError` if `user=` seems to be a user's name and not that of a mail header."""
    if source.kind != "mail" or header in (*MAIL_COLUMNS, "user") or "-" in header:
        return
    batch = next(iter(source), None)
    if batch is not None and batch[header].null_count == len(batch):
        raise InputError(
            f"No message has the header {header!r}, which user= names. To apply the model for "
            f"one user, pass user_id={header!r}."
        )
