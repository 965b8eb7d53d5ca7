"""Labels and users, derived from directory names and mailbox names."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from sparsefeat.io.filesystem.files import InputFile, split_suffix
from sparsefeat.io.filesystem.listing import (
    APPLE_MAIL_STORE,
    MAILDIR_SUBDIRECTORIES,
    InputListing,
    PathSegments,
    escape_file_name,
    find_maildirs,
)
from sparsefeat.io.problems import ReadLog

# Apple Mail and Thunderbird add these suffixes to the directory of a mailbox.
_DIRECTORY_SUFFIX = re.compile(r"\.(?:mbox|sbd|tar|tgz|tar\.\w+)$", re.IGNORECASE)
# Modified UTF-7 (RFC 3501, 5.1.3), in which IMAP servers store the names of mail folders.
_SHIFTED_RUN = re.compile(r"&([A-Za-z0-9+,]*)-")
_NO_LABEL = re.compile(r"mbox|[-\d_. ]*")
# Not every number: classes are often called 0 and 1.
_DATE = re.compile(r"(?:19|20)\d\d(?:[-_. ]?(?:[01]\d(?:[-_. ]?[0-3]\d)?|[Qq][1-4]))?")
_MONTH_OR_DAY = re.compile(r"[0-3]?\d")
DATASET_SPLIT = re.compile(
    r"(?<![a-z])(?:train(?:ing)?|test(?:ing)?|dev|val|valid|validation|eval|holdout)(?![a-z])",
    re.IGNORECASE,
)
_PARTITION = re.compile(
    r"(?:part|fold|split|batch|chunk|shard|set|round|run|day|week|month|year|[qv])[-_ ]?\d+"
    r"|.+=.*|old|new|easy|hard"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-_ ]?\d{4}",
    re.IGNORECASE,
)


def label_files(
    inputs: Sequence[InputListing],
    self_labeled: Collection[InputFile],
    users: bool | str,
    log: ReadLog,
) -> list[InputFile]:
    """Return all files with label and user. Files in `self_labeled` add their stem to the label."""
    input_paths = [_list_label_paths(listing, self_labeled) for listing in inputs]
    input_names = [_get_input_name(listing, self_labeled) for listing in inputs]
    input_roots = [
        {root for path in set(paths) for root in (path if users else _remove_dates(path))[:1]}
        for paths in input_paths
    ]
    pairs = {
        (root, name) for names, name in zip(input_roots, input_names, strict=True) for root in names
    }
    input_counts = Counter(root for root, _ in pairs)
    parents_differ = len({_get_parent(listing) for listing in inputs}) > 1
    files = []
    for listing, paths, name, roots in zip(
        inputs, input_paths, input_names, input_roots, strict=True
    ):
        if users and listing.is_directory and roots:
            prefix = name if len(inputs) > 1 or users == "each" else ()
        elif users:
            prefix = _get_parent(listing)[-1:] + name
        elif len(inputs) == 1:
            prefix = ()
        elif listing.is_directory:
            # train/ and test/ contain the same labels; ham/ and spam/ are labels.
            others = roots - set(name)
            contains_labels = any(
                input_counts[root] > 1 or (root,) in input_names for root in others
            )
            is_split = any(map(DATASET_SPLIT.search, name))
            is_dated = not roots and any(paths)
            prefix = () if contains_labels or (is_split and is_dated) else name
            if contains_labels and not is_split:
                cause = (
                    "Its name is omitted from the labels, as its subdirectories are named like "
                    "those of another input. To keep it, read the parent directory."
                )
                log.report(listing.path, cause)
        else:
            prefix = name or (_get_parent(listing)[-1:] if parents_differ else ())
        by_path = {path: _split_label_and_user(prefix + path, bool(users)) for path in set(paths)}
        label_paths = ((prefix + path)[bool(users) :] for path in by_path)
        if any(_remove_dates(path) not in ((), path) for path in label_paths):
            log.report(listing.path, "Directories named by a date are omitted from the labels.")
        for path, file in zip(paths, listing.files, strict=True):
            files.append(InputFile(*file[:6], *by_path[path]))
    return files


def is_partition_name(name: str) -> bool:
    """Return whether a directory is named like a split, a fold, a period or a Hive partition."""
    is_named = DATASET_SPLIT.search(name) or _DATE.match(name) or _PARTITION.fullmatch(name)
    return bool(is_named) and "@" not in name


def _split_label_and_user(path: PathSegments, users: bool) -> tuple[str | None, str | None]:
    user, path = (path[0], path[1:]) if users and path else (None, path)
    return "/".join(_remove_dates(path) or path) or None, user


def _remove_dates(path: PathSegments) -> PathSegments:
    """Remove the directories that are dates, such as 2024-01 or 2024/01/31."""
    kept, in_date = [], False
    for name in path:
        in_date = bool(_DATE.fullmatch(name) or (in_date and _MONTH_OR_DAY.fullmatch(name)))
        if not in_date:
            kept.append(name)
    return tuple(kept)


def _list_label_paths(
    listing: InputListing, self_labeled: Collection[InputFile]
) -> list[PathSegments]:
    """Return the path segments of each file that are relevant to its label."""
    if not listing.is_directory:
        return [()]
    directories = {file.directories for file in listing.files}
    maildirs = find_maildirs(directories)
    nested_maildirs = {inner[:-1] for inner in maildirs if inner and inner[-1][0] == "."}
    normalized = {}
    for path in directories:
        names = path
        if path and path[:-1] in maildirs and path[-1] in MAILDIR_SUBDIRECTORIES:
            names = path[:-1] + (("INBOX",) if path[:-1] in nested_maildirs else ())
            names = tuple(name if name[0] == "." else _decode_folder_name(name) for name in names)
        elif store := APPLE_MAIL_STORE.search("/".join(path)):
            names = tuple(filter(None, store.string[: store.start()].split("/")))
        normalized[path] = tuple(_normalize_segment(name) for name in names)
    return [
        normalized[file.directories] + (_get_label_stem(file) if file in self_labeled else ())
        for file in listing.files
    ]


def _get_input_name(listing: InputListing, self_labeled: Collection[InputFile]) -> PathSegments:
    if not listing.is_directory:
        file = listing.files[0]
        return _get_label_stem(file) if file in self_labeled and listing.path != "-" else ()
    name = _split_path(listing)[-1:]
    in_maildir = os.path.isdir(os.path.join(listing.path, os.pardir, "cur"))
    return _get_parent(listing)[-1:] if name in (("cur",), ("new",)) and in_maildir else name


def _get_parent(listing: InputListing) -> PathSegments:
    names = _split_path(listing)[:-1]
    return names[:-1] if names[-1:] in (("cur",), ("new",)) and not listing.is_directory else names


def _split_path(listing: InputListing) -> PathSegments:
    segments = escape_file_name(os.path.abspath(listing.path)).split(os.sep)
    return tuple(map(_normalize_segment, segments))


def _get_label_stem(file: InputFile) -> PathSegments:
    """Return a mailbox's name, unless it is only a number or a date."""
    name = file.name.rpartition("/")[2]
    stem, suffix = split_suffix(name)
    stem += "" if suffix in (".mbox", ".mbx", ".txt") else name[len(stem) :][: len(suffix)]
    stem = stem if suffix == ".txt" else _decode_folder_name(stem)
    return () if _NO_LABEL.fullmatch(stem) else (_normalize_segment(stem),)


def _decode_folder_name(name: str) -> str:
    def decode_run(run: re.Match[str]) -> str:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"

    try:
        # Encoding rejects lone surrogates.
        return _SHIFTED_RUN.sub(decode_run, name).encode().decode()
    except UnicodeError:
        return name


def _normalize_segment(name: str) -> str:
    # A leading dot marks a Maildir++ folder.
    name = _decode_folder_name(name) if name.startswith(".") else name
    return unicodedata.normalize("NFC", _DIRECTORY_SUFFIX.sub("", name).removeprefix("."))
