"""The visible text and the links of an HTML document."""

import re
from collections.abc import Mapping

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from sparsefeat.kernels.line_ends import count_byte
from sparsefeat.kernels.tags import encode_tag_names, mark_tags

# A line break before each of these separates words without visiting any node from Python.
_BLOCKS = encode_tag_names(
    "td tr br p div table li center option h1 h2 h3 h4 h5 h6 hr th ul ol dd dt dl blockquote pre "
    "form address article aside button caption details dir fieldset figcaption figure footer "
    "header legend main marquee menu nav section select summary textarea xmp"
)
# The parser copies every open formatting element into each later block, so a few kilobytes can
# fill gigabytes. Under another name (<xb>, <xa>) they are left alone.
_FORMATTING = encode_tag_names("font b a i u strong em big small tt s strike code nobr")
_LINKS = ("xa", "area")
_INVISIBLE_TAGS = ("script", "style", "title", "template", "iframe", "noembed", "noframes")
_HIDING_STYLE = re.compile(r"(?<![-\w])display\s*:\s*none", re.IGNORECASE)
_INVISIBLE_OR_LINK = f":is({','.join(_INVISIBLE_TAGS + _LINKS)},[hidden],[style*=none i])"

# Building a tree takes time quadratic in the tags left open, and in the attributes of
# one tag. A document large enough for that to matter is scanned instead.
_MAX_TREE_TAGS = 4096
_MAX_TREE_CHARACTERS = 2**17

_MARKUP = re.compile(
    rf"""<(?:
        !--(?:-?>|.*?(?:--!?>|\Z))
      | (?P<invisible>{"|".join(_INVISIBLE_TAGS)})(?=[\s/>]).*?(?:</(?P=invisible)[^>]*+>?|\Z)
      | (?P<closing>/?)(?P<name>[a-z][^\s/>]*+)
        (?P<attributes>(?:[^=>]++|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))*+)>?
      | [!?/][^>]*+>?
    )""",
    re.IGNORECASE | re.ASCII | re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_PARAMETER = re.compile(r"&(?![a-zA-Z0-9]++;|#)")
_VOID = frozenset(["area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"])


def extract_html_text(html: str) -> tuple[str, list[str]]:
    """Return the text that a reader of `html` sees, and the targets of its links.

    >>> html = '<p>vi<b>agra</b><br><a href="https://example.com">R&amp;D</a>'
    >>> text, links = extract_html_text(html)
    >>> text.split(), links
    (['viagra', 'R&D'], ['https://example.com'])
    """
    source = np.frombuffer(html.encode(errors="replace"), np.uint8)
    buffer = np.empty(2 * source.size, np.uint8)
    marked = buffer[: mark_tags(source, _BLOCKS, _FORMATTING, buffer)].tobytes()
    # A comment that is never closed would swallow the rest, so it ends at the next ">".
    if (comment := marked.rfind(b"<!--")) >= 0 and (closed := marked.rfind(b"-->") + 1) <= comment:
        marked = marked[:closed] + marked[closed:].replace(b"<!--", b"<! ")
    is_small = len(html) <= _MAX_TREE_CHARACTERS and count_byte(source, ord("<")) <= _MAX_TREE_TAGS
    text, targets = (
        _extract_from_tree(marked) if is_small else _extract_by_scanning(marked.decode())
    )
    # Browsers ignore line breaks inside a link.
    links = (target.strip().replace("\n", "").replace("\r", "") for target in targets)
    return text.strip(), [link for link in links if link]


def _extract_from_tree(html: bytes) -> tuple[str, list[str]]:
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    if tree.body is None:
        # A frameset, after which the parser drops all text.
        return _extract_by_scanning(html.decode())
    targets, invisible = [], []
    for node in tree.css(_INVISIBLE_OR_LINK):
        attributes = node.attributes
        tag = node.tag or ""
        if tag in _LINKS:
            targets.append(attributes.get("href") or "")
        if tag in _INVISIBLE_TAGS or _is_hidden(tag, attributes):
            invisible.append(node)
    for node in reversed(invisible):
        node.decompose(recursive=False)
    return tree.body.text(), targets


def _extract_by_scanning(html: str) -> tuple[str, list[str]]:
    """Do the work of `_extract_from_tree` in one linear pass, without repairing misnested tags."""
    texts, targets = [], []
    hidden_name, hidden_start, hidden_depth = "", 0, 0
    position = 0
    for markup in _MARKUP.finditer(html):
        if markup.start() > position:
            texts.append(html[position : markup.start()])
        position = markup.end()
        name = (markup["name"] or "").lower()
        if hidden_depth and name == hidden_name:
            hidden_depth += -1 if markup["closing"] else 1
            if not hidden_depth:
                del texts[hidden_start:]
        elif markup["attributes"] and not markup["closing"]:
            pairs = reversed(_ATTRIBUTE.findall(markup["attributes"]))
            attributes = {key.lower(): "".join(value) for key, *value in pairs}
            if name in _LINKS:
                targets.append(attributes.get("href", ""))
            if not hidden_depth and name not in _VOID and _is_hidden(name, attributes):
                hidden_name, hidden_start, hidden_depth = name, len(texts), 1
    texts.append(html[position:])
    # In a link, "&copy=1" is a parameter and no entity.
    joined = "\f".join(target.replace("\f", "") for target in targets)
    return _unescape_entities("".join(texts)), _unescape_entities(
        _PARAMETER.sub("&amp;", joined)
    ).split("\f")


def _is_hidden(tag: str, attributes: Mapping[str, str | None]) -> bool:
    # Mail clients replace the outermost elements with their own.
    return tag not in ("html", "body") and (
        "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style") or "") is not None
    )


def _unescape_entities(text: str) -> str:
    return LexborHTMLParser("<body>" + text.replace("<", "&lt;")).text()
