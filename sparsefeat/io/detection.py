"""Format detection: selects a reader for each file, by its extension or else its content."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice
from statistics import mode
from typing import BinaryIO, cast
from urllib.parse import unquote

from sparsefeat.errors import InputError
from sparsefeat.io.filesystem.files import InputFile, open_file, read_start, split_suffix
from sparsefeat.io.filesystem.labels import label_files
from sparsefeat.io.filesystem.listing import InputListing
from sparsefeat.io.formats.columnar import open_arrow, open_parquet
from sparsefeat.io.formats.delimited import open_delimited
from sparsefeat.io.formats.dialect import compute_cell_flags, find_header, sample_rows
from sparsefeat.io.formats.documents import MailFileReader, MboxReader, TextFileReader, is_binary
from sparsefeat.io.formats.json_document import JsonDocumentReader
from sparsefeat.io.formats.jsonl import JsonLinesReader
from sparsefeat.io.formats.lines import LABEL_PREFIX, FastTextReader, LineReader
from sparsefeat.io.formats.text_reader import FileHead, read_head
from sparsefeat.io.formats.workbook import open_workbook
from sparsefeat.io.mail import find_skip_reason, looks_like_mail
from sparsefeat.io.mbox import iter_mbox, looks_like_mbox
from sparsefeat.io.options import TABLE_FORMATS, ReadOptions
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import Reader
from sparsefeat.kernels.decimals import NUMBER

_TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
}
_MAIL_FORMATS = {".eml": "mail", ".emlx": "mail", ".mbox": "mbox", ".mbx": "mbox"}
_FORMATS_BY_SUFFIX = _TABLE_FORMATS | _MAIL_FORMATS
# MH folders, news spools and Maildirs name a single message by a number.
_MESSAGE_NAME = re.compile(r"\d+\.?(?:\.[0-9a-f]{8,})?|\d{9,}[._].*", re.DOTALL)
_MAILBOX_NAME = re.compile(r"mbox|inbox|junk|spam|ham|trash|sent|drafts|archives?", re.IGNORECASE)
_MARKUP = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html|head|meta|style|div|table)\b")
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')
# An array, an indented object, or an object of splits on one line.
_JSON_DOCUMENT = re.compile(rb'\[|\{\s*\n|\{(?=[^\n]*+\Z).*"(?:train|test|data)": ?\[[\[{]')
_BINARY_TABLES = re.compile(
    rb"(?P<parquet>PAR1\x15)|(?P<arrow>ARROW1\0|\xff{4}..\0\0)"
    rb"|(?P<workbook>PK\x03\x04.*(?:xl/|opendocument\.spreadsheet))",
    re.DOTALL,
)
# Hadoop, Spark and Hive name the parts of a table like this.
_PART_NAME = re.compile(
    r"(?:(?P<spark>part-(?:[mr]-)?\d{5})|\d{6,8}_\d+)[-\w]*(?:\.c\d{3})?(?:(?<=c\d{3})\.txt)?"
    r"(?:\.gz|\.bz2|\.zst)?"
)
_METADATA_NAMES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_UNSUPPORTED_FORMATS = {
    b"PK\x03\x04": "a zip archive. Extract it",
    b"\xd0\xcf\x11\xe0": "an Office or Outlook file. Save it as CSV or .eml",
    b"!BDN": "an Outlook store. Export it to mbox",
    b"BABYL OPTIONS:": "an Rmail store. Export it to mbox",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
}
_LINE_READERS: dict[str, type[LineReader | JsonLinesReader]]
_LINE_READERS = {"lines": LineReader, "fasttext": FastTextReader, "jsonl": JsonLinesReader}
_SNIFF_BYTES = 2**14
_SNIFFED_FILES = 25


def open_readers(
    inputs: Sequence[InputListing], options: ReadOptions, log: ReadLog
) -> list[Reader]:
    formats: list[str] = []
    listings, self_labeled = [], set[InputFile]()
    for listing in inputs:
        if listing.is_directory:
            detected = _detect_directory_formats(listing.files, options, log)
        else:
            (file,) = listing.files
            detected = [(file, options.format or _detect_file_format(file, options))]
        listings.append(listing._replace(files=[file for file, _ in detected]))
        formats += [name for _, name in detected]
        labeled_formats = ("mbox",) if listing.is_directory else ("mbox", "lines")
        self_labeled |= {file for file, name in detected if name in labeled_formats}
    readers: list[Reader] = []
    labeled = zip(formats, label_files(listings, self_labeled, options.users, log), strict=True)
    for format_name, run in groupby(labeled, key=lambda pair: pair[0]):
        group = tuple(file for _, file in run)
        if format_name in ("mail", "text"):
            reader_class = MailFileReader if format_name == "mail" else TextFileReader
            readers.append(
                reader_class(documents=group, headers=options.headers, encoding=options.encoding)
            )
        else:
            opened = (_open_reader(file, format_name, options, log) for file in group)
            readers += filter(None, opened)
    return readers


def _open_reader(
    file: InputFile, format_name: str, options: ReadOptions, log: ReadLog
) -> Reader | None:
    if format_name == "mbox":
        if (start := _peek_file(file, _SNIFF_BYTES)).strip() and not looks_like_mbox(start):
            cause = "It does not begin with an mbox separator line, so messages may be merged."
            log.report(file, cause)
        return MboxReader(file=file, headers=options.headers)
    if format_name in ("parquet", "arrow"):
        return open_parquet(file) if format_name == "parquet" else open_arrow(file)
    # Web applications export delimited text under a workbook's extension.
    if format_name == "workbook" and read_start(file, 16)[:2] in (b"PK", b"\xd0\xcf"):
        return open_workbook(file, options, log)
    head = read_text_head(file, options, log)
    if format_name == "workbook" and _MARKUP.match(head.text):
        raise InputError(f"{file} is HTML or XML, not a workbook. Save it as .xlsx or CSV.")
    reader = None
    if head.text.strip() or not head.is_complete:
        if format_name == "jsonl" and _is_json_document(file, head, options):
            return JsonDocumentReader(
                file=file, text_encoding=head.text_encoding, table=options.table,
                names=options.names, known_names=options.known_names,
            )  # fmt: skip
        if format_name in _LINE_READERS:
            return _LINE_READERS[format_name](file=file, text_encoding=head.text_encoding)
        separator = options.separator or ("\t" if format_name == "tsv" else None)
        reader = open_delimited(file, head, separator, options, log)
    if reader is None:
        log.report(file, "The file is empty.")
    return reader


def _is_json_document(file: InputFile, head: FileHead, options: ReadOptions) -> bool:
    data = head.data.removeprefix(BOM_UTF8).strip()
    is_one_object = split_suffix(file.name)[1] == ".json" and not re.search(rb"\}\s*\n\s*\{", data)
    return bool(is_one_object or options.table or _JSON_DOCUMENT.match(data))


def read_text_head(file: InputFile, options: ReadOptions, log: ReadLog) -> FileHead:
    """Return the beginning of a file, which must be text."""
    head = read_head(file, options.encoding, log)
    for magic, advice in _UNSUPPORTED_FORMATS.items():
        if head.magic.startswith(magic):
            raise InputError(f"{file} is {advice}.")
    if is_binary(head.data):
        raise InputError(f"{file} is not text, mail, a table or a tar archive.")
    return head


def _detect_directory_formats(
    files: list[InputFile], options: ReadOptions, log: ReadLog
) -> list[tuple[InputFile, str]]:
    """Return the files of a directory that are of its majority kind, each with its format."""
    if options.format not in (None, "mail", *TABLE_FORMATS):
        return [(file, options.format) for file in files]
    names = [file.name.rpartition("/")[2] for file in files]
    suffixes = ["" if _MESSAGE_NAME.fullmatch(name) else split_suffix(name)[1] for name in names]
    # As in pyarrow.dataset, a name that starts with an underscore is not part of a table.
    tables = {
        file: options.format or _TABLE_FORMATS.get(suffix)
        for file, name, suffix in zip(files, names, suffixes, strict=True)
        if options.format != "mail"
        and name not in _METADATA_NAMES
        and "/_" not in "/".join(("", *file.directories, name))
    }
    tables |= _sniff_parts([file for file, name in tables.items() if not name], options)
    # Spark writes an empty part for each empty partition.
    votes = [bool(name) for file, name in tables.items() if name or file.size]
    is_tabular = 2 * sum(votes) > len(votes)
    kind, kept = "tables" if is_tabular else "documents", []
    for file, suffix in zip(files, suffixes, strict=True):
        if tables.get(file) if is_tabular else suffix not in _TABLE_FORMATS:
            kept.append((file, suffix))
        else:
            log.report(file, f"It was skipped, as the other files are {kind}.")
    if is_tabular:
        return [
            (_strip_partitions(file) if name == "lines" else file, name)
            for file, name in tables.items()
            if name
        ]
    if not options.format and not _is_mostly_mail([file for file, _ in kept]):
        return [(file, "text") for file, _ in kept]
    return [(file, "mbox" if _is_mailbox(file, suffix) else "mail") for file, suffix in kept]


def _strip_partitions(file: InputFile) -> InputFile:
    """Of the Hive directories `key=value`, only the value of `label` labels lines of text."""
    names = (unquote(name[6:]) if name[:6] == "label=" else name for name in file.directories)
    return file._replace(directories=tuple(name for name in names if "=" not in name))


def _sniff_parts(files: list[InputFile], options: ReadOptions) -> dict[InputFile, str | None]:
    """Return the formats of a directory's files without a known extension that hold rows."""
    files = [file for file in files if file.size]
    parts = [
        file
        for file in files
        if _PART_NAME.fullmatch(file.name.rpartition("/")[2])
        or ("=" in "".join(file.directories) and not split_suffix(file.name)[1])
    ]
    if parts:
        # The parts share one format, which a part with one row does not reveal.
        largest = sorted(parts, key=lambda file: -file.size)[:5]
        name = mode(_detect_file_format(file, options) for file in largest)
        match = _PART_NAME.fullmatch(largest[0].name.rpartition("/")[2])
        if match and match["spark"] and name in ("lines", "fasttext", "csv"):
            return dict.fromkeys(parts, "lines" if name == "csv" and ".txt" in match[0] else name)
        if name in TABLE_FORMATS:
            return dict.fromkeys(parts, name)
    if not any(map(_sniff_binary_table, files[:3])):
        return {}
    return {file: _sniff_binary_table(file) for file in files}


