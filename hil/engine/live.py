"""What the live view of a run on a wall clock says. All of it is worked out off the tick."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TextIO

import numpy as np

from hil.driver import Vector
from hil.engine.loop import RunEngine
from hil.engine.plan import Plan
from hil.files import matches
from hil.results.screen import Screen
from hil.trace import Block
from hil.units import show

HISTORY_BLOCKS = 40  # about 12 s
BARS = "▁▂▃▄▅▆▇█"
NAME_WIDTH, NUMBER_WIDTH = 18, 9
FIXED_LINES = 7


def shown_live(plan: Plan, engine: RunEngine, bench: str, stream: TextIO) -> Screen:
    """Give a context in which the engine's run is shown on the stream."""
    view = LiveView(plan, engine, bench)
    engine.journal.sinks.append(view)
    return Screen(stream, view.lines, view.summary, view.news)


class LiveView:
    """A sink of the journal, which keeps the latest ticks for a `Screen` to show."""

    def __init__(self, plan: Plan, engine: RunEngine, bench: str) -> None:
        self._plan, self._engine, setup = plan, engine, plan.setup
        self._title = f"{setup.scenario.name} on {bench}"
        self._at = {name: position for position, name in enumerate(engine.layout.names)}
        self._watched = [
            (each, setup.expression(each.signal))
            for each in plan.predictor.questions
            if each.watched
        ]
        self._temperatures = [each for each in plan.robot.channels if matches(each.name, "*temp*")]
        self._blocks: deque[Block] = deque(maxlen=HISTORY_BLOCKS)
        self._in_time = 0

    def __call__(self, block: Block) -> None:
        finished_s = block.rows[:, self._at["tick.finish"]]
        self._in_time += int(np.count_nonzero(finished_s <= self._plan.setup.period_s))
        self._blocks.append(block)

    def lines(self, columns: int, rows: int) -> Sequence[str]:
        if not self._blocks:
            return ()
        values = np.array([block.rows[-1] for block in list(self._blocks)]).T
        shown = self._watched[: max(min(rows - FIXED_LINES, 8), 0)]
        width = min(max((columns - NAME_WIDTH - 2 * NUMBER_WIDTH - 6) // 2, 0), HISTORY_BLOCKS)
        lines = [f"── {self._title}, {self._clock()} ".ljust(columns, "─")]
        if shown:
            more = len(self._watched) - len(shown)
            first = f"question (+{more})" if more else "question"
            lines.append(_row(first, "signal", "", "predicted", "(its mean ahead)", width))
        for question, signal in shown:
            now = np.ones(values.shape[1]) * signal(values[: len(self._plan.predictor.values)])
            ahead = values[self._at[f"prediction.{question.name}"]]
            if question.continuation is None and question.outcome is None:
                ahead = ahead * (1 - question.gamma)  # the return, in the size of the signal
                bars = _bars([now, ahead], width)
            else:
                bars = [*_bars([now], width), *_bars([ahead], width)]
            numbers = (f"{each[-1]:.4g}" for each in (now, ahead))
            lines.append(_row(question.name, next(numbers), bars[0], next(numbers), bars[1], width))
        parts: dict[str, Callable[[], str]] = {
            "alarm": self._alarm,
            "temperature": self._temperature,
            "link": self._link,
            "deadlines": self._deadlines,
            "next": lambda: self._plan.timeline.coming(self._time_s) or "no more events",
        }
        return [*lines, *(f"{name:<12}{part() or 'none'}" for name, part in parts.items())]

    def summary(self) -> str:
        if not self._blocks:
            return ""
        hottest = f"; temperature {self._temperature()}" if self._temperatures else ""
        return f"{self._title}, {self._clock()}: {self._deadlines()}; {self._link()}{hottest}"

    def news(self) -> str:
        alarm, coming = self._alarm(), self._plan.timeline.coming()
        return "; ".join(filter(None, (alarm, coming and f"next: {coming}")))

    def _latest(self, name: str) -> float:
        return float(self._blocks[-1].rows[-1, self._at[name]])

    @property
    def _time_s(self) -> float:
        return self._latest("time")

    def _clock(self) -> str:
        times = (divmod(int(s), 60) for s in (self._time_s, self._plan.setup.scenario.duration))
        return " of ".join(f"{minutes}:{seconds:02}" for minutes, seconds in times)

    def _alarm(self) -> str:
        sounding = self._plan.predictor.tick.alarms
        parts = [f"ALARM on {', '.join(sounding)}"] if sounding else []
        parts += [f"{name} is shut down" for name in sorted(self._engine.incidents.shut_down)]
        return "; ".join(parts)

    def _temperature(self) -> str:
        readings = [(each, self._latest(each.name)) for each in self._temperatures]
        readings.sort(key=lambda pair: -pair[1])
        return ", ".join(f"{each.name} {value:.3g}" for each, value in readings[:3])

    def _link(self) -> str:
        stale = np.mean([block.stale.mean() for block in list(self._blocks)[-6:]])
        counts = "".join(f", {count} {name}" for name, count in dict(self._engine.link).items())
        return f"{stale:.0%} of readings stale{counts}"

    def _deadlines(self) -> str:
        due = int(self._latest("tick.slot")) + 1
        slowest_s = self._blocks[-1].rows[:, self._at["tick.finish"]].max()
        missed = max(due - self._in_time, 0)
        return f"{missed:,} of {due:,} deadlines missed, latest ticks up to {show(slowest_s, 's')}"


def _row(name: str, now: str, past: str, ahead: str, trend: str, width: int) -> str:
    return (
        f"{name[:NAME_WIDTH]:<{NAME_WIDTH}} {now:>{NUMBER_WIDTH}} {past:<{width}} "
        f"{ahead:>{NUMBER_WIDTH}} {trend}"
    )


def _bars(series: Sequence[Vector], width: int) -> list[str]:
    """Draw the end of each series as a row of bars, all on one scale."""
    values = np.array(series)[:, len(series[0]) - min(width, len(series[0])) :]
    known = np.abs(values) < 1e150
    if not known.any():
        return [""] * len(series)
    low, span = values[known].min(), np.ptp(values[known]) or 1.0
    levels = np.where(known, (values - low) / span * (len(BARS) - 1) + 0.5, -1).astype(int)
    return ["".join(f"{BARS} "[level] for level in row) for row in levels.tolist()]
