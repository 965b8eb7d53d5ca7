import random
import unicodedata

import pyarrow as pa
import pytest

import sparsefeat as sf
from sparsefeat.data.normalization import compose_strings, fold_string, fold_strings
from sparsefeat.data.strings import StringBuffer

VALUES = ["Zürich", "Zu\u0308rich", " ZÜRICH ", "Ｚüｒｉｃｈ", "10²", "102"]


@pytest.mark.parametrize("convert", [list, pa.array, lambda v: pa.array(v).dictionary_encode()])
@pytest.mark.parametrize(
    ("normalize", "groups"),
    [(None, [0, 1, 2, 3, 4, 5]), ("nfc", [0, 0, 2, 3, 4, 5]), ("fold", [0, 0, 0, 0, 4, 5])],
)
def test_normalize_merges_variants(tmp_path, convert, normalize, groups):
    sf.save(sf.Featurizer(sf.Category("city", normalize)), tmp_path / "m")
    indices = sf.load(tmp_path / "m").transform({"city": convert(VALUES)}).indices.tolist()
    assert [indices.index(index) for index in indices] == groups


def test_invalid_normalize_raises():
    with pytest.raises(sf.SpecError, match="normalize must be"):
        sf.Category("city", normalize="lower")


@pytest.mark.parametrize("alphabet", ["aB", "aB ", "aB\t\x1c", "aé漢", "ae\u0301 "])
def test_buffer_normalization_matches_per_string_reference(alphabet):
    rng = random.Random(0)
    for _ in range(200):
        values = ["".join(rng.choices(alphabet, k=rng.randrange(5))) for _ in range(3)]
        strings = StringBuffer.from_strings(values)
        composed = [unicodedata.normalize("NFC", value) for value in values]
        assert compose_strings(strings).decode_strings() == composed
        assert fold_strings(strings).decode_strings() == list(map(fold_string, values))
