"""What only a whole process can show."""

import subprocess
import sys

import pytest

import sparsefeat as sf

LIST_IMPORTS = """
import sys
from sparsefeat.cli import main
for command in sys.argv[1:]:
    assert main(command.split()) == 0, command
print(*sys.modules)
"""


def imported(*commands):
    result = subprocess.run(
        [sys.executable, "-c", LIST_IMPORTS, *commands], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported("--help", "train --help") & {"numpy", "numba", "pyarrow", "rich"}


def test_train_and_predict_import_neither_scikit_learn_nor_pandas(trained, table, sample_mailbox):
    sf.train(sample_mailbox).save("mail")
    rows = [(f"some words w{n % 2}", n * n % 7, "ab"[n % 3 % 2], "xy"[n % 2]) for n in range(30)]
    table("t.csv", "text,size,kind,label", [*rows, ("more", 1, "a", "")])
    table("box.csv", "id,text", [("=1", "hello")])
    modules = imported(
        "train train.csv -o m",
        "predict m train.csv",
        "train t.csv -o m",
        "evaluate m t.csv",
        "predict mail box.csv",
        "demo",
        "train sparsefeat-demo/sample-train --user to -o m",
        "predict m sparsefeat-demo/sample-test",
    )
    assert not modules & {"sklearn", "pandas"}


def test_closed_pipe_is_quiet(trained, table):
    table("many.csv", "text", [[f"refund {number}"] for number in range(20_000)])
    command = [sys.executable, "-m", "sparsefeat", "predict", "m", "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"id,label,probability\n"
        process.stdout.close()
        errors = process.stderr.read().decode().splitlines()
    assert not [line for line in errors if "compiling" not in line]


def test_demo_runs_twice_in_an_empty_directory(run):
    out = run("demo --output build/demo").out
    assert "model-written" in out and "means nothing" in out and "on 38 rows" in out
    assert run("demo --output build/demo").out == out
    for line in out.partition("Try next:\n")[2].splitlines():
        run(line.strip().removeprefix("sparsefeat "))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("templates", "Thermometer"),
        ("templates Bigram", "#"),
        ("recipe", "multitask"),
        ("", "Usage"),
    ],
)
def test_listings(run, command, shown):
    assert shown in run(command).out
