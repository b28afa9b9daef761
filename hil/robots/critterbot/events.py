"""The Critterbot's physical events, and how its sensors show that each has happened.

A check sees only what the robot's motion reveals: a brake on a wheel that is never driven, or a
very mild event, cannot be confirmed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hil.driver import Vector
from hil.rig import Disturbance, EventKind, Window
from sim_models.critterbot import calibration

WHEELS = ("wheel0", "wheel1", "wheel2")

RECENT_S = 2.0
MIN_DRIVEN_S = 0.8
MIN_VOLTAGE = 8  # below this a motor cannot turn its gears
MIN_SPEED = 3.0
STRAIN_OF_ONE, STRAIN_OF_ALL = 1.8, 1.35  # more than starts and turns give, on the model
SMOOTHER = 0.5  # of the shaking that rolling on the floor gave before
FLOOR_SHAKE_PER_SPEED = 20.0  # log: AccelZ's deviation for each count of mean wheel speed
LAMP_LAGS_S = (0.1, 0.5, 2.0)
LIGHT_FLOOR = 8.0  # about three deviations of the difference of two light readings
LIGHT_MARGIN = 0.15
TRAVEL_MARGIN = 6.0  # light goes as 1 / d^2, which alone would make this 2


def _motors(window: Window, name: str) -> NDArray[np.float64]:
    return np.array([window[f"Motor{name}{wheel}"] for wheel in range(3)])


def _recent(window: Window) -> NDArray[np.bool_]:
    times = window["time"]
    return times > times[-1] - RECENT_S if len(times) else np.zeros(0, np.bool_)


def _lasts(window: Window, samples: NDArray[np.bool_]) -> bool:
    times = window["time"]
    return len(times) > 1 and samples.sum() * np.diff(times).mean() >= MIN_DRIVEN_S


def _strain(window: Window, samples: NDArray[np.bool_], wheels: list[int]) -> float:
    """Give the wheels' voltage against what their speeds need in free running; NaN if undriven."""
    speeds, voltages = _motors(window, "Speed"), _motors(window, "Voltage")
    drag_nm = (
        calibration.GEAR_FRICTION_NM * np.sign(voltages)
        + calibration.ROLLING_DRAG_NM * speeds
        + calibration.ROLLER_DRAG_NM * (speeds - speeds.mean(axis=0))
    )
    needed = (calibration.BACK_EMF * speeds + drag_nm / calibration.TORQUE_NM)[wheels]
    driven = samples & (np.abs(voltages[wheels]) >= MIN_VOLTAGE)
    if not _lasts(window, driven.sum(axis=0) > 0):
        return math.nan
    return float(np.abs(voltages[wheels][driven]).sum() / max(np.abs(needed[driven]).sum(), 1))


def _strains(before: Window, since: Window, wheels: list[int], factor: float) -> bool:
    usual = _strain(before, np.ones(len(before["time"]), np.bool_), wheels)
    return _strain(since, _recent(since), wheels) > factor * (usual if usual > 1 else 1)


def _wheel_strains(before: Window, since: Window, disturbance: Disturbance) -> bool:
    return _strains(before, since, [WHEELS.index(disturbance.target or WHEELS[0])], STRAIN_OF_ONE)


def _robot_strains(before: Window, since: Window, _: Disturbance) -> bool:
    return _strains(before, since, [0, 1, 2], STRAIN_OF_ALL)


def _shake(window: Window, samples: NDArray[np.bool_]) -> float:
    """Give AccelZ's typical step for each count of wheel speed; NaN if the wheels hardly turn."""
    speed = np.abs(_motors(window, "Speed")).mean(axis=0)
    rolling = samples & (speed >= MIN_SPEED)
    if not _lasts(window, rolling):
        return math.nan
    accel = window["AccelZ"][rolling]
    # Shaking in step with the ticks hides from the differences, and shows as an offset from 1 g.
    shake = max(np.abs(np.diff(accel)).mean(), np.abs(accel - calibration.ACCEL_PER_G).mean())
    return float(shake / speed[rolling].mean())


