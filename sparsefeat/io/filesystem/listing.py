"""Listing the files of a directory or tar archive in a deterministic order."""

import os
import re
import stat
import tarfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

from sparsefeat.errors import InputError, suggest_name
from sparsefeat.io.filesystem.files import (
    InputFile,
    create_read_error,
    open_file,
    read_start,
    split_suffix,
    spool_stream,
)
from sparsefeat.io.problems import ReadLog

MAILDIR_SUBDIRECTORIES = ("cur", "new", "tmp")
_IN_MAILDIR = [(name,) for name in MAILDIR_SUBDIRECTORIES]
# The directories between an Apple Mail mailbox and its .emlx files or its attachments.
APPLE_MAIL_STORE = re.compile(
    r"(?:(?:^|/)[-0-9A-F]{36}/Data(?:/\d)*|(?<=\.mbox))/(?:Messages$|(?P<attachments>Attachments)/)"
)

# Metadata files of operating systems, mail clients and data set writers.
_IGNORED_FILE = re.compile(
    r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|__MACOSX|Icon\r|_SUCCESS|\..*\.crc|\.gitkeep"
    r"|.*\.msf|dovecot[-.].*|courierimap.*|maildirfolder|maildirsize|table_of_contents"
    r"|\.mh_sequences|,\d+|\.uidvalidity|\.mbsyncstate|msgFilterRules\.dat"
    r"|popstate\.dat|filterlog\.html|.*\.mozmsgs|Info\.plist|.*\.emlxpart"
    r"|_(?:common_)?metadata|_(?:started|committed)_\d+|~\$.*\.xls.?",
    re.IGNORECASE,
)
_README = re.compile(r"(?:.*[-_])?(?:readme|licen[cs]e|copying)(?:\.\w+)?", re.IGNORECASE)
# The transaction logs of Delta Lake, Hudi and Iceberg.
_TABLE_LOG = re.compile(r"\b_delta_log[/\\]|\.hoodie\b|\bmetadata[/\\]v?\d[-\w.]*\.metadata\.json")

type PathSegments = tuple[str, ...]


class InputListing(NamedTuple):
    """One input path and its files."""

    path: str
    is_directory: bool
    files: list[InputFile]


def list_input(
    path: str, prefix: str, log: ReadLog, get_spool_directory: Callable[[], str]
) -> InputListing:
    """List a file, pipe, directory or archive. `prefix` starts the ids of its rows."""
    display_path = "stdin" if path == "-" else escape_file_name(path)
    real_path = os.path.abspath(path)
    try:
        if path == "-" or stat.S_ISFIFO(mode := os.stat(path).st_mode) or stat.S_ISCHR(mode):
            real_path = spool_stream(path, get_spool_directory())
        status = os.stat(real_path)
    except FileNotFoundError:
        raise _create_not_found_error(path) from None
    except OSError as error:
        raise create_read_error(display_path, error) from error
    except ValueError:
        raise InputError(f"{path[:80]!r} is not a path.") from None
    if stat.S_ISDIR(status.st_mode):
        files = list(walk_directory(real_path, display_path, prefix, log))
        return InputListing(path, True, _exclude_non_data(files, log))
    name = prefix.rstrip("/") or os.path.basename(display_path)
    file = InputFile(real_path, display_path, name, status.st_size, status.st_mtime_ns)
    if read_start(file, 512)[257:263] in (b"ustar\0", b"ustar "):
        return InputListing(path, True, _exclude_non_data(_list_members(file, prefix, log), log))
    return InputListing(path, False, [file])


