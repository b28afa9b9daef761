"""A recording, cut into the part to fit on and the part to judge by."""

import math
from collections.abc import Sequence

import numpy as np

from hil.driver import Vector
from hil.errors import InputError
from hil.recording.log import Log
from hil.robot import Fitting, Robot
from hil.scenario.events import CHANGE
from hil.tools.fit.loss import Loss
from hil.tools.fit.playing import Stretch

FEWEST_TICKS = 30
RESOLUTION = 5e-4  # of a channel's range, at the finest
AFTER_EVENT_S = 1.0
HARMLESS = ("noisy", "dropped", CHANGE)  # events that leave the readings right on average
BEFORE_HELD_S = 0.7  # a robot meets an obstacle before it stops
FEWEST_KNOWN = 0.05  # the share of a channel's readings that must be of use
LONGEST_DELAY_S = 0.5


class SplitRecording:
    """`real` has the compared channels at each tick, with NaN where a reading is of no use.

    `fitted` are the stretches to fit on, all before the row `split`, and `judged` those that
    cover the rows from there on. If `continuous`, a gap is a dropped tick, and no new episode.
    """

    def __init__(
        self, log: Log, robot: Robot, fitting: Fitting, continuous: bool, longest_s: float
    ) -> None:
        self.log, self._fitting, self.notes = log, fitting, list[str]()
        if [each.name for each in log.robot.actions] != [each.name for each in robot.actions]:
            had, has = (", ".join(each.name for each in r.actions) for r in (log.robot, robot))
            raise InputError(f"its actions ({had:.100}) are not those of {robot.name} ({has:.100})")
        if len(log.slots) < FEWEST_TICKS:
            raise InputError(f"it has {len(log.slots)} ticks, and a fit needs {FEWEST_TICKS}")
        self.split = 2 * len(log.slots) // 3
        self._names = [channel.name for channel in log.robot.channels]
        values = np.array(log.values[:, : len(self._names)])
        values[log.stale | ~np.isfinite(values)] = np.nan
        self.times_s = log.slots / log.rate_hz
        upsetting = [each for each in log.events if each.severity and each.do not in HARMLESS]
        for event in upsetting:
            end_s = math.inf if event.end_s is None else event.end_s + AFTER_EVENT_S
            values[(self.times_s >= event.start_s) & (self.times_s < end_s)] = np.nan
        if upsetting:
            names = ", ".join(dict.fromkeys(each.name for each in upsetting))
            self.notes.append(f"The ticks during events ({names}) are neither fitted nor judged.")
        self.columns = dict(zip(self._names, values.T, strict=True))
        self.columns |= {each.name: log.actions[:, at] for at, each in enumerate(robot.actions)}
        self._held = np.zeros(len(values), np.bool_)
        if fitting.held and (held := fitting.held(self.columns, log.rate_hz)).any():
            self._held = held
            self.notes.append(
                f"Something held the robot back, such as a wall, in {held.mean():.0%} of the "
                "ticks. Those are not fitted"
                + ", and the model is held there too" * bool(fitting.hold)
                + "."
            )

        ends = [] if continuous else (np.flatnonzero(np.diff(log.slots) > 1) + 1).tolist()
        spans = list(zip([0, *ends], [*ends, len(log.slots)], strict=True))
        early = [(first, min(last, self.split)) for first, last in spans if first < self.split]
        self.fitted = [self._stretch(*span) for span in self._sample(early, longest_s)]
        self.judged = [self._stretch(*span) for span in spans if span[1] > self.split]
        self.rows = np.r_[tuple(stretch.rows for stretch in self.fitted)]

        self._block = min(max(round(fitting.smoothing_s * log.rate_hz), 1), len(self.rows) // 10)

        reach = round(BEFORE_HELD_S * log.rate_hz)
        near = np.convolve(self._held, np.ones(reach + 1))[reach:] > 0
        self._free = np.where(near[self.rows], np.nan, 0.0)
        known = {
            name
            for name in self._names
            if np.mean(~np.isnan(self.columns[name][self.rows] + self._free)) > FEWEST_KNOWN
        }
        self.channels = [c for c in robot.channels if c.name in known & {*fitting.channels}]
        if not self.channels:
            wanted = ", ".join(fitting.channels)
            raise InputError(f"its first two thirds have no usable reading of {wanted:.200}")
        self.real = np.column_stack([self.columns[channel.name] for channel in self.channels])
        self._resolution = np.array(
            [
                max(RESOLUTION * (channel.high - channel.low), _step(column[self.rows]) / 2)
                for channel, column in zip(self.channels, self.real.T, strict=True)
            ]
        )

    def _sample(self, spans: list[tuple[int, int]], longest_s: float) -> list[tuple[int, int]]:
        """Take evenly spread episodes, or the start of a long one, up to a time in all."""
        ticks = sum(last - first for first, last in spans)
        if ticks <= (left := max(round(longest_s * self.log.rate_hz), FEWEST_TICKS)):
            return spans
        self.notes.append(
            f"It is fitted on {left / self.log.rate_hz:.0f} s of the first "
            f"{ticks / self.log.rate_hz:.0f} s; `--set longest=TIME` changes that."
        )
        taken = []
        for first, last in spans[:: ticks // left]:
            if left > 0:
                taken.append((first, min(last, first + left)))
                left -= last - first
        return taken

    def _stretch(self, first: int, last: int) -> Stretch:
        rows = slice(first, last)
        raw = np.nan_to_num(self.log.values[first, : len(self._names)]).tolist()
        start = self._fitting.start(dict(zip(self._names, raw, strict=True)))
        times_s = self.times_s[rows] - self.times_s[first]
        return Stretch(rows, times_s, np.array(self.log.actions[rows]), self._held[rows], start)

    def errors(self, played: Sequence[Vector]) -> Vector:
        """Give the errors in the `fitted` stretches, averaged in short blocks."""
        errors = np.concatenate(played) - self.real[self.rows] + self._free[:, None]
        whole = errors[: len(errors) // self._block * self._block]
        means: Vector = whole.reshape(-1, self._block, errors.shape[1]).mean(axis=1)
        return means

    def loss(self, errors: Vector, blur: float, shared: bool) -> Loss:
        """An error below `blur` times its channel's deviation is no outlier, whatever the rest."""
        least = np.maximum(
            self._resolution / math.sqrt(self._block),
            blur * np.nanstd(self.real[self.rows], axis=0),
        )
        return Loss(errors, least, self.log.rate_hz / self._block, shared)

    def spread(self, stretches: Sequence[Stretch], played: Sequence[Vector]) -> Vector:
        """Lay what was played beside `real`, with NaN in the other rows."""
        values = np.full_like(self.real, np.nan)
        for stretch, each in zip(stretches, played, strict=True):
            values[stretch.rows] = each
        return values

    def scores(self, values: Vector, rows: slice | None = None) -> dict[str, float]:
        """Give each channel's RMS error over its deviation, in the last third unless told.

        A channel that is constant there has no score.
        """
        rows, scores = rows or slice(self.split, None), {}
        for at, channel in enumerate(self.channels):
            real, model = self.real[rows, at], values[rows, at]
            if channel.name in self._fitting.unscored:
                continue
            if (known := ~np.isnan(real + model)).any() and np.ptp(real[known]) > 0:
                error = np.sqrt(np.mean((model - real)[known] ** 2))
                scores[channel.name] = float(error / real[known].std())
        return scores

    def best_delay(self) -> tuple[int, Vector] | None:
        """The simplest rival: each channel is its goal, some ticks late. Give those, and it."""
        goals = self._fitting.goals
        if not all(channel.name in goals for channel in self.channels):
            return None
        sent = np.column_stack([self.columns[goals[channel.name]] for channel in self.channels])
        first = np.zeros(len(sent), np.int64)
        for stretch in (*self.fitted, *self.judged):
            first[stretch.rows] = stretch.rows.start
        rivals = [
            sent[np.maximum(np.arange(len(sent)) - ticks, first)]
            for ticks in range(min(round(LONGEST_DELAY_S * self.log.rate_hz), 50) + 1)
        ]
        best = int(np.argmin([sum(self.scores(rival).values()) for rival in rivals]))
        return best, rivals[best]


def _step(column: Vector) -> float:
    """Give the size of one count of a reading, if enough different readings show it."""
    steps = np.diff(np.unique(column[~np.isnan(column)]))
    return float(steps.min()) if len(steps) > 1 else 0.0
