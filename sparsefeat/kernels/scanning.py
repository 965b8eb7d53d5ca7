"""From text to tokens. Every text buffer ends in at least one vector of padding."""

import numpy as np

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    count_bits,
    find_lowest_bit,
    gather_words,
    load,
    load_until,
    make_lane_indices,
    store,
    store_compressed,
    to_bitmask,
)
from sparsefeat.kernels.utf8 import read_character
from sparsefeat.unicode.classes import (
    APOSTROPHE,
    BLANK,
    CLASS_MASK,
    EMOJI,
    JOINER,
    LENGTH_MASK,
    LENGTH_SHIFT,
    MARK,
    NEEDS_NORMALIZATION,
    POOL_SHIFT,
    PUNCTUATION,
    REGIONAL_INDICATOR,
    SEPARATOR,
    SINGLE,
    SKIN_TONE,
    SPACE,
    TAG,
    WORD,
)

u64 = np.uint64


@subkernel
def _translate_bytes(
    text: Array, size: int, ascii_runs: Array, entries: Array, translated: Array
) -> None:
    """Write the output of each byte that needs no context, and 0 where other characters begin."""
    for block in range(0, size, 64):
        lanes = load(text, block)
        result = lanes & (lanes > 0x7F)
        for run in range(ascii_runs.shape[0]):
            inside = lanes - ascii_runs[run, 0] < ascii_runs[run, 1]
            result = result | inside & (lanes & ascii_runs[run, 2]) + ascii_runs[run, 3]
        store(translated, block, result)
        # One loop for the block mispredicts far less than one for each word.
        lead_bits = to_bitmask(lanes > 0xBF) & (
            -1 if size - block > 63 else (1 << size - block) - 1
        )
        while lead_bits:
            position = block + find_lowest_bit(lead_bits)
            is_word = entries[u64(read_character(text, position)[0])] == WORD
            translated[u64(position)] = text[u64(position)] * is_word
            lead_bits &= lead_bits - 1


@kernel
def fold_text(
    text: Array,
    offsets: Array,
    ascii_runs: Array,
    entries: Array,
    pool: Array,
    punctuation: bool,
    translated: Array,
    folded: Array,
    folded_offsets: Array,
    needs_normalization: Array,
) -> int:
    """Rewrite each row as its tokens with SEPARATOR bytes between them and after the last.

    `ascii_runs` has the runs of ASCII bytes that are WORD or SPACE: the first byte, the length,
    and the mask and addend that give the output. `translated` is a buffer as long as `text`.
    Flags the rows that have a character with `NEEDS_NORMALIZATION` and returns their number.
    """
    _translate_bytes(text, offsets[offsets.size - 1], ascii_runs, entries, translated)
    written, n_flagged = 0, 0
    folded_offsets[0] = 0
    for row in range(offsets.size - 1):
        position, stop = offsets[row], offsets[row + 1]
        # The class of the token that the next character could extend, and where a BLANK began.
        open_token, blank_start, flags = SPACE, 0, 0
        while position < stop:
            if translated[u64(position)]:
                lanes = load(translated, position)
                store(folded, written, lanes)
                size = find_lowest_bit(to_bitmask(lanes == 0))
                size = size if size < stop - position else stop - position
                position += size
                written += size
                open_token = SPACE if translated[u64(position - 1)] == SEPARATOR else WORD
                continue
            code_point, n_bytes = read_character(text, position)
            entry = i64(entries[u64(code_point)])
            char_class, source = entry & CLASS_MASK, position
            flags |= entry
            position += n_bytes
            if entry == SINGLE:
                folded[u64(written)] = SEPARATOR
                written += open_token == WORD
                store(folded, written, load(text, source))
                folded[u64(written + n_bytes)] = SEPARATOR
                written, open_token = written + n_bytes + 1, SINGLE
                continue
            if char_class == APOSTROPHE:
                inside = open_token == WORD and _peek_class(text, position, stop, entries) == WORD
                char_class = WORD if inside else PUNCTUATION
            if char_class == WORD or (char_class == MARK and open_token == WORD):
                written = _copy_character(text, source, n_bytes, entry, pool, folded, written)
                open_token = WORD
            elif char_class == SPACE or (char_class == PUNCTUATION and not punctuation):
                folded[u64(written)] = SEPARATOR
                written += 1
                open_token = SPACE
            elif char_class == BLANK:
                if open_token == BLANK:
                    folded[u64(blank_start)] = 32
                    written = blank_start + 1
                else:
                    open_token, blank_start = BLANK, written
                    written = _copy_character(text, source, n_bytes, entry, pool, folded, written)
            else:
                # The remaining classes form tokens that are each followed by a separator.
                if _extends_token(open_token, char_class, text, position, stop, entries):
                    written -= 1
                    if char_class != MARK:
                        open_token = JOINER if char_class == JOINER else EMOJI
                elif char_class == MARK or char_class >= JOINER:
                    continue
                else:
                    folded[u64(written)] = SEPARATOR
                    written += open_token == WORD
                    open_token = EMOJI if char_class == SKIN_TONE else char_class
                written = _copy_character(text, source, n_bytes, entry, pool, folded, written)
                folded[u64(written)] = SEPARATOR
                written += 1
        folded[u64(written)] = SEPARATOR
        written += 1
        folded_offsets[row + 1] = written
        needs_normalization[row] = flags & NEEDS_NORMALIZATION != 0
        n_flagged += flags & NEEDS_NORMALIZATION != 0
    return n_flagged