def escape_file_name(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _create_not_found_error(path: str) -> InputError:
    directory, name = os.path.split(path)
    try:
        hint = suggest_name(name, os.listdir(directory or "."))
    except OSError:
        hint = ""
    hint = f" {hint}" if hint.startswith("Did") else ""
    return InputError(f"There is no file or directory {path!r}.{hint}")


def walk_directory(root: str, display_path: str, prefix: str, log: ReadLog) -> Iterator[InputFile]:
    display_path = os.path.join(display_path, "")
    pending: list[tuple[str, PathSegments, frozenset[str]]] = [(root, (), frozenset())]
    while pending:
        path, segments, ancestors = pending.pop()
        relative_directory = "".join(f"{directory}/" for directory in segments)
        if (real := os.path.realpath(path)) in ancestors:
            log.report(display_path + relative_directory, "It is a cyclic link and was skipped.")
            continue
        try:
            with os.scandir(path) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            raise create_read_error(display_path + relative_directory, error) from error
        subdirectories = []
        for entry in entries:
            if _IGNORED_FILE.fullmatch(entry.name):
                continue
            name = escape_file_name(entry.name)
            relative = relative_directory + name
            try:
                status = entry.stat()
            except OSError as error:
                log.report(display_path + relative, f"It was skipped: {error.strerror}.")
                continue
            if name[0] == "." and not os.path.isdir(os.path.join(entry.path, "cur")):
                _reject_table_log(display_path + relative)
                log.report(display_path + relative, "It is hidden and was skipped.")
            elif stat.S_ISREG(status.st_mode):
                file_fields = entry.path, display_path + relative, prefix + relative
                yield InputFile(
                    *file_fields, status.st_size, status.st_mtime_ns, directories=segments
                )
            elif stat.S_ISDIR(status.st_mode):
                subdirectories.append((entry.path, (*segments, name), ancestors | {real}))
            else:
                log.report(display_path + relative, "It is not a regular file and was skipped.")
        pending += reversed(subdirectories)


def _list_members(archive: InputFile, prefix: str, log: ReadLog) -> list[InputFile]:
    """List an archive in stored order, so that it can be read in one pass."""
    members, regular_files = [], dict[str, tarfile.TarInfo]()
    for header in _iter_tar_headers(archive):
        member = regular_files.get(header.linkname, header) if header.islnk() else header
        regular_files[header.name] = member
        segments = escape_file_name(header.name).split("/")
        path = tuple(name for name in segments if name not in ("", "."))
        if not path or member.isdir() or any(map(_IGNORED_FILE.fullmatch, path)):
            continue
        display_path = f"{archive}/{'/'.join(path)}"
        dotted = (index for index, name in enumerate(path, 1) if name[0] == ".")
        if any(path[index : index + 1] not in _IN_MAILDIR for index in dotted):
            _reject_table_log(display_path)
            log.report(display_path, "It is hidden and was skipped.")
        elif not member.isreg() or member.issparse() or member.size < 0:
            log.report(display_path, "It is not a regular file and was skipped.")
        else:
            file = archive._replace(display_path=display_path, size=member.size)
            members.append((path, file._replace(member=member.offset_data)))
    # An archive of one directory is read like that directory.
    top_levels = {path[:-1][:1] for path, _ in members}
    start = int(len(top_levels) == 1 and not top_levels & {(), *_IN_MAILDIR})
    return [
        file._replace(name=prefix + "/".join(path[start:]), directories=path[start:-1])
        for path, file in members
    ]


def _iter_tar_headers(archive: InputFile) -> Iterator[tarfile.TarInfo]:
    message = f"{archive} is a corrupt tar archive"
    with open_file(archive) as stream:
        try:
            with tarfile.open(fileobj=cast(Any, stream), mode="r:") as members:
                position = -1
                for member in members:
                    if member.offset <= position:
                        raise tarfile.ReadError("a member offset points backward")
                    position = member.offset
                    yield member
                # tarfile stops silently at a corrupt or missing header.
                is_complete = stream.tell() == members.offset + tarfile.BLOCKSIZE
        except InputError:
            raise
        except (tarfile.TarError, ValueError, OverflowError, RecursionError, IndexError) as error:
            raise InputError(f"{message} ({error}). Copy or download it again.") from error
        while is_complete and (rest := stream.read(2**20)):
            is_complete = not rest.strip(b"\0")
        if not is_complete:
            raise InputError(f"{message}, or it is truncated. Copy or download it again.")


def _exclude_non_data(files: list[InputFile], log: ReadLog) -> list[InputFile]:
    """Exclude the README and license of a corpus, and messages still being delivered."""
    paths = {file.directories for file in files}
    maildirs = find_maildirs(paths)
    shards = {file.directories for file in files if file.name.endswith("sparsefeat-shards.json")}
    if shards and shards == paths:
        raise InputError(
            f"{os.path.dirname(files[0].display_path)} holds shards, which are features and not "
            "records. Pass it to train or load_shards, or read the original input."
        )
    # An extracted archive often has a single top-level directory.
    first_path, kept = min(paths, default=()), []
    root = first_path if all(path[: len(first_path)] == first_path for path in paths) else ()
    stores = {path: APPLE_MAIL_STORE.search("/".join(path)) for path in paths}
    for file in files:
        path = file.directories
        if file.name.endswith(".json"):
            _reject_table_log(file.display_path)
        if path in shards:
            log.report(file, "It is in a directory of shards, and was skipped.")
        elif _is_model_file(file):
            log.report(file, "It was skipped as a model file.")
        elif path == root and _is_documentation(file):
            log.report(file, "It was skipped as a README or license file.")
        elif path in maildirs or (path[-1:] == ("tmp",) and path[:-1] in maildirs):
            log.report(file, "It is in a Maildir outside cur and new, and was skipped.")
        elif (store := stores[path]) and store["attachments"]:
            log.report(file, "It is an attachment of an Apple Mail message, and was skipped.")
        else:
            kept.append(file)
    return kept


def _reject_table_log(path: str) -> None:
    if _TABLE_LOG.search(path):
        raise InputError(
            f"{path} is the log of a Delta Lake, Hudi or Iceberg table, whose data files include "
            "deleted rows. Load the table with its own library, or export it to Parquet."
        )


def _is_model_file(file: InputFile) -> bool:
    # The name of a zip archive's first member starts at byte 30.
    return file.name.endswith(".model") and read_start(file, 40)[30:] == b"model.json"


def _is_documentation(file: InputFile) -> bool:
    name = file.name.rpartition("/")[2]
    return bool(_README.fullmatch(name)) and split_suffix(name)[1] in ("", ".txt", ".md", ".rst")


def find_maildirs(paths: set[PathSegments]) -> set[PathSegments]:
    """Return the directories that are Maildirs. `new` next to `used` is a label instead."""
    children: dict[PathSegments, set[str]] = {}
    for path in paths:
        for depth, name in enumerate(path):
            children.setdefault(path[:depth], set()).add(name)
    return {
        directory
        for directory, names in children.items()
        if "cur" in names or {name for name in names if name[0] != "."} - {"tmp"} == {"new"}
    }
