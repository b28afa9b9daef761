"""Lays a `Plot` out in pixels, for the page's template to draw as SVG.

Every run writes a report, and importing a plotting library would take longer than a short run.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hil.driver import Vector
from hil.exhibits import Plot, Series

WIDTH, HEIGHT, SQUARE_HEIGHT = 640, 300, 440
LEFT, RIGHT, TOP, BOTTOM = 62, 14, 10, 42
COLOURS = 8  # as many as the style sheet has
LOG_DECADES = 7  # below the top; what is smaller runs off the plot
FAR = 10_000  # pixels; a point further out is drawn here, and clipped
_DRAWABLE = 1e150


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are logarithms on a log axis. They fall on pixels `start` and `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False
    whole: bool = False  # the values are counts, such as seeds
    names: Sequence[str] = ()  # of the values 0, 1, 2 and so on

    def pixels(self, values: Vector) -> Vector:
        share = (_scaled(values, self.log) - self.low) / (self.high - self.low)
        return np.clip(self.start + share * (self.end - self.start), -FAR, FAR)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.names:
            places = self.pixels(np.arange(float(len(self.names)))).round(1).tolist()
            return list(zip(places, self.names, strict=True))
        values = self._decades() if self.log else []
        if len(values) < 3:
            ends = (10**self.low, 10**self.high) if self.log else (self.low, self.high)
            values = _round_numbers(*ends, abs(self.end - self.start) / 55)
        if self.whole:
            values = [value for value in values if math.isclose(value, round(value))]
        places = self.pixels(np.array(values)).round(1).tolist()
        labels = (
            min(f"{value:.7g}", _short(value), key=lambda s: max(len(s), 6)) for value in values
        )
        return list(zip(places, labels, strict=True))

    def _decades(self) -> list[float]:
        decades = self.high - self.low
        powers = range(math.floor(self.low), math.ceil(self.high) + 1, math.ceil(decades / 8))
        values = (m * 10.0**p for p in powers for m in ((1, 2, 5) if decades < 3 else (1,)))
        return [value for value in values if self.low <= math.log10(value) <= self.high]


@dataclass(frozen=True)
class Curve:
    label: str
    style: str
    colour: int | None  # None: grey
    path: str


class Chart:
    width = WIDTH

    def __init__(self, plot: Plot) -> None:
        self.height = SQUARE_HEIGHT if plot.equal_axes else HEIGHT
        points = [_points(series) for series in plot.series]
        xs, ys = np.concatenate([np.empty((2, 0)), *points], axis=1)
        if any(series.style == "fill" for series in plot.series):
            ys = np.append(ys, 0.0)
        has_points = any(series.style == "points" for series in plot.series)
        x_ends = _ends(xs, False, 0.03 if has_points or plot.equal_axes else 0.0)
        if plot.x_names:
            x_ends = (-0.5, len(plot.x_names) - 0.5)
        if plot.log_y and np.any(ys > 0):  # a few values near 0 would take up most of the axis
            ys = ys[ys >= np.percentile(ys[ys > 0], 1, method="lower")]
        y_ends = _ends(ys, plot.log_y, 0.04)
        if plot.y_range:
            y_ends = _ends(np.array(plot.y_range), plot.log_y, 0.0)
        across, down = WIDTH - LEFT - RIGHT, self.height - TOP - BOTTOM
        if plot.equal_axes:
            step = max((x_ends[1] - x_ends[0]) / across, (y_ends[1] - y_ends[0]) / down)
            x_ends, y_ends = _about(x_ends, step * across), _about(y_ends, step * down)
        whole = has_points and not plot.equal_axes and bool(np.all(xs % 1 == 0))
        self.x = Axis(*x_ends, LEFT, LEFT + across, whole=whole, names=plot.x_names)
        self.y = Axis(*y_ends, TOP + down, TOP, plot.log_y)
        colours = itertools.cycle(range(COLOURS))
        self.lines = [
            Curve(
                series.label,
                series.style,
                None if series.style == "faint" else next(colours),
                self._path(each, series.style),
            )
            for series, each in zip(plot.series, points, strict=True)
        ]
        self.spans = [
            (span.label, *self.x.pixels(np.array([span.start, span.end])).round(1).tolist())
            for span in plot.spans
        ]

    def _path(self, points: Vector, style: str) -> str:
        xs, ys = points
        places = np.column_stack([self.x.pixels(xs), self.y.pixels(ys)]).round(1)
        known = np.isfinite(places).all(axis=1)
        if style == "points":
            return "".join(f"M{x:g} {y:g}h0" for x, y in places[known].tolist())
        floor = self.y.start if self.y.log else self.y.pixels(np.zeros(1)).round(1)[0]
        strokes = []
        for first, end in np.flatnonzero(np.diff(known, prepend=0, append=0)).reshape(-1, 2):
            pairs = " ".join(f"{x:g} {y:g}" for x, y in places[first:end].tolist())
            closing = f"V{floor:g}H{places[first, 0]:g}Z" if style == "fill" else "h0"
            strokes.append(f"M{pairs}{closing}")
        return "".join(strokes)


def _short(value: float) -> str:
    return np.format_float_scientific(value, 6, trim="-", exp_digits=1).replace("+", "")


def _points(series: Series) -> Vector:
    count = min(len(series.x), len(series.y))
    points = np.array([series.x[:count], series.y[:count]], dtype=np.float64)
    return np.where(np.abs(points) < _DRAWABLE, points, np.nan)


def _scaled(values: Vector, log: bool) -> Vector:
    return np.log10(np.where(values > 1 / _DRAWABLE, values, np.nan)) if log else values


def _ends(values: Vector, log: bool, margin: float) -> tuple[float, float]:
    values = _scaled(values, log)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if log:
        low = max(low, high - LOG_DECADES)
    if high - low <= 1e-6 * abs(high) + 1 / _DRAWABLE:
        return _about((low, high), 1.0 if log else max(abs(high) / 5, 1e-3))
    return _about((low, high), (high - low) * (1 + 2 * margin))


def _about(ends: tuple[float, float], width: float) -> tuple[float, float]:
    middle = sum(ends) / 2
    return middle - width / 2, middle + width / 2


def _round_numbers(low: float, high: float, most: float) -> list[float]:
    """Give the multiples of 1, 2 or 5 times a power of ten, about `most` of them or fewer."""
    least = (high - low) / (most + 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(m * power for m in (1, 2, 5, 10, 20) if m * power >= least)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [count * step for count in range(first, last + 1)]
