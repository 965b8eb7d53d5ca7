import io
import mailbox
import tracemalloc

import pytest

import sparsefeat as sf
from sparsefeat import limits
from sparsefeat.io.mail import parse_mail
from sparsefeat.io.mbox import iter_mbox, looks_like_mbox

SEPARATOR = b"From ann@example.com Sat Jan  3 01:05:34 2026\n"


class Pipe:
    """Cannot seek, and gives a few bytes at a time."""

    def __init__(self, data, max_bytes):
        self.stream, self.max_bytes = io.BytesIO(data), max_bytes

    def read(self, size):
        return self.stream.read(min(size, self.max_bytes))


def split_messages(mbox):
    return [raw for _, raw in iter_mbox(io.BytesIO(mbox))]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    "line",
    [
        b"From - Sat Jan 03 01:05:34 2026",
        b"From - Sat, 3 Jan 2026 01:05:34 GMT",
        b"From ",
        b"From",
        b"From <>",
        b"From \t",
        b"From 1791234567890123456@xxx Sat Jan 03 01:05:34 +0000 2026",
        b"From ann@example.com  Sat Jan  3 01:05:34 2026",
        b"From MAILER-DAEMON Sat Jan  3 01:05:34 2026",
        b"From ann at example.com  Sat Jan  3 01:05:34 2026",
        b'From "ann lee"@example.com Sat Jan  3 01:05 PST 2026',
        b"From ???@??? Sat Jan 03 01:05:34 2026",
        b"From ann@example.com",
        b"From Ann Lee Sat Jan  3 01:05:34 2026",
        b'From "Lee, Ann" <ann@example.com> Sat Jan 03 01:05:34 +0100 2026',
        b"From ann Sat, 3 Jan 2026 01:05:34 +0000",
        b"From Ann Lee 03 Jan 2026 01:05 -0800 (PST)",
        b"From ann 2026-01-03T01:05:34Z",
        b"From ann@example.com 1767402334",
        b"From - Sat Jan 03 2026 01:05:34 GMT+0100 (Central European Standard Time)",
        b"From ann Sat Jan  3 01:05:34 MET DST 2026 remote from relay",
    ],
)
def test_separator_formats(line, newline):
    message = b"Subject: a\n\ntext\n".replace(b"\n", newline)
    mbox = (line + newline + message + newline) * 3
    assert looks_like_mbox(mbox)
    assert split_messages(mbox) == [message] * 3


@pytest.mark.parametrize(
    "line",
    [
        b"From here on",
        b"From\nAnn: hello",
        b"Fromage\nSubject: cheese",
        b"From Jan 3 10:00 until noon\nPlace: here",
        b"From 3 Jan 2026 to 5 Jan 2026\nPlace: here",
        b"From here on\nNote: a colon",
        b"From Monday\nTo: Friday",
        b"From 9:00 to 17:00\nPlace: here",
        b"From what I saw on Sat Jan  3 01:05:34 2026",
        b"From ann@example.com\nwe heard nothing",
    ],
)
def test_prose_does_not_split(line):
    message = b"Subject: a\n\n" + line + b"\n"
    assert split_messages(SEPARATOR + message) == [message]
    assert not looks_like_mbox(line + b"\n")


def test_escapes_lose_one_level():
    mbox = SEPARATOR + b"A: b\n\n>From x\n>>From y\n> From z\na >From\n"
    assert split_messages(mbox) == [b"A: b\n\nFrom x\n>From y\n> From z\na >From\n"]


def test_carriage_returns_alone_end_lines():
    mbox = ((SEPARATOR + b"Subject: a\n\n>From x\nFrom here on\n\n") * 3).replace(b"\n", b"\r")
    assert split_messages(mbox) == [b"Subject: a\r\rFrom x\rFrom here on\r"] * 3
    assert [parse_mail(raw).subject for raw in split_messages(mbox)] == ["a"] * 3
    for offset in range(len(mbox)):
        ranges = *iter_mbox(io.BytesIO(mbox), 0, offset), *iter_mbox(io.BytesIO(mbox), offset)
        assert [raw for _, raw in ranges] == split_messages(mbox)