def _sniff_binary_table(file: InputFile) -> str | None:
    return match.lastgroup if (match := _BINARY_TABLES.match(_peek_file(file, 16))) else None


def _is_mostly_mail(files: Sequence[InputFile]) -> bool:
    # Seeking far into a compressed archive is slow.
    step = 1 if files and files[0].member is not None else len(files) // _SNIFFED_FILES + 1
    votes: Counter[bool] = Counter()
    for file in files[::step][:_SNIFFED_FILES]:
        if split_suffix(file.name)[1] in _MAIL_FORMATS:
            votes[True] += 1
        elif (head := _peek_file(file, _SNIFF_BYTES)).strip() and not is_binary(head):
            votes[looks_like_mail(head) or looks_like_mbox(head)] += 1
    return votes[True] > 0 and votes[True] >= votes[False]


def _is_mailbox(file: InputFile, suffix: str) -> bool:
    """Distinguish an mbox from one message, which may also begin with a `From ` line."""
    name = file.name.rpartition("/")[2]
    if (suffix in _FORMATS_BY_SUFFIX and suffix != ".eml") or _MESSAGE_NAME.fullmatch(name):
        return _FORMATS_BY_SUFFIX.get(suffix) == "mbox"
    head = _peek_file(file, _SNIFF_BYTES)
    if (head or suffix == ".eml") and not looks_like_mbox(head):
        return False
    # Mail clients store mailboxes without an extension, even those with one message.
    if suffix != ".eml" and (
        _MAILBOX_NAME.fullmatch(name)
        or os.path.exists(f"{file.path}.msf")
        or find_skip_reason(head)
    ):
        return True
    with open_file(file) as stream:
        return len(list(islice(iter_mbox(cast(BinaryIO, stream)), 2))) > 1


