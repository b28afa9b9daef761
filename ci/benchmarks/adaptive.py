"""The adaptive method beside its simple rivals, and without each expert: error, recovery, time."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import hil
from ci.benchmarks import streams
from ci.benchmarks.figure import Figure
from learner import Horde, Question, Scorer
from learner.adaptive.settings import EXPERTS

DATA = streams.REAL_LOG.parent
GAMMAS = (0, 0.8, 0.95, 0.9875)
SENSORS = [{"signal": "*", "gamma": list(GAMMAS)}]
NEXTING_SEED = 600  # not used in tuning
RECOVERY_SEEDS = (110, 111, 112)
# The median NMSRE of release 0.1.0's `adaptive` at each discount, on the same streams.
RELEASED = {
    "logs/finger_joints.csv": (0.004097, 0.07532, 0.6252, 4.287),
    "logs/px4_attitude.csv": (0.0009701, 0.06757, 0.6025, 1.461),
    "logs/px4_sensor_combined.csv": (0.121, 0.1052, 0.2415, 1.004),
    "logs/tb3_savetxt.csv": (3.504e-07, 0.0001036, 0.002579, 0.03438),
    "logs/ur_rtde.csv": (1.113, 1.374, 3.806, np.nan),
    "logs/z1_joints.csv": (0.0003348, 0.001982, 0.01444, 0.06113),
    "logs/lerobot_g1": (0.005522, 0.05671, 0.5342, 85.88),
    "servo-oscillation.jsonl": (0.04743, 0.03671, 0.168, 1.045),
    "wandering.crtrlog": (0.07121, 0.1769, 0.6161, 2.652),
    "nexting": (0.03838, 0.04617, 0.07541, 0.1567),
}


class Tap(streams.Stream):
    """A stream that may have gaps."""

    def reset(self):
        if self.ticks:
            self.ticks.append(None)


class Simple:
    """Persistence, or the running mean."""

    def __init__(self, questions, mean):
        self._signals = [question.signal for question in questions]
        self._ticks = np.array([1 / (1 - question.gamma) for question in questions])
        self._mean, self._level, self._count = mean, 0.0, 0

    def step(self, active, signals):
        now = signals[self._signals]
        self._count += np.isfinite(now)
        rate = 1 / np.maximum(self._count, 1) if self._mean else 1
        self._level += rate * np.nan_to_num(now - self._level)
        return self._ticks * self._level

    def reset(self):
        """A gap changes neither."""


def tapped(run, **overrides) -> Tap:
    run(overrides={"learner.method": f"{__name__}:Tap", "budgets": {}} | overrides)
    stream = streams.Stream.last_fed
    return replace(stream, questions=[q for q in stream.questions if "feature " not in q.name])


def medians(stream, learner) -> np.ndarray:
    """The median NMSRE at each discount; NaN where the stream is too short for one."""
    scorer = Scorer(stream.questions, len(stream.ticks))
    for tick in stream.ticks:
        if tick:
            scorer.add(tick[1], learner.step(*tick))
        else:
            learner.reset()
            scorer.gap()
    nmsre, gammas = scorer.scores().nmsre, np.array([q.gamma for q in stream.questions])
    with warnings.catch_warnings(action="ignore"):
        return np.array([np.nanmedian(nmsre[gammas == gamma]) for gamma in GAMMAS])


def geometric(ratios) -> float:
    return float(np.exp(np.nanmean(np.log(ratios))))


def named() -> Iterator[tuple[str, Tap]]:
    for name in RELEASED:
        if name != "nexting" and (path := DATA / name).exists():
            run = hil.replay if path == streams.REAL_LOG else hil.learn
            yield name, tapped(partial(run, path), **({"time_unit": "us"} if "px4" in name else {}))
    run = partial(hil.run, "nexting", seed=NEXTING_SEED, duration="30 min")
    yield "nexting", tapped(run, questions=SENSORS, meters=[])


def accuracy() -> Iterator[Figure]:
    against_released, ablations = [], {name: [] for name in EXPERTS}
    for name, stream in named():
        own = medians(stream, stream.horde(method="adaptive"))
        simple = [Simple(stream.questions, mean) for mean in (False, True)]
        persistence, mean, td = (medians(stream, each) for each in (*simple, stream.horde()))
        best = np.min([persistence, mean, td], axis=0)
        detail = (
            f"NMSRE {' '.join(f'{value:.2g}' for value in own)}; on average "
            f"{geometric(own / best):.2f}x, {geometric(own / persistence):.2f}x persistence"
        )
        title = f"{name}: worst scale against the best simple rival"
        yield Figure(title, np.nanmax(own / best), at_most=1.1, detail=detail)
        ratios, is_log = own / RELEASED[name], name.startswith("logs/")
        against_released += list(ratios) * is_log
        limit = None if is_log else 0.85
        yield Figure(f"{name}: against release 0.1.0", geometric(ratios), at_most=limit)
        for expert, found in ablations.items():
            found.append(medians(stream, stream.horde(method="adaptive", without=expert)) / own)
    if against_released:
        yield Figure(
            "all of logs/ against release 0.1.0", geometric(against_released), at_most=0.45
        )
    for expert, found in ablations.items():
        detail = f"at most {max(map(geometric, found)):.2f}x on one log"
        yield Figure(f"error without the expert {expert}", geometric(found), detail=detail)


def recovery() -> Iterator[Figure]:
    """Each method must regain 1.5 times its own earlier error, so adaptive has further to go."""
    for scenario, event in (("stall", "stall"), ("suspension", "suspend")):
        own_s, td_s = (_recovery_s(scenario, event, method) for method in ("adaptive", "td"))
        detail = f"{own_s:.1f} s against {td_s:.1f} s"
        yield Figure(f"recovery against td, {scenario}", own_s / td_s, detail=detail)


def _recovery_s(scenario, event, method) -> float:
    """Give the median over the seeds, with a recovery that never came as the longest."""
    result = hil.run(scenario, seeds=RECOVERY_SEEDS, overrides={"learner.method": method})
    times_s = np.array(result.spreads.get(f"recovery.{event}", [None]), np.float64)
    return np.median(np.where(np.isnan(times_s), np.inf, times_s))


def _mean_steps(hordes: list[Horde], ticks) -> np.ndarray:
    rounds = [
        [streams.seconds(horde.step, ticks).mean() for horde in hordes]
        for _ in range(streams.ROUNDS)
    ]
    return np.median(rounds, axis=0)


def cost() -> Iterator[Figure]:
    for name, stream in streams.named().items():
        hordes = [stream.horde(method=method, threads=1) for method in ("adaptive", "td")]
        own_s, td_s = _mean_steps(hordes, stream.ticks)
        detail = f"{own_s * 1e6:.0f} us against {td_s * 1e6:.0f} us"
        yield Figure(f"step against td, {name}", own_s / td_s, at_most=4, detail=detail)
    stream, counts = streams.simulated(), (64, 512)
    asked = [[Question(i, gamma) for gamma in GAMMAS for i in range(count)] for count in counts]
    hordes = [replace(stream, questions=each).horde(method="adaptive", threads=1) for each in asked]
    few_s, many_s = _mean_steps(hordes, stream.ticks[:600])
    detail = f"{many_s * 1e6:.0f} us against {few_s * 1e6:.0f} us"
    yield Figure("step for 512 signals against 64", many_s / few_s, at_most=8, detail=detail)


def measure() -> Iterator[Figure]:
    yield from cost()
    yield from accuracy()
    yield from recovery()
