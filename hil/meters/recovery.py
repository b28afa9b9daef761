"""How an error answers to changes in the world. Pure arithmetic on one series; knows no learner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hil.driver import Vector
from hil.scenario.events import AdaptationSettings, Occurrence

NEVER = "never recovered"
UNLEARNED = "before the event, the predictions were no better than a constant"
ABOVE_LEVEL = "before the event, the error was already above `adaptation.level`"
LEARNED_BELOW = 0.95  # of a constant's error; the rest is left to chance
_ROUNDING = 1e-6
NEGLIGIBLE = 0.05  # an error that need not beat a constant's, as when a signal was steady


@dataclass
class Response:
    """The error's response to the start or the end of an event. Errors are root mean squares."""

    occurrence: Occurrence
    ending: bool
    asked_s: float
    at_s: float
    before: float = math.nan
    of_constant: float = math.nan  # the best constant's error, over the same ticks as `before`
    level: float = math.nan  # that the error must come back to
    first: float = math.nan  # over the first window
    peak: float = math.nan
    after: float = math.nan
    recovery_s: float = math.nan
    disturbed: bool = False
    reason: str = ""  # why there is no recovery time

    @property
    def relative(self) -> float:
        """The error before, over the best constant's; 1 where neither has any."""
        return max(self.before, _ROUNDING) / max(self.of_constant, _ROUNDING)

    @property
    def label(self) -> str:
        return self.occurrence.name + ".end" * self.ending


class Errors:
    """A squared error for each tick, NaN where it is not known.

    It is a weighted mean over some questions. `returns` has each one's weight, and its returns in
    the units of the error, NaN where it is not scored. `lost` marks the ticks on which some of
    their readings were lost.
    """

    def __init__(
        self,
        times_s: Vector,
        squares: Vector,
        window_ticks: int,
        returns: Sequence[tuple[float, NDArray[np.float32]]] = (),
        lost: NDArray[np.bool_] | None = None,
    ) -> None:
        self._every_s = times_s
        self._lost = np.zeros(len(times_s), np.bool_) if lost is None else lost
        known = ~np.isnan(squares)
        self.times_s, self.squares = times_s[known], squares[known]
        self._rows, self._returns = np.flatnonzero(known), returns
        self.window_ticks = window_ticks

    def position(self, time_s: float) -> int:
        return int(np.searchsorted(self.times_s, time_s - 1e-9))

    def blind_s(self, time_s: float) -> float:
        """Give the time, from this moment on, for which readings were mostly lost."""
        first = int(np.searchsorted(self._every_s, time_s - 1e-9))
        ticks = int(np.append(0, np.cumsum(self._lost[first:] - 0.5)).argmax())
        last = min(first + ticks, len(self._every_s) - 1)
        return float(self._every_s[last]) - time_s if ticks else 0.0

    def of_constant(self, positions: NDArray[np.intp]) -> float:
        """Give the error, over these ticks, of the constants that are best for these ticks."""
        if not self._returns or not len(positions):
            return math.inf
        returns = np.array([each[self._rows[positions]] for _, each in self._returns], np.float64)
        weights = np.array([[weight] for weight, _ in self._returns]) * ~np.isnan(returns)
        weights /= weights.sum(axis=0)
        returns = np.nan_to_num(returns)
        best = (weights * returns).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
        return _rms((weights * (returns - best[:, None]) ** 2).sum(axis=0))

    def windows(self, first: int, last: int) -> Vector:
        """Give the error over the window from each tick; one value if they do not fill one."""
        squares = self.squares[first:last]
        size = min(self.window_ticks, len(squares))
        sums = np.concatenate([[0.0], np.cumsum(squares)])
        return np.asarray(np.sqrt(np.maximum(sums[size:] - sums[: len(sums) - size], 0) / size))


def changes(occurrences: Sequence[Occurrence]) -> list[Response]:
    """Give each start and end, in order of time and not yet measured."""
    found = []
    for each in occurrences:
        asked_s = each.start_s if each.asked_s is None else each.asked_s
        found.append(Response(each, False, asked_s, each.start_s))
        if each.end_s is not None:
            found.append(Response(each, True, each.end_asked_s or each.end_s, each.end_s))
    return sorted(found, key=lambda response: response.at_s)


