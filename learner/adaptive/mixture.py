"""Weighs the experts by their recent squared error against the return, without waiting for it.

For each expert, the part of a return that is not yet seen is stood in for by s, a blend of its
value and the mixture's. The mixture's alone would favour whichever expert leads, and the expert's
alone would excuse one that is steadily wrong. The mixture knows nothing at first, so the expert's
share starts at 1, and falls toward 1/4 as returns are seen.

As a tick reveals d = r' + gamma s' - s, the error of every earlier prediction moves by its
discounted share of d. With e = s - value, and f the share kept on each tick, their fading sum of
squares is L:

    q = f gamma^2 q + 1        u = f gamma u + e        L = f L + e^2 + 2 d u + d^2 q       u += d q

    weight proportional to prior^pooling / L^sharpness

The prior is the expert's mean weight in the record, with one more question that trusts all alike.
"""

import numpy as np

from learner.adaptive.record import (
    LARGEST_SUM,
    NAN,
    ONE,
    TINY,
    ZERO,
    clipped,
    flushed,
    pick,
    within,
)
from learner.adaptive.settings import N_EXPERTS
from learner.jit import Array, part

_LEAST_SHARE, _MOST_HALVES = np.float32(0.25), 31
_FIXED_POINT = 2**20  # sums of integers may be taken in any order, and so side by side


@part
def pace(rule: Array, tick: Array, gamma: float) -> tuple[float, int]:
    """Return the share of a loss that is kept on each tick, and the sharpness in halves.

    Returns that can end may be rare and long, whatever their mean discount. So their losses are
    kept for as long as one could last, and the sharpness grows with the root of that evidence.
    """
    usual = rule["window"] + 1 / (1 - tick["usual"])
    ticks = max(usual, rule["window"] + min(1 / (1 - gamma), tick["count"], rule["memory"]))
    halves = int(2 * rule["sharpness"] * np.sqrt(ticks / usual))
    return 1 - 1 / ticks, min(halves, _MOST_HALVES)


@part
def blend(record: Array, scratch: Array, n: int) -> None:
    """Set "answer" to the weighted mean of this tick's values."""
    for i in range(n):
        total = ZERO
        for k in range(N_EXPERTS):
            total += record["weight"][k, i] * scratch["value"][k, i]
        scratch["answer"][i] = total


@part
def share_stand_ins(record: Array, scratch: Array, n: int, ticks: float) -> None:
    """Set "own_share", the share of an expert's own value in what stands in for its return."""
    half_way = np.float32(2 * ticks)
    for i in range(n):
        doubt = half_way / (half_way + record["count"][i])
        scratch["own_share"][i] = _LEAST_SHARE + (ONE - _LEAST_SHARE) * doubt


@part
def add_losses(
    record: Array, scratch: Array, n: int, n_experts: int, kept: float, discount: float, rho: float
) -> None:
    """Learn from the last transition, and keep this tick's values for the next."""
    loss, trace, old, new = record["loss"], record["loss_trace"], record["value"], scratch["value"]
    cumulant, now, before = scratch["cumulant"], scratch["answer"], record["answer"]
    q, own, gamma = record["loss_gain"], scratch["own_share"], np.float32(discount)
    carried = np.float32(kept * discount * min(rho, 1.0))
    for k in range(n_experts):
        for i in range(n):
            e = flushed((ONE - own[i]) * (before[i] - old[k, i]))
            stand_in = now[i] + own[i] * (new[k, i] - now[i])
            d, u = flushed(cumulant[i] + gamma * stand_in - (old[k, i] + e)), trace[k, i] + e
            moved = u + d * (q[i] + ONE)
            total = np.float32(kept) * loss[k, i] + np.float32(rho) * (e * e + d * (u + moved))
            learning = cumulant[i] == cumulant[i]
            loss[k, i] = pick(learning, clipped(total, TINY, LARGEST_SUM), loss[k, i])
            trace[k, i], old[k, i] = pick(learning, flushed(carried * moved), ZERO), new[k, i]
    for i in range(n):
        q[i] = pick(cumulant[i] == cumulant[i], carried * gamma * (q[i] + ONE), ZERO)


@part
def weigh(
    rule: Array, record: Array, scratch: Array, n: int, count: int, n_experts: int, halves: int
) -> None:
    """Set the weights of the questions that are learning. `count` of the `n` are real."""
    loss, weight, new = record["loss"], record["weight"], scratch["error"]
    least, total = scratch["floor"], scratch["ceiling"]
    negligible = np.float32(10.0 ** (-60 / max(halves, 6)))  # its power is still a normal number
    for i in range(n):
        least[i], total[i] = LARGEST_SUM, ZERO
    for k in range(n_experts):
        for i in range(n if rule["used"][k] else 0):
            least[i] = min(least[i], loss[k, i])
    for k in range(n_experts):
        votes = np.int32(_FIXED_POINT)
        for i in range(count):
            vote = np.int32(within(abs(weight[k, i]), ONE) * np.float32(_FIXED_POINT))
            votes = np.int32(votes + vote)
        prior = np.float32(votes) ** np.float32(rule["pooling"]) * rule["used"][k]
        for i in range(n):
            ratio = min(least[i] / loss[k, i], ONE)
            new[k, i] = prior * _power(ratio if ratio > negligible else ZERO, halves)
            total[i] += new[k, i]
    for i in range(n):  # NaN marks a question that is not learning
        total[i] = pick(scratch["cumulant"][i] == scratch["cumulant"][i], ONE / total[i], NAN)
    for k in range(n_experts):
        for i in range(n):
            weight[k, i] = pick(total[i] == total[i], flushed(new[k, i] * total[i]), weight[k, i])


@part
def _power(x: np.float32, halves: int) -> np.float32:
    """x to the power of 0 to 31 halves, with no call or loop."""
    second = x * x
    fourth = second * pick(halves >= 8, second, ONE)  # one that is not needed must not underflow
    eighth = fourth * pick(halves >= 16, fourth, ONE)
    power = pick(halves & 1 != 0, np.sqrt(x), ONE) * pick(halves & 2 != 0, x, ONE)
    power *= pick(halves & 4 != 0, second, ONE) * pick(halves & 8 != 0, fourth, ONE)
    return power * pick(halves & 16 != 0, eighth, ONE)
