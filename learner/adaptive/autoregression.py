"""The autoregression expert: ridge regression of the return on the signal's own past.

With f the inputs and P the value of persistence, it answers P + w . f. No return is waited for:
G - P is the discounted sum of P's later TD errors d, so a trace gathers it, as in LSTD(1).

    z = gamma z + f        b += d z        A += f f'        (A + ridge diag(h m + f^2)) w = b

m is the mean of f^2 so far. The present f^2 stands beside it so that an input larger than all
before it, as when a joint first moves, is not extrapolated with weights that were fitted to noise.
"""

import numpy as np

from learner.adaptive.record import (
    LARGEST_SUM,
    LARGEST_VALUE,
    N_INPUTS,
    N_PAIRS,
    ONE,
    TINY,
    ZERO,
    flushed,
    pick,
    within,
)
from learner.adaptive.settings import AUTOREGRESSION, PERSISTENCE
from learner.jit import Array, part

_K, _J = np.tril_indices(N_INPUTS)


@part
def gather(rule: Array, record: Array, scratch: Array, n: int, discount: float, rho: float) -> None:
    """Add the last tick's inputs, and the TD error that followed, to the sums."""
    f, z, b, a = record["inputs"], record["z"], record["b"], record["A"]
    cumulant, new, old = scratch["cumulant"], scratch["value"], record["value"]
    kept, gamma = np.float32(1 - 1 / rule["memory"]), np.float32(discount)
    carried = kept * np.float32(discount * min(rho, 1.0))
    for i in range(n):
        learning = cumulant[i] == cumulant[i]
        keep, ratio = pick(learning, kept, ONE), pick(learning, np.float32(rho), ZERO)
        error = ratio * flushed(cumulant[i] + gamma * new[PERSISTENCE, i] - old[PERSISTENCE, i])
        for k in range(N_INPUTS):
            trace = z[k, i] + f[k, i]
            b[k, i] = within(keep * b[k, i] + (error * trace + TINY), LARGEST_SUM)
            z[k, i] = pick(learning, flushed(carried * trace), ZERO)
        for pair in range(N_PAIRS):
            a[pair, i] = keep * a[pair, i] + (ratio * f[_K[pair], i] * f[_J[pair], i] + TINY)


@part
def solve(rule: Array, record: Array, scratch: Array, n: int, ticks: float) -> None:
    """Set w by Gaussian elimination, for all the questions side by side."""
    m, y, w = scratch["M"], scratch["y"], record["w"]
    ridge, h = np.float32(rule["ridge"]), np.float32(ticks)
    for i in range(n):
        for pair in range(N_PAIRS):
            m[pair, i] = record["A"][pair, i]
        for k in range(N_INPUTS):
            y[k, i] = record["b"][k, i]
        # The compiler works on many questions at once only if no loop is left inside this one.
        share = h / max(record["count"][i] - ONE, ONE)
        _eliminate(record, scratch, i, ridge, share, 0)
        _eliminate(record, scratch, i, ridge, share, 1)
        _eliminate(record, scratch, i, ridge, share, 2)
        _eliminate(record, scratch, i, ridge, share, 3)
        _eliminate(record, scratch, i, ridge, share, 4)
        for back in range(N_PAIRS):
            pair = N_PAIRS - 1 - back
            k, j = _K[pair], _J[pair]
            y[j, i] = y[j, i] * m[pair, i] if j == k else y[j, i] - m[pair, i] * y[k, i]
        learning = scratch["cumulant"][i] == scratch["cumulant"][i]
        for k in range(N_INPUTS):
            w[k, i] = pick(learning, within(flushed(y[k, i]), LARGEST_VALUE), w[k, i])


@part
def _eliminate(
    record: Array, scratch: Array, i: int, ridge: np.float32, share: np.float32, c: int
) -> None:
    """Add column c's ridge, and take it out of the later rows. M[c, c] becomes 1 / the pivot."""
    m, y, f = scratch["M"], scratch["y"], record["inputs"][c, i]
    added = ridge * (share * (record["A"][_pair(c, c), i] + f * f) + f * f) + TINY
    inverse = m[_pair(c, c), i] = ONE / (max(m[_pair(c, c), i], ZERO) + added)
    for pair in range(N_PAIRS):
        k, j = _K[pair], _J[pair]
        if j > c:
            m[pair, i] -= m[_pair(k, c), i] * inverse * m[_pair(j, c), i]
        elif j == c < k:
            y[k, i] -= m[pair, i] * inverse * y[c, i]


@part
def predict(record: Array, scratch: Array, n: int) -> None:
    f, w, value = record["inputs"], record["w"], scratch["value"]
    for i in range(n):
        lead = ZERO
        for k in range(N_INPUTS):
            lead += w[k, i] * f[k, i]
        value[AUTOREGRESSION, i] = value[PERSISTENCE, i] + lead


@part
def _pair(k: int, j: int) -> int:
    """Where A[k, j] is, for j <= k."""
    return k * (k + 1) // 2 + j
