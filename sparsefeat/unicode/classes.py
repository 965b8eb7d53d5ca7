"""How a character table describes a code point, in one uint32.

Bits 0 to 3 hold its class and bit 4 `NEEDS_NORMALIZATION`. If it is replaced in a token, bits 5 to
10 hold the replacement's length and the bits above that its offset in the table's pool of UTF-8.
"""

SPACE = 0  # ends a token
WORD = 1  # letters, digits and the underscore
MARK = 2  # stays with the token before it
SINGLE = 3  # a token by itself: currency signs, and letters of scripts that have no spaces
PUNCTUATION = 4  # a token by itself if requested, else a space
APOSTROPHE = 5  # part of a word between two WORD characters, else punctuation
EMOJI = 6
SKIN_TONE = 7
REGIONAL_INDICATOR = 8  # a regional indicator; two make a flag
BLANK = 9  # white space for scikit-learn's `char` analyzer: a run of it becomes one space
JOINER = 10  # joins two emoji, else invisible
TAG = 11  # encodes a region after a flag emoji, else invisible
INVISIBLE = 12

CLASS_MASK = 15
# This character's normal form depends on its neighbors, so its text must be normalized first.
NEEDS_NORMALIZATION = 16
LENGTH_SHIFT = 5
LENGTH_MASK = 63
POOL_SHIFT = 11

# Two bytes that UTF-8 never uses.
SEPARATOR = 0xFE
START_MARK = 0xFF
# One byte of text becomes at most this many; U+FDFA is a whole phrase.
MAX_EXPANSION = 11
