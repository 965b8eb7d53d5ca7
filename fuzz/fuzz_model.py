"""Damage and edit model files: each must be rejected, or predict with in-bounds indices.

    NUMBA_BOUNDSCHECK=1 python fuzz/fuzz_model.py [--seed N] [--rounds N]

A round depends only on its number, so `--seed N --rounds 1` repeats a finding.
"""

import argparse
import copy
import random
import sys
import tempfile
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

import sparsefeat as sf
from sparsefeat.storage import fingerprint

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "release"))
catalogue, observers = import_module("support.catalogue"), import_module("observers")

SLOW_SECONDS = 2
ODD = [None, True, False, -1, 0, 1, 2, 3, 2**31, 2**32, 2**63, 10**30, 0.5, 1e308, "", "x", [], {}]
ODD += [{"float": "nan"}, {"tuple": []}, {"dict": []}, [[]], ["a"], {"dtype": "int8"}]


def list_paths(node):
    """Yield every container in a document with each of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from list_paths(node[key])


def edit_document(rng, document):
    spots = list(list_paths(document))
    (owner, key), (other, other_key) = rng.choice(spots), rng.choice(spots)
    match rng.randrange(5):
        case 0:
            del owner[key]
        case 1:
            owner[key] = copy.deepcopy(other[other_key])
        case 2 if type(owner[key]) is int:
            owner[key] += rng.choice([-1, 1, 64])
        case _:
            owner[key] = copy.deepcopy(rng.choice(ODD))


def edit_array(rng, array):
    match rng.randrange(6):
        case 0 if array.ndim:
            return rng.choice([array[1:], array[:0], array[::-1], array[..., 1:], array.T])
        case 1:
            return rng.choice([array[None], array.ravel(), np.zeros(()), np.append(array, array)])
        case 2 if array.dtype.kind != "U":
            return array.astype(rng.choice(["?", "i1", "i8", "u4", "u8", "f2", "f8", ">i4", "U3"]))
    array = array.copy()
    if array.size:
        wild = np.array(rng.choice([-1, 0, 64, 2**31 - 1, 2**40, np.nan, np.inf]))
        array.flat[rng.choice([0, -1, rng.randrange(array.size)])] = wild.astype(array.dtype)
    return array


def damage_bytes(rng, raw):
    at, raw = rng.randrange(len(raw)), bytearray(raw)
    match rng.randrange(4):
        case 0:
            del raw[at:]
        case 1:
            del raw[at : at + rng.randint(1, 64)]
        case _:
            raw[at] ^= 1 << rng.randrange(8)
    return raw


def run_iteration(rng, original, path):
    by_accident = rng.random() < 0.2
    if by_accident:
        path.write_bytes(damage_bytes(rng, original.read_bytes()))
    else:
        document, arrays = catalogue.read_members(original)
        for _ in range(rng.choice([1, 1, 2])):
            if arrays and rng.random() < 0.3:
                number = rng.randrange(len(arrays))
                arrays[number] = edit_array(rng, arrays[number])
            else:
                edit_document(rng, document)
        catalogue.write_members(path, document, arrays)
    start = time.process_time()
    try:
        model = sf.load(path)
    except sf.StorageError as error:
        assert str(error).isprintable()
        return False
    finally:
        assert time.process_time() - start < SLOW_SECONDS, "slow to load"
    if by_accident:
        assert fingerprint(model) == fingerprint(sf.load(original)), "damage went unnoticed"
    try:
        observers.compute_outputs(model, observers.read_records(original))
    except sf.SparsefeatError:
        pass
    except Exception as error:
        # A file may hold a model that is not fitted yet.
        if type(error).__name__ != "NotFittedError":
            raise
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    originals = sorted(catalogue.VERSION_1.glob("*.model"))
    weights = [1 if path.name.startswith("sklearn.") else 8 for path in originals]
    for original in originals:
        sf.load(original)
    findings = loaded = 0
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(options.seed, options.seed + options.rounds):
            rng = random.Random(seed)
            [original] = rng.choices(originals, weights)
            try:
                loaded += run_iteration(rng, original, Path(directory, "fuzzed.model"))
            except Exception:
                findings += 1
                print(f"seed {seed}, {original.name}: {traceback.format_exc(limit=-2)}", flush=True)
    print(f"{findings} findings in {options.rounds:,} rounds; {loaded:,} files loaded")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
