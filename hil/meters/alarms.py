"""Judges the alarm from its record: how soon it follows an event, and how often it is false."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.exhibits import MAX_POINTS, Plot, Span, Table, series
from hil.files import matches
from hil.meter import Evidence, Findings, Metric
from hil.meters.endings import shown_until_s
from hil.meters.recovery import NEVER, Response
from hil.prediction.alarm import Watch
from hil.scenario.events import CHANGE
from hil.setup import Setup
from hil.units import show

LONGEST_ALARM_S = 60.0  # then it counts again, or one that never stopped would be a single alarm
FADING_S = 30.0  # after a change, for the surprise of an effort to die away
LISTED_ALARMS = 50
FALSE_ALARMS = Metric("surprise.false_alarms", "/h", better="lower")
_DETECTION = Metric("detection.{}", "s", better="lower", role="detection")
_NAMED = Metric("named.{}", better="higher")


class Episode(NamedTuple):
    """One alarm, from its first tick to its last. `names` starts with the loudest at its start."""

    start_s: float
    end_s: float
    names: tuple[str, ...]


def episodes(evidence: Evidence) -> list[Episode]:
    """Give a run's alarms. A silence longer than `surprise.quiet` separates two."""
    return _Record(evidence).episodes()


def metrics_of(setup: Setup, watch: Watch) -> list[Metric]:
    if not watch.names:
        return []
    found = {}
    for event in setup.scenario.events:
        for kind in (_DETECTION, _NAMED) if event.target else (_DETECTION,):
            name = kind.name.format(event.label)
            found[name] = replace(kind, name=name, event=event.label)
    return [*found.values(), FALSE_ALARMS]


class _Record:
    """The greatest surprise on each tick, and the ticks on which the alarm sounded."""

    def __init__(self, evidence: Evidence) -> None:
        self.watch, self.trace = evidence.answers.alarm, evidence.trace
        self.settings, self.times_s = evidence.setup.scenario.surprise, self.trace["time"]
        self.greatest = np.full(len(self.trace), np.nan)
        self.loudest = np.zeros(len(self.trace), np.intp)
        for at, name in enumerate(self.watch.names):
            column = self.trace[f"surprise.{name}"]
            self.loudest[column > np.nan_to_num(self.greatest)] = at
            np.fmax(self.greatest, column, self.greatest)
        self.ticks = np.flatnonzero(self.greatest > self.watch.threshold)
        self.sounding_s = self.times_s[self.ticks]
        self.fresh = np.diff(self.sounding_s, prepend=-math.inf) > self.settings.quiet

    def episodes(self) -> list[Episode]:
        if not len(self.ticks):
            return []
        starts, names = np.flatnonzero(self.fresh), self.watch.names
        peaks = [np.fmax.reduceat(self.trace[f"surprise.{n}"][self.ticks], starts) for n in names]
        found = []
        for ticks, own in zip(np.split(self.ticks, starts[1:]), np.transpose(peaks), strict=True):
            own[self.loudest[ticks[0]]] = math.inf
            over = [names[at] for at in np.argsort(-own) if own[at] > self.watch.threshold]
            start_s, end_s = self.times_s[ticks[[0, -1]]].tolist()
            found.append(Episode(start_s, end_s, tuple(over)))
        return found


