"""Two motors with no physics, whose loads follow their speeds until one is jammed."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

import hil
from hil.robot import Motors
from support.toy import Toy

SIDES = ("left", "right")
CHANNELS = (
    *(hil.Channel(f"{side}_{kind}", "", -1, 1) for side in SIDES for kind in ("speed", "load")),
    hil.Channel("hot", "flag", 0, 1),
)
ACTIONS = tuple(hil.Channel(side, "", -1, 1) for side in SIDES)
REST_S = 20


class Winch(Toy):
    """It can rest, with a brake that holds its loads high, and be wired `crossed`.

    If it is `sticky`, a jam that has been freed goes on.
    """

    channels, actions = CHANNELS, ACTIONS

    def __init__(self, world, seed=0, gui=False):
        super().__init__({}, seed)
        self.rests_at_s, self.crossed = world.get("rests_at_s", math.inf), world.get("crossed", 0)
        self.sticky = world.get("sticky", False)
        self.speeds, self.drag = np.zeros(2), np.ones(2)

    def observe(self, now_s):
        hot = self.rests_at_s <= now_s < self.rests_at_s + REST_S
        speeds = self.speeds * (not hot)
        loads = 0.4 * speeds * self.drag + 0.5 * hot
        values = np.column_stack([speeds, loads]).ravel() + self.rng.normal(0, 0.01, 4)
        return hil.Observation(now_s, np.append(values, hot), np.zeros(5, bool))

    def act(self, action):
        self.speeds = np.array(action)
        return self.speeds

    def disturb(self, in_force):
        if not self.sticky:
            self.drag[:] = 1
        for each in in_force:
            self.drag[SIDES.index(each.target) ^ self.crossed] += 2 * each.severity


def commands(time_s):
    return [0.5 + 0.2 * math.sin(time_s), 0.5 + 0.2 * math.sin(0.7 * time_s)]


class Waving:
    heard: ClassVar = {}  # the alarms, by time

    def __init__(self, setup, left_from_s: float = 0.0):
        self.left_from_s = left_from_s

    def decide(self, tick):
        if tick.alarms:
            self.heard[tick.time_s] = tick.alarms
        left, right = commands(tick.time_s)
        return [left * (tick.time_s >= self.left_from_s), right]


UNDECLARED = hil.Robot(
    name="winch",
    channels=CHANNELS,
    actions=ACTIONS,
    simulate=Winch,
    events={"jam": hil.EventKind("Jam {target}.", "Free {target}.", lambda *_: True, SIDES)},
)
ROBOT = replace(UNDECLARED, motors=Motors(resting="hot"))


def _jammed(before, since, disturbance):
    load, speed = (since[f"{disturbance.target}_{kind}"].sum() for kind in ("load", "speed"))
    return load > 0.8 * speed


CHECKED = replace(ROBOT, events={"jam": replace(ROBOT.events["jam"], sensed=_jammed)})

SCENARIO = hil.Scenario(
    robot="support.winch:ROBOT",
    rate="10 Hz",
    duration="140 s",
    behaviour="support.winch:Waving",
    features=[{"channels": "right_speed"}],
    questions=[{"name": "pull", "signal": "right_load", "gamma": 0}],
)
