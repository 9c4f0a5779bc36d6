"""Small charts as SVG, whose size does not grow with the run."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording.report.markup import Markup, legend, tag

_COLOURS = ("#2563c9", "#e08a00", "#1a9a5c")
_LEFT, _TOP, _BOTTOM, _HEIGHT = 36, 8, 112, 130
_MAX_MARKS = 150


class Peaks:
    """The greatest value in each of some equal spans of time, and NaN in a span that has had none."""

    def __init__(self, from_s: float, to_s: float, spans: int) -> None:
        self._from_s, self._span_s = from_s, max(to_s - from_s, 1e-3) / spans
        self.t_s = from_s + (np.arange(spans) + 0.5) * self._span_s
        self.values = np.full(spans, np.nan)

    def add(self, t_s: NDArray[Any], values: NDArray[Any]) -> "Peaks":
        """The times are in order."""
        spans = np.clip((t_s - self._from_s) / self._span_s, 0, len(self.values) - 1).astype(int)
        firsts = np.flatnonzero(np.diff(spans, prepend=-1))
        self.values[spans[firsts]] = np.fmax(self.values[spans[firsts]], np.fmax.reduceat(values, firsts))
        return self


def line_chart(
    title: str,
    lines: dict[str, Peaks],
    at_least: float,
    marks_s: Sequence[float] = (),
    limit: float | None = None,
    width: int = 360,
) -> Markup:
    """Its axis runs from 0 to `at_least` or more. Marks are upright lines, and the limit a level one."""
    t_s = next(iter(lines.values())).t_s
    greatest = max(np.max(line.values, initial=at_least, where=np.isfinite(line.values)) for line in lines.values())
    x, y = _scale(t_s[0], t_s[-1], _LEFT, width - 12), _scale(0, greatest, _BOTTOM, _TOP)
    unit, unit_s = ("min", 60) if t_s[-1] - t_s[0] > 300 else ("s", 1)
    along = {x(at * unit_s): f"{at:g} {unit}" for at in _round_values(t_s[0] / unit_s, t_s[-1] / unit_s, width // 60)}
    shapes = _axes(along, {y(at): f"{at:g}" for at in _round_values(0, greatest, 5)}, width)
    marks = sorted({round(x(at_s)) for at_s in marks_s})
    marks = marks[:: len(marks) // _MAX_MARKS + 1]
    shapes.append(tag("path", d="".join(f"M{at} {_TOP}V{_BOTTOM}" for at in marks), cls="mark"))
    if limit is not None:
        shapes.append(tag("path", d=f"M{_LEFT} {y(limit):.1f}H{width - 12}", cls="limit"))
    colours = dict(zip(lines, _COLOURS, strict=False))
    for name, line in reversed(lines.items()):
        path = polyline(np.column_stack([x(t_s), y(np.maximum(line.values, 0))]), 1)
        shapes.append(tag("path", d=path, stroke=colours[name], cls="line"))
    return _figure(title, shapes, width, legend(colours) if len(lines) > 1 else None)


class Durations:
    """Counts from 1 µs to 10 s, in bins of 2.3 %."""

    _A_DECADE, _DECADES, _A_BAR = 100, 7, 10

    def __init__(self) -> None:
        self.counts, self.longest_ms = np.zeros(self._A_DECADE * self._DECADES, int), 0.0

    def add(self, durations_ns: NDArray[Any]) -> None:
        """Any number."""
        bins = (np.log10(np.maximum(durations_ns / 1e3, 1)) * self._A_DECADE).astype(int)
        self.counts += np.bincount(np.minimum(bins, len(self.counts) - 1), minlength=len(self.counts))
        self.longest_ms = max(self.longest_ms, float(durations_ns.max(initial=0)) / 1e6)

    def percentiles_ms(self) -> dict[str, float] | None:
        """Each is its bin's upper edge, and so never too kind."""
        if not self.counts.any():
            return None
        bins = np.searchsorted(self.counts.cumsum(), self.counts.sum() * np.array([0.5, 0.99]))
        p50, p99 = np.minimum(10 ** ((bins + 1) / self._A_DECADE - 3), self.longest_ms).tolist()
        return {"p50": p50, "p99": p99, "max": self.longest_ms}

    def chart(self, title: str) -> Markup | None:
        """Both axes are logarithmic, since the rare long tick is the one that matters."""
        if not (percentiles := self.percentiles_ms()):
            return None
        bars, width = self.counts.reshape(-1, self._A_BAR).sum(axis=1), 360
        decades = max(5, math.ceil((np.flatnonzero(self.counts)[-1] + 1) / self._A_DECADE))
        x, y = _scale(0, decades, _LEFT, width - 20), _scale(-0.5, math.log10(bars.max()) + 0.1, _BOTTOM, _TOP)
        times = ("1 µs", "10 µs", "0.1 ms", "1 ms", "10 ms", "0.1 s", "1 s", "10 s")[: decades + 1]
        counts = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M")[: int(math.log10(bars.max())) + 1]
        shapes = _axes({x(at): text for at, text in enumerate(times)}, {y(at): n for at, n in enumerate(counts)}, width)
        share = self._A_BAR / self._A_DECADE
        edges = ((x(bar * share), x((bar + 0.85) * share), y(math.log10(bars[bar]))) for bar in np.flatnonzero(bars))
        path = "".join(f"M{left:.1f} {_BOTTOM}V{top:.1f}H{right:.1f}V{_BOTTOM}" for left, right, top in edges)
        figures = ", ".join(f"{name} {value:.3g} ms" for name, value in percentiles.items())
        return _figure(
            title, [*shapes, tag("path", d=path, fill=_COLOURS[0])], width, tag("div", figures, cls="legend")
        )


def polyline(points: NDArray[Any], decimals: int) -> str:
    """A path's data, with a gap wherever a point is not finite."""
    known = np.isfinite(points).all(axis=1)
    begins = np.diff(known.astype(int), prepend=0)[known] > 0
    pairs = zip(begins, points[known].round(decimals).tolist(), strict=True)
    return "".join(f"M{x:g} {y:g}h0" if begin else f"L{x:g} {y:g}" for begin, (x, y) in pairs)


def round_step(span: float, most: int) -> float:
    """The least of 1, 2 or 5 times a power of ten that cuts the span into at most this many parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * most >= span)


def _round_values(low: float, high: float, most: int) -> list[float]:
    step = round_step(high - low, most)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _scale(low: float, high: float, low_px: float, high_px: float) -> Callable[[Any], Any]:
    return lambda value: low_px + (value - low) / (high - low) * (high_px - low_px)


def _axes(along: dict[float, str], up: dict[float, str], width: int) -> list[Markup]:
    return [
        tag("path", d="".join(f"M{_LEFT} {y:.1f}H{width - 12}" for y in (*up, _BOTTOM)), cls="grid"),
        *(tag("text", text, x=f"{x:.1f}", y=_HEIGHT - 4, text_anchor="middle") for x, text in along.items()),
        *(tag("text", text, x=_LEFT - 5, y=f"{y + 3:.1f}", text_anchor="end") for y, text in up.items()),
    ]


def _figure(title: str, shapes: list[Markup], width: int, below: Markup | None) -> Markup:
    drawing = tag("svg", *shapes, viewBox=f"0 0 {width} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), drawing, below, cls="chart")
