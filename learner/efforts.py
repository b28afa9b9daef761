"""Learns what effort a robot's motion takes, and measures how far the present effort is from it.

`learner.kernels.efforts` has the equations.
"""

import math
from collections.abc import Sequence

import numpy as np

from learner.jit import Array
from learner.kernels.efforts import PRIOR, STATE, WINDOWS, WIRE, step

FRAME_S = 0.1
DELAY_S = 10.0  # from a frame until it is learned

Reading = tuple[int, float, float]
"""A position among a tick's values, and that value's range."""


class EffortModel:
    """`step` fills `surprise`, which has a value for each effort: NaN while it is not judged.

    `resting` is the position of a flag that is set while the robot has cut its own drive, or -1.
    `learned` is one flat array with all that is worth saving.
    """

    def __init__(
        self,
        speeds: Sequence[Reading],
        poses: Sequence[Reading],
        efforts: Sequence[Reading],
        surprise: Array,
        *,
        resting: int = -1,
        rate_hz: float,
        threshold: float,
        baseline_s: float,
        after_s: float,
    ) -> None:
        wires = [(at, 0.0, 2 / (high - low), False) for at, low, high in speeds]
        wires += [(at, (low + high) / 2, 2 / (high - low), False) for at, low, high in poses]
        # An effort with no sign, such as a supply current, grows with the square of the drive.
        wires += [(at, 0.0, (1 + (low < 0)) / (high - low), low >= 0) for at, low, high in efforts]
        frame_ticks = max(round(FRAME_S * rate_hz), 1)
        frame_s = frame_ticks / rate_hz
        sizes = (len(speeds), len(poses), frame_ticks, resting, 0, 0)
        self._state = np.array(
            [(*sizes, frame_s, threshold, baseline_s, after_s, -math.inf, 0, 0, 0)], STATE
        )
        inputs, m, k = len(speeds) + len(poses), len(efforts), len(WINDOWS)
        d = 1 + 4 * len(speeds) + 2 * len(poses)
        ends = np.cumsum([d * (d + m), k * m, 3, 2 * inputs, 3])
        self.learned = np.zeros(ends[-1])
        model, variances, paces, seen, counts = np.split(self.learned, ends[:-1])
        model = model.reshape(d, d + m)  # P, and beside it the weights
        np.fill_diagonal(model, PRIOR)
        self._arguments = (
            *(self._state, np.array(wires, WIRE), model, variances.reshape(k, m)),
            *(paces, seen.reshape(2, inputs), counts, np.zeros((3, len(wires)))),
            np.zeros((2 + 2 * k, 2 * (d + m) + m)),
            np.full((max(round(DELAY_S / frame_s), 1), d + m + k * m), np.nan),
            surprise,
        )
        surprise.fill(np.nan)

    def step(self, values: Array, stale: Array, time_s: float, learn: bool) -> bool:
        """Take one tick, and say whether some surprise is over the threshold."""
        return step(values, stale, time_s, learn, *self._arguments)

    def reset(self) -> None:
        """Say that the next tick comes after a long break."""
        self._state["seen_s"] = -math.inf

    def warm_up(self, values: Array, stale: Array) -> None:
        step(values, stale, 0.0, False, *(each.copy() for each in self._arguments))
