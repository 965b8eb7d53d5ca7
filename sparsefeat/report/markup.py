"""Building HTML so that a string is text unless it was made here."""

from collections.abc import Iterable, Sequence
from html import escape

from sparsefeat.explain.results import escape_control_characters


class Html(str):
    """Markup that `tag` has made. Any other string is escaped."""


def tag(element: str, *children: object, **attributes: object) -> Html:
    """Return an element. `"td.number"` gives a class, and a child may be a list or None.

    >>> tag("p.note", "<b>", [tag("i", 1)], title='"')
    '<p class="note" title="&quot;">&lt;b&gt;<i>1</i></p>'
    """
    name, *classes = element.split(".")
    all_attributes = {"class": " ".join(classes) or None, **attributes}
    attribute_text = "".join(
        f' {key.replace("_", "-")}="{escape(escape_control_characters(value))}"'
        for key, value in all_attributes.items()
        if value is not None
    )
    return Html(f"<{name}{attribute_text}>{_render_children(children)}</{name}>")


def _render_children(child: object) -> str:
    if child is None or isinstance(child, Html):
        return child or ""
    if isinstance(child, Iterable) and not isinstance(child, str | bytes):
        return "".join(map(_render_children, child))
    return escape(escape_control_characters(child))


def render_text(text: object, max_length: int = 80) -> Html:
    """Return users' text, truncated and isolated from the surrounding text direction."""
    return tag("bdi", escape_control_characters(text, max_length))


def render_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Return a table whose first column names the rows, and whose others are figures."""
    body = (
        tag("tr", tag("th", name, scope="row"), (tag("td", c) for c in cells))
        for name, *cells in rows
    )
    heading = tag("thead", tag("tr", (tag("th", name, scope="col") for name in head)))
    return tag("div.scroll", tag("table.figures", heading, tag("tbody", body)))


def render_bar(fraction: float, kind: str = "plain") -> Html:
    width = f"{100 * min(max(fraction, 0), 1):.1f}%"
    return tag(f"svg.bar.{kind}", tag("rect", width=width, height="100%", rx=2), aria_hidden="true")


def render_section(anchor: str, title: str, method: object, *content: object) -> Html:
    """Return a titled part of the page, with the note that says how it was made."""
    return tag("section", tag("h2", title), tag("p.method", method), content, id=anchor)


def format_percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}%"


def format_tick(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"
