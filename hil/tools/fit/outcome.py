"""What a fit found: as data, as a `[world]` file, as a page and on the console."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tomli_w
from pydantic import BaseModel, Field

from hil.driver import Vector
from hil.errors import BenchError
from hil.exhibits import Exhibit, Plot, Table, series
from hil.recording import folders
from hil.results.report import REPORT_FILE, write_page
from hil.scenario import keys
from hil.tools.fit.solver import Estimate
from hil.tools.fit.source import Source
from hil.tools.fit.split import SplitRecording
from hil.tools.stress.space import MAX_RANGES

WORLD_FILE, FIT_FILE = "world.toml", "fit.json"
CHANNELS_PRINTED = 12
TICKS_DRAWN = 400
_MEANINGS = {
    "identified": "identified",
    "approximate": "fitted roughly",
    "unknown": "not determined",
}
_SCORES = {
    "fit.before": "error before fitting",
    "fit.after": "error after fitting",
    "fit.delay_only": "error of the goals, delayed",
}


class Fit(BaseModel):
    """The content of `fit.json`.

    `metrics` has `fit.before` and `fit.after`, and each for every channel, as in
    `fit.after.CHANNEL`. `world` is the fitted `[world]` table, and `ranges` the `[stress.ranges]`.
    """

    format: Literal[1] = 1
    recording: str
    robot: str
    metrics: dict[str, float]
    parameters: dict[str, Estimate]
    world: dict[str, Any]
    ranges: dict[str, tuple[float, float]]
    notes: list[str]
    wall_s: float = 0.0
    exhibits: list[Exhibit] = Field(default=[], exclude=True, repr=False)
    folder: Path | None = Field(default=None, exclude=True)


def conclude(
    source: Source,
    data: SplitRecording,
    estimates: Sequence[Estimate],
    world: Mapping[str, Any],
    measured: Mapping[str, Any],
    before: Vector,
    after: Vector,
) -> Fit:
    """`before` and `after` are the model's readings, laid out as the real ones in `data`."""
    scores = {"before": data.scores(before), "after": data.scores(after)}
    notes = [*source.log.notes, *data.notes]
    if rival := data.best_delay():
        scores["delay_only"] = data.scores(rival[1])
        notes.append(
            f"fit.delay_only is the score of the goals themselves, {rival[0]} ticks late: the "
            "simplest rival to a model."
        )
    metrics = {f"fit.{side}": float(np.mean([*each.values()])) for side, each in scores.items()}
    if metrics["fit.after"] > metrics["fit.before"]:
        notes.append(
            "The fitted model does worse on the last third than the one that it started from. "
            "Look at the curves before you use it: the robot may have met something there."
        )
    metrics |= {f"fit.{side}.{n}": v for side, each in scores.items() for n, v in each.items()}
    if unknown := [each.key for each in estimates if each.status == "unknown"]:
        notes.append(
            f"Not determined by this recording: {', '.join(unknown)}. Such a parameter has too "
            "little effect, or the same effect as another."
        )
    if measured:
        notes.append(f"Read off the recording, with no search: {', '.join(measured)}.")
    doubtful = [each for each in estimates if each.status in ("approximate", "unknown")]
    shown = [each for each in estimates if each.status in _MEANINGS]
    return Fit(
        recording=source.log.name,
        robot=source.robot.name,
        metrics=metrics,
        parameters={each.key: each for each in estimates},
        world=keys.nested(world),
        ranges={f"world.{each.key}": (each.low, each.high) for each in doubtful[:MAX_RANGES]},
        notes=notes,
        exhibits=[_parameters(shown), _channels(scores), *_curves(data, before, after)],
    )


def _parameters(estimates: Sequence[Estimate]) -> Table:
    return Table(
        title="Parameters",
        header=["parameter", "status", "fitted", "the data allow", "start"],
        rows=[
            [
                each.key,
                _MEANINGS[each.status],
                f"{each.value:.4g}" * each.fitted,
                f"{each.low:.4g} to {each.high:.4g}",
                f"{each.start:.4g}",
            ]
            for each in estimates
        ],
        caption="A parameter is identified if all that the data allow is within 10% of its value. "
        "One that is not determined keeps the value that it started with. "
        "A factor for one joint or wheel is listed only if it clearly differs from the others.",
    )


