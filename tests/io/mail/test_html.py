import pytest

from sparsefeat.io.mail.html import extract_html_text


@pytest.fixture(params=["small", "large"])
def extract(request):
    """Large documents are scanned without a tree, and must read the same."""
    padding = "<span></span>" * 3000 if request.param == "large" else ""
    return lambda html: extract_html_text(padding + html)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("vi<b>ag</b><!-- x --><FONT size=2>r</FONT><bogus>a", "viagra"),
        ("a<br>b<BR/>c<p>d</p>e<div\nid=x>f</div>g<h2>h</h2>i<hr>j", "a b c d e f g h i j"),
        ("<table><tr><td>a<td>b</td></tr><tr><th>c</table>d<ul><li>e<li>f", "a b c d e f"),
        ("<head><title>t</title><style>p{}</style></head>a<script>x<y;'<p>'</script>", "a"),
        ("R&amp;D caf&eacute; &#118;&#x69;a &lt;b&gt; &copy 1 < 2", "R&D café via <b> © 1 < 2"),
        ('<img alt="a > b">c', "c"),
        ('<font size=3D"4=\n">a<font face="b">', "a"),
        ('vi<span style="DISPLAY: none">x<span>y</span>z</span>agra<p hidden>w</p>', "viagra"),
        ('<p style="border:none">a</p><img style="display:none">b', "a b"),
        ("a <!-- b --> <!--#never closed> c <i>d</i>", "a c d"),
        ("<frameset><frame src=a></frameset>footer", "footer"),
        ("<!DOCTYPE html><?xml version='1.0'?>a<template><p>b</p></template>", "a"),
        ("&#xD800;&#" + "9" * 5000 + ";", "\ufffd\ufffd"),
        ("", ""),
    ],
)
def test_visible_text(extract, html, text):
    assert " ".join(extract(html)[0].split()) == text


def test_links(extract):
    html = """<A HREF=" http://example.com/?a=1&amp;b=2&copy=3 " style="border:none">x</A>
        <a name=top></a><a href></a><p><a href='mailto:a@exam\nple.com'>open<p>still
        <map><area href=/map></map><link href=style.css>"""
    assert extract(html)[1] == [
        "http://example.com/?a=1&b=2&copy=3",
        "mailto:a@example.com",
        "/map",
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        "<div>" * 200_000,
        "<div hidden>" * 2000 + "</div>" * 2000,
        "<p " + " ".join(f"a{n}" for n in range(200_000)) + ">",
        # A tree builder would copy these attributes into each paragraph: gigabytes.
        "<p><b " + " ".join(f"a{n:x}" for n in range(8000)) + ">" + "<p> " * 4000,
        "<!-->" * 200_000,
    ],
    ids=["deep", "deep and hidden", "attributes", "copied attributes", "comments"],
)
def test_hostile_html_stays_bounded(prefix):
    assert extract_html_text(prefix + "word")[0] == "word"
