"""One tick of every expert and of their mixture, for one record of questions.

Four experts learn, by TD errors, what a simpler one leaves over:

    td           the running mean, and TD(lambda) on the features
    td_residual  the autoregression, and TD(lambda) on the features
    rls          the running mean, and `rls.py`
    rls_change   persistence, and `rls.py`
"""

import numpy as np

from learner.adaptive import autoregression, history, mixture
from learner.adaptive.record import LARGEST_VALUE, ZERO, clipped, flushed
from learner.adaptive.settings import (
    AUTOREGRESSION,
    MEAN,
    PERSISTENCE,
    RLS,
    RLS_CHANGE,
    TD,
    TD_RESIDUAL,
)
from learner.jit import Array, part

# What a block's questions share on a tick.
TRANSITION = np.dtype(
    [
        ("record", "i8"),  # the block's first
        *((name, "i8") for name in ("has_rls", "learn", "follows", "centred")),
        *((name, "f8") for name in ("discount", "rho")),  # both 0 if nothing is learned
        ("usual", "f8"),  # the discount, or its running mean if there is a continuation
        ("count", "f8"),  # of ticks in that mean
        ("total", "f8"),  # the last tick's sum of active step sizes
        ("carried", "f8"),  # the share of the RLS experts' trace that outlasted the last tick
    ]
)


@part
def simple(rule: Array, tick: Array, record: Array, scratch: Array, n: int) -> None:
    """Read the signals, and set the values of the first three experts and the others' bases."""
    ticks, centred = 1 / (1 - tick["usual"]), tick["centred"] != 0
    history.read(rule, record, scratch, n, tick["learn"] != 0, centred)
    reading, mean, low, high = record["reading"], record["mean"], record["low"], record["high"]
    value, floor, ceiling = scratch["value"], scratch["floor"], scratch["ceiling"]
    h, margin = np.float32(ticks), np.float32(rule["margin"])
    for i in range(n):
        value[PERSISTENCE, i], value[MEAN, i] = h * reading[i], h * mean[i]
        least, most = min(low[i], reading[i]), max(high[i], reading[i])
        reach = margin * (most - least)
        # The range of a signal says nothing of a return that can end.
        floor[i] = h * min(least, reading[i] - reach) if centred else -LARGEST_VALUE
        ceiling[i] = h * max(most, reading[i] + reach) if centred else LARGEST_VALUE
    autoregression.gather(rule, record, scratch, n, float(tick["discount"]), float(tick["rho"]))
    history.update_inputs(rule, record, scratch, n, tick["follows"] != 0)
    if tick["rho"]:
        autoregression.solve(rule, record, scratch, n, ticks)
    autoregression.predict(record, scratch, n)
    for i in range(n):
        own = clipped(value[AUTOREGRESSION, i], floor[i], ceiling[i])
        value[AUTOREGRESSION, i] = value[TD_RESIDUAL, i] = own
        value[TD, i] = value[MEAN, i] if centred else ZERO
        value[RLS, i], value[RLS_CHANGE, i] = value[MEAN, i], value[PERSISTENCE, i]


@part
def correct(
    tick: Array, record: Array, scratch: Array, k: int, gain: float, overlap: float, step: Array
) -> None:
    """Set expert k's `step` to `gain` times its TD error. Its value moves by `overlap` steps."""
    value, unclipped, error = scratch["value"][k], record["unclipped"][k - TD], scratch["error"][k]
    cumulant, floor, ceiling = scratch["cumulant"], scratch["floor"], scratch["ceiling"]
    gamma = np.float32(tick["discount"])
    for i in range(len(step)):
        error[i] = cumulant[i] + gamma * clipped(value[i], floor[i], ceiling[i]) - unclipped[i]
        step[i] = flushed(np.float32(gain) * error[i])
        unclipped[i] = value[i] + np.float32(overlap) * step[i]
        value[i] = clipped(unclipped[i], floor[i], ceiling[i])


@part
def answer(
    rule: Array,
    tick: Array,
    record: Array,
    scratch: Array,
    n: int,
    count: int,
    n_experts: int,
    kept: float,
    halves: int,
) -> None:
    """Learn the mixture's weights, and leave its answers in "answer". See `mixture.pace`."""
    ticks = 1 / (1 - tick["usual"])
    discount, rho = float(tick["discount"]), float(tick["rho"])
    mixture.blend(record, scratch, n)
    mixture.share_stand_ins(record, scratch, n, ticks)
    mixture.add_losses(record, scratch, n, n_experts, kept, discount, rho)
    if rho:
        mixture.weigh(rule, record, scratch, n, count, n_experts, halves)
    mixture.blend(record, scratch, n)
    for i in range(n):
        mixed = record["answer"][i] = scratch["answer"][i]
        mixed += scratch["excess"][i]  # an outlier is expected to last for one more tick
        scratch["answer"][i] = np.float32(ticks) * record["origin"][i] + mixed
