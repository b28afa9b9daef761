"""`hil learn`: makes a scenario for a table, and replays the table through it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hil.benches.playback import Playback
from hil.driver import Channel
from hil.engine import runner
from hil.errors import InputError
from hil.files import checked
from hil.prediction.trends import trend_name
from hil.recording.log import Log
from hil.results import Progress
from hil.results.result import Result
from hil.scenario import keys
from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.tools.learn.choices import TREND_TICKS, listed, read_table
from hil.tools.learn.export import Export
from hil.tools.learn.options import LearnOptions, split

METHOD = "adaptive"
TILINGS = 8
TILINGS_IN_ALL = 400  # each question has a weight for every feature, so wide tables get fewer
UNCHECKED = ("health.link", "health.ticks", "health.sensors")  # a table may well have gaps


def learn(
    table: str | Path,
    *,
    overrides: Mapping[str, Any] | None = None,
    export: str | Path | None = None,
    out: runner.Out = None,
    progress: Progress | None = None,
) -> Result:
    """Predict each numeric column of a CSV or JSON Lines log at several time scales.

    The result's notes say what was chosen, and `overrides` changes it. `export` is a CSV file
    for the predictions.
    """
    options, rest = split(overrides or {})
    path = Path(table)
    with checked(path):
        log = read_table(path, options)
        scenario = load(_scenario(path.stem, log, options), rest)
        if scenario.ticks > log.ticks:
            raise InputError(f"it holds only {log.ticks / log.rate_hz:g} s")
    notes = [f"Learned, with their ranges: {listed(map(_with_range, log.robot.channels))}."]
    if not any(keys.head(key) == "features" for key in rest):
        memory = " and ".join(map(str, TREND_TICKS))
        notes.append(
            f"Each has {_tilings(log, options)} tilings of {options.bins} bins"
            + f", alone and with its trends over {memory} ticks" * options.trends
            + f". The learner is {scenario.learner.use or scenario.learner.method}."
        )
    meters = [Export(Path(export), log.columns)] if export else []
    return runner.play(scenario, Playback(log, notes), meters, out, progress)


def _with_range(channel: Channel) -> str:
    """A latitude needs more digits than an angle before its ends differ."""
    size = max(abs(channel.low), abs(channel.high))
    digits = max(6, 3 + math.ceil(math.log10(1 + size / (channel.high - channel.low))))
    return f"{channel.name} {channel.low:.{digits}g} to {channel.high:.{digits}g}"


def _tilings(log: Log, options: LearnOptions) -> int:
    return options.tilings or min(max(TILINGS_IN_ALL // len(log.robot.channels), 1), TILINGS)


def _scenario(name: str, log: Log, options: LearnOptions) -> Scenario:
    if any(scale_s * log.rate_hz < 0.99 for scale_s in options.timescales):
        raise InputError(f"timescales: none can be below a tick, {1 / log.rate_hz:.3g} s")
    by_scale = [max(1 - 1 / (scale_s * log.rate_hz), 0.0) for scale_s in options.timescales]
    gammas = sorted({float(f"{gamma:g}") for gamma in by_scale or options.gamma})
    channels = log.robot.channels
    grids = {"bins": options.bins, "tilings": _tilings(log, options)}
    features: list[dict[str, Any]] = [{"channels": [each.name for each in channels], **grids}]
    if options.trends:
        features += [
            {
                "channels": [trend_name(each.name, n) for n in TREND_TICKS],
                "joint": each.name,
                **grids,
            }
            for each in channels
        ]
    return Scenario.model_validate(
        {
            "name": name,
            "robot": log.robot.name,
            "behaviour": "recorded",
            "rate": f"{log.rate_hz!r} Hz",
            "duration": f"{log.ticks / log.rate_hz!r} s",
            "features": features,
            "questions": [
                {"name": f"{each.name}.gamma_{gamma:g}", "signal": each.name, "gamma": gamma}
                for each in channels
                for gamma in gammas
            ],
            "learner": {"method": METHOD},
            "meters": ["hil.meters.channels:BesidePersistence"],
            "budgets": {"questions.diverged": {"max": 0}, **dict.fromkeys(UNCHECKED, False)},
        }
    )