def _peek_file(file: InputFile, size: int) -> bytes:
    try:
        return read_start(file, size)
    except InputError:
        # The reader gets the same error and reports it.
        return b"\0" * 8


def _detect_file_format(file: InputFile, options: ReadOptions) -> str:
    if name := _FORMATS_BY_SUFFIX.get(suffix := split_suffix(file.name)[1]):
        return "mbox" if name == "mail" and _is_mailbox(file, suffix) else name
    start = read_start(file, _SNIFF_BYTES)
    if match := _BINARY_TABLES.match(start):
        return str(match.lastgroup)
    if looks_like_mbox(start):
        return "mbox" if _is_mailbox(file, "") else "mail"
    if looks_like_mail(start):
        return "mail"
    head = read_text_head(file, options, ReadLog())
    if _JSON.match(head.data[:_SNIFF_BYTES].decode(errors="replace").removeprefix("\ufeff")):
        return "jsonl"
    text = head.text
    if any(LABEL_PREFIX in line for line in text.lstrip().split("\n", 3)[:3]):
        return "fasttext"
    has_table_options = options.names or options.separator or options.has_header is not None
    return "csv" if has_table_options or _is_table(text, options) else "lines"


def _is_table(text: str, options: ReadOptions) -> bool:
    """Distinguish delimited text from prose, which also has commas."""
    sample = sample_rows(text, None, options.known_names)
    rows = [cells for _, cells in sample.rows if len(cells) == sample.column_count]
    if not rows or sample.column_count == 1:
        return False
    if find_header(sample.rows[:3], options.known_names, 2) is not None:
        return True
    if len(rows) < 2 or sample.consistency < 0.9:
        return False
    separator = sample.dialect.separator
    has_numbers = (compute_cell_flags(rows)[1:] & NUMBER).all(axis=0).any()
    return separator == "\t" or bool(has_numbers) or f"{separator} " not in text
