import gzip
import mailbox
import os
import tarfile

import pytest

import sparsefeat as sf


def make_mail(subject):
    return f"From: ann@example.org\nTo: bo@example.org\nX-Tag: t\nSubject: {subject}\n\nHello\n"


def make_mbox(*subjects):
    return "".join(
        f"From ann@example.org Sat Jan  3 01:05:34 2026\n{make_mail(s)}\n" for s in subjects
    )


def select_rows(source, *names):
    table = source.table()
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


@pytest.fixture
def corpus(save_file, tmp_path):
    for name in ["ham/easy/2", "ham/easy/1", "ham/hard/1", "spam/a.eml"]:
        save_file(f"train/{name}", make_mail(name))
    save_file("test/spam/1", make_mail("tested"))
    for ignored_file in [".DS_Store", "spam/Thumbs.db", "spam/._a.eml", "__MACOSX/spam/x"]:
        save_file(f"train/{ignored_file}", b"\0\1\2")
    return tmp_path


def test_subdirectories_are_labels(corpus):
    source = sf.read(corpus / "train", headers=["X-Tag", "Subject"])
    assert (source.kind, source.problems) == ("mail", [])
    assert " ".join(source.columns) == "subject from to body links attachments x-tag label id"
    assert select_rows(source, "id", "label", "x-tag") == [
        ("ham/easy/1", "ham/easy", "t"),
        ("ham/easy/2", "ham/easy", "t"),
        ("ham/hard/1", "ham/hard", "t"),
        ("spam/a.eml", "spam", "t"),
    ]


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["test"], {"spam"}),
        (["train/ham", "train/spam"], {"ham/easy", "ham/hard", "spam"}),
        (["train", "test"], {"ham/easy", "ham/hard", "spam"}),
        (["train/ham/easy/1", "train/spam/a.eml"], {"easy", "spam"}),
    ],
)
def test_labels_of_several_inputs(corpus, paths, labels):
    table = sf.read([corpus / path for path in paths]).table()
    assert set(table["label"].to_pylist()) == labels
    assert len(table["id"].unique()) == len(table)


@pytest.mark.parametrize(
    ("directories", "paths", "labels", "reported"),
    [
        ("ham/2023 ham/2024 spam/2023", "ham spam", "ham ham spam", "date"),
        ("ham/2023/01 spam/2023/01", ".", "ham spam", "date"),
        ("ham/2023-01/work spam/2023-01", "ham spam", "ham/work spam", "date"),
        ("train/2023/ham test/2024/ham", "train test", "ham ham", "date"),
        ("train/1999 train/2000 test/1999", "train test", "1999 2000 1999", ""),
        ("train/0 train/1 test/0", "train test", "0 1 0", ""),
        ("2023 2024", ".", "2023 2024", ""),
        ("ham/old spam/old", "ham spam", "old old", "parent directory"),
    ],
)
def test_subdirectories_common_to_inputs(save_file, tmp_path, directories, paths, labels, reported):
    for directory in directories.split():
        save_file(f"{directory}/1.eml", make_mail("a"))
    source = sf.read([tmp_path / path for path in paths.split()])
    assert source.table()["label"].to_pylist() == labels.split()
    assert bool(source.problems) == bool(reported)
    assert all(reported in str(problem) for problem in source.problems)


@pytest.mark.parametrize("name", ["a.mbox", "a"])
def test_a_mailbox_with_carriage_returns(save_file, check_splits, name):
    source = sf.read(save_file(name, make_mbox("a", "b", "c").replace("\n", "\r")))
    assert select_rows(source, "subject") == [("a",), ("b",), ("c",)]
    check_splits(source, 50)


def test_flat_inputs_have_no_label_column(corpus, save_file):
    for paths in [
        corpus / "test/spam",
        save_file("in.mbox", make_mbox("a")),
        corpus / "train/spam/a.eml",
    ]:
        assert "label" not in sf.read(paths).columns


def test_mailboxes_are_labeled_by_name(save_file, tmp_path):
    spam = save_file("alice/spam.mbox", make_mbox("a", "b"))
    ham = save_file("bob/ham.mbox.gz", gzip.compress(make_mbox("c").encode()))
    assert select_rows(sf.read([spam, ham]), "id", "label") == [
        ("alice/spam.mbox:1", "spam"),
        ("alice/spam.mbox:2", "spam"),
        ("bob/ham.mbox.gz:1", "ham"),
    ]
    for paths in [tmp_path, [spam, ham], [spam.parent, ham.parent]]:
        assert select_rows(sf.read(paths, users=True), "user", "label") == [
            ("alice", "spam"),
            ("alice", "spam"),
            ("bob", "ham"),
        ]


