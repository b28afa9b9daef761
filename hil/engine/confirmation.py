"""The recent readings by which a physical event is shown to have really happened."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from hil.driver import Observation, Vector
from hil.errors import HilError
from hil.rig import BEFORE_S, Window

FIRST_CAPACITY = 256


class UnconfirmedError(HilError):
    """An event was asked for, and there is no evidence that it happened."""


class Windows:
    """The readings that led up to one request, and those since."""

    def __init__(self, names: Sequence[str], before: Sequence[Vector]) -> None:
        self._names = names
        self.before = self._window(np.array(before).reshape(-1, len(names)))
        self._rows = np.empty((FIRST_CAPACITY, len(names)))
        self.ticks = 0

    def add(self, row: Vector) -> None:
        if self.ticks == len(self._rows):
            self._rows = np.concatenate([self._rows, np.empty_like(self._rows)])
        self._rows[self.ticks] = row
        self.ticks += 1

    @property
    def since(self) -> Window:
        return self._window(self._rows[: self.ticks])

    def _window(self, rows: Vector) -> Window:
        return dict(zip(self._names, rows.T, strict=True))


class RecentReadings:
    """Sees the driver's own readings, before any sensor fault alters them."""

    def __init__(self, channels: Sequence[str], rate_hz: float) -> None:
        self._names = (*channels, "time")
        self._recent: deque[Vector] = deque(maxlen=max(round(BEFORE_S * rate_hz), 1))
        self._open: list[Windows] = []

    def see(self, observation: Observation) -> None:
        row = np.append(observation.values, observation.time_s)
        self._recent.append(row)
        for windows in self._open:
            windows.add(row)

    def open(self) -> Windows:
        self._open.append(Windows(self._names, self._recent))
        return self._open[-1]

    def close(self, windows: Windows) -> None:
        self._open.remove(windows)
