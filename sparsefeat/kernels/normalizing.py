"""Unicode normalization of the few texts whose characters depend on their neighbors."""

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.utf8 import read_character, write_character
from sparsefeat.unicode.classes import CLASS_MASK, EMOJI, INVISIBLE, JOINER, REGIONAL_INDICATOR, TAG

# Marks move back past at most this many others, as in Unicode's stream-safe format.
_MAX_REORDER_DISTANCE = 30


@kernel
def normalize_rows(
    text: Array,
    offsets: Array,
    rows: Array,
    entries: Array,
    details: Array,
    decompositions: Array,
    pairs: Array,
    composites: Array,
    code_points: Array,
    result: Array,
    result_offsets: Array,
) -> None:
    """Decompose, reorder and compose the texts with the indices `rows`.

    `details` holds per code point its combining class (bits 0 to 7), whether it can compose with
    what is before it (bit 8), and its decomposition's length (bits 9 to 13) and offset (the rest).
    `pairs` is sorted `first << 21 | second`. `code_points` and `result` allow for `MAX_EXPANSION`.
    """
    written = 0
    result_offsets[0] = 0
    for position in range(rows.size):
        start, stop = offsets[rows[position]], offsets[rows[position] + 1]
        count = _decompose(text, start, stop, entries, details, decompositions, code_points)
        for index in range(_compose(code_points, count, details, pairs, composites)):
            written = write_character(result, written, i64(code_points[index]))
        result_offsets[position + 1] = written


@subkernel
def _decompose(
    text: Array,
    position: int,
    stop: int,
    entries: Array,
    details: Array,
    decompositions: Array,
    code_points: Array,
) -> int:
    count, after_emoji = 0, False
    while position < stop:
        code_point, n_bytes = read_character(text, position)
        position += n_bytes
        char_class = entries[code_point] & CLASS_MASK
        if char_class == INVISIBLE or (JOINER <= char_class <= TAG and not after_emoji):
            continue
        after_emoji = EMOJI <= char_class <= REGIONAL_INDICATOR or char_class >= JOINER
        length, first = details[code_point] >> 9 & 31, details[code_point] >> 14
        for index in range(length if length else 1):
            component = decompositions[first + index] if length else code_point
            combining, insert_index = details[component] & 255, count
            while insert_index > 0 and count - insert_index < _MAX_REORDER_DISTANCE:
                if not 0 < combining < details[code_points[insert_index - 1]] & 255:
                    break
                code_points[insert_index] = code_points[insert_index - 1]
                insert_index -= 1
            code_points[insert_index] = component
            count += 1
    return count


@subkernel
def _compose(
    code_points: Array, count: int, details: Array, pairs: Array, composites: Array
) -> int:
    kept, starter, last_combining = 0, -1, 0
    for index in range(count):
        code_point = code_points[index]
        combining = details[code_point] & 255
        if (
            starter >= 0
            and details[code_point] & 256
            and (kept == starter + 1 or last_combining < combining)
        ):
            pair_key = i64(code_points[starter]) << 21 | code_point
            low, high = 0, pairs.size - 1
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if pairs[middle] < pair_key else (low, middle)
            if pairs[low] == pair_key:
                code_points[starter] = composites[low]
                continue
        if combining == 0:
            starter = kept
        code_points[kept], last_combining = code_point, combining
        kept += 1
    return kept
