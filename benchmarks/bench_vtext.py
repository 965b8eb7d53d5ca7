"""Unigrams beside the Rust vectorizer vtext, whose wheels need Python 3.8 or older.

Set VTEXT_PYTHON to an interpreter that has it; otherwise there are no rows.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from typing import Any

import texts
from harness import Case, load_newsgroups

import sparsefeat as sf

# The texts are sent once, so that a timed call is one short line each way.
SERVER = """
import json, sys
from vtext.vectorize import HashingVectorizer
documents, vectorizer = json.loads(input()), HashingVectorizer()
for _ in sys.stdin:
    print(vectorizer.transform(documents).nnz, flush=True)
"""


def count_values(server: Any) -> int:
    print(file=server.stdin, flush=True)
    return int(server.stdout.readline())


def check_similar_size(ours: Any, their_values: int) -> None:
    assert 0.95 < ours.nnz / their_values < 1.05, (ours.nnz, their_values)


def list_cases() -> Iterator[Case]:
    if not (python := os.environ.get("VTEXT_PYTHON")):
        return
    corpora = {"20 Newsgroups": load_newsgroups()[0], "Amazon*": texts.read_column("amazon.train")}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for name, documents in corpora.items():
        with subprocess.Popen([python, "-c", SERVER], **pipes) as server:
            print(json.dumps(documents), file=server.stdin)
            ours = partial(sf.HashingVectorizer().transform, documents)
            peer = partial(count_values, server)
            yield Case(
                f"unigrams, {name}: drop-in",
                "vtext",
                ours,
                peer,
                1,
                check_similar_size,
                in_process=False,
            )
