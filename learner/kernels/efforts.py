"""The effort model's step.

Readings are averaged into frames of about 0.1 s. Each effort y is predicted as w . x, where x has
1, each speed, its size and two fading means of it, and each pose and its square. The weights come
from recursive least squares, on frames that are `DELAY_S` old, so that an event cannot teach the
model before it is noticed. With e the error and m(.) a mean over one of `WINDOWS`:

    r = m(e) / sqrt(1 + min(doubt n m(x)' P m(x), most_doubt))     n: the window, in frames
    surprise = |r| / (unit sqrt(V (1 + youth n / N) + floor^2 + a^2 + b^2 + c^2))
    a = share m(|w . x|)        b = stiction m(s)^2        c = NEW_PACE f m(|w . x|)

P is the inverse of the sum of x x', so r is smaller for motion of which little has been seen. V
is the mean of r^2 over N earlier frames. s is 1 while the joint is still, when friction lets it
hold any small load. An effort's surprise is the greatest over the windows.

The pace is the sum of the speeds' sizes over the last window, and f is the share by which it lies
outside the range seen. A model that has seen one pace misjudges another, so f excuses an effort
that is greater at a faster pace, or less at a slower one. It is otherwise 0, since a trapped robot
is slower for more effort, and a lifted one faster for less.

While the latest pace is well below any seen, the first window leaves P out of r for an effort that
is greater than predicted. Little has been seen of such motion, but it is what a jam looks like.
"""

import math

import numpy as np

from learner.jit import Array, kernel, part

FIRST_FIT_S = 5.0  # errors are ignored until the model has learned from this much
FADING_S = (0.2, 0.8)  # of the speeds' means, which stand for acceleration and lag
PRIOR = 30.0  # P at first; readings are scaled to about -1 to 1
POSE_GAIN = 0.3  # a pose spans its whole range, and speeds a small part of theirs
MEMORY_S = 3600.0  # of the weights, so that they follow wear and a draining battery
SLIGHT = 0.02  # a joint whose motion takes less effort than this counts as still
FAMILIAR = 0.25, 0.02  # motion is judged up to this share of the range seen, plus this, beyond it
NEW_PACE = 2.0  # at a pace 5% beyond any before, an effort's usual error is 10% of it or more
SLOWED = 0.8  # of the least pace seen
BRIEF_S, SETTLING_S = 0.35, 2.0  # a longer break is followed by as long a wait, up to the second
WITHHELD_S = 30.0  # how long an alarm at the threshold stops learning; it grows with the square

_COLUMNS = ("span_s", "unit", "doubt", "most_doubt", "youth", "floor", "share", "stiction")
WINDOWS = np.array(
    [
        (1.2, 2.3, 30.0, 3.0, 10.0, 0.003, 0.038, 0.007),
        (6.5, 1.85, 10.5, 70.0, 6.0, 0.0004, 0.015, 0.008),
    ],
    [(name, "f8") for name in _COLUMNS],
)
"""A short one for sudden events, and a long one for slight ones. They were tuned together, on
simulated runs of the Critterbot and three servo robots, for a threshold of 3."""

WIRE = np.dtype([("source", "i8"), ("origin", "f8"), ("gain", "f8"), ("root", "?")])
STATE = np.dtype(
    [(name, "i8") for name in ("speeds", "poses", "frame_ticks", "resting", "tick", "frame")]
    + [(name, "f8") for name in ("frame_s", "threshold", "baseline_s", "after_s")]
    + [(name, "f8") for name in ("seen_s", "settled_s", "withheld_s", "peak")]
)
_AGE, _FITTED, _SCALED = range(3)  # frames offered for learning, in the weights, and in V


@kernel
def step(
    values: Array,
    stale: Array,
    time_s: float,
    learn: bool,
    states: Array,
    wires: Array,
    model: Array,
    variances: Array,
    paces: Array,
    seen: Array,
    counts: Array,
    frame: Array,
    work: Array,
    waiting: Array,
    surprise: Array,
) -> bool:
    """`frame` has each reading's sum and count, and how long an effort has been missing. `work`
    has x and y in its first row, and then scratch space and the windows' means.

    `waiting` is a ring of frames to learn from, as x, y and each r; one that starts with NaN is
    not to be learned.
    """
    state = states[0]
    if _gather(values, stale, state, wires, frame):
        state["frame"] += 1
        oldest = waiting[state["frame"] % len(waiting)]
        if learn and oldest[0] == 1:
            _learn(oldest, state, model, variances, seen, counts, work[1])
            _follow_pace(oldest, state, counts[_FITTED], paces)
        oldest[:] = np.nan
        driven = state["resting"] < 0 or not values[state["resting"]] > 0
        counts[_AGE] += learn and driven
        if _encode(state, wires, frame, work[0]) and driven:
            pause_s, state["seen_s"] = time_s - state["seen_s"], time_s
            if not 0 <= pause_s <= BRIEF_S + state["frame_s"]:
                state["settled_s"] = time_s + min(abs(pause_s), SETTLING_S)
                surprise[:] = np.nan
            if time_s >= state["settled_s"]:
                if counts[_FITTED] * state["frame_s"] >= FIRST_FIT_S and _is_familiar(
                    seen, work[0]
                ):
                    _judge(state, model, variances, paces, counts, work, oldest, surprise)
                for i in range(model.shape[1] * learn):
                    oldest[i] = work[0, i]
                _withhold(state, waiting, surprise)
        elif not driven or time_s - state["seen_s"] > BRIEF_S:
            surprise[:] = np.nan
        for i in range(len(surprise)):
            at = len(wires) - len(surprise) + i
            frame[2, at] = 0.0 if frame[1, at] else frame[2, at] + state["frame_s"]
            if frame[2, at] > BRIEF_S:
                surprise[i] = np.nan
    return bool(_loudest(surprise) > state["threshold"])


