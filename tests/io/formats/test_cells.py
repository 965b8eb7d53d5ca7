"""The kernels for delimited text and numbers, against regular expressions and Python's `float`."""

import random
import re

import numpy as np
import pytest

from sparsefeat.data.arrow import from_strings
from sparsefeat.io.formats.cells import Dialect, find_record_start, split_records
from sparsefeat.io.formats.text_reader import _normalize_newlines
from sparsefeat.io.numbers import parse_numbers
from sparsefeat.kernels.decimals import (
    AMBIGUOUS_COMMA,
    AMBIGUOUS_POINT,
    COMMA,
    IDENTIFIER,
    NUMBER,
    POINT,
    WORD,
)

CELL = re.compile(r' *+"([^"]*+(?:""[^"]*+)*+)" *+(?![^,\n])|([^,\n]*+)')
FRAGMENTS = ['"', '"', '""', ",", ",", "\n", " ", "\t", "a", "é", "x" * 61, ',"', '",', '"\n']


def split_records_reference(text, quoted=True):
    """Return the position and the cells of every record."""
    records, position = [], 0
    while position < len(text):
        start, cells, has_more = position, [], True
        while has_more:
            match = (CELL if quoted else re.compile(r"(?!)()|([^,\n]*)")).match(text, position)
            cell = match[2] if match[1] is None else match[1].replace('""', '"')
            cells.append(cell.strip(" \t\n"))
            position, has_more = match.end() + 1, text.startswith(",", match.end())
        records.append((start, cells))
    return records


def generate_texts(seed, fragments=FRAGMENTS):
    rng = random.Random(seed)
    return ["".join(rng.choices(fragments, k=rng.randrange(40))) for _ in range(1500)]


@pytest.mark.parametrize("quoted", [True, False])
def test_cells_and_lines_agree_with_a_regular_expression(quoted):
    for text in generate_texts(0):
        expected = [
            (text.count("\n", 0, start), cells)
            for start, cells in split_records_reference(text, quoted)
            if any(cells)
        ]
        assert split_records(text.encode(), Dialect(",", '"' * quoted)).decode_rows() == expected, (
            text
        )


def test_splitting_at_record_start_preserves_cells():
    moved_count = 0
    for prefix, suffix in zip(generate_texts(1), generate_texts(2), strict=True):
        prefix, suffix = prefix.replace("é", "e"), suffix.replace("é", "e")
        line_start = prefix.rstrip().rfind("\n") + 1
        boundary, text = (
            find_record_start(prefix.encode(), line_start, Dialect(",")),
            prefix + suffix,
        )
        split_apart = split_records_reference(text[:boundary]) + split_records_reference(
            text[boundary:]
        )
        assert [cells for _, cells in split_apart] == [
            cells for _, cells in split_records_reference(text)
        ], text
        if '"' not in prefix[:line_start]:
            assert boundary == line_start
        moved_count += 0 < boundary < line_start
    assert moved_count > 20


def test_carriage_returns_and_boms_are_removed():
    for text in generate_texts(3, ["\r", "\r\n", "\n", "\ufeff", "，", "a", "x" * 61]):
        expected = re.sub("(?m)^\ufeff", "", text.replace("\r\n", "\n").replace("\r", " "))
        assert _normalize_newlines(text.encode()).decode() == expected


def test_numbers_are_rounded_as_python_rounds_them():
    rng, cells = random.Random(4), []
    for _ in range(20_000):
        integer, fraction = ("".join(rng.choices("0123456789", k=rng.randrange(12))) for _ in "ab")
        exponent = rng.choice(["", "", "", f"e{rng.randrange(-330, 290)}", "E+05"])
        mark = rng.choice(".,") if fraction else rng.choice(["", "."])
        cells.append(rng.choice(["", "-", "+"]) + (integer or "0") + mark + fraction + exponent)
    values, flags = parse_numbers(from_strings(cells))
    assert (flags & NUMBER).all()
    expected = np.array([float(cell.replace(",", ".")) for cell in cells])
    assert values.tobytes() == expected.tobytes()


def test_number_syntax_matches_regular_expression():
    pattern = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,4})?|(\d+([.,]\d+)?|\.\d+)-")
    rng = random.Random(5)
    cells = ["".join(rng.choices("0011.,+-eEx", k=rng.randrange(1, 7))) for _ in range(20_000)]
    cells = [cell for cell in cells if cell.count(".") + cell.count(",") < 2]
    is_number = parse_numbers(from_strings(cells)).flags & NUMBER > 0
    assert is_number.tolist() == [bool(pattern.fullmatch(cell)) for cell in cells]


@pytest.mark.parametrize(
    ("cell", "flags"),
    [
        ("", 0),
        ("-0", NUMBER),
        ("007", NUMBER | IDENTIFIER),
        ("100", NUMBER),
        ("9007199254740991", NUMBER),
        ("9007199254740993", NUMBER | IDENTIFIER),
        ("1E22", NUMBER),
        ("0.125", NUMBER | POINT),
        ("-1.125", NUMBER | AMBIGUOUS_POINT),
        ("999,125", NUMBER | AMBIGUOUS_COMMA),
        ("1000,125", NUMBER | COMMA),
        ("1.125e3", NUMBER | POINT),
        ("1" * 70 + "x", WORD),
    ],
)
def test_number_format_flags(cell, flags):
    assert parse_numbers(from_strings([cell])).flags.tolist() == [flags]
