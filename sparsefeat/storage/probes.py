"""Fixed synthetic inputs on which plugins are run. They are part of the model file format.

A model file refers to a probe by its family and index, so probes may only be appended.
"""

from functools import cache
from typing import Any

import numpy as np

_TEXTS = (
    "The quick brown fox jumps over the lazy dog",
    "FREE offer!!! Buy cheap Viagra pills NOW, win $1,000.50 cash (100% guaranteed) - click here",
    "Re: Fwd: meeting tomorrow at 10:30? I don't think we're ready, but thanks... :-)",
    "Ann Lee <ann.lee+news@mail.example.org>",
    "See https://www.example.com/a/b.html?id=7&x=y#top or http://shop.example.net:8080/ today.",
    "Dear Sir,\n\n> quoted line\n\tindented  text\r\nBest regards,\n-- \nBob\n",
    "a an and as at be by for from he in is it no not of on or she that the this to was with you",
    "running quickly studies happiness unbelievable internationalization walked cats cats cats",
    "Straße café naïve ÉCOLE привет мир 你好世界 שלום ❤",
    "<p>Some <b>bold</b> text &amp; a <a href='mailto:x@example.org'>link</a></p>",
    "good great love excellent bad terrible hate poor urgent please money account password order",
    "snake_case camelCase kebab-case #tag @user AB-1234 report_v2.pdf, image.PNG; a|b a/b a=b",
    "red,green,blue",
    "  Padded Text  ",
    "x",
    "90210",
    "-12.5",
    " ".join(f"word{index % 37}" for index in range(400)),
)
_NUMBERS = (0, 1, 2, 3, 5, 7, 10, 12, 18, 25, 42, 64, 99, 150, 500, 1999, 65536, 1234567, -1, -40)
_FRACTIONS = (0.001, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.99, 1.5, -0.7)


@cache
def build_probes() -> dict[str, list[Any]]:
    """Return the probes of each family, in the order in which the families are tried."""
    return {
        "text": list(_TEXTS),
        "number": [*_NUMBERS, *_FRACTIONS],
        "text list": [text.split() for text in _TEXTS],
        "vector": [_build_signal(size).tolist() for size in (2, 3, 4, 8, 16, 64)],
        "signal": [_build_signal(size) for size in (4000, 16000)],
        "gray image": [_build_image(size, size) for size in (8, 32)],
        "color image": [_build_image(size, size, 3) for size in (8, 32)],
    }


def _build_signal(size: int) -> Any:
    """Return values between -1 and 1, by integer arithmetic that is the same everywhere."""
    return (np.arange(1, size + 1, dtype=np.int64) ** 2 * 7919 % 2003 - 1001) / 1001


def _build_image(*shape: int) -> Any:
    return (_build_signal(int(np.prod(shape))) * 127 + 128).astype(np.uint8).reshape(shape)
