"""What can be done to a servo robot from outside, and how its own sensors show it.

Each check starts from the torque that a servo gives: its load, less what its speed takes. That is
compared with what the robot's weight and friction needed before the event.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hil.driver import Vector
from hil.rig import Disturbance, EventKind, Window
from hil.robots.servo_robot.description import Description
from sim_models.servo_robot.parameters import Parameters
from sim_models.servo_robot.skeleton import Skeleton

MOVING_RAD_S = 0.05
BLOCK_EXCESS = 0.12  # a load that no pose or start-up explains, with a margin over the models'
PAYLOAD_SHARE = 0.5  # of the load that the payload should add
LEAST_EXCESS = 0.04  # below this, a change of load is within what dry friction hides
BASELINE_S = 1.0
SUSTAINED_S = 0.25  # longer than the surge of a start or a reversal
RECENT_S = 6.0
LOOK_BACK_S, MOST_ROWS = 15.0, 400
PRIOR_TICKS = 2.0  # the weight of the model against the readings from before, in fitting them
SLOPE_PRIOR = 0.05  # the same for the slope of drive against speed, in (rad/s)^2
ROLLING_RAD_S = 0.5
SETTLED_S, STEADY_S = 0.25, 0.55
LEAST_STRETCHES = 4
DRAG_CHANGE = 0.05  # of a rolling wheel's resistance, gears included
DRAG_DEVIATIONS = 3.0  # of that resistance, as it varied before


class Sensing:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._parameters = Parameters.of(description)
        self._baseline: tuple[Window, dict[int, Vector]] | None = None

    @cached_property
    def _skeleton(self) -> Skeleton:
        return Skeleton(self._description)

    def blocked(self, before: Window, since: Window, disturbance: Disturbance) -> bool:
        """The servo strains. A joint that nobody drives cannot show that it is blocked."""
        description = self._description
        targets = description.wheels if disturbance.kind == "stall" else description.names
        recent = _recent(since, LOOK_BACK_S)
        joint = description.names.index(disturbance.target or targets[0])
        excess = self._excess(before, recent, [joint])[0][0]
        return _sustained(recent["time"], np.abs(excess) > BLOCK_EXCESS)

    def laden(self, before: Window, since: Window, disturbance: Disturbance) -> bool:
        """The joint on which the payload has most leverage lifts more than its pose needed."""
        recent, joints = _recent(since, LOOK_BACK_S), list(range(len(self._description.joints)))
        excess, per_kg = self._excess(before, recent, joints)
        expected = per_kg * disturbance.severity * self._parameters.event_payload_kg
        joint = int(np.argmax(np.abs(expected).mean(axis=1)))
        if np.abs(expected[joint]).max() < LEAST_EXCESS / 2 and self._description.wheels:
            return self.dragged(before, since, disturbance)
        needed = np.maximum(PAYLOAD_SHARE * np.abs(expected[joint]), LEAST_EXCESS)
        return _sustained(recent["time"], excess[joint] * np.sign(expected[joint]) > needed)

    def driving(self, before: Window, since: Window, disturbance: Disturbance) -> bool:
        """A limp servo reads no load at all. So does one that is idle and carries nothing."""
        return bool(np.any(since[f"{disturbance.target or self._description.names[0]}_load"]))

    def dragged(self, before: Window, since: Window, disturbance: Disturbance) -> bool:
        """The wheels need more torque to roll than they did, or they strain and hardly roll."""
        if self._drag_change(before, since) > 1:
            return True
        wheels = self._description.wheels
        return any(self.blocked(before, since, Disturbance("stall", wheel)) for wheel in wheels)

    def lifted(self, before: Window, since: Window, disturbance: Disturbance) -> bool:
        """The wheels need less torque to roll than they did."""
        return self._drag_change(before, since) < -1

    def _torque(self, window: Window, name: str) -> Vector:
        """Give a servo's torque beyond viscous friction, as a share of its stall torque."""
        volts = np.maximum(window[f"{name}_voltage"], 1.0)
        spent = window[f"{name}_speed"] / self._description.motor.free_rad_s(1.0)
        return np.asarray((window[f"{name}_load"] * volts - spent) / self._parameters.supply_v)

    def _drag_change(self, before: Window, since: Window) -> float:
        """Give the rise in the drive that the wheels need to roll, in units of the least that
        counts. It is 0 unless they rolled steadily, both before and lately."""
        (speeds, drives), (new_speeds, new_drives) = map(self._rolling, (before, _recent(since)))
        if not len(speeds) or not len(new_speeds):
            return 0.0
        # A line through the drives, whose slope stays the motor's if the speeds are all alike.
        slope = 1 / self._description.motor.free_rad_s(self._parameters.supply_v)
        apart = speeds - speeds.mean()
        slope += apart @ (drives - slope * speeds) / (apart @ apart + SLOPE_PRIOR)
        usual = drives - slope * speeds
        least = max(DRAG_CHANGE * abs(usual.mean()), DRAG_DEVIATIONS * usual.std(), 1e-6)
        return float((np.mean(new_drives - slope * new_speeds) - usual.mean()) / least)

    def _rolling(self, window: Window) -> tuple[Vector, Vector]:
        """Give the sizes of speed and load, for each stretch in which a wheel rolled steadily.

        A speed is the slope of the angles, which is finer than the speed readings.
        """
        times, found = window["time"], []
        slack = max(1.5 * self._description.motor.speed_step_rad_s, MOVING_RAD_S)
        earlier = np.searchsorted(times, times - SETTLED_S).clip(max=len(times) - 1)
        for name in self._description.wheels:
            speed, load = window[f"{name}_speed"], window[f"{name}_load"]
            turned = np.unwrap(window[f"{name}_angle"])
            steady = (abs(speed - speed[earlier]) <= slack) & (abs(speed) > ROLLING_RAD_S)
            for first, last in _stretches(times, steady, STEADY_S):
                at = slice(first, last)  # its last tick may have begun to slow down
                apart_s = times[at] - times[at].mean()
                if apart_s.any():
                    slope = apart_s @ turned[at] / (apart_s @ apart_s)
                    found.append((abs(slope), load[at].mean() * np.sign(slope)))
        speeds, drives = np.reshape(found if len(found) >= LEAST_STRETCHES else [], (-1, 2)).T
        return speeds, drives

    def _terms(self, window: Window) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give what may explain each joint's torque, as joints x ticks x (weight, friction, speed),
        and the torque that each kilogram at the tool adds."""
        description = self._description
        angles, speeds = (
            np.array([window[f"{name}_{reading}"] for name in description.names])
            for reading in ("angle", "speed")
        )
        stall_nm = description.motor.stall_nm(self._parameters.supply_v)
        own_nm, per_kg_nm = self._skeleton.holding_nm(angles.T)
        friction_nm = description.motor.friction_nm * np.sign(speeds) * (abs(speeds) > MOVING_RAD_S)
        free_rad_s = description.motor.free_rad_s(self._parameters.supply_v)
        terms = np.stack([own_nm.T / stall_nm, friction_nm / stall_nm, speeds / free_rad_s], axis=2)
        return terms, per_kg_nm.T / stall_nm

    def _excess(self, before: Window, since: Window, joints: list[int]) -> tuple[Vector, Vector]:
        """Give these joints' torque beyond what they needed before, and that of a kilogram."""
        if self._baseline is None or self._baseline[0] is not before:
            self._baseline = (before, self._fit(before))
        terms, per_kg = self._terms(since)
        names, factors = self._description.names, self._baseline[1]
        excess = [self._torque(since, names[at]) - terms[at] @ factors[at] for at in joints]
        return np.array(excess), per_kg[joints]

    def _fit(self, before: Window) -> dict[int, Vector]:
        """Scale each term to the readings by least squares, so that a real robot need not be just
        like its URDF. A term that the readings say little about keeps the model's value."""
        names, model = self._description.names, np.array([1.0, 1.0, 0.0])
        if not len(before["time"]) or np.ptp(before["time"]) < BASELINE_S:
            return dict.fromkeys(range(len(names)), model)
        prior = PRIOR_TICKS * LEAST_EXCESS**2 * np.eye(len(model))
        factors = {}
        for at, terms in enumerate(self._terms(before)[0]):
            missed = self._torque(before, names[at]) - terms @ model
            factors[at] = model + np.linalg.solve(terms.T @ terms + prior, terms.T @ missed)
        return factors