def _runs_smoothly(before: Window, since: Window, _: Disturbance) -> bool:
    usual = _shake(before, np.ones(len(before["time"]), np.bool_))
    usual = FLOOR_SHAKE_PER_SPEED if math.isnan(usual) else min(usual, FLOOR_SHAKE_PER_SPEED)
    return _shake(since, _recent(since)) < SMOOTHER * usual


def _light_changes(before: Window, since: Window) -> tuple[NDArray[np.complex128], Vector]:
    """Give recent changes in the lamp's light, and how much of each the robot's travel explains.

    A change is a logarithm: its real part is brightness, and its imaginary part bearing.
    """
    names = ("time", "RotationVel", *(f"Light{i}" for i in range(4)))
    both = {name: np.concatenate([before[name], since[name]]) for name in names}
    speeds = np.hstack([_motors(before, "Speed"), _motors(since, "Speed")])
    times = both["time"]
    steps_s = np.diff(times, prepend=times[:1])
    yaw_rad_s = (both["RotationVel"] - calibration.GYRO_BIAS) / calibration.GYRO_PER_RAD_S
    light = both["Light0"] - both["Light2"] + 1j * (both["Light1"] - both["Light3"])
    brightness = np.abs(light) + LIGHT_FLOOR
    bearing = np.angle(light) + np.cumsum(yaw_rad_s * steps_s)
    m_s_per_speed = calibration.WHEEL_RAD_S_PER_SPEED * calibration.WHEEL_RADIUS_M
    distance_m = np.sqrt(calibration.LAMP_LIGHT_M2 / brightness)
    travel = np.cumsum(np.abs(speeds).max(axis=0) * m_s_per_speed * steps_s / distance_m)

    now = np.tile(np.arange(len(before["time"]), len(times)), len(LAMP_LAGS_S))
    lags_s = np.repeat(LAMP_LAGS_S, len(since["time"]))
    then = np.minimum(np.searchsorted(times, times[now] - lags_s), np.maximum(now - 1, 0))
    turn = np.angle(np.exp(1j * (bearing[now] - bearing[then])))
    noise = 2 * LIGHT_FLOOR / np.maximum(brightness[now], brightness[then])
    explained = TRAVEL_MARGIN * (travel[now] - travel[then]) + noise + LIGHT_MARGIN
    return np.log(brightness[now] / brightness[then]) + 1j * turn, explained


def _lamp_moved(before: Window, since: Window, _: Disturbance) -> bool:
    changes, explained = _light_changes(before, since)
    return bool((np.abs(changes) > explained).any())


def _lamp_dimmed(before: Window, since: Window, _: Disturbance) -> bool:
    changes, explained = _light_changes(before, since)
    return bool((-changes.real > explained).any())


EVENTS = {
    "stall": EventKind(
        "Brake {target} (severity {severity}; 1 stops it dead). Keep fingers clear of the rollers.",
        "Take the brake off {target}.",
        _wheel_strains,
        WHEELS,
    ),
    "trap": EventKind(
        "Hold the robot's body back, wheels on the floor (severity {severity}; 1 holds it fast).",
        "Let go of the robot.",
        _robot_strains,
    ),
    "suspend": EventKind(
        "Lift the robot by its body (severity {severity}; 1 lifts its wheels clear).",
        "Lower the robot to the floor, where it was.",
        _runs_smoothly,
    ),
    "floor": EventKind(
        "Put the robot on carpet (severity {severity}; 1 is deep pile).",
        "Put the robot back on the bare floor.",
        _robot_strains,
    ),
    "move_lamp": EventKind(
        "Move the lamp briskly toward the opposite corner (severity {severity}; 1 is all the way).",
        "Put the lamp back in its corner.",
        _lamp_moved,
        lasts=False,
    ),
    "dim_lamp": EventKind(
        "Dim the lamp in one step (severity {severity}; 1 is off).",
        "Turn the lamp back up.",
        _lamp_dimmed,
        lasts=False,
    ),
}
