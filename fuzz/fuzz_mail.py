"""Mutate real messages and check what the mail and mbox readers promise for any bytes.

    python fuzz/fuzz_mail.py [--seed N] [--rounds N] [FOLDER_OF_MESSAGES ...]

A round depends only on its number and the messages, so `--seed N --rounds 1` repeats a finding.
"""

import argparse
import io
import random
import sys
import time
import traceback
from itertools import pairwise
from pathlib import Path

from sparsefeat.io.mail import looks_like_mail, parse_mail
from sparsefeat.io.mbox import iter_mbox, looks_like_mbox

SAMPLE = Path(__file__).parent.parent / "corpora" / "sample"
SLOW_SECONDS = 2
SEPARATOR = b"\nFrom a@example.com Sat Jan  3 01:05:34 2026\n"
CHARSETS = "utf-7 utf-16 utf-32 utf-8 iso-2022-jp iso-2022-kr hz gbk big5 cp037 idna zlib a.b"
HEADERS = [
    *(b"Content-Type: text/html; charset=%b" % name.encode() for name in CHARSETS.split()),
    *(b"Subject: =?%b?q?+2AA-=1B$B=FF=D8?=" % name.encode() for name in CHARSETS.split()),
    b"Content-Type: multipart/mixed; boundary=x\n\n--x",
    b'Content-Type: multipart/digest; boundary="\xff;"\n\n--\xff;\n',
    b"Content-Type: multipart/alternative; boundary*=a'b'%ff",
    b"Content-Type: message/rfc822\n",
    b"Content-Type: text/plain; charset*0*=utf-7''%75; charset*=x; format=flowed; delsp=yes",
    b"Content-Type: application/pkcs7-mime\n\n0\x80\x06\t*\x86H\x86\xf7\r\x01\x07\x02\xa0\x800\x80",
    b"Content-Type: message/delivery-status",
    b"Content-Transfer-Encoding: base64",
    b"Content-Transfer-Encoding: quoted-printable",
    b"Content-Disposition: attachment; filename*0*=\xff",
]
TOKENS = [
    *(b"\n%b\n" % header for header in HEADERS),
    *b"=? ?= ?b? =?a?q? = -- \" ' ; : < > </ <!-- --> &# &#xD800; & \0 \xff\xfe \x1b$B".split(),
    *b"<div> <b> <table> <svg> <select> <template> <frameset> <script> <plaintext>".split(),
    *(b"<p hidden>", b"<a href=", b"<body hidden>", b"<head hidden>", b"\xef\xbb\xbf"),
    *(b" ", b"\n", b"\r", b"\r\n", b"\n\n", b"\n ", b"\n--x\n", b"\nFrom ", b"\n>From ", SEPARATOR),
]


class ShortReads(io.BytesIO):
    """Like a pipe, gives fewer bytes than were asked for."""

    def __init__(self, data, most):
        super().__init__(data)
        self.most = most

    def read(self, size=-1):
        return super().read(min(size, self.most))


def mutate(rng, messages):
    data = bytearray(rng.choice(messages))
    for _ in range(rng.randint(1, 8)):
        at = rng.randint(0, len(data))
        match rng.randrange(7):
            case 0:
                data[at : at + 1] = rng.randbytes(rng.randint(1, 4))
            case 1:
                del data[at : at + rng.choice([1, 10, 100, len(data)])]
            case 2:
                data[at:at] = rng.choice(messages)[rng.randrange(400) :]
            case 3:
                data[:0] = rng.choice(HEADERS) + b"\n"
            case 4:
                # Long repeats bring out whatever takes quadratic time.
                data[at:at] = rng.choice(TOKENS) * rng.choice([3] * 60 + [100] * 9 + [20_000])
            case _:
                data[at:at] = rng.choice(TOKENS)
    return bytes(data)


def check_mail(raw):
    looks_like_mail(raw[:4096])
    mail = parse_mail(raw, ["Date", "x-absent"])
    # Arrow rejects lone surrogates, and so does this.
    "".join([*mail[:6], *filter(None, mail.extra), *mail.problems]).encode()
    assert len(mail.extra) == 2
    assert "\n" not in mail.subject + mail.sender + mail.to


def check_mbox(rng, raw):
    box = rng.choice([b"", SEPARATOR[1:]]) + raw + SEPARATOR + raw[:300]
    looks_like_mbox(box[:4096])
    whole = list(iter_mbox(io.BytesIO(box)))
    near_separators = [max(0, offset + rng.randint(-1, 1)) for offset, _ in whole[:3]]
    cuts = sorted([0, *near_separators, rng.randint(0, len(box)), len(box)])
    most = rng.randint(1 + len(box) // 100, 2000 + len(box))
    pieces = [iter_mbox(ShortReads(box, most), start, stop) for start, stop in pairwise(cuts)]
    assert [message for piece in pieces for message in piece] == whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[SAMPLE])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20_000)
    options = parser.parse_args()
    paths = sorted(path for directory in options.folders for path in directory.rglob("*"))
    messages = [path.read_bytes() for path in paths if path.is_file()]
    findings = 0
    for seed in range(options.seed, options.seed + options.rounds):
        rng = random.Random(seed)
        raw = mutate(rng, messages)
        start = time.process_time()
        try:
            check_mail(raw)
            assert time.process_time() - start < SLOW_SECONDS, f"slow on {len(raw):,} bytes"
            check_mbox(rng, raw)
        except Exception:
            findings += 1
            print(f"seed {seed}: {traceback.format_exc(limit=-2)}", flush=True)
    print(f"{findings} findings in {options.rounds:,} rounds")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
