import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import random
from sklearn.feature_extraction.text import HashingVectorizer
import sparsefeat as sf

rng = random.Random(0)
words = [f"w{n}" for n in range(300)] + ["the", "and", "žluť"] * 30
texts = [" ".join(rng.choices(words, k=size)) for size in range(200)]
options = {"ngram_range": (1, 2), "stop_words": "english", "n_features": 500}
actual = sf.HashingVectorizer(**options).transform(texts)
expected = HashingVectorizer(**options).transform(texts)
print(actual.nnz > 10_000, (actual != expected).nnz)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="others always compile the portable way")
def test_a_processor_without_wide_vectors_gives_the_same_matrix(tmp_path):
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "0"]
