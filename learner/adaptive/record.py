"""What the adaptive method keeps for each question, and arithmetic that keeps it finite.

Functions that take a record work on its first `n` questions. Readings are kept less `origin`, and
values less h times it, so that a large offset costs no precision.
"""

import numpy as np

from learner.adaptive.settings import N_EXPERTS, TD
from learner.jit import part

WIDTH = 64  # questions in a record. Within one, the compiler can see that no two parts overlap.
N_INPUTS = 5  # a reading's distances from four fading means and from the running mean
N_PAIRS = N_INPUTS * (N_INPUTS + 1) // 2


def _record(*names: str, **tables: int) -> np.dtype[np.void]:
    columns = [(name, "f4", (WIDTH,)) for name in names]
    return np.dtype(columns + [(name, "f4", (rows, WIDTH)) for name, rows in tables.items()])


RECORD = _record(
    # history.py
    *("origin", "reading", "count", "mean", "low", "high", "outliers"),
    *("answer", "loss_gain"),  # mixture.py
    inputs=N_INPUTS,
    # autoregression.py. A is symmetric, and its lower triangle is kept.
    z=N_INPUTS,
    b=N_INPUTS,
    w=N_INPUTS,
    A=N_PAIRS,
    unclipped=N_EXPERTS - TD,  # the values of the experts that learn by TD errors
    rls_step=2,  # owed to the weights of the RLS experts
    # mixture.py
    value=N_EXPERTS,
    loss=N_EXPERTS,
    loss_trace=N_EXPERTS,
    weight=N_EXPERTS,
)
# What lasts for one record of one tick. A cumulant of NaN means that nothing is learned.
SCRATCH = _record(
    *("level", "cumulant", "change", "excess", "floor", "ceiling", "own_share", "answer"),
    value=N_EXPERTS,
    error=N_EXPERTS,
    y=N_INPUTS,
    M=N_PAIRS,
)

ZERO, ONE, NAN = np.float32(0), np.float32(1), np.float32(np.nan)
# Products of two values must be normal float32 numbers, and sums of them finite.
_SMALLEST, LARGEST_READING = np.float32(1e-15), np.float32(1e12)
LARGEST_VALUE, LARGEST_SUM = np.float32(1e16), np.float32(1e36)
TINY = np.float32(1e-32)  # keeps fading sums from becoming slow denormals


@part
def pick(condition: bool, chosen: np.float32, other: np.float32) -> np.float32:
    """A choice between values that are both worked out, which keeps a loop free of branches."""
    return chosen if condition else other


@part
def flushed(x: np.float32) -> np.float32:
    """0 in place of NaN, and of what is too small to multiply."""
    return x if abs(x) > _SMALLEST else ZERO


@part
def clipped(x: np.float32, low: np.float32, high: np.float32) -> np.float32:
    """`high` in place of NaN."""
    below = x if x < high else high
    return below if below > low else low


@part
def within(x: np.float32, bound: np.float32) -> np.float32:
    return clipped(x, -bound, bound)