def test_content_before_first_separator():
    entry = SEPARATOR + b"A: b\n"
    assert split_messages(b"") == []
    for preamble in (b"\xef\xbb\xbf", b"\n\n"):
        assert looks_like_mbox(preamble + entry)
        assert split_messages(preamble + entry) == [b"A: b\n"]
    assert split_messages(b"cut off\n" + entry) == [b"cut off\n", b"A: b\n"]


def test_any_two_ranges_give_each_message_once():
    entries = [SEPARATOR + b"A: b\n\nFrom here\n\n", SEPARATOR, b"From \r\nA: c\r\n"] * 2
    mbox = b"\xef\xbb\xbf" + b"".join(entries)
    expected = list(iter_mbox(io.BytesIO(mbox)))
    assert len(expected) == 6
    for offset in range(len(mbox) + 3):
        before, after = iter_mbox(io.BytesIO(mbox), 0, offset), iter_mbox(io.BytesIO(mbox), offset)
        assert list(before) == [entry for entry in expected if entry[0] < offset]
        assert list(after) == [entry for entry in expected if entry[0] >= offset]


@pytest.mark.parametrize("max_bytes", [3, 1000, 2**30])
def test_a_mailbox_written_by_python(tmp_path, sample_mailbox, max_bytes):
    raw_messages = [path.read_bytes() for path in sorted(sample_mailbox.rglob("*.eml"))]
    python_mbox = mailbox.mbox(tmp_path / "box")
    for raw in raw_messages:
        python_mbox.add(raw)
    python_mbox.close()
    mbox = (tmp_path / "box").read_bytes()
    entries = list(iter_mbox(Pipe(mbox, max_bytes)))
    assert [raw for _, raw in entries] == raw_messages
    assert all(mbox.startswith(b"From MAILER-DAEMON", offset) for offset, _ in entries)


def test_oversized_message_is_not_buffered(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 10_000)
    huge = b"Subject: big\n\n" + b">From x\n" * 2**20
    stream = Pipe(SEPARATOR + huge + SEPARATOR + b"Subject: next\n", 2**16)
    tracemalloc.start()
    big, following = (parse_mail(raw) for _, raw in iter_mbox(stream))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(huge) / 4
    assert (big.subject, following.subject) == ("big", "next")
    assert "larger than" in big.problems[0]


@pytest.mark.parametrize("line", [b"From ann", b"From ann Saturday January 3 01:05:34.250 2026"])
def test_login_name_separates_delivered_mail(line):
    message = b"Return-Path: <ann@example.com>\n\ntext\n"
    assert split_messages((line + b"\n" + message + b"\n") * 3) == [message] * 3


def test_blank_line_after_bare_separator():
    message = b"Subject: a\n\ntext\n"
    assert split_messages((b"From \n\n" + message) * 3) == [message] * 3


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("separator", [SEPARATOR, b""])
def test_mmdf(separator, newline):
    message, delimiter = b"Subject: a\n\ntext\n", b"\1\1\1\1\n"
    mmdf = (delimiter + separator + message + delimiter).replace(b"\n", newline) * 3
    assert looks_like_mbox(mmdf)
    for offset in range(len(mmdf)):
        ranges = *iter_mbox(io.BytesIO(mmdf), 0, offset), *iter_mbox(io.BytesIO(mmdf), offset)
        assert [raw for _, raw in ranges] == [message.replace(b"\n", newline)] * 3


@pytest.mark.parametrize("subjects", [["one"], ["one", "two", "three"]])
def test_concatenated_messages_in_an_eml_file_are_split(subjects, tmp_path):
    message = "From ann@example.com Mon Jan  4 10:00:00 2027\nSubject: {}\n\nFrom here on.\n\n"
    (tmp_path / "export.eml").write_text("".join(map(message.format, subjects)))
    for path in (tmp_path, tmp_path / "export.eml"):
        assert sf.read(path).table()["subject"].to_pylist() == subjects