def _channels(scores: Mapping[str, Mapping[str, float]]) -> Table:
    worst_first = sorted(scores["after"], key=lambda name: -scores["after"][name])
    return Table(
        title="Error in the last third, worst channel first",
        header=["channel", *(side.replace("_", " ") for side in scores)],
        rows=[[name, *(f"{each[name]:.3f}" for each in scores.values())] for name in worst_first],
        caption="The RMS error over the channel's standard deviation: 0 is exact, and 1 is no "
        "better than a constant. The fit did not see these ticks.",
    )


def _curves(data: SplitRecording, before: Vector, after: Vector) -> list[Plot]:
    """Draw the last third, which is what counts; or, to stay legible, its worst stretch."""
    times_s, plots = data.times_s, []
    starts = range(data.split, len(times_s), TICKS_DRAWN)
    caption = "Shown: the last third, which the fit did not see"
    caption += ", where the fitted model is furthest off." if len(starts) > 1 else "."
    for at, channel in enumerate(data.channels):
        errors = np.nan_to_num(np.abs(after[:, at] - data.real[:, at]))
        start = starts[int(np.add.reduceat(errors, starts).argmax())]
        start = max(min(start, len(times_s) - TICKS_DRAWN), data.split)
        rows = slice(start, start + TICKS_DRAWN)
        lines = [
            series("model before", times_s[rows], before[rows, at], "faint"),
            series("robot", times_s[rows], data.real[rows, at]),
            series("fitted model", times_s[rows], after[rows, at], "dashed"),
        ]
        plots.append(
            Plot(
                title=channel.name,
                x_label="time (s)",
                y_label=channel.unit,
                series=lines,
                caption=caption,
            )
        )
    return plots


def save(fit: Fit, folder: Path) -> None:
    fit.folder = folder
    ranges = "".join(
        f"{tomli_w.dumps({key: 0}).partition(' = ')[0]} = [{low!r}, {high!r}]\n"
        for key, (low, high) in fit.ranges.items()
    )
    text = (
        "# Written by `hil fit`. A scenario takes it in with\n"
        f'# extends = ["SCENARIO", "FOLDER/{WORLD_FILE}"]\n\n{tomli_w.dumps({"world": fit.world})}'
        f"\n# What the recording leaves uncertain, for `hil stress`.\n[stress.ranges]\n{ranges}"
    )
    try:
        for name, content in ((WORLD_FILE, text), (FIT_FILE, f"{fit.model_dump_json(indent=2)}\n")):
            with folders.create(folder / name) as file:
                file.write(content.encode())
    except OSError as error:
        raise BenchError(f"cannot write to {folder}: {error.strerror}") from None
    summary = {"recording": fit.recording} | {
        f"{_SCORES[name]} ({name})": value for name, value in _headline(fit).items()
    }
    write_page(folder / REPORT_FILE, f"Fit of {fit.robot}", None, summary, fit.exhibits, fit.notes)


def _headline(fit: Fit) -> dict[str, str]:
    return {name: f"{value:.3g}" for name, value in fit.metrics.items() if name.count(".") == 1}


def show(fit: Fit) -> None:
    from hil.results import console

    parameters, channels = (each for each in fit.exhibits if isinstance(each, Table))
    console.show_table(parameters)
    console.show_table(channels.model_copy(update={"rows": channels.rows[:CHANNELS_PRINTED]}))
    scores = ", ".join(f"{name} {value}" for name, value in _headline(fit).items())
    lines = [*fit.notes, f"{fit.robot}: {scores}, in {fit.wall_s:.1f} s"]
    for line in (*lines, *[f"Saved in {fit.folder}"] * bool(fit.folder)):
        console.console().print(line, soft_wrap=True)
