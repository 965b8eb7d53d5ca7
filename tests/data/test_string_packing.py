import random
import threading

import numpy as np
import pytest

from sparsefeat.data.strings import StringBuffer

# The code points at which a string's storage or its UTF-8 gets longer, and a surrogate.
LIMITS = "a\0\x7f\x80\xff\u0100\u07ff\u0800\ud800\uffff\U00010000\U0010ffff"


def assert_encodes_as_python(strings):
    text, offsets = StringBuffer.from_strings(strings)
    expected = [string.encode("utf-8", "surrogatepass") for string in strings]
    assert np.diff(offsets).tolist() == list(map(len, expected))
    assert text[:-64].tobytes() == b"".join(expected)


def test_every_kind_and_length():
    rng = random.Random(0)
    lengths = [*range(70), 127, 128, 129, 511, 512, 513, 1500]
    strings = [
        "".join(rng.choices(LIMITS[:stop], k=length))
        for stop in range(1, len(LIMITS) + 1)
        for length in lengths
    ]
    strings += ["a" * length + "é" + "a" * rest for length in lengths for rest in (0, 70)]
    rng.shuffle(strings)
    assert_encodes_as_python(strings)


@pytest.mark.parametrize("character", LIMITS)
def test_the_size_bound_holds(character):
    assert_encodes_as_python([character * 600] * 20)


def test_every_code_point():
    assert_encodes_as_python(list(map(chr, range(0x110000))))


def test_subclasses_are_strings_and_other_types_are_not():
    assert_encodes_as_python(["a"] * 40 + [np.str_("é")])
    for item in (None, b"a", 1):
        with pytest.raises(TypeError):
            StringBuffer.from_strings(["a"] * 40 + [item])


def test_a_list_that_another_thread_changes():
    def make_string(index):
        return "aéž😂"[index % 4] * 5000

    strings, stop = list(map(make_string, range(64))), threading.Event()
    valid_strings = set(strings)

    def replace_strings():
        count = 0
        while not stop.is_set():
            # The list holds the only reference to each new string, so the next round frees it.
            count += 1
            strings[:] = map(make_string, range(count, count + 32 + count % 64))

    thread = threading.Thread(target=replace_strings)
    thread.start()
    try:
        for _ in range(20):
            assert set(StringBuffer.from_strings(strings).decode_strings()) == valid_strings
    finally:
        stop.set()
        thread.join()