def measure(
    errors: Errors, responses: Sequence[Response], settings: AdaptationSettings, rate_hz: float
) -> None:
    """Fill in the responses that `changes` gave."""
    calm = np.ones(len(errors.squares), np.bool_)  # no event is passing, or being recovered from
    baseline_ticks = max(round(settings.baseline * rate_hz), 1)
    borders = sorted({len(calm), *(errors.position(each.asked_s) for each in responses)})
    before_start: dict[int, tuple[float, float]] = {}
    for response in responses:
        occurrence = response.occurrence
        asked, first = errors.position(response.asked_s), errors.position(response.at_s)
        if not response.ending:
            usual = np.flatnonzero(calm[:asked])[-baseline_ticks:]
            enough = len(usual) >= min(errors.window_ticks, baseline_ticks)
            before = _rms(errors.squares[usual]) if enough else math.nan
            before_start[id(occurrence)] = before, errors.of_constant(usual)
        response.before, response.of_constant = before_start[id(occurrence)]
        if settings.level is None:
            response.level = max(settings.tolerance * response.before, settings.good_enough)
        else:
            response.level = max(settings.level * response.of_constant, settings.good_enough)
        stops = [border for border in borders if border > first]
        back = first
        if math.isnan(response.before):
            response.reason = "less than a window of errors is known before the event"
        elif len(calm) - first < errors.window_ticks:
            response.reason = "less than a window of errors is known after the event"
        elif response.before > max(
            LEARNED_BELOW * response.of_constant, min(settings.good_enough, NEGLIGIBLE)
        ):
            response.reason = UNLEARNED
        elif response.before > response.level:
            response.reason = ABOVE_LEVEL
        else:
            back = _follow(response, errors, first, stops)
        own_end = len(calm)
        if occurrence.end_s is not None and not response.ending:
            own_end = errors.position(occurrence.end_asked_s or occurrence.end_s)
            calm[asked : errors.position(occurrence.end_s)] = False
            if own_end <= first and response.recovery_s == 0:
                # None of its own ticks was scored, so all that is known is that it is over by now.
                response.recovery_s = float(errors.times_s[first]) - response.at_s
                response.peak = math.nan
        if (blind_s := errors.blind_s(response.at_s)) > response.recovery_s:
            response.recovery_s = blind_s  # nothing shows that it had recovered any sooner
        calm[asked:back] = False
        last = min(own_end, next((stop for stop in stops if stop > back), len(calm)))
        response.after = _rms(
            errors.squares[max(last - baseline_ticks, (first + last) // 2) : last]
        )


def _follow(response: Response, errors: Errors, first: int, stops: Sequence[int]) -> int:
    """Look for recovery up to the next change, or else the next, and give its position."""
    level, size = response.level, errors.window_ticks
    back = first
    for stop in stops:
        if stop - first < size:
            continue
        windows = errors.windows(first, stop)
        # Count from the first bad window, so that a quiet start cannot pay for the bump after it.
        start = first + int(np.argmax(windows[:size] > level))
        # The excess is greatest where every stretch that starts there is within the level.
        excess = np.concatenate([[0.0], np.cumsum(errors.squares[start:stop] - level**2)])
        back = start + int(np.argmax(excess))
        response.first = float(windows[0])
        response.peak = float(windows[: max(back - first + 1, size)].max())
        response.disturbed = response.peak > level
        back = back if response.disturbed else first
        lately = errors.squares[min(stop - size, stop - (stop - back) // 3) : stop]
        if stop - back >= size and _rms(lately) <= level:
            recovered_s = float(errors.times_s[back]) - response.at_s
            response.recovery_s = recovered_s if response.disturbed else 0.0
            return back
        response.peak, response.disturbed = float(windows.max()), True
    response.reason = NEVER
    return stops[-1]


def stretches(responses: Sequence[Response], times_s: Vector) -> list[slice]:
    """Cut a run at each change, leaving out the ticks in which the rig was at work."""
    edges = [(-math.inf, -math.inf), *sorted((each.asked_s, each.at_s) for each in responses)]
    return [
        slice(*np.searchsorted(times_s, (start_s - 1e-9, stop_s - 1e-9)))
        for (_, start_s), (stop_s, _) in pairwise([*edges, (math.inf, math.inf)])
    ]


def _rms(squares: Vector) -> float:
    return math.sqrt(squares.mean()) if len(squares) else math.nan
