"""Which readings were stale, held or dead, leaving out what the scenario itself did to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from hil.driver import Vector
from hil.files import one_of
from hil.meter import Evidence
from hil.scenario import expression
from hil.scenario.events import Occurrence
from hil.setup import Setup
from hil.trace import Trace
from hil.units import show

Ticks = NDArray[np.bool_]

# A sensor is dead after half the run, but within these limits. No channel that is never still
# kept its value for more than 2.2 s, in a real robot's log or in a model at rest.
DEAD_AFTER_S = (5.0, 15.0)
DEAD_AFTER_TICKS = 50  # at least, so that chance does not repeat a value at a low rate
FREEZING_FAULTS = ("stuck", "dropped")


@dataclass
class Examined:
    """`share` is the greater of two: of the ticks on which most readings were stale, and of those
    on which the worst channel's was overdue. A reading that is not a number counts as stale.
    """

    share: float = 0.0
    worst: str = ""  # what was stale
    dead: list[str] = field(default_factory=list)  # a sentence for each sensor
    # By channel: the ticks, outside gaps, on which an old reading stood in for an unknown true one.
    held: dict[int, Ticks] = field(default_factory=dict)


_examined = WeakKeyDictionary[Trace, Examined]()  # several meters ask


def examine(evidence: Evidence) -> Examined:
    if evidence.trace not in _examined:
        _examined[evidence.trace] = _examine(evidence)
    return _examined[evidence.trace]


def _examine(evidence: Evidence) -> Examined:
    setup, trace, found = evidence.setup, evidence.trace, Examined()
    rate_hz, times_s, faults = setup.scenario.rate, trace["time"], injected(evidence)
    frozen_after, dead_after = _dead_after(0, rate_hz), _dead_after(len(trace), rate_hz)
    disturbed = _during((each for each in evidence.events if each.hinders), times_s)
    n_stale, n_judged = np.zeros((2, len(trace)), np.int32)
    worst, in_step, shutdowns_s = (0.0, ""), ~trace.gaps, _shutdowns_s(evidence)
    for position, channel in enumerate(setup.robot.channels):
        own = faults.get(position, ())
        values, judged = trace[position], ~_during(own, times_s)
        stale = (trace.stale(position) | ~np.isfinite(values)) & judged
        n_stale += stale
        n_judged += judged
        held, silent = np.zeros(len(trace), np.bool_), False
        if stale.any():
            held[judged] = _overdue(stale[judged])
            first, length = _longest(stale)
            if silent := length >= dead_after or length == len(trace):
                found.dead.append(f"{channel.name} gave no reading{_from(times_s, first, length)}")
            else:  # a dead sensor is not held against the link too
                worst = max(worst, (float(held[judged].mean()), f"{channel.name} was stale"))
        if not silent and (condition := setup.never_still.get(channel.name)) is not None:
            lively = judged & ~stale
            if condition:
                # A limp joint is still, and its sensor is sound.
                limp_s = [s for name, s in shutdowns_s.items() if name in condition]
                lively &= ~disturbed & (times_s < min(limp_s, default=np.inf))
                lively &= _met(condition, evidence)
            starts, counts = _stretches(values[1:] != values[:-1], lively)
            first, length = starts[counts.argmax()], counts.max()
            if length >= frozen_after:
                held |= lively & np.repeat(
                    counts >= frozen_after, np.diff(starts, append=len(held))
                )
            if length >= dead_after:
                found.dead.append(
                    f"{channel.name} stayed at {values[first]:g} for "
                    f"{show(length / rate_hz, 's')} from {show(times_s[first], 's')}"
                )
            elif length >= frozen_after:
                worst = max(worst, (float(held[judged].mean()), f"{channel.name} was frozen"))
        if position not in evidence.answers.columns.recorded:  # as in recordings of format 1
            held |= _during((each for each in own if each.do in FREEZING_FAULTS), times_s)
        if (held := held & in_step & np.isfinite(values)).any():
            found.held[position] = held
    # A driver that waits for a silent robot makes the loop drop ticks, which were stale too.
    spans = np.diff(trace["tick.slot"], append=trace["tick.slot"][-1] + 1)
    blind = float(spans[2 * n_stale > n_judged].sum() / max(spans[n_judged > 0].sum(), 1))
    found.share = max(blind, worst[0])
    found.worst = "most readings were stale" if 2 * blind >= worst[0] else worst[1]
    return found


def unheeded(evidence: Evidence) -> dict[str, str]:
    """Give a sentence for each actuator that was driven for a stretch, and showed no sign of it."""
    setup, times_s, found = evidence.setup, evidence.trace["time"], {}
    rate_hz, faults, shutdowns_s = setup.scenario.rate, injected(evidence), _shutdowns_s(evidence)
    for name, (driven, shown) in setup.robot.responds.items():
        responded = _met(shown, evidence)
        # An event on the whole robot may hold back any part that events act on, if it ever worked.
        is_part = any(name in kind.targets for kind in setup.robot.events.values())
        targets = (name, None) if is_part and responded.any() else (name,)
        hindering = (each for each in evidence.events if each.hinders and each.target in targets)
        judged = _met(driven, evidence) & ~_during(hindering, times_s)
        judged &= times_s < shutdowns_s.get(name, np.inf)  # that is judged as such
        for position in {setup.find(each) for each in expression.names(shown)}:
            if position is not None:
                judged &= ~_during(faults.get(position, ()), times_s)
                judged &= ~evidence.trace.stale(position)
        starts, counts = _stretches(responded[1:], judged & ~responded)
        if counts.max() >= _dead_after(len(times_s), rate_hz):
            found[name] = (
                f"{name} was driven for {show(counts.max() / rate_hz, 's')} from "
                f"{show(times_s[starts[counts.argmax()]], 's')}, and did not respond"
            )
    return found


def injected(evidence: Evidence) -> dict[int, list[Occurrence]]:
    """Give the scenario's sensor faults, by the position of each channel that they struck."""
    setup, faults = evidence.setup, dict[int, list[Occurrence]]()
    matching = cache(Setup(setup.scenario, setup.robot, setup.robot.channels).matching)
    for event in evidence.events:
        if event.sensor_fault and event.severity > 0:
            for pattern in (event.target or "").split(","):
                for position in matching(pattern.strip()):
                    faults.setdefault(position, []).append(event)
    return faults


