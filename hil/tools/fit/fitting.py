"""`hil fit`: from a recording to the `[world]` in which the model does the same."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hil.driver import Vector
from hil.errors import InputError, needing_pybullet
from hil.files import Model, checked, spelling
from hil.recording import folders
from hil.results import Progress
from hil.robot import Fitting, Robot, Uncertain
from hil.scenario import keys
from hil.tables.cells import matching
from hil.tools.fit import outcome
from hil.tools.fit.outcome import Fit
from hil.tools.fit.playing import Player
from hil.tools.fit.solver import Solver
from hil.tools.fit.source import Source, read_source
from hil.tools.fit.split import SplitRecording
from hil.tools.learn.options import Listed
from hil.tools.workers import workers
from hil.units import Seconds

PROGRESS_STEPS = 100
REFUSED_ERROR = 1e3  # in a world in which the model cannot run: worse than any that it can


class FitOptions(Model):
    world: dict[str, Any] = {}  # where the search starts, and what else is known
    keep: Annotated[tuple[str, ...], Listed] = ()  # parameters that are known; names or patterns
    ignore: Annotated[tuple[str, ...], Listed] = ()  # channels
    longest: Seconds = Field(default=120.0, gt=0)  # of the recording to fit on


def fit(
    recording: str | Path,
    *,
    robot: str | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    units: str | None = None,
    jobs: int | None = None,
    out: Path | str | folders.Under | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fit a robot's uncertain `[world]` parameters to the first two thirds of a recording.

    `robot` is as in a scenario, or is a scenario file that names it; by default it is the
    recording's. `overrides` has the dotted keys of `--set`. `units` are those of a log that does
    not state them. The folder `out` gets `world.toml`, `fit.json` and `report.html`.
    """
    began_s = time.perf_counter()
    with checked("--set"):
        options = FitOptions.model_validate(keys.nested(overrides or {}))
    if isinstance(out, Path | str):
        folders.refuse_used(Path(out))
        folders.make_room(Path(out) / outcome.WORLD_FILE, "--out")
    with workers(jobs) as pool, tempfile.TemporaryDirectory() as scratch:
        pool.start(["hil.tools.fit.playing"])
        source = read_source(Path(recording), robot, units)
        fitting, parameters, known = _declared(source, options)
        with checked(source.log.name):
            data = SplitRecording(
                source.log, source.robot, fitting, source.continuous, options.longest
            )
        start = {each.key: each.value for each in parameters}
        measured = dict(fitting.measure({n: c[: data.split] for n, c in data.columns.items()}))
        measured = {key: value for key, value in measured.items() if key not in known}
        _check(source.robot, {**known, **start, **data.fitted[0].start})
        names = [channel.name for channel in data.channels]
        player = Player(pool, Path(scratch), source.named, source.folders, names)
        fixed = {**fitting.world, **known}

        def errors(points: Sequence[dict[str, float]]) -> list[Vector]:
            played = player.play([fixed | measured | point for point in points], data.fitted)
            refused = [data.real[each.rows] + REFUSED_ERROR for each in data.fitted]
            return [data.errors(each or refused) for each in played]

        def advance(share: float) -> None:
            if progress:
                progress(round(share * PROGRESS_STEPS), PROGRESS_STEPS)

        estimates = Solver(parameters, names, errors, data.loss, advance).solve()
        found = measured | {each.key: each.value for each in estimates if each.fitted}
        starts = {each.rows.start for each in data.judged}
        stretches = [
            *(each for each in data.fitted if each.rows.start not in starts),
            *data.judged,
        ]
        curves = player.play([fixed | start, fixed | start | found], stretches)
    if curves[0] is None or curves[1] is None:
        raise InputError(f"{source.log.name}: the model cannot start in a pose of its last third")
    before, after = (data.spread(stretches, each) for each in (curves[0], curves[1]))
    if not data.scores(after):
        raise InputError(f"{source.log.name}: no compared channel changes in its last third")
    usual = {each.key: each.value for each in fitting.parameters}
    moved = {key: value for key, value in start.items() if value != usual[key]}
    result = outcome.conclude(
        source, data, estimates, known | moved | found, measured, before, after
    )
    result.wall_s = time.perf_counter() - began_s
    if out is not None:
        outcome.save(result, folders.claim(out, "fit"))
    return result


def _declared(
    source: Source, options: FitOptions
) -> tuple[Fitting, list[Uncertain], dict[str, Any]]:
    """Give what to compare, the parameters to fit, and the `[world]` keys that are known.

    What a recording's scenario says of an uncertain parameter is no evidence, and is not used.
    """
    robot = source.robot
    if not (robot.simulate and robot.fitting and robot.fitting.parameters):
        raise InputError(
            f"{robot.name} has no model with uncertain parameters; give its `Robot` a `fitting`"
        )
    fitting, declared = robot.fitting, {each.key: each for each in robot.fitting.parameters}
    given = {key: value for key, value in source.played_in.items() if key in declared}
    given |= {spelling(k, declared) or k: v for k, v in keys.flat(options.world).items()}
    world = {**fitting.world, **{k: v for k, v in source.played_in.items() if k not in declared}}
    with checked("--set"):
        kept = matching([key.removeprefix("world.") for key in options.keep], declared, "parameter")
        ignored = matching(options.ignore, fitting.channels, "compared channel")
    known = {
        key: value
        for key, value in keys.flat(source.world).items()
        if not spelling(key, [*declared, *fitting.world]) and value != {}
    }
    known |= {key: value for key, value in given.items() if key in kept or key not in declared}
    _check(robot, known | given)
    parameters = []
    for key, each in declared.items():
        if key not in kept:
            value = float(given.get(key, each.value))
            low, high = min(each.low, value), max(each.high, value)
            parameters.append(replace(each, value=value, low=low, high=high))
    if not parameters:
        raise InputError("--set keep: no parameter is left to fit")
    channels = tuple(name for name in fitting.channels if name not in ignored)
    fitting = replace(fitting, channels=channels, world=world)
    return replace(fitting, start=lambda _: {}) if source.simulated else fitting, parameters, known


def _check(robot: Robot, world: Mapping[str, Any]) -> None:
    assert robot.simulate
    with checked("world"), needing_pybullet():
        robot.simulate(keys.nested(world), 0, False)
