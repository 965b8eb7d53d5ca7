"""The real texts that the benchmarks read, as lists of strings."""

import csv
import gzip
import json
import random
from functools import cache
from itertools import cycle, islice

import numpy as np
from harness import get_corpus_path, load_newsgroups


@cache
def read_json_lines(name: str) -> list[dict[str, str]]:
    with gzip.open(get_corpus_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_column(name: str) -> list[str]:
    return [record["text"] for record in read_json_lines(name)]


@cache
def load_movie_reviews() -> list[str]:
    with gzip.open(
        get_corpus_path("movie-reviews.csv.gz"), "rt", encoding="utf-8", newline=""
    ) as rows:
        return [row["text"] for row in csv.DictReader(rows)]


@cache
def load_captions(language: str) -> list[str]:
    with gzip.open(get_corpus_path(f"multi30k.{language}.gz"), "rt", encoding="utf-8") as lines:
        return lines.read().splitlines()


@cache
def load_sms() -> list[str]:
    lines = get_corpus_path("sms-spam.tsv").read_text("utf-8").rstrip("\n").split("\n")
    return [line.partition("\t")[2] for line in lines]


def load_udhr(*languages: str) -> list[str]:
    """Return the articles of the translations whose code starts with one of `languages`."""
    return [row["text"] for row in read_json_lines("udhr") if row["language"].startswith(languages)]


@cache
def make_short_posts(count: int = 20_000) -> list[str]:
    """Return real short texts in several scripts, with random emoji, URLs, mentions and tags."""
    rng = random.Random(0)
    articles = load_udhr("rus", "arb", "hin", "ell")
    pools = (
        load_sms(),
        load_captions("de"),
        load_captions("cs"),
        read_column("thucnews-small.test"),
        articles,
    )
    emoji = ("😂", "🔥🔥", "❤️", "👍🏽", "🇧🇷", "👨‍👩‍👧")
    posts = []
    for _ in range(count):
        words = rng.choice(rng.choice(pools))[:140].split()
        additions = (
            rng.choice(emoji),
            f"https://example.com/{rng.getrandbits(40):x}",
            f"@user_{rng.randrange(5000)}",
            f"#{rng.choice(rng.choice(articles).split())}",
        )
        for addition in rng.sample(additions, rng.randrange(4)):
            words.insert(rng.randint(0, len(words)), addition)
        posts.append(" ".join(words))
    return posts


def make_adversarial_texts(tenths: int = 10) -> dict[str, list[str]]:
    """Return awkward shapes, at some tenths of the sizes in their names."""
    count, rng = tenths * 10**6, np.random.default_rng(0)
    return {
        "one 50 MB document": [" ".join(load_movie_reviews() + load_newsgroups()[0])[: 5 * count]],
        "one word ten million times": ["spam " * count],
        "one 10 MB word": [rng.integers(97, 123, count, np.uint8).tobytes().decode()],
        "ten million empty rows": [""] * count,
    }


def repeat_texts(texts: list[str], count: int) -> list[str]:
    return list(islice(cycle(texts), count))