@part
def _gather(values: Array, stale: Array, state: Array, wires: Array, frame: Array) -> bool:
    """Add a tick's fresh readings to the frame's sums and counts, and say whether it is whole."""
    if state["tick"] == 0:
        frame[:2] = 0.0
    for i in range(len(wires)):
        source = wires[i]["source"]
        if np.isfinite(values[source]) and not (source < len(stale) and stale[source]):
            scaled = (values[source] - wires[i]["origin"]) * wires[i]["gain"]
            frame[0, i] += min(max(scaled, -2.0), 2.0)
            frame[1, i] += 1.0
    state["tick"] = (state["tick"] + 1) % state["frame_ticks"]
    return bool(state["tick"] == 0)


@part
def _encode(state: Array, wires: Array, frame: Array, row: Array) -> bool:
    """Fill x and y, unless a speed or a pose is missing. A missing effort is NaN."""
    n, inputs = state["speeds"], state["speeds"] + state["poses"]
    for i in range(inputs):
        if not frame[1, i]:
            return False
    row[0] = 1.0
    quick = 1 - math.exp(-state["frame_s"] / FADING_S[0])
    slow = 1 - math.exp(-state["frame_s"] / FADING_S[1])
    for i in range(len(wires)):
        value = frame[0, i] / frame[1, i]
        if i < n:
            row[1 + i], row[1 + inputs + i] = value, abs(value)
            at = 1 + 2 * inputs + i
            row[at] = _flushed(row[at] + quick * (value - row[at]))
            row[at + n] = _flushed(row[at + n] + slow * (value - row[at + n]))
        elif i < inputs:
            row[1 + i], row[1 + inputs + i] = POSE_GAIN * value, POSE_GAIN * value * value
        else:
            row[1 + inputs + 2 * n + i] = np.sqrt(abs(value)) if wires[i]["root"] else value
    return True


@part
def _is_familiar(seen: Array, row: Array) -> bool:
    """A robot that moves faster or further than it ever has is doing something new, not failing."""
    for i in range(seen.shape[1]):
        margin = FAMILIAR[0] * (seen[1, i] - seen[0, i]) + FAMILIAR[1]
        if not seen[0, i] - margin <= row[1 + i] <= seen[1, i] + margin:
            return False
    return True


@part
def _predict(model: Array, row: Array, out: Array) -> None:
    """Fill `out` with P x, and after it each effort's prediction."""
    out[: model.shape[1]] = 0.0
    for j in range(len(model)):
        line, x = model[j], row[j]
        for i in range(len(line)):
            out[i] += x * line[i]


@part
def _learn(
    row: Array,
    state: Array,
    model: Array,
    variances: Array,
    seen: Array,
    counts: Array,
    out: Array,
) -> None:
    """With g = P x: P -= g g' / (1 + x . g), and w += g e / (1 + x . g)."""
    d, width = model.shape
    _predict(model, row, out)
    total = 1.0
    for j in range(d):
        total += row[j] * out[j]
    for i in range(d, width):
        out[i] = out[i] - row[i] if row[i] == row[i] else 0.0
    for j in range(d):
        line, gain = model[j], out[j] / total
        for i in range(width):
            line[i] -= gain * out[i]
    counts[_FITTED] += 1
    if counts[_FITTED] % 100 == 0:
        _forget(model, math.exp(50 * state["frame_s"] / MEMORY_S))
    for i in range(seen.shape[1]):
        seen[0, i], seen[1, i] = min(seen[0, i], row[1 + i]), max(seen[1, i], row[1 + i])
    if row[width] == row[width]:
        counts[_SCALED] += 1
        # Later frames weigh more, since the model that made the first errors had seen little.
        rate = min(max(2 / (counts[_SCALED] + 1), state["frame_s"] / state["baseline_s"]), 1.0)
        for k in range(len(variances)):
            for i in range(width - d):
                if row[d + i] == row[d + i]:
                    square = row[width + k * (width - d) + i] ** 2
                    variances[k, i] = _flushed(variances[k, i] + rate * (square - variances[k, i]))