class Alarms(_Record):
    """`responses` are the starts and ends of the events, with their recovery if it was measured."""

    def __init__(self, evidence: Evidence, responses: Sequence[Response]) -> None:
        super().__init__(evidence)
        self._evidence, self._setup, self._responses = evidence, evidence.setup, responses
        self._firsts = [self._first(each) for each in responses]
        self.delays_s = [
            math.nan if tick is None else max(float(self.times_s[tick]) - each.at_s, 0.0)
            for each, tick in zip(responses, self._firsts, strict=True)
        ]

    def add_to(self, found: Findings, spans: list[Span]) -> None:
        """Of several occurrences with one name, the worst counts."""
        if not self.watch.names:
            return
        starts = zip(self._responses, self._firsts, self.delays_s, strict=True)
        targeted = {event.label for event in self._setup.scenario.events if event.target}
        for each, tick, delay_s in sorted(starts, key=lambda row: (row[1] is None, row[2])):
            name, target = each.occurrence.name, each.occurrence.target
            if each.ending:
                continue
            found.metrics[f"detection.{name}"] = delay_s
            found.reasons[f"detection.{name}"] = why = self._why_missed(each) * (tick is None)
            if name in targeted and target and found.metrics.get(f"named.{name}", 1):
                loudest = None if tick is None else int(self.loudest[tick])
                right = loudest is not None and self._is_about(loudest, target)
                found.metrics[f"named.{name}"] = float(right)
                found.reasons[f"named.{name}"] = (
                    why if loudest is None else f"it named {self.watch.names[loudest]}"
                )
        count, hours = self._false()
        if hours:
            found.metrics[FALSE_ALARMS.name] = count / hours
        elif np.isfinite(self.greatest).any():
            found.metrics[FALSE_ALARMS.name] = 0.0
            found.reasons[FALSE_ALARMS.name] = "an event explains every tick that it judged"
        else:
            found.reasons[FALSE_ALARMS.name] = self._why_unarmed()
        if np.isfinite(self.greatest).any() and (self._responses or len(self.ticks)):
            found.exhibits.append(self._plot(spans))
        if len(self.ticks):
            found.exhibits.append(self._table())

    def _calm_again_s(self, response: Response) -> float:
        """Give the time until which an alarm is put down to this change."""
        if not response.ending and response.occurrence.end_s is not None:
            return response.occurrence.end_s
        wait_s = 0.0
        if self.watch.efforts:
            lasts = not response.ending and response.occurrence.do != CHANGE
            wait_s = math.inf if lasts else FADING_S
        if self.watch.questions:  # their errors stay large until the learner has recovered
            unknown_s = math.inf if response.reason == NEVER else 0.0  # else none was sought
            recovery_s = unknown_s if math.isnan(response.recovery_s) else response.recovery_s
            wait_s = max(wait_s, recovery_s + self._setup.scenario.adaptation.window)
        return response.at_s + wait_s

    def _first(self, response: Response) -> int | None:
        """Give the first tick on which the alarm sounded since a change was asked for."""
        at = np.searchsorted(self.sounding_s, response.asked_s - 1e-9)
        if at == len(self.ticks) or self.sounding_s[at] > self._calm_again_s(response):
            return None
        return int(self.ticks[at])

    def _why_missed(self, response: Response) -> str:
        if not np.isfinite(self.greatest).any():
            return self._why_unarmed()
        if not np.isfinite(self.greatest[self.times_s <= response.asked_s]).any():
            after = show(self.settings.after, "s")
            return (
                f"it came before the alarm was armed; start it later than `surprise.after`, {after}"
            )
        return "surprise never flagged it"

    def _why_unarmed(self) -> str:
        of_learning = " of learning" * (not self.watch.questions)
        return f"the alarm was never armed, which takes `surprise.after`{of_learning}"

    def _is_about(self, at: int, target: str) -> bool:
        """Say whether a watched name is of a joint, a wheel or the channels of a sensor fault."""
        is_effort = at < len(self.watch.efforts)
        channels = [self.watch.names[at]] if is_effort else self.watch.sounds_for[at]
        patterns = self._setup.robot.motors.parts.get(target) or target.split(",")
        return any(
            matches(name, pattern.strip())
            for channel in channels
            for name in (channel, channel.rpartition("_")[0])
            for pattern in patterns
        )

    def _excused(self) -> np.typing.NDArray[np.bool_]:
        excused = np.zeros(len(self.times_s), np.bool_)
        episodes = self.episodes()
        for each in self._responses:
            until_s = self._calm_again_s(each)
            own_s = max((e.end_s for e in episodes if e.start_s <= each.at_s <= e.end_s), default=0)
            if each.ending and self.watch.efforts and own_s >= until_s:
                # A firmware may hold its motors back long after a stall. The event's own alarm is
                # then true, for as long as the robot's check for that event says the same.
                shown_s = shown_until_s(self._evidence, each.occurrence)
                until_s = max(until_s, min(own_s + self._setup.period_s, shown_s + FADING_S))
            span = np.subtract((each.asked_s, until_s), 1e-9)
            excused[slice(*np.searchsorted(self.times_s, span))] = True
        return excused

    def _false(self) -> tuple[int, float]:
        """Count the alarms that no event excuses, and the hours since it was armed in which one
        could have begun. Rests count among those hours."""
        open_to_blame = np.logical_or.accumulate(np.isfinite(self.greatest)) & ~self._excused()
        began_s = self.sounding_s[self.fresh][np.cumsum(self.fresh) - 1]
        again = np.diff((self.sounding_s - began_s) // LONGEST_ALARM_S, prepend=0) > 0
        count = open_to_blame[self.ticks[self.fresh | again]].sum()
        return int(count), float(open_to_blame.sum()) * self._setup.period_s / 3600

    def _table(self) -> Table:
        excused, found = self._excused(), self.episodes()
        rows = [
            [
                f"{each.start_s:.1f} s",
                f"{each.end_s:.1f} s",
                ", ".join(each.names),
                "an event" if excused[np.searchsorted(self.times_s, each.start_s)] else "no event",
            ]
            for each in found[:LISTED_ALARMS]
        ]
        caption = f"The first {len(rows)} of {len(found)}." * (len(found) > len(rows))
        header = ["from", "to", "sounding, loudest first", "follows"]
        return Table(title="Alarms", header=header, rows=rows, caption=caption)

    def _plot(self, spans: list[Span]) -> Plot:
        starts = np.arange(0, len(self.times_s), -(-len(self.times_s) // MAX_POINTS))
        peaks = np.fmax.reduceat(self.greatest, starts)  # thinning would miss a brief alarm
        return Plot(
            title="Surprise",
            x_label="time (s)",
            y_label="surprise",
            series=[
                series("greatest surprise", self.times_s[starts], peaks),
                series("threshold", self.times_s[[0, -1]], [self.watch.threshold] * 2, "dashed"),
            ],
            spans=spans,
        )
