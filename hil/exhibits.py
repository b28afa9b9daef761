"""Plots and tables as plain data, so that a report can be drawn without running any meter."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BaseModel, Field

from hil.errors import printable

MAX_POINTS = 2000

Label = Annotated[str, AfterValidator(printable)]


class Series(BaseModel):
    label: Label  # an empty label stays out of the legend
    x: list[float | None]
    y: list[float | None]
    style: Literal["line", "dashed", "faint", "points", "fill"] = "line"


class Span(BaseModel):
    """A stretch of the x axis to shade, such as an event."""

    label: Label
    start: float
    end: float


class Plot(BaseModel):
    kind: Literal["plot"] = "plot"
    title: Label
    x_label: Label
    y_label: Label
    series: list[Series]
    caption: Label = ""
    spans: list[Span] = []
    log_y: bool = False
    y_range: tuple[float, float] | None = None
    equal_axes: bool = False
    x_names: list[Label] = []  # shown in place of the numbers 0, 1, 2 and so on


class Table(BaseModel):
    kind: Literal["table"] = "table"
    title: Label
    header: list[Label]
    rows: list[list[Label]]
    caption: Label = ""


Exhibit = Annotated[Plot | Table, Field(discriminator="kind")]


def series(
    label: Label,
    x: ArrayLike,
    y: ArrayLike,
    style: Literal["line", "dashed", "faint", "points", "fill"] = "line",
) -> Series:
    """Make a series of at most `MAX_POINTS`, evenly thinned. Non-finite values leave a hole."""
    points = np.array([x, y], dtype=np.float64)
    points = points[:, :: max(1, -(-points.shape[1] // MAX_POINTS))]
    xs, ys = ([float(f"{v:.7g}") if v - v == 0 else None for v in row] for row in points.tolist())
    return Series(label=label, x=xs, y=ys, style=style)
