"""The files and directories in which mail programs store messages."""

import pytest

import sparsefeat as sf

PROPERTY_LIST = '<?xml version="1.0"?>\n<plist version="1.0"><dict></dict></plist>\n'
STORE = "0A1B2C3D-0000-4000-8000-0123456789AB/Data"


def make_message(subject, headers="", body="See you."):
    return f"{headers}From: ann@example.org\nSubject: {subject}\n\n{body}\n"


def make_mbox(messages):
    return "".join(f"From - Mon Jan  1 09:30:00 2024\n{message}\n" for message in messages)


def make_emlx(message):
    return f"{len(message.encode()):<10}\n{message}{PROPERTY_LIST}"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_thunderbird_deleted_messages_are_skipped(save_file, check_splits, newline):
    messages = [
        make_message("read", "X-Mozilla-Status: 0001\nX-Mozilla-Status2: 10000000\n"),
        make_message("expunged", "X-Mozilla-Status: 001B\n"),
        make_message("deleted by IMAP", "X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n"),
        make_message("quoting", body="X-Mozilla-Status: 0008"),
    ]
    source = sf.read(save_file("Inbox", make_mbox(messages).replace("\n", newline)))
    rows = source.table().select(["subject", "id"]).to_pydict()
    assert rows == {"subject": ["read", "quoting"], "id": ["Inbox:1", "Inbox:4"]}
    assert len(source.problems) == 2
    check_splits(source, 50)


@pytest.mark.parametrize("name", ["17.emlx", "17.partial.emlx", "renamed"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_emlx_has_no_byte_count_or_property_list(read_columns, name, newline):
    content = make_emlx(make_message("Café", body="<?xml is text")).replace("\n", newline)
    columns, problems = read_columns(name, content)
    assert (columns["subject"], columns["body"], problems) == (["Café"], ["<?xml is text\n"], "")


def test_apple_mail_directories_give_mailbox_names(save_file, tmp_path):
    save_file(f"INBOX.mbox/{STORE}/Messages/1.emlx", make_emlx(make_message("a")))
    save_file(f"INBOX.mbox/{STORE}/2/1/Messages/12001.emlx", make_emlx(make_message("b")))
    save_file(f"INBOX.mbox/{STORE}/Attachments/1/2/notes.txt", "An attachment")
    save_file("INBOX.mbox/Info.plist", PROPERTY_LIST)
    save_file("Work.mbox/Trips.mbox/Messages/3.emlx", make_emlx(make_message("c")))
    rows = sf.read(tmp_path).table().to_pylist()
    labels = {row["subject"]: row["label"] for row in rows}
    assert labels == {"a": "INBOX", "b": "INBOX", "c": "Work/Trips"}


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        (".Entw&APw-rfe/cur", "Entwürfe"),
        ("Entw&APw-rfe/cur", "Entwürfe"),
        (".&U,BTFw-.&ZeVnLIqe-/cur", "台北.日本語"),
        (".R&-D+1/cur", "R&D+1"),
        (".&-APw-/cur", "&APw-"),
        (".AT&T-Mobile/cur", "AT&T-Mobile"),
        (".&2AA-/cur", "&2AA-"),
        ("Entw&APw-rfe", "Entw&APw-rfe"),
    ],
)
def test_maildir_names_are_modified_utf7(save_file, tmp_path, directory, expected):
    save_file(".Sent/cur/1700000001.a.host", make_message("a"))
    save_file(f"{directory}/1700000002.a.host", make_message("b"))
    assert set(sf.read(tmp_path).table()["label"].to_pylist()) == {"Sent", expected}


def test_utf32_document_is_decoded(save_file, tmp_path):
    save_file("1.txt", "\ufeffGrüße".encode("utf-32-le"))
    save_file("2.txt", "\ufeffKöln".encode("utf-32-be"))
    assert sf.read(tmp_path).table()["text"].to_pylist() == ["Grüße", "Köln"]


