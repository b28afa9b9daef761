"""The scenario's events, as SimPy processes beside the control loop.

Within a tick these processes go first, so an event at time t is in force when t is observed.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import simpy

from hil.behaviour import Behaviour, Changeable, Tick
from hil.benches.bench import Bench
from hil.driver import Observation, Vector
from hil.engine.clock import Process, VirtualClock
from hil.engine.confirmation import RecentReadings, UnconfirmedError, Windows
from hil.engine.faults import FAULTS, Fault
from hil.errors import InputError, unknown
from hil.files import checked, one_of
from hil.rig import Disturbance, Done, EventKind, Rig
from hil.scenario import references
from hil.scenario.events import CHANGE, MAX_EVENTS, Event, Occurrence
from hil.scenario.expression import Expression
from hil.setup import Setup

LOOK_EVERY_S = 0.2  # for the sensors' confirmation; each look costs a fraction of a tick


@dataclass(frozen=True)
class _Resolved:
    """An event with its names resolved: a physical one, a sensor fault, or a behaviour's change."""

    event: Event
    target: str | None
    condition: Expression | None
    effect: EventKind | Fault | Callable[[], None]


def timeline_of(setup: Setup, behaviour: Behaviour, spare: Callable[[], Behaviour]) -> "Timeline":
    """Resolve a scenario's events, or refuse one. Each change is tried on a `spare` behaviour."""
    if len(setup.scenario.events) > MAX_EVENTS:
        raise InputError(f"more than the limit of {MAX_EVENTS} events; `every` repeats one")
    events: list[_Resolved] = []
    kinds, spare = setup.robot.events, cache(spare)
    for event in setup.scenario.events:
        with checked(f"events.{event.label}"):
            with checked("when"):
                condition = None if event.when is None else setup.expression(event.when)
            target, effect = event.target, partial(_change, behaviour, event)
            if event.do == CHANGE:
                _change(spare(), event)
                events.append(_Resolved(event, target, condition, effect))
            elif kind := kinds.get(event.do):
                if event.set:
                    raise InputError(f"{event.do} takes a `severity`, and nothing under `set`")
                events.append(_Resolved(event, _target(event, kind), condition, kind))
            elif event.do in FAULTS:
                # By name and not by place, so that taking one event away leaves the others' noise.
                twins = sum(each.event.label == event.label for each in events)
                fault = Fault(event, setup, setup.stream(f"fault {event.label} {twins}"))
                events.append(_Resolved(event, target, condition, fault))
            else:
                raise InputError(unknown("event", event.do, [*kinds, *FAULTS, CHANGE]))
    return Timeline(setup, events)


