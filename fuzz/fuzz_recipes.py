"""Mutate recipes, and report any that fail with something other than one clear error.

Usage: python fuzz/fuzz_recipes.py [CASES [SEED]]
"""

import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import sparsefeat as sf
from sparsefeat.recipes.builtin_recipes import BUILTIN_RECIPE_NAMES, read_builtin_recipe
from sparsefeat.storage.types import ESTIMATORS
from sparsefeat.templates.registry import available

SMALL = """
template = "HierarchicalClass(Unigram(TEXT), tree) + scores"
steps = ["DropConflicts()", "PruneRare(2)", "Select('anova', k=5)", "Scale(on='numeric')"]
n_features = 64
model = "JointClassifier(C=1, class_weight={'x': 2})"
[define]
scores = "LogScore('size') * ClassIs('x') + VQ(['size'], k=2)"
tree = { top = ["x", "y"] }
"""
SEEDS = [re.sub(r"#.*", "", text) for text in map(read_builtin_recipe, BUILTIN_RECIPE_NAMES)] + [
    SMALL
] * 4
TOKEN = re.compile(r"'[\w ]*'|[\w.]+|\s+|.")
NAMES = [*ESTIMATORS, "Hierarchy", "Tokenizer", *(listing.name for listing in available())]
VALUES = [
    *["0", "-1", "1e999", "1e-320", "9" * 30, "9" * 5000, "2.5", "None", "True", "true", "nan"],
    *["[]", "{}", "()", "[[1], 2]", "{'a': ['a']}", "''", "'size'", "'label'", "'\\u0000'"],
    *["TEXT", "NUMBERS", "USER", "words", "tree", "Unigram()", "Class()", "1979-05-27"],
]
MARKS = [*"()[]{},+*-=.'\"\\#\n\0é", "**", '"""', "[define]", "[tune]", "(" * 300]
SLOW_SECONDS = 10


def mutate_text(rng):
    tokens = TOKEN.findall(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at = rng.randrange(len(tokens))
        if rng.random() < 0.25:
            tokens[at : at + rng.randrange(3)] = rng.choices([*MARKS, *tokens], k=rng.randrange(3))
            continue
        at = rng.choice([n for n, token in enumerate(tokens) if re.match(r"[\w']", token)])
        is_called = tokens[at + 1 : at + 2] == ["("]
        tokens[at] = rng.choice(NAMES if is_called else VALUES)
    return "".join(tokens)


def main(cases=5000, seed=0):
    warnings.simplefilter("ignore")
    rng, findings, trained = random.Random(seed), {}, 0
    with tempfile.TemporaryDirectory() as directory:
        data = Path(directory, "rows.csv")
        rows = (
            f"w{n % 2} and v{n % 5},{n * n % 7 / 7},k{n % 3},u{n % 5},{'xy'[n % 2]}"
            for n in range(24)
        )
        data.write_text("\n".join(["text,size,kind,user,label", *rows]))
        for _ in range(cases):
            text, start = mutate_text(rng), time.process_time()
            try:
                sf.train(data, sf.Recipe(text)).save(Path(directory, "model"))
                trained += 1
            except sf.SparsefeatError:
                pass
            except Exception as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                findings.setdefault(f"{last.filename}:{last.lineno}", (repr(error), text))
            if time.process_time() - start > SLOW_SECONDS:
                findings.setdefault("slow", ("took too long", text))
    for place, (error, text) in findings.items():
        print(f"--- {place}: {error:.300}\n{text:.3000}")
    print(f"{cases} cases, {trained} trained, {len(findings)} findings")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