def test_header_is_the_label_in_training_and_evaluation(save_file):
    examples = [("cheap pills", "Spam"), ("lunch at noon", "=?utf-8?q?B=C3=BCro?=")] * 3
    messages = [make_message(text, f"X-Gmail-Labels: {label}\n") for text, label in examples]
    path = save_file("takeout.mbox", make_mbox(messages))
    model = sf.train(path, label="X-Gmail-Labels")
    assert list(model.classes_) == ["Büro", "Spam"]
    test_path = save_file("test.mbox", make_mbox([messages[1].replace("noon", "one")]))
    assert sf.evaluate(model, test_path)["accuracy"] == 1
    with pytest.raises(sf.InputError, match="label"):
        sf.train(path, label="X-Absent")


def test_header_model_is_evaluated_on_directory_labels(save_file, tmp_path):
    examples = [("cheap pills", "spam"), ("lunch at noon", "ham")] * 3
    messages = [make_message(text, f"X-Class: {label}\n") for text, label in examples]
    model = sf.train(save_file("all.mbox", make_mbox(messages)), label="X-Class")
    save_file("test/spam/1.eml", make_message("cheap pills here"))
    save_file("test/ham/1.eml", make_message("lunch at one"))
    assert sf.evaluate(model, tmp_path / "test")["accuracy"] == 1


@pytest.mark.parametrize(
    ("first", "second", "are_users"),
    [
        ("alice", "bob", True),
        ("may", "test@example.org", True),
        ("train", "test", False),
        ("20news-train", "holdout", False),
        ("2003-spring", "jan2004", False),
        ("fold1", "fold_2", False),
        ("lang=de", "lang=en", False),
    ],
)
def test_data_set_partitions_are_not_users(save_file, tmp_path, first, second, are_users):
    names = [f"{parent}/{label}" for parent in (first, second) for label in ("ham", "spam")]
    for name in names:
        save_file(f"{name}/1.eml", make_message(name))
    assert set(sf.train(tmp_path).classes_) == ({"ham", "spam"} if are_users else set(names))


def test_mailbox_names_are_modified_utf7(save_file, tmp_path):
    for name in ("Entw&APw-rfe", "R&D-team.mbox"):
        save_file(name, make_mbox([make_message("a")] * 2))
    assert set(sf.read(tmp_path).table()["label"].to_pylist()) == {"Entwürfe", "R&D-team"}


def test_imap_pseudo_message_is_skipped(save_file, tmp_path):
    subject = "DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"
    internal = make_message(subject, "X-IMAP: 1125327021 0000000002\n")
    messages = [make_message("first", "X-IMAPbase: 1125327021 2\n"), make_message(subject)]
    save_file("work", make_mbox([internal, *messages]))
    save_file("empty", make_mbox([internal]))
    source = sf.read(tmp_path)
    assert source.table()["id"].to_pylist() == ["work:2", "work:3"]
    assert ["internal data" in problem.cause for problem in source.problems] == [True, True]


def test_mmdf_without_from_lines_is_detected(read_columns):
    content = "".join(f"\1\1\1\1\n{make_message(name)}\1\1\1\1\n" for name in "ab")
    columns, problems = read_columns("work", content)
    assert (columns["subject"], columns["body"], problems) == (["a", "b"], ["See you.\n"] * 2, "")


def test_unknown_separator_is_reported(read_columns):
    _, problems = read_columns("a.mbox", f"=====\n{make_message('a')}" * 2)
    assert "does not begin with an mbox separator" in problems


def test_concatenated_mailboxes_with_byte_order_marks(read_columns):
    content = "".join("\ufeff" + make_mbox([make_message(name)]) for name in "abc")
    assert read_columns("all.mbox", content)[0]["subject"] == ["a", "b", "c"]


def test_removed_mh_message_is_ignored(save_file, tmp_path):
    save_file("1", make_message("kept"))
    save_file(",2", make_message("removed"))
    assert sf.read(tmp_path).table()["subject"].to_pylist() == ["kept"]