def _recent(window: Window, span_s: float = RECENT_S) -> Window:
    """Give the last seconds alone, so that a check costs the same however long it has waited."""
    times = window["time"]
    start = np.searchsorted(times, times[-1] - span_s) if len(times) else 0
    stride = 1 + (len(times) - start) // MOST_ROWS
    return {name: values[start::stride] for name, values in window.items()}


def _stretches(time_s: Vector, holds: NDArray[np.bool_], least_s: float) -> NDArray[np.intp]:
    """Give the first and last tick of each stretch in which something holds for so long."""
    ends = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2) - (0, 1)
    return np.asarray(ends[time_s[ends[:, 1]] - time_s[ends[:, 0]] >= least_s])


def _sustained(time_s: Vector, holds: NDArray[np.bool_]) -> bool:
    return len(_stretches(time_s, holds, SUSTAINED_S)) > 0


def events_of(description: Description) -> dict[str, EventKind]:
    sensing, joints, wheels = Sensing(description), description.names, description.wheels
    grams = round(1000 * Parameters.of(description).event_payload_kg)
    events = {
        "block": EventKind(
            "Clamp the {target} joint, keeping fingers clear (severity {severity}; 1 is rigid).",
            "Free the {target} joint.",
            sensing.blocked,
            joints,
        ),
        "payload": EventKind(
            f"Fix a weight to the {'hand' if wheels != joints else 'body'} "
            f"(severity {{severity}}; 1 is {grams} g).",
            "Take the weight off.",
            sensing.laden,
        ),
        "revive": EventKind(  # the driver does this itself, over the wire
            "Bring back the {target} joint's servo after an overload.",
            "Leave the {target} joint as it is.",
            sensing.driving,
            joints,
            lasts=False,
        ),
    }
    if wheels:
        events["stall"] = EventKind(
            "Brake {target} (severity {severity}; 1 stops it dead). Keep fingers clear.",
            "Take the brake off {target}.",
            sensing.blocked,
            wheels,
        )
    if wheels and description.free_base:
        events["trap"] = EventKind(
            "Hold the robot back, wheels on the floor (severity {severity}; 1 holds it fast).",
            "Let go of the robot.",
            sensing.dragged,
        )
        events["suspend"] = EventKind(
            "Lift the robot by its body (severity {severity}; 1 lifts its wheels clear).",
            "Lower the robot to the floor, where it was.",
            sensing.lifted,
        )
        events["floor"] = EventKind(
            "Put the robot on carpet (severity {severity}; 1 is deep pile).",
            "Put the robot back on the bare floor.",
            sensing.dragged,
        )
    return events