@part
def _follow_pace(row: Array, state: Array, count: float, paces: Array) -> None:
    """Keep the pace's fading mean, and after it the least and the greatest that this has been."""
    rate = min(state["frame_s"] / WINDOWS[-1]["span_s"], 1.0)
    pace = paces[0] = _flushed(paces[0] + max(rate, 1 / count) * (_pace(state, row) - paces[0]))
    if count * rate <= 1:
        paces[1] = paces[2] = pace
    paces[1], paces[2] = min(paces[1], pace), max(paces[2], pace)


@part
def _pace(state: Array, x: Array) -> float:
    total, first = 0.0, 1 + state["speeds"] + state["poses"]
    for i in range(first, first + state["speeds"]):
        total += x[i]
    return total


@part
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@part
def _forget(model: Array, factor: float) -> None:
    """Widen P, but not for an input that is already as little known as at first."""
    for j in range(len(model)):
        widen = factor if model[j, j] < PRIOR else 1.0
        for i in range(len(model)):
            model[j, i] = model[i, j] = model[j, i] * widen
        model[j, j] *= widen


@part
def _judge(
    state: Array,
    model: Array,
    variances: Array,
    paces: Array,
    counts: Array,
    work: Array,
    kept: Array,
    surprise: Array,
) -> None:
    """Move each window's means of P x, |w . x|, x, e and s, keep each r, and give the surprise."""
    d, width = model.shape
    row, now = work[0], work[1]
    _predict(model, row, now)
    for i in range(width):
        now[width + i] = row[i]
    for i in range(d, width):
        now[width + i] = row[i] - now[i] if row[i] == row[i] else 0.0
        now[i] = abs(now[i])
        now[2 * width + i - d] = _stillness(state, model[:, i], row)
    armed = counts[_SCALED] > 0 and counts[_AGE] * state["frame_s"] >= state["after_s"]
    surprise[:] = 0.0 if armed else np.nan
    pace = _pace(state, work[-1, width:])
    faster = (pace - min(max(pace, paces[1]), paces[2])) / (paces[2] + FAMILIAR[1])
    for k in range(len(WINDOWS)):
        window, first, mean = WINDOWS[k], work[2 + 2 * k], work[3 + 2 * k]
        frames = window["span_s"] / state["frame_s"]
        rate = 1 - math.exp(-2 / frames)  # two fading means in a row let less ripple through
        for i in range(len(now)):
            first[i] = _flushed(first[i] + rate * (now[i] - first[i]))
            mean[i] = _flushed(mean[i] + rate * (first[i] - mean[i]))
        leverage = _dot(mean[:d], mean[width:])
        doubt = min(max(window["doubt"] * frames * leverage, 0.0), window["most_doubt"])
        youth = 1 + window["youth"] * frames / max(counts[_SCALED], 1.0)
        slowed = k == 0 and _pace(state, first[width:]) < SLOWED * paces[1]
        for i in range(width - d):
            r = kept[width + k * (width - d) + i] = mean[width + d + i] / math.sqrt(1 + doubt)
            usual = variances[k, i] * youth + window["floor"] ** 2
            usual += (window["share"] * mean[d + i]) ** 2
            usual += (window["stiction"] * mean[2 * width + i] ** 2) ** 2
            if faster or slowed:
                harder = r * _dot(model[:, d + i], mean[width:])
                if faster * harder > 0:
                    usual += (NEW_PACE * faster * mean[d + i]) ** 2
                if slowed and harder > 0:
                    r = mean[width + d + i]
            if armed:
                surprise[i] = max(surprise[i], abs(r) / (window["unit"] * math.sqrt(usual)))


@part
def _stillness(state: Array, weights: Array, row: Array) -> float:
    """Give 1 if these speeds, kept up, would take none of this effort, and 0 if they take much."""
    n, inputs, steady = state["speeds"], state["speeds"] + state["poses"], 0.0
    for i in range(1, 1 + n):
        gain = weights[i] + weights[2 * inputs + i] + weights[2 * inputs + n + i]
        steady += gain * row[i] + weights[inputs + i] * row[inputs + i]
    return 1 / (1 + (steady / SLIGHT) ** 2)


@part
def _withhold(state: Array, waiting: Array, surprise: Array) -> None:
    """Learn nothing from an alarm or the time before it, until it has lasted long enough."""
    loudness = _loudest(surprise) / state["threshold"]
    if loudness > 1:
        state["peak"] = max(state["peak"], loudness)
        state["withheld_s"] += state["frame_s"]
        if state["withheld_s"] < min(WITHHELD_S * state["peak"] ** 2, state["baseline_s"]):
            waiting[:, 0] = np.nan
    elif state["withheld_s"] > 0:
        state["withheld_s"] -= state["frame_s"]
    else:
        state["peak"] = 0.0


@part
def _loudest(surprise: Array) -> float:
    loudest = 0.0
    for value in surprise:
        loudest = value if value > loudest else loudest
    return loudest


@part
def _flushed(value: float) -> float:
    """Cut a fading value to zero before it becomes a slow denormal."""
    return value if abs(value) > 1e-100 else 0.0
