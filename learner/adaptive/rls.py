"""The RLS experts: TD(lambda) on the recent past of all signals, with least-squares gains.

The features x are 1, and each signal's distances from its means. Recursive least squares gives
one gain k a tick, which every question shares. It takes the place of alpha x in a dutch trace:

    k = P x / (1 + x' P x)        P -= k x' P        e = gamma lambda e + (1 - gamma lambda e . x) k

P starts at I / ridge, and its diagonal drifts back there over `memory` ticks, as in a Kalman
filter, so that learning never stops. Here lambda is the cube root of `lam`, for a trace about three
times as long: these few features describe the state less well than the tiles do, so their values
are worth less to bootstrap from.
"""

import math

import numpy as np

from learner.adaptive import history
from learner.adaptive.record import N_INPUTS, NAN, TINY, WIDTH, ZERO, clipped, flushed
from learner.inputs import LARGEST_SIGNAL
from learner.jit import Array, part
from learner.kernels.lanes import settle

FEATURES_A_SIGNAL = N_INPUTS - 1  # the last change adds little to the next shortest distance
# The rows of the table of vectors. P follows them, and is still owed -DOWNDATE DOWNDATE'.
X, GAIN, X_BEFORE, GAIN_BEFORE, LARGEST, DOWNDATE = range(6)
N_VECTORS = 6


@part
def start_tick(
    rule: Array,
    records: Array,
    scratch: Array,
    sources: Array,
    shared: Array,
    signals: Array,
    learn: bool,
    follows: bool,
) -> None:
    """Form this tick's features from the signals at `sources`, and their gain."""
    x, gain = shared[X], shared[GAIN]
    for j in range(len(x)):
        shared[X_BEFORE, j], shared[GAIN_BEFORE, j], gain[j] = x[j], gain[j], ZERO
    x[FEATURES_A_SIGNAL * len(sources)] = 1
    for at in range(0, len(sources), WIDTH):
        record, n = records[at // WIDTH], min(WIDTH, len(sources) - at)
        for i in range(n):
            level = signals[sources[at + i]]
            scratch["level"][i] = level if abs(level) <= LARGEST_SIGNAL else NAN
        history.read(rule, record, scratch, n, learn, True)
        history.update_inputs(rule, record, scratch, n, follows)
        for k in range(FEATURES_A_SIGNAL):
            first = k * len(sources) + at
            _normalise(rule, record, k + 1, n, shared[LARGEST, first:], x[first:], learn)
    if learn:
        _find_gain(rule, x, gain, shared[DOWNDATE], shared[N_VECTORS:])


@part
def _normalise(
    rule: Array, record: Array, k: int, n: int, largest: Array, x: Array, learn: bool
) -> None:
    """Divide an input by the geometric mean of its largest size and its signal's range."""
    inputs, low, high = record["inputs"][k], record["low"], record["high"]
    for i in range(n):
        size = max(largest[i], abs(inputs[i]))
        largest[i] = size if learn else largest[i]
        width = max(high[i] - low[i], np.float32(rule["span"]), size)
        x[i] = flushed(inputs[i] / np.sqrt(size * width + TINY))


@part
def _find_gain(rule: Array, x: Array, gain: Array, downdate: Array, p: Array) -> None:
    prior, drift = np.float32(1 / rule["ridge"]), np.float32(1 / rule["memory"])
    for j in range(len(x)):
        p[j, j] += drift * (prior - p[j, j])
        _add_and_gather(p[j], downdate, -downdate[j], gain, x[j])
    spread = 1 + dot(gain, x)
    if not 1 <= spread < np.inf:  # rounding has left P indefinite, so start it again
        for j in range(len(x)):
            for i in range(len(x)):
                p[j, i] = prior if i == j else ZERO
            gain[j] = prior * x[j]
        spread = 1 + dot(gain, x)
    for i in range(len(x)):
        downdate[i] = flushed(gain[i] * np.float32(1 / math.sqrt(spread)))
        gain[i] = flushed(gain[i] * np.float32(1 / spread))


@part
def advance_trace(shared: Array, trace: Array, before: Array, decay: float) -> tuple[float, float]:
    """Add the last tick's gain to a trace. Return its dot with the last features, and with these.

    `before` gets the trace as it was, for the step that the weights are still owed.
    """
    left = clipped(np.float32(1 - decay * dot(trace, shared[X_BEFORE])), ZERO, np.float32(1))
    gain = shared[GAIN_BEFORE]
    for j in range(len(trace)):
        before[j] = trace[j]
        trace[j] = flushed(np.float32(decay) * trace[j] + left * gain[j])
    return dot(trace, shared[X_BEFORE]), dot(trace, shared[X])


@part
def predict(weights: Array, trace: Array, step: Array, x: Array, value: Array) -> None:
    """Take the step that is owed, and add w . x to the values, in one pass."""
    for j in range(len(x)):
        _add_and_gather(weights[j], step, trace[j], value, x[j])


@part
def _add_and_gather(row: Array, change: Array, size: float, total: Array, share: float) -> None:
    """row += size change; total += share row."""
    settle(row, change, change, total, row, size, share, 0)


@part
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
