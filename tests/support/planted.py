"""Learners and behaviours with planted faults, and a toy scenario to stress them in."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import learner
from support import toy

ENV = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}  # for a command
SCENARIO = """
robot = "support.toy:ROBOT"
rate = "10 Hz"
duration = "90 s"
behaviour = "support.planted:Brittle"

[[features]]
channels = "slope"
joint = "rising"
tilings = 4

[signals]
rising = { value = "wave > 0", range = [0, 1] }

[[questions]]
name = "next"
signal = "wave"
gamma = 0

[learner]
method = "support.planted:Timid"
step_size = 0.5

[[events]]
do = "noisy"
target = "flat"
at = "10 s"
duration = "5 s"

[[events]]
do = "muffle"
at = "30 s"
severity = 0.5

[[events]]
do = "late"
target = "motor"
at = "50 s"

[adaptation]
window = "5 s"
baseline = "10 s"

[budgets]
"recovery.muffle" = { max = "LIMIT" }
"tick.compute.p99" = { max = "1 s" }

[stress.ranges]
"events.muffle.severity" = [0.1, 0.9]
"events.muffle.at" = ["25 s", "35 s"]
"events.noisy.severity" = [0, 1]
"world.period_s" = [2.1, 6.1]
"behaviour.drive" = [-1, 1]
"""
RARELY_BROKEN, OFTEN_BROKEN, NEVER_BROKEN = "30 s", "10 s", "90 s"


def write(folder, limit, extra=""):
    path = folder / "planted.scenario.toml"
    path.write_text(SCENARIO.replace("LIMIT", limit) + extra)
    return path


class Timid:
    """Takes a large error for a sensor's fault, and stops learning: the larger, the longer.

    It stops for longer still if the signal is slow, in which case it has seen fewer cycles.
    """

    def __init__(self, n_features, questions, alpha, lam):
        self.horde = learner.Horde(n_features, questions, alpha, lam)
        self.signal, self.ticks, self.crossings = questions[0].signal, 0, 1
        self.predicted, self.last, self.shock_at, self.shock = 0.5, 0.5, None, 0.0

    def step(self, active, signals, learn=True):
        now, self.ticks = signals[self.signal], self.ticks + 1
        error = abs(now - self.predicted)
        if self.ticks < 240:
            self.crossings += (now - 0.5) * (self.last - 0.5) < 0
        elif self.shock_at or error > 0.08:
            self.shock_at, self.shock = self.shock_at or self.ticks, max(self.shock, error)
            learn &= self.ticks > self.shock_at + 15_000 * self.shock**2 / self.crossings
        predictions = self.horde.step(active, signals, learn=learn)
        self.predicted, self.last = float(predictions[0]), now
        return predictions

    def reset(self):
        self.horde.reset()


class Brittle(toy.Steady):
    """Goes wrong at 2 s, in the way that `fault` says, if `drive` is above 0.5."""

    def __init__(self, setup, drive: float = 0.5, fault: str = "", nap_s: float = 0.0):
        super().__init__(setup, drive, nap_s)
        self.fault = fault if drive > 0.5 else ""

    def decide(self, tick):
        if self.fault and tick.time_s >= 2:
            print("what a behaviour prints does no harm")
            if self.fault == "raise":
                raise RuntimeError(f"a drive of {self.drive} is too much")
            if self.fault == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600)
        return np.array(super().decide(tick))


def same(campaign, other):
    return campaign.model_dump(exclude={"tested"}) == other.model_dump(exclude={"tested"})
