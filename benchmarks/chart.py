"""Draw the README's chart from the tables that `accuracy.py` prints.

python benchmarks/accuracy.py | tee table.md; python benchmarks/chart.py table.md docs/chart.svg
"""

import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

CORPORA = ("20newsgroups", "amazon", "banking77", "reuters90")
OUR_COLOR, PEER_COLOR = "#1f6fb2", "#8a8a8a"


def read_points(path):
    """Return corpus -> method -> (seconds of the process, accuracy in percent)."""
    lines = [line for line in Path(path).read_text().splitlines() if line.startswith("|")]
    headings, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    points = defaultdict(dict)
    for row in (dict(zip(headings, row, strict=True)) for row in rows):
        is_default = "--" not in row["method"] and "quantize" not in row["method"]
        if row["corpus"] in CORPORA and row["process, s"] and is_default:
            accuracy = float(row["accuracy or P@1"].rstrip("%"))
            points[row["corpus"]][row["method"]] = float(row["process, s"]), accuracy
    return points


def main():
    points = read_points(sys.argv[1])
    plt.rcParams |= {"font.size": 9, "svg.hashsalt": "chart", "svg.fonttype": "none"}
    figure, axes = plt.subplots(2, 2, figsize=(9, 4.6), layout="constrained")
    for corpus, axis in zip(CORPORA, axes.flat, strict=True):
        methods = sorted(
            points[corpus], key=lambda method: (method != "train", points[corpus][method])
        )
        names = ["sparsefeat train" if method == "train" else method for method in methods]
        seconds, accuracies = zip(*map(points[corpus].get, methods), strict=True)
        colors = [OUR_COLOR if method == "train" else PEER_COLOR for method in methods]
        bars = axis.barh(names, seconds, color=colors, height=0.6)
        labels = [f"{s:.1f} s, {a:.1f}%" for s, a in zip(seconds, accuracies, strict=True)]
        axis.bar_label(bars, labels, padding=3)
        axis.set(title=corpus, xticks=[], xlim=(0, 1.8 * max(seconds)))
        axis.invert_yaxis()
        axis.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Training on one core: time of the whole process, and test accuracy")
    figure.savefig(sys.argv[2], metadata={"Date": None} if sys.argv[2].endswith(".svg") else None)


if __name__ == "__main__":
    main()
