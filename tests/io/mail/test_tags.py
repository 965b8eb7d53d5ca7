import random
import re

import numpy as np

from sparsefeat.kernels.tags import encode_tag_names, mark_tags

FRAGMENTS = [
    "<",
    "<",
    "</",
    ">",
    "/",
    " ",
    "\n",
    "\x11",
    "\0",
    "é",
    "@",
    "`",
    "h",
    "H1",
    "h7",
    "b",
    "B",
]
FRAGMENTS += ["P", "figcaption", "FIGCAPTION", "s", "strike"]


def test_mark_tags_matches_regular_expressions():
    rng, flags = random.Random(0), re.IGNORECASE | re.ASCII
    blocks, renamed = encode_tag_names("p h1 figcaption"), encode_tag_names("b strike")
    changed_count = 0
    for _ in range(20_000):
        html = "".join(rng.choices(FRAGMENTS, k=rng.randrange(9)))
        expected = re.sub(r"<(?=/?(p|h1|figcaption)[\s/<>])", "\n<", html, flags=flags)
        expected = re.sub(r"(</?)(?=(b|strike)[\s/<>])", r"\1x", expected, flags=flags)
        source = np.frombuffer(html.encode(), np.uint8)
        buffer = np.empty(2 * source.size, np.uint8)
        assert buffer[: mark_tags(source, blocks, renamed, buffer)].tobytes().decode() == expected
        changed_count += expected != html
    assert changed_count > 500
