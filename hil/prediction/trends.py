"""A trend is a reading less its own fading mean. `hil learn` adds some, as a memory."""

import re

import numpy as np

from hil.driver import Vector
from hil.setup import Setup

_NAME = re.compile(r"(.+) trend ([1-9]\d{0,8})", re.DOTALL)


def trend_name(channel: str, ticks: int) -> str:
    return f"{channel} trend {ticks}"


class Trends:
    """Works out a setup's trends, tick by tick. `sources` gives the channel that each is of."""

    def __init__(self, setup: Setup) -> None:
        sensed = {each.name for each in setup.robot.channels}
        named = (_NAME.fullmatch(each.name) for each in setup.behaviour_signals)
        found = [each for each in named if each and each[1] in sensed]
        self.sources = {each[0]: each[1] for each in found}
        self._own = np.array([setup.index(name) for name in self.sources], np.intp)
        self._read = np.array([setup.index(name) for name in self.sources.values()], np.intp)
        self._rates = np.array([1 / int(each[2]) for each in found])
        self._means = np.full(len(found), np.nan)

    def update(self, values: Vector) -> None:
        """Fill in the trends among a tick's values. A mean starts at its first reading."""
        readings = values[self._read]
        self._means += self._rates * (readings - self._means)
        np.copyto(self._means, readings, where=np.isnan(self._means))
        values[self._own] = readings - self._means

    def reset(self) -> None:
        self._means.fill(np.nan)