class Timeline:
    """Carries `events` out, and notes each occurrence. A replay's have all occurred already.

    `struck` are the positions of the channels that a fault other than noise may strike.
    """

    def __init__(
        self, setup: Setup, events: Sequence[_Resolved] = (), occurrences: Sequence[Occurrence] = ()
    ) -> None:
        self.occurrences = list(occurrences)
        self._setup, self._events, self._rate_hz = setup, events, setup.scenario.rate
        self._physical = [each.event.do for each in events if isinstance(each.effect, EventKind)]
        self._faults: list[Fault] = []
        faults = [each.effect for each in events if isinstance(each.effect, Fault)]
        self.struck = sorted({int(at) for f in faults if f.misleads for at in f.positions})
        self._struck = np.array(self.struck, np.intp)
        self._next: dict[int, tuple[float, str]] = {}  # for each event: when, and what
        self._recent: RecentReadings | None = None

    def check(self, bench: Bench) -> None:
        """Refuse, before the robot moves, an event that this bench cannot carry out."""
        for kind in self._physical:
            bench.rig.check(kind)

    def processes(self, clock: VirtualClock, bench: Bench, tick: Tick) -> Iterator[Process]:
        self._env = clock.env
        if bench.wall_clock and self._physical:
            names = [channel.name for channel in self._setup.robot.channels]
            self._recent = RecentReadings(names, self._rate_hz)
        return (self._play(resolved, bench.rig, tick) for resolved in self._events)

    def coming(self, now_s: float | None = None) -> str:
        """Say what happens next, and how soon after `now_s`. Any thread may ask."""
        due_s, what = min(list(self._next.values()), default=(math.inf, ""))
        if not 0 <= due_s < self._setup.scenario.duration:
            return what if due_s < 0 else ""
        when = f"at {due_s:.0f} s" if now_s is None else f"in {max(due_s - now_s, 0):.0f} s"
        return f"{what} {when}"

    def _expect(self, resolved: _Resolved, what: str, due_s: float = -1.0) -> None:
        """With no time, it is being waited for now."""
        self._next[id(resolved)] = (due_s, what)

    def sense(self, observation: Observation, true_readings: Vector) -> Observation:
        """See each observation before anything else does, and give what the rest will see.

        `true_readings` is filled with those of the `struck` channels, with no fault but noise.
        """
        if self._recent:
            self._recent.see(observation)
        if self.struck:
            true_readings[:] = observation.values[self._struck]
        for fault in self._faults:
            before, observation = observation, fault.apply(observation)
            if self.struck and not fault.misleads:
                true_readings += (observation.values - before.values)[self._struck]
        return observation

    @property
    def _now_s(self) -> float:
        return self._env.now / self._rate_hz

    def _until(self, time_s: float) -> Process:
        if (ticks := round(time_s * self._rate_hz) - self._env.now) > 0:
            yield self._env.timeout(ticks)

    def _play(self, resolved: _Resolved, rig: Rig, tick: Tick) -> Process:
        event, due_s = resolved.event, resolved.event.at
        for number in range(event.occurrences):
            self._expect(resolved, f"{event.label} is due", due_s)
            yield from self._until(due_s)
            if resolved.condition:
                self._expect(resolved, f"{event.label} waits until {event.when}")
                if number and event.every is None:
                    yield from self._await(resolved.condition, tick, False)
                yield from self._await(resolved.condition, tick, True)
                due_s = self._now_s
            due_s += event.every or 0.0
            if isinstance(resolved.effect, EventKind):
                yield from self._disturb(resolved, resolved.effect, rig)
            elif isinstance(resolved.effect, Fault):
                yield from self._impair(resolved, resolved.effect)
            else:
                if event.severity:  # a change of no size is noted, and changes nothing
                    resolved.effect()
                self._note(resolved)
        del self._next[id(resolved)]

    def _await(self, condition: Expression, tick: Tick, wanted: bool) -> Process:
        """Wait for a tick whose values meet the condition, or do not. NaN meets none."""
        while not self._env.now or bool(abs(condition(tick.values)) > 0) != wanted:
            yield self._env.timeout(1)

    def _note(self, resolved: _Resolved) -> Occurrence:
        event = resolved.event
        occurrence = Occurrence(
            name=event.label,
            do=event.do,
            target=resolved.target,
            severity=event.severity,
            start_s=self._now_s,
        )
        self.occurrences.append(occurrence)
        return occurrence

    def _end_s(self, event: Event, occurrence: Occurrence) -> float:
        lasts_s = self._setup.scenario.duration if event.duration is None else event.duration
        return occurrence.start_s + max(lasts_s, self._setup.period_s)

    def _impair(self, resolved: _Resolved, fault: Fault) -> Process:
        fault.restart()
        self._faults.append(fault)
        occurrence = self._note(resolved)
        end_s = self._end_s(resolved.event, occurrence)
        self._expect(resolved, f"{occurrence.name} ends", end_s)
        yield from self._until(end_s)
        self._faults.remove(fault)
        occurrence.end_s = self._now_s

    def _disturb(self, resolved: _Resolved, kind: EventKind, rig: Rig) -> Process:
        event = resolved.event
        disturbance = Disturbance(event.do, resolved.target, event.severity)
        windows = self._recent.open() if self._recent else None
        done = rig.begin(disturbance)
        self._expect(resolved, f"waiting for the rig: {disturbance.filled(kind.begin)}")
        asked_s = yield from self._carried_out(done, f"{event.label} was carried out")
        occurrence = self._note(resolved)
        occurrence.asked_s = asked_s
        end_s = self._end_s(event, occurrence)
        if self._recent and windows:
            self._expect(resolved, f"waiting for the sensors to show {event.label}")
            by_s = min(occurrence.start_s + event.confirm_within, end_s)
            yield from self._confirm(kind, disturbance, windows, occurrence, by_s)
            self._recent.close(windows)
        self._expect(resolved, f"{event.label} ends", end_s)
        yield from self._until(end_s)
        self._expect(resolved, f"waiting for the rig: {disturbance.filled(kind.end)}")
        occurrence.end_asked_s = yield from self._carried_out(rig.end(disturbance))
        occurrence.end_s = self._now_s

    @property
    def _last_tick(self) -> bool:
        return self._env.now >= self._setup.scenario.ticks - 1

    def _carried_out(
        self, done: Done, needed: str = ""
    ) -> Generator[simpy.Event, None, float | None]:
        """Wait for the rig. If that takes time, give the time at which it was asked."""
        asked_s = self._now_s
        while not done():
            if needed and self._last_tick:
                raise UnconfirmedError(f"the run ended before {needed}")
            yield self._env.timeout(1)
        return asked_s if asked_s < self._now_s else None

    def _confirm(
        self,
        kind: EventKind,
        disturbance: Disturbance,
        windows: Windows,
        occurrence: Occurrence,
        by_s: float,
    ) -> Process:
        last_s = (self._setup.scenario.ticks - 1) / self._rate_hz
        step_s = max(LOOK_EVERY_S, self._setup.period_s)
        deadline = round(min(by_s, last_s) * self._rate_hz)
        while not (windows.ticks and kind.sensed(windows.before, windows.since, disturbance)):
            if self._env.now >= deadline:
                raise UnconfirmedError(
                    f"{occurrence.name} was reported done at {occurrence.start_s:g} s, but the "
                    f"sensors did not show it in the next {self._now_s - occurrence.start_s:.3g} s."
                    " It did not happen, was too mild to sense, or struck a part that was at rest"
                )
            yield from self._until(min(self._now_s + step_s, deadline / self._rate_hz))
        occurrence.sensed_s = self._now_s


def _target(event: Event, kind: EventKind) -> str | None:
    if event.target is None:
        return next(iter(kind.targets), None)
    if not kind.targets:
        raise InputError(f"{event.do} takes no target")
    return one_of("target", event.target, kind.targets)


def _change(behaviour: Behaviour, event: Event) -> None:
    if not isinstance(behaviour, Changeable):
        raise InputError("this behaviour has no `change` method")
    references.call(behaviour.change, (), event.set)
