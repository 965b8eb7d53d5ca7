"""The command's peak memory on extreme inputs within the limits, under a 6 GiB cap: Linux only.

Usage: python benchmarks/peak_memory.py
"""

import gzip
import os
import resource
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

COMMANDS = {
    "train on 200 short texts": "train small.csv -o text.model",
    "predict one line of 255 MiB": "predict text.model words.txt",
    "predict one CSV cell of 255 MiB": "predict text.model words.csv",
    "predict one JSON value of 255 MiB": "predict text.model words.jsonl",
    "predict one token of 255 MiB": "predict text.model token.txt",
    "predict 200 million empty lines": "predict text.model empty.txt.gz",
    "train on 2,000 x 2,000 numbers": "train wide.csv -o wide.model",
}


def write_inputs() -> None:
    """Write in blocks: a child's peak starts at its parent's size."""
    rng = np.random.default_rng(0)
    words = [f"w{index}" for index in range(50_000)]
    rows = (f"{' '.join(rng.choice(words, 20))},{'ab'[index % 2]}\n" for index in range(200))
    Path("small.csv").write_text("text,label\n" + "".join(rows))
    with open("words.txt", "w") as text, open("token.txt", "w") as token:
        for _ in range(255):
            text.write(" ".join(rng.choice(words, 160_000))[: 2**20])
            token.write("a" * 2**20)
    for suffix, start, end in (("csv", "text\n", "\n"), ("jsonl", '{"text": "', '"}\n')):
        with open("words.txt") as text, open(f"words.{suffix}", "w") as file:
            file.write(start)
            shutil.copyfileobj(text, file)
            file.write(end)
    with gzip.open("empty.txt.gz", "wb") as file:
        file.writelines(b"\n" * 10**6 for _ in range(200))
    X = rng.normal(size=(2000, 2000))
    header = ",".join([*(f"c{index}" for index in range(2000)), "label"])
    table = np.column_stack([X, X[:, :5].sum(axis=1) > 0])
    np.savetxt("wide.csv", table, ["%.3f"] * 2000 + ["%d"], ",", header=header, comments="")


def measure_peak(command: str) -> str:
    process = subprocess.Popen(
        [sys.executable, "-m", "sparsefeat", *command.split()], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    return f"{usage.ru_maxrss // 1024:,}" + (" (failed)" if status else "")


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
    with TemporaryDirectory() as directory, chdir(directory):
        write_inputs()
        print("| work | peak, MiB |\n| --- | --- |")
        for work, command in COMMANDS.items():
            print(f"| {work} | {measure_peak(command)} |", flush=True)


if __name__ == "__main__":
    main()
