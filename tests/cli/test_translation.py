import re
from pathlib import Path

import pytest

import sparsefeat as sf
from sparsefeat.cli import translation
from sparsefeat.cli.translation import translate_message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Check label= and task=.", "Check --label and --task."),
        ("Each user's rows need user='folder'.", "Each user's rows need --user folder."),
        ("Pass has_header=True or has_header=False.", "Pass --has-header or --no-header."),
        ("Use types={'net sum': 'number'}.", "Use --type 'net sum=number'."),
        ("Use types={...}.", "Use --type COLUMN=TYPE."),
        ("As in names=['label', 'text'].", "As in --names label,text."),
        ("In a/b.csv: pass decimal=','.", "In a/b.csv: pass --decimal ,."),
        ("tune=True needs rows.", "--tune needs rows."),
    ],
)
def test_parameters_become_options(message, expected):
    assert translate_message(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "The cell 'use label= here' is invalid.",
        """The cell "it's task='x' here" is invalid.""",
        "Cannot read label=spam/0.csv or data/label=.",
        "Cannot read mail/my text= 2.eml, line 3.",
        "Hierarchy(weights=1, separator='/') is invalid.",
    ],
)
def test_user_text_is_unchanged(message):
    assert translate_message(message) == message


def test_command_shows_options_and_library_shows_parameters(run_failing, table, tickets):
    path = table("my label= .csv", "use text= here,kind", tickets())
    assert "with --label: one of 'use text= here'" in run_failing("train -o m", path)
    with pytest.raises(sf.InputError, match="with label=: one of"):
        sf.train(path)
    assert "no label= .csv" in run_failing("train -o m", "no label= .csv")


def test_translated_options_exist(run):
    commands = ("train", "predict", "featurize", "compress", "learn", "cross-validate")
    help_text = "".join(run(f"{command} --help").out for command in commands)
    assert set(translation._OPTIONS.values()) <= set(re.findall(r"--[a-z-]+", help_text))


def test_library_modules_name_no_option():
    root = Path(sf.__file__).parent
    matches = [
        (str(path.relative_to(root)), option)
        for path in root.rglob("*.py")
        if not path.is_relative_to(root / "cli")
        for option in re.findall(r"(?<![\w(<!-])--[a-z][a-z-]+", path.read_text("utf-8"))
        if option != "--help"
    ]
    assert matches == []