def test_mail_client_directory_layouts(save_file, tmp_path):
    save_file("Inbox", make_mbox("a", "b"))
    save_file("Inbox.msf", "// index")
    save_file("Inbox.sbd/Work", make_mbox("c"))
    save_file("Inbox.sbd/Work.msf", "// index")
    save_file("Junk.mbox/mbox", make_mbox("d"))
    save_file("Trash", "")
    save_file("lists/2024-01.mbox", make_mbox("e"))
    save_file("single/00001.7c53336b37003a92", make_mbox("f"))
    labels = dict(select_rows(sf.read(tmp_path), "subject", "label"))
    assert labels == dict(
        zip("abcdef", ["Inbox", "Inbox", "Inbox/Work", "Junk", "lists", "single"], strict=True)
    )


def test_single_message_with_envelope_is_labeled_by_directory(save_file, tmp_path):
    save_file("ham/lunch", make_mbox("a"))
    save_file("spam/offer", make_mbox("b"))
    assert select_rows(sf.read(tmp_path), "label") == [("ham",), ("spam",)]


def test_maildir(tmp_path, save_file):
    maildir = mailbox.Maildir(tmp_path / "box")
    maildir.add(make_mail("new"))
    maildir.add_folder("Junk").add(make_mail("junk"))
    save_file("box/cur/1700000000.M1.host", make_mail("seen"))
    save_file("box/tmp/1700000001.M2.host", make_mail("half"))
    save_file("box/dovecot.index", b"\7\3\0")
    source = sf.read(tmp_path / "box")
    assert select_rows(source, "subject", "label") == [
        ("junk", "Junk"),
        ("seen", "INBOX"),
        ("new", "INBOX"),
    ]
    assert [os.path.basename(problem.file) for problem in source.problems] == ["1700000001.M2.host"]
    assert "label" not in sf.read(tmp_path / "box/.Junk").columns


def test_text_files(save_file, tmp_path):
    save_file("new/1.txt", "café\r\nau lait".encode("cp1252"))
    save_file("used/1.txt", "thé".encode("utf-16"))
    save_file("used/empty.txt", "")
    save_file("used/photo.png", b"\x89PNG\r\n\x1a\n" + bytes(100))
    save_file("README.md", "About this corpus")
    save_file("labels.csv", "a,b\n")
    source = sf.read(tmp_path)
    assert select_rows(source, "label", "text") == [
        ("new", "café\nau lait"),
        ("used", "thé"),
        ("used", ""),
    ]
    reported_files = {os.path.basename(problem.file) for problem in source.problems}
    assert (source.kind, reported_files) == (
        "text",
        {"1.txt", "photo.png", "README.md", "labels.csv"},
    )


def test_directory_of_tables(save_file, tmp_path):
    save_file("ann/part-0.csv", "text,label\na,x\n")
    save_file("bo/part-0.jsonl", '{"text": "b", "label": "y"}')
    save_file("_SUCCESS", "")
    rows = select_rows(sf.read(tmp_path, users=True), "user", "label", "text")
    assert rows == [("ann", "x", "a"), ("bo", "y", "b")]


def test_special_files_are_reported_without_blocking(save_file, tmp_path):
    save_file(os.fsdecode(b"caf\xe9/1"), make_mail("a"))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "broken").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe")
    source = sf.read(tmp_path)
    assert select_rows(source, "id") == [("caf\\xe9/1",)]
    assert len(source.problems) == 3


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_archive_equals_its_directory(corpus, save_file, check_splits, compression):
    save_file("train/spam/more.mbox", make_mbox("x", "y"))
    with tarfile.open(corpus / "archive", f"w:{compression}") as archive:
        archive.add(corpus / "train", "./train")
    source = sf.read(corpus / "archive")
    assert source.table().equals(sf.read(corpus / "train").table())
    assert len(check_splits(source, 1)) == (2 if compression else 6)


@pytest.mark.parametrize("length", [1024, 1100, 1600])
def test_truncated_archive_raises(corpus, save_file, length):
    with tarfile.open(corpus / "a.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(corpus / "train/ham/easy/1", "1")
        archive.add(corpus / "train/ham/easy/2", "2")
    with pytest.raises(sf.InputError, match="corrupt"):
        sf.read(save_file("cut.tar", (corpus / "a.tar").read_bytes()[:length]))


def test_mixed_input_kinds_raise(corpus, save_file):
    with pytest.raises(sf.InputError, match=r"is mail and .*t\.csv is table"):
        sf.read([corpus / "test", save_file("t.csv", "text\na\n")])


def test_license_in_single_root_directory_is_skipped(tmp_path):
    for name in ("corpus/MIT-LICENSE", "corpus/good/1.txt", "corpus/bad/2.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("some words")
    assert sf.read(tmp_path).table()["id"].to_pylist() == ["corpus/bad/2.txt", "corpus/good/1.txt"]
