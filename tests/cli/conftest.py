import csv
import io
import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from sparsefeat.cli import main

TOPICS = {
    "billing": "invoice refund charge payment card receipt",
    "outage": "down crash error timeout broken offline",
}


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def labels(self):
        return [row["label"] for row in self.rows]

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty directory, and require the exit status `status`."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, *paths, status=0, stdin=None):
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        result = CommandResult(main([*command.split(), *map(str, paths)]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run_command


@pytest.fixture
def run_failing(run):
    """Run a command that must fail, and return its one line of error."""

    def run_command(command, *paths, status=1, **options):
        result = run(command, *paths, status=status, **options)
        errors = [line for line in result.err.splitlines() if line.startswith("error: ")]
        assert errors == result.err.splitlines()[-1:] and not result.out
        return errors[0]

    return run_command


@pytest.fixture
def table(run):
    def write_csv(name, header, rows, **dialect):
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, **dialect).writerows([header.split(","), *rows] if header else rows)
        return Path(name)

    return write_csv


@pytest.fixture
def tickets():
    """Seeded (text, label) pairs whose words determine the label."""

    def make_tickets(count=60, seed=0):
        rng = random.Random(seed)
        labels = [list(TOPICS)[number % 2] for number in range(count)]
        words = (" ".join(rng.sample(TOPICS[label].split(), 3)) for label in labels)
        texts = [f"please help {keywords} case {rng.randrange(10**6)}" for keywords in words]
        return list(zip(texts, labels, strict=True))

    return make_tickets


@pytest.fixture
def trained(run, table, tickets):
    """A text model in the file `m`, from `train.csv`."""
    table("train.csv", "text,label", tickets())
    run("train train.csv -o m")
