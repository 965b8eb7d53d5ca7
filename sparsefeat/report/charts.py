"""Small SVG charts that take their colors from the page's style."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.report.markup import Html, tag

_HEIGHT = 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 540, 24, 254
_RIGHT_MARGIN = 20
_MAX_DOTS = 20
_MAX_POINTS = 1500


@dataclass(frozen=True)
class Axis:
    """From the first tick to the last. `format_value` formats a tick."""

    title: str
    ticks: Sequence[float]
    format_value: Callable[[float], str]
    logarithmic: bool = False
    right: int = _RIGHT  # Where a horizontal axis ends, in pixels.

    @classmethod
    def from_values(
        cls, title: str, values: Sequence[float], format_value: Callable[[float], str]
    ) -> Axis:
        """Return an axis with round ticks that covers the values."""
        low, high = min(values), max(values)
        if math.isclose(low, high):
            low -= abs(low) / 10 or 1
        raw_step = (high - low) / 5
        power = 10.0 ** math.floor(math.log10(raw_step))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= raw_step * 0.999)
        steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        return cls(title, [step * position for position in steps], format_value)

    def compute_fraction(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        ends = self.ticks[0], value, self.ticks[-1]
        low, position, high = map(math.log, ends) if self.logarithmic else ends
        return min(max((position - low) / (high - low), 0), 1)


def render_line_chart(
    x: Axis, y: Axis, series: dict[str, list[tuple[float, float]]],
    mark: tuple[float, str] | None = None, *, title: str | None = None,
) -> Html:  # fmt: skip
    """Return up to two named lines, and a labeled vertical line at `mark`."""
    elements = []
    if mark:
        offset = _to_pixels(x, y, mark[0], y.ticks[0])[0]
        elements.append(tag("line.guide", x1=offset, x2=offset, y1=_TOP, y2=_BOTTOM))
        middle = min(max(offset, _LEFT + 110), x.right - 110)
        elements.append(tag("text", mark[1], x=middle, y=_TOP - 10, text_anchor="middle"))
    for index, points in enumerate(series.values()):
        pixels = [_to_pixels(x, y, *point) for point in points]
        titles = (tag("title", f"{x.format_value(a)}: {y.format_value(b)}") for a, b in points)
        pairs = zip(titles, pixels, strict=True)
        dots = (tag("circle", title, cx=cx, cy=cy, r=3.5) for title, (cx, cy) in pairs)
        path = " ".join(f"{cx},{cy}" for cx, cy in pixels)
        elements.append(
            tag(
                f"g.series{index}",
                tag("polyline", points=path),
                dots if len(points) <= _MAX_DOTS else None,
            )
        )
    legend = (tag(f"span.key.series{index}", name) for index, name in enumerate(series))
    heading = title and tag("h3", title)
    return tag("figure", heading, _render_axes(x, y, elements), tag("figcaption", legend))


def render_calibration_chart(x: Axis, y: Axis, bins: tuple[Array, Array, Array]) -> Html:
    """Return a dot for each bin of `bin_confidences`, sized by its row count, and the diagonal."""
    dots = []
    for count, mean, accuracy in zip(*bins, strict=True):
        cx, cy = _to_pixels(x, y, mean, accuracy)
        hint = f"{x.format_value(mean)}: {y.format_value(accuracy)} of {count:,} rows"
        radius = round(1.5 + 8 * math.sqrt(count / bins[0].max()), 1)
        dots.append(tag("circle", tag("title", hint), cx=cx, cy=cy, r=radius))
    chart = _render_axes(x, y, [_render_diagonal(x), tag("g.series0", dots)])
    caption = tag("figcaption", "a larger dot is a bin with more rows")
    return tag("figure", tag("h3", "Calibration"), chart, caption)


def _render_diagonal(x: Axis) -> Html:
    return tag("line.guide", x1=_LEFT, y1=_BOTTOM, x2=x.right, y2=_TOP)


def render_scatter_chart(actual: Array, estimated: Array) -> Html:
    """Return predictions against targets, with the diagonal on which they should lie."""
    ends = [float(f(values)) for f in (np.min, np.max) for values in (actual, estimated)]
    x, y = (Axis.from_values(title, ends, "{:,.6g}".format) for title in ("actual", "estimate"))
    sample = np.linspace(0, actual.size - 1, min(actual.size, _MAX_POINTS)).astype(int)
    pairs = zip(actual[sample], estimated[sample], strict=True)
    pixels = (_to_pixels(x, y, *pair) for pair in pairs)
    dots = tag("g.dots", (tag("circle", cx=cx, cy=cy, r=2.5) for cx, cy in pixels))
    diagonal = _render_diagonal(x)
    caption = f"{sample.size:,} of {actual.size:,} rows"
    return tag("figure", _render_axes(x, y, [diagonal, dots]), tag("figcaption", caption))


def _to_pixels(x: Axis, y: Axis, x_value: float, y_value: float) -> tuple[float, float]:
    return (
        round(_LEFT + (x.right - _LEFT) * x.compute_fraction(x_value), 1),
        round(_BOTTOM - (_BOTTOM - _TOP) * y.compute_fraction(y_value), 1),
    )


def _render_axes(x: Axis, y: Axis, elements: list[Html]) -> Html:
    parts = []
    for tick in y.ticks:
        offset = _to_pixels(x, y, x.ticks[0], tick)[1]
        parts.append(tag("line.grid", x1=_LEFT, x2=x.right, y1=offset, y2=offset))
        label = y.format_value(tick)
        parts.append(tag("text", label, x=_LEFT - 8, y=offset + 4, text_anchor="end"))
    for tick in x.ticks:
        offset = _to_pixels(x, y, tick, y.ticks[0])[0]
        label = x.format_value(tick)
        parts.append(tag("text", label, x=offset, y=_BOTTOM + 20, text_anchor="middle"))
    parts.append(tag("text", x.title, x=(_LEFT + x.right) / 2, y=_HEIGHT - 4, text_anchor="middle"))
    rotation = f"translate(11 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    parts.append(tag("text", y.title, transform=rotation, text_anchor="middle"))
    box, name = f"0 0 {x.right + _RIGHT_MARGIN} {_HEIGHT}", f"{y.title} against {x.title}"
    return tag("svg.chart", parts, elements, viewBox=box, role="img", aria_label=name)
