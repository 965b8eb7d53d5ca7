"""Mail features other than words: link domains, sender domain, word shapes and attachments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

import sparsefeat as sf

# The host follows the last @, so http://bank.example@other.example/ leads to other.example.
_HOST = re.compile(
    r"""(?:\b(?:https?|ftp)://(?:[^\s/?#\\<>"]{0,256}@)?|(?<![\w.@/-])(?=www\.))([\w.-]{1,253})""",
    re.I,
)
_NUMERIC_HOST = re.compile(r"[\d.]+|0x[\da-f]+")
_SHAPES = ((r"\p{Lu}+", "X"), (r"[\p{Ll}\p{Lo}\p{Lm}\p{M}]+", "x"), (r"\pN+", "9"))


@sf.plugin("mail.link_domain", field=("links", "body"), counts=False)
def link_domains(mail: dict[str, str | None] | str) -> Iterator[str]:
    """The hosts that a mail links to, each with its parent domains."""
    texts = mail.values() if isinstance(mail, dict) else [mail]
    for host in dict.fromkeys(_HOST.findall("\n".join(filter(None, texts)))):
        host = host.lower().strip(".").removeprefix("www.")
        if _NUMERIC_HOST.fullmatch(host):
            yield "(numeric address)"
        else:
            labels = host.split(".")
            yield from (".".join(labels[first:]) for first in range(len(labels)))


@sf.batch_plugin("mail.sender_domain", field="from", kind="category")
def sender_domain(senders: Any) -> Any:
    """The domain of the sender's address."""
    # A comment or a display name may hold an address too; the real one is the last outside those.
    addresses = pc.replace_substring_regex(senders, r'"[^"]*"|\([^()]*\)', "")
    matches = pc.extract_regex(addresses, r"(?s).*@(?P<domain>[\pL\pN_.-]*[\pL\pN])")
    return pc.utf8_lower(pc.struct_field(matches, "domain"))


@sf.batch_plugin("mail.shape", field="subject", counts=False)
def word_shapes(texts: Any) -> Any:
    """Each word with its runs of capitals, small letters and digits as X, x and 9."""
    for pattern, symbol in _SHAPES:
        texts = pc.replace_substring_regex(texts, pattern, symbol)
    return pc.utf8_split_whitespace(texts)


@sf.batch_plugin("mail.attachment", field="attachments", counts=False)
def attachment_types(lines: Any) -> Any:
    """The content types of the attachments."""
    return pc.ascii_split_whitespace(pc.ascii_lower(lines))


@sf.register("mail.signals")
@dataclass(frozen=True, repr=False)
class MailSignals(sf.Template):
    """Link domains, sender domain, the subject's word shapes and attachment types."""

    def expand(self) -> sf.Template:
        return link_domains() + sender_domain() + word_shapes() + attachment_types()
