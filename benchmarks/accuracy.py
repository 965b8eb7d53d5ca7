"""Accuracy, probabilities, model size and training time of default `train`, beside its peers.

Every timed process runs on one core. SPARSEFEAT_PEER_PYTHON names a Python that has scikit-learn,
napkinxc, omikuji and fasttext; without it those peers are skipped.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy_corpora import CORPORA, list_label_sets, read_table, write_peer_rows
from accuracy_peers import PEER_MODULES, TOP_LABEL_COUNT
from harness import get_temporary_directory

import sparsefeat as sf

COMPRESSED_CORPORA = ("banking77", "spamassassin")
COMPRESSED_BYTES = 1_000_000
CALIBRATION_BINS = 15
# From key to heading and format.
COLUMNS = {
    "accuracy": ("accuracy or P@1", ".2%"),
    "micro_f1": ("micro-F1", ".2%"),
    "log_loss": ("log loss", ".3f"),
    "calibration_error": ("calibration error", ".3f"),
    "model_megabytes": ("model MB", ".2f"),
    "peak_megabytes": ("peak MB", ".0f"),
    "fit_seconds": ("featurize and fit, s", ".2f"),
    "process_seconds": ("process, s", ".2f"),
}


def run_process(arguments, is_pinned=True):
    """Return the peak memory of a process in MB."""
    core = max(os.sched_getaffinity(0))
    # The peak includes that of the forked parent, so a small process starts the measured one.
    launcher = (
        "import os, resource, subprocess, sys\n"
        f"if {is_pinned}: os.sched_setaffinity(0, [{core}])\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", launcher, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{arguments} failed:\n{result.stderr[-2000:]}")
    return int(result.stdout) * 1024 / 1e6


def compute_metrics(predictions, label_sets, threshold, is_calibrated):
    """Score each row's `(label, probability)` pairs, best first. `threshold` is for label sets."""
    rows = list(zip(predictions, map(set, label_sets), strict=True))
    is_correct = np.array([bool(pairs) and pairs[0][0] in labels for pairs, labels in rows])
    metrics = {"accuracy": is_correct.mean()}
    if threshold is not None:
        true_count = total = 0
        for pairs, labels in rows:
            predicted = {name for i, (name, p) in enumerate(pairs) if i == 0 or p >= threshold}
            true_count, total = (
                true_count + len(predicted & labels),
                total + len(predicted) + len(labels),
            )
        return metrics | {"micro_f1": 2 * true_count / total}
    if not is_calibrated:
        return metrics
    # Rows of a class that training lacks have no probability on either side.
    truths = np.array([p for pairs, labels in rows for name, p in pairs if name in labels])
    confidences = np.array([pairs[0][1] for pairs in predictions])
    bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    error = np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(rows)
    return metrics | {"log_loss": -np.log(truths.clip(1e-15)).mean(), "calibration_error": error}


def measure_model(model, test_path):
    is_multilabel = model[-1].is_multilabel
    k = TOP_LABEL_COUNT if is_multilabel else model.classes_.size
    top = model.predict_top_k(read_table(test_path), k)
    predictions = [
        list(zip(*row, strict=True))
        for row in zip(top.labels.tolist(), top.probabilities.tolist(), strict=True)
    ]
    threshold = model[-1].threshold_ if is_multilabel else None
    return compute_metrics(predictions, list_label_sets(test_path), threshold, True)


def measure_command(train_path, test_path, *options):
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model")
        command = [sys.executable, "-m", "sparsefeat", "train", train_path, "-o", model_path]
        start = time.time()
        peak = run_process([*command, *options], is_pinned=not options)
        result = {"process_seconds": time.time() - start, "peak_megabytes": peak}
        return result | measure_model_file(model_path, test_path)


def measure_compression(train_path, test_path):
    model_path = get_temporary_directory() / "compressed.model"
    sf.compress(sf.train(train_path), COMPRESSED_BYTES).save(model_path)
    return measure_model_file(model_path, test_path)


def measure_model_file(path, test_path):
    return {"model_megabytes": path.stat().st_size / 1e6} | measure_model(sf.load(path), test_path)


def measure_word_pipeline(train_path, test_path):
    """Time the library on the peers' features, once its kernels are loaded."""
    texts, label_sets = read_table(train_path)["text"].to_pylist(), list_label_sets(train_path)
    words = sf.Unigram(counts=True) + 0.5 * sf.Bigram(counts=True)
    steps = sf.TfIdf(log_tf=True), sf.Normalize(), sf.OneVsAllClassifier(n_jobs=1)
    model = sf.Pipeline(sf.Featurizer(words, n_jobs=1), *steps).fit(texts[:500], label_sets[:500])
    start = time.perf_counter()
    model.fit(texts, label_sets)
    return {"fit_seconds": time.perf_counter() - start} | measure_model(model, test_path)