def _dead_after(ticks: int, rate_hz: float) -> float:
    """Give the ticks after which a sensor is dead, in a run of this many."""
    least, most = (each * rate_hz for each in DEAD_AFTER_S)
    return max(DEAD_AFTER_TICKS, least, min(ticks / 2, most))


def _met(condition: str, evidence: Evidence) -> Ticks:
    """Evaluate one of the robot's conditions, in which an action goes by its bare name."""
    setup = evidence.setup
    columns = {each.name: f"action.{each.name}" for each in setup.robot.actions}
    columns |= {each.name: each.name for each in setup.robot.channels}
    test = expression.parse(condition, lambda name: columns[one_of("channel", name, columns)])
    return np.asarray(test(evidence.trace) > 0)


def _during(events: Iterable[Occurrence], times_s: Vector) -> Ticks:
    during = np.zeros(len(times_s), np.bool_)
    for event in events:
        during[slice(*np.searchsorted(times_s, np.subtract(event.span_s, 1e-9)))] = True
    return during


def _shutdowns_s(evidence: Evidence) -> dict[str, float]:
    """Give the time at which each actuator first shut down."""
    incidents = reversed(evidence.incidents)
    return {each.name: each.at_s for each in incidents if each.kind == "shutdown"}


def _overdue(stale: Ticks) -> Ticks:
    """Mark the ticks past the usual wait for a reading, so that a slow sensor has none."""
    fresh, ticks = np.flatnonzero(~stale), np.arange(len(stale))
    if len(fresh) < 3:
        return stale
    ages = ticks - np.maximum.accumulate(np.where(stale, -1, ticks))
    return np.asarray(ages >= np.median(np.diff(fresh, prepend=-1, append=len(stale))))


def _longest(marked: Ticks) -> tuple[int, int]:
    """Give the first tick and the length of the longest stretch that is marked throughout."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    first, stop = edges[np.argmax(edges[:, 1] - edges[:, 0])]
    return int(first), int(stop - first)


def _stretches(cut: Ticks, counted: Ticks) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Cut the run after each tick that `cut` marks. Give each part's start, and counted ticks."""
    starts = np.append(0, np.flatnonzero(cut) + 1)
    return starts, np.add.reduceat(counted, starts, dtype=np.int64)


def _from(times_s: Vector, first: int, length: int) -> str:
    return f" from {show(times_s[first], 's')} to {show(times_s[first + length - 1], 's')}"