@subkernel
def _extends_token(
    open_token: int, char_class: int, text: Array, position: int, stop: int, entries: Array
) -> bool:
    if char_class == SINGLE or open_token <= WORD:
        return False
    if char_class == JOINER:
        return open_token == EMOJI and _peek_class(text, position, stop, entries) == EMOJI
    if open_token == EMOJI and (char_class == SKIN_TONE or char_class == TAG):  # noqa: SIM109
        return True
    if open_token == REGIONAL_INDICATOR and char_class == REGIONAL_INDICATOR:
        return True
    return char_class == MARK or (open_token == JOINER and char_class == EMOJI)


@subkernel
def _peek_class(text: Array, position: int, stop: int, entries: Array) -> int:
    """Return the class of the next visible character, looking past at most 32 invisible ones."""
    for _ in range(33):
        if position >= stop:
            break
        code_point, n_bytes = read_character(text, position)
        char_class: int = entries[u64(code_point)] & CLASS_MASK
        if char_class < JOINER:
            return char_class
        position += n_bytes
    return SPACE


@subkernel
def _copy_character(
    text: Array, source: int, n_bytes: int, entry: int, pool: Array, folded: Array, written: int
) -> int:
    length = entry >> LENGTH_SHIFT & LENGTH_MASK
    if length:
        store(folded, written, load(pool, entry >> POOL_SHIFT))
        return written + length
    store(folded, written, load(text, source))
    return written + n_bytes


@kernel
def find_tokens(
    folded: Array, folded_offsets: Array, edges: Array, starts: Array, ends: Array,
    offsets: Array, min_length: int,
) -> int:  # fmt: skip
    """Write the spans between separators that have `min_length` characters (1 or 2) or more."""
    size = folded_offsets[folded_offsets.size - 1]
    n_edges, inside = 0, 0
    for block in range(0, size, 64):
        token_bits = to_bitmask(load(folded, block) != SEPARATOR)
        if size - block < 64:
            token_bits &= (1 << size - block) - 1
        changes = token_bits ^ (token_bits << 1 | inside)
        inside = token_bits >> 63 & 1
        for shift in range(0, 64, 16):
            positions = make_lane_indices(edges) + (block + shift)
            n_edges = store_compressed(edges, n_edges, positions, changes >> shift)
    count = n_edges // 2
    if min_length == 1:
        for token in range(count):
            starts[u64(token)], ends[u64(token)] = edges[u64(2 * token)], edges[u64(2 * token + 1)]
    else:
        count, edge_bytes = 0, edges.view(np.uint8)
        for token in range(0, n_edges // 2, 16):
            tokens = make_lane_indices(edges)
            is_token = tokens < min(n_edges // 2 - token, 16)
            start, end, _, _ = gather_words(edge_bytes[8 * token :], tokens * 8)
            lead = gather_words(folded, start & is_token)[0] & 0xFF
            # A true comparison is -1, so this is the length less the first continuation bytes.
            length = end - start + (lead > 0xBF) + (lead > 0xDF) + (lead > 0xEF)
            keep_bits = to_bitmask(is_token & (length > 1))
            store_compressed(starts, count, start, keep_bits)
            count = store_compressed(ends, count, end, keep_bits)
    token = 0
    offsets[0] = 0
    for row in range(1, folded_offsets.size):
        n_before = 16
        while n_before == 16:
            n_before = count_bits(
                to_bitmask(load_until(starts, token, count) < folded_offsets[row])
            )
            token += n_before
        offsets[row] = token
    return count