def measure_peer(train_path, test_path, peer, task):
    is_external = peer.split()[0] in PEER_MODULES
    python = os.environ["SPARSEFEAT_PEER_PYTHON"] if is_external else sys.executable
    paths = [write_peer_rows(path, task == "user classes") for path in (train_path, test_path)]
    with tempfile.TemporaryDirectory() as directory:
        start = time.time()
        run_process(
            [python, Path(__file__).with_name("accuracy_peers.py"), peer, *paths, directory]
        )
        result = json.loads(Path(directory, "result.json").read_text())
    threshold, is_calibrated = 0.5 if task == "label sets" else None, "Logistic" in peer
    return {
        "process_seconds": result["saved_at"] - start,
        "fit_seconds": result["fit_seconds"],
        "model_megabytes": result["bytes"] / 1e6,
        **compute_metrics(
            result["predictions"], list_label_sets(test_path), threshold, is_calibrated
        ),
    }


def list_methods(name, arguments):
    """Return each method's measuring function, with its arguments after the two paths."""
    corpus = CORPORA[name]
    methods = {"train": (measure_command,)}
    if arguments.tune and corpus.task == "text":
        methods["train --tune"] = measure_command, "--tune"
    if corpus.task == "label sets":
        methods["OneVsAllClassifier words"] = (measure_word_pipeline,)
    peers = list(corpus.peers)
    if arguments.logistic and corpus.logistic_features:
        peers.append(f"LogisticRegression {corpus.logistic_features}")
    if name in COMPRESSED_CORPORA:
        methods["compress"] = (measure_compression,)
        peers += ["fastText softmax", "fastText quantize"]
    if "SPARSEFEAT_PEER_PYTHON" not in os.environ:
        peers = [peer for peer in peers if peer.split()[0] not in PEER_MODULES]
    methods |= {peer: (measure_peer, peer, corpus.task) for peer in peers}
    return {k: v for k, v in methods.items() if not any(text in k for text in arguments.skip)}


def measure_corpus(name, arguments):
    """Print and return each method's metrics, averaged over the splits."""
    splits, results = CORPORA[name].get_splits(), {}
    for method, (measure, *options) in list_methods(name, arguments).items():
        if method == "train":
            # Compiling is no part of any timing.
            sf.train(splits[0][0])
        runs = [measure(*split, *options) for split in splits]
        results[method] = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
        cells = [
            format(results[method][key], spec) if key in runs[0] else ""
            for key, (_, spec) in COLUMNS.items()
        ]
        print(f"| {' | '.join([name, method, *cells])} |", flush=True)
    return results


def print_summary(all_results):
    """Compare with the peer that has the best test accuracy, which favors the peers."""
    reductions = {"train": [], "train --tune": []}
    for name, results in all_results.items():
        peers = [results[peer] for peer in CORPORA[name].peers if peer in results]
        if not peers or "train" not in results:
            continue
        best, seconds = max(peers, key=lambda p: p["accuracy"]), results["train"]["process_seconds"]
        if CORPORA[name].task == "text":
            for method in reductions.keys() & results.keys():
                reductions[method].append(
                    1 - (1 - results[method]["accuracy"]) / (1 - best["accuracy"])
                )
            print(
                f"{name}: {reductions['train'][-1]:.1%} fewer errors than the best peer, and "
                f"{best['process_seconds'] / seconds:.1f} times as fast as its script."
            )
        elif words := results.get("OneVsAllClassifier words"):
            fit_ratio = min(peer["fit_seconds"] for peer in peers) / words["fit_seconds"]
            process_ratio = min(peer["process_seconds"] for peer in peers) / seconds
            print(
                f"{name}: {fit_ratio:.1f} times as fast as the fastest peer on words, and "
                f"{process_ratio:.1f} times as a process with the defaults."
            )
    for method, values in reductions.items():
        if values:
            print(f"{method}: {np.mean(values):.1%} fewer errors, as the mean of {len(values)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", choices=list(CORPORA), metavar="CORPUS")
    parser.add_argument("--tune", action="store_true", help="add train --tune")
    parser.add_argument("--logistic", action="store_true", help="add a tuned LogisticRegression")
    parser.add_argument(
        "--skip", action="append", default=[], help="omit the methods whose names have this text"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sf.SparsefeatWarning)
    headings = ["corpus", "method", *(heading for heading, _ in COLUMNS.values())]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    results = {name: measure_corpus(name, arguments) for name in arguments.corpora or CORPORA}
    print()
    print_summary(results)


if __name__ == "__main__":
    main()
