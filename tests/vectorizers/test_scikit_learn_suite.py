"""scikit-learn's installed tests of its vectorizers, run on the drop-ins."""

import subprocess
import sys
from pathlib import Path

import sklearn.feature_extraction

TEST_DIRECTORY = Path(sklearn.feature_extraction.__file__).with_name("tests")
TEST_FILES = ["test_text.py", "test_dict_vectorizer.py", "test_feature_hasher.py"]
# These pass too, but check private details of scikit-learn, which the drop-ins inherit or keep.
PRIVATE_TESTS = [
    "test_countvectorizer_sort_features_64bit_sparse_indices",  # _sort_features
    "test_hashing_transform_seed",  # _hashing_fast.transform
    "test_stop_word_validation_custom_preprocessor",  # _check_stop_words_consistency
    "test_tfidf_vectorizer_setters",  # _tfidf
    "test_tfidfvectorizer_export_idf",  # _tfidf
    "test_vectorizer_stop_words_inconsistent",  # _stop_words_id
]
# The classes are replaced before the test modules import them, in a process of their own.
RUNNER = """
import sys, pytest, sparsefeat as sf
from sklearn import feature_extraction
from sklearn.feature_extraction import text

for module, names in [
    (text, ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]),
    (feature_extraction, ["DictVectorizer", "FeatureHasher"]),
]:
    for name, drop_in in [(name, getattr(sf, name)) for name in names]:
        setattr(module, name, drop_in)
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_installed_tests_pass_with_the_drop_ins(tmp_path):
    paths = [str(TEST_DIRECTORY / name) for name in TEST_FILES]
    options = ["-q", "-rpfE", "--noconftest", "-p", "sklearn.conftest", "-p", "no:cacheprovider"]
    # A virtual environment inside the checkout would otherwise get this project's settings.
    (config_path := tmp_path / "pytest.ini").write_text("[pytest]\n")
    options += ["-c", str(config_path)]
    result = subprocess.run(
        [sys.executable, "-c", RUNNER, *options, *paths],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    assert result.stdout.count("\nPASSED ") > 150
    assert [name for name in PRIVATE_TESTS if f"::{name}" not in result.stdout] == []
