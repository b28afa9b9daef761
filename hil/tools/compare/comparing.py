"""`hil compare`: the gaps between two runs, and limits on them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hil.errors import InputError
from hil.files import spelling
from hil.meter import COMMON, LEVEL
from hil.recording import folders, reader
from hil.recording.log import Log
from hil.results.provenance import learner_named
from hil.tools.compare import exhibits
from hil.tools.compare.comparison import Comparison, judge, save
from hil.tools.compare.gaps import channel_gaps
from hil.tools.compare.sets import compare_sets, is_set
from hil.tools.seeds.baseline import Better
from hil.tools.seeds.changes import at_common_level, is_auxiliary, owed_to_level, worsening

_PERCENTILES = {"p50": 50, "p99": 99}


@dataclass
class _Run:
    log: Log
    about: str
    timings: dict[str, float] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    better: dict[str, Better] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def compare(
    a: str | Path,
    b: str | Path,
    *,
    limits: Mapping[str, float | str] | None = None,
    units: str | None = None,
    out: Path | str | folders.Under | None = None,
) -> Comparison:
    """Compare two recordings, or two runs over seeds. `limits` has the most that each gap may be.

    The gaps are `distribution.CHANNEL`, `spectrum.CHANNEL`, `timing.compute.p99` and the like,
    and `change.METRIC`; a pattern names several. A limit on a gap that only one run can give
    fails, and a limit on a change holds if B is the better. `units` are for a log with none.
    """
    if is_set(Path(a)) or is_set(Path(b)):
        found, title = compare_sets(Path(a), Path(b), limits or {}), "two runs over seeds"
    else:
        found, title = _compare_runs(Path(a), Path(b), limits or {}, units), "two runs"
    if out is not None:
        save(found, f"Comparison of {title}", folders.claim(out, "comparison"))
    return found


def _compare_runs(
    a: Path, b: Path, limits: Mapping[str, float | str], units: str | None
) -> Comparison:
    one, other = _read_both(a, b, units=units)
    channels = channel_gaps(one.log, other.log)
    if not channels:
        raise InputError(f"{a} and {b} have no channel in common")
    timings, metrics = _paired(one.timings, other.timings), _paired(one.metrics, other.metrics)
    metrics, common = _at_one_level(metrics)
    ratios = {name: y / x if x else math.nan for name, (x, y) in timings.items()}
    changes = {name: (y - x) / (max(abs(x), abs(y)) or 1) for name, (x, y) in metrics.items()}
    better = one.better | other.better
    gaps = {
        **{f"distribution.{gap.channel.name}": gap.distribution for gap in channels},
        **{f"spectrum.{gap.channel.name}": gap.spectrum for gap in channels},
        **{f"timing.{name}": ratio for name, ratio in ratios.items()},
        **{f"change.{name}": abs(change) for name, change in changes.items()},
    }
    names = [{channel.name for channel in run.log.robot.channels} for run in (one, other)]
    notes = [*one.notes, *other.notes, *([at_common_level(common)] if common else [])]
    if alone := sorted(names[0] ^ names[1]):
        notes.append(f"In only one run, and so not compared: {', '.join(alone)}.")
    worse = {f"change.{name}": worsening(each, better.get(name)) for name, each in changes.items()}
    judged = judge(gaps | worse, limits)
    if not judged:
        notes.append("No limit was checked.")
    tables = [
        exhibits.channel_table(channels),
        exhibits.metric_table(metrics, changes, one.units | other.units),
        exhibits.timing_table(timings, ratios),
    ]
    return Comparison(
        a=one.about,
        b=other.about,
        verdict="fail" if any(limit.status != "pass" for limit in judged) else "pass",
        limits=judged,
        gaps={name: gap for name, gap in gaps.items() if math.isfinite(gap)},
        notes=notes,
        exhibits=[*(table for table in tables if table.rows), *exhibits.channel_plots(channels)],
    )


def _read_both(*paths: Path, units: str | None) -> list[_Run]:
    """A robot's own log is sampled at the rate of the other run."""
    foreign = {path: reader.foreign(path, units) for path in paths}
    runs = {path: _read_run(reader.locate(path)) for path in paths if not foreign[path]}
    for path, log in foreign.items():
        if log:  # read at the other side's rate, if that has one
            rate_hz = next((run.log.rate_hz for run in runs.values()), None)
            read = log.read(rate_hz)
            runs[path] = _Run(read, f"{path}, {log.format.name}", notes=list(read.notes))
    return [runs[path] for path in paths]


def _read_run(path: Path) -> _Run:
    from hil.meters.timing import ON_ANY_CLOCK, ON_WALL_CLOCK, Timing  # the meters load numba

    recording = reader.read(path)
    scenario, header, log = recording.scenario, recording.header, recording.log
    about = (
        f"{path}, {scenario.name} on {header.bench}, seed {scenario.seed}, "
        f"{log.ticks / log.rate_hz:g} s"
    )
    run = _Run(log, f"{about}; learner: {learner_named(scenario.learner)}")
    for part in ON_ANY_CLOCK | (ON_WALL_CLOCK if header.wall_clock else {}):
        for name, percent in _PERCENTILES.items():
            run.timings[f"{part}.{name}"] = float(
                np.percentile(log.columns[f"tick.{part}"], percent)
            )
    if result := recording.result:
        timed = {each.name for each in Timing.metrics if each.timing and each.unit == "s"}
        run.metrics = {name: value for name, value in result.metrics.items() if name not in timed}
        run.better |= result.better
        for name, budget in scenario.budgets.items():
            if None in (budget.min, budget.max) and (own := spelling(name, result.metrics)):
                run.better[own] = "lower" if budget.min is None else "higher"
        run.units = result.units
    if not recording.complete:
        run.notes.append(f"{path} is of a run that did not reach its end.")
    return run


def _at_one_level(metrics: exhibits.Pairs) -> tuple[exhibits.Pairs, list[str]]:
    """Put its common form in the place of each metric that the learners' levels could explain."""
    compared, common = {}, []
    for name, (x, y) in metrics.items():
        if not is_auxiliary(name):
            compared[name], (level_x, level_y) = (x, y), metrics.get(LEVEL + name, (0, 0))
            rise = 1.0 if math.isnan(y) else -1.0 if math.isnan(x) else y - x  # none is the worst
            if level_x and COMMON + name in metrics and owed_to_level(rise, level_y / level_x - 1):
                compared[name] = metrics[COMMON + name]
                common.append(name)
    return compared, common


def _paired(a: Mapping[str, float], b: Mapping[str, float]) -> exhibits.Pairs:
    """Give nothing where one run has nothing at all, such as a log with no metrics."""
    names = {**a, **b} if a and b else {}
    return {name: (a.get(name, math.nan), b.get(name, math.nan)) for name in names}
