"""Sensor faults. They alter what the driver has read, so they are the same on every bench."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hil.driver import Observation, Vector
from hil.errors import InputError
from hil.scenario import references
from hil.scenario.events import Event
from hil.setup import Setup
from hil.units import Seconds

NOISE_OF_RANGE = 0.25
DRIFT_OF_RANGE_PER_MIN = 0.25

Alter = Callable[[float, Vector], tuple[Vector, NDArray[np.bool_] | bool]]
"""From the time and the true readings, gives the faulty ones and which of them are stale."""


@dataclass(frozen=True)
class Sensors:
    """The channels that a fault strikes, and how hard."""

    low: Vector
    high: Vector
    severity: float
    rng: np.random.Generator

    def size(self, key: str, given: float | None, share_of_range: float) -> Vector:
        sizes = share_of_range * (self.high - self.low) if given is None else given
        if not np.isfinite(sizes).all():
            raise InputError(f"the target has no range, so give `set = {{ {key} = ... }}`")
        return np.asarray(self.severity * sizes)

    def within_range(self, faulty: Vector, true: Vector) -> Vector:
        """A fault pushes no reading out of its range, nor pulls one into it."""
        return np.clip(faulty, np.fmin(self.low, true), np.fmax(self.high, true))


def stuck(sensors: Sensors) -> Alter:
    """The reading is drawn toward its first value, and nothing says that it is old."""
    first: list[Vector] = []

    def alter(time_s: float, true: Vector) -> tuple[Vector, bool]:
        if not first:
            first.append(true)
        return first[0] + (1 - sensors.severity) * (true - first[0]), False

    return alter


def dropped(sensors: Sensors) -> Alter:
    """A reading is lost by chance. As on a real link, the last one is repeated, marked stale."""
    last: Vector | None = None

    def alter(time_s: float, true: Vector) -> tuple[Vector, NDArray[np.bool_]]:
        nonlocal last
        lost = (sensors.rng.random(len(true)) < sensors.severity) & (last is not None)
        last = true if last is None else np.where(lost, last, true)
        return last, lost

    return alter


def noisy(sensors: Sensors, deviation: Annotated[float, Field(ge=0)] | None = None) -> Alter:
    deviations = sensors.size("deviation", deviation, NOISE_OF_RANGE)

    def alter(time_s: float, true: Vector) -> tuple[Vector, bool]:
        noise = deviations * sensors.rng.standard_normal(len(true))
        return sensors.within_range(true + noise, true), False

    return alter


def drifting(sensors: Sensors, per_minute: float | None = None) -> Alter:
    per_s = sensors.size("per_minute", per_minute, DRIFT_OF_RANGE_PER_MIN) / 60
    began_s: list[float] = []

    def alter(time_s: float, true: Vector) -> tuple[Vector, bool]:
        if not began_s:
            began_s.append(time_s)
        return sensors.within_range(true + per_s * (time_s - began_s[0]), true), False

    return alter


def late(sensors: Sensors, delay: Seconds = 1.0) -> Alter:
    """Gives the newest reading that is old enough, or the first until there is one."""
    on_the_way: deque[tuple[float, Vector]] = deque()
    delay_s = sensors.severity * delay - 1e-9  # so that three ticks of 0.1 s are 0.3 s

    def alter(time_s: float, true: Vector) -> tuple[Vector, bool]:
        on_the_way.append((time_s, true))
        while len(on_the_way) > 1 and on_the_way[1][0] <= time_s - delay_s:
            on_the_way.popleft()
        return on_the_way[0][1], False

    return alter


FAULTS: dict[str, Callable[..., Alter]] = {
    kind.__name__: kind for kind in (stuck, dropped, noisy, drifting, late)
}


class Fault:
    """One event's fault. Making it refuses a bad target or size."""

    def __init__(self, event: Event, setup: Setup, rng: np.random.Generator) -> None:
        if not event.target:
            example = setup.robot.channels[0].name
            raise InputError(f'a sensor fault needs channels, as in target = "{example}"')
        sensed = Setup(setup.scenario, setup.robot, setup.robot.channels)
        patterns = tuple(each.strip() for each in event.target.split(","))
        self.positions = np.unique(sensed.select(patterns))
        low, high = np.array([(each.low, each.high) for each in sensed.channels], np.float64).T
        self._sensors = Sensors(low[self.positions], high[self.positions], event.severity, rng)
        self._event = event
        # Noise cannot be predicted, so it may stay in the readings that predictions are scored on.
        self.misleads = FAULTS[event.do] is not noisy
        self.restart()

    def restart(self) -> None:
        kind = FAULTS[self._event.do]
        self._alter: Alter = references.call(kind, (self._sensors,), self._event.set)

    def apply(self, observation: Observation) -> Observation:
        values, stale = observation.values.copy(), observation.stale.copy()
        values[self.positions], lost = self._alter(observation.time_s, values[self.positions])
        stale[self.positions] |= lost
        return Observation(observation.time_s, values, stale)
