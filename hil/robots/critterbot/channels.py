"""The Critterbot's channels and actions, and the one way from a status to channel values.

Channels hold what the robot's original host program reports, two quirks included, because the
TCP protocol and every real log carry nothing else. The simulated and serial drivers have the
firmware's own readings, and call `as_reported` before `channel_values`.
"""

import math

import numpy as np

from hil.driver import Channel, Vector
from sim_models.critterbot import status
from sim_models.critterbot.status import Status


def _group(
    name: str, suffixes: str, first: int, unit: str, low: int, high: int, stride: int = 1
) -> dict[Channel, int]:
    return {
        Channel(name + suffix, unit, low, high): first + stride * position
        for position, suffix in enumerate(suffixes)
    }


def _motors(name: str, field: int, unit: str, low: int, high: int) -> dict[Channel, int]:
    return _group(name, "012", status.MOTORS + field, unit, low, high, status.MOTOR_FIELDS)


# Ranges are the wire's, or a working range where the wire's is many times wider than any reading.
_SENSORS = {
    **_group("IRDistance", "0123456789", status.IR_DISTANCE, "count", 0, 255),
    **_group("Light", "0123", status.LIGHT, "count", 0, status.ADC_MAX),
    **_group("IRLight", "01234567", status.IR_LIGHT, "count", 0, 255),
    **_group("Thermal", "01234567", status.THERMAL, "K/50", 14500, 15100),
    Channel("RotationVel", "count", -512, 511): status.GYRO,
    **_group("Mag", "XYZ", status.MAG, "count", 0, status.ADC_MAX),
    **_group("Accel", "XYZ", status.ACCEL, "g/1024", -2048, 2047),
    **_motors("MotorSpeed", status.SPEED, "count", -40, 40),
    **_motors("MotorVoltage", status.VOLTAGE, "count", -127, 127),
    **_motors("MotorCurrent", status.CURRENT, "count", 0, 127),
    **_motors("MotorTemperature", status.TEMPERATURE, "count", 40, 175),
    Channel("OverheatingFlag", "flag", 0, 1): status.OVERHEATED,
}
_POSITIONS = np.array([*_SENSORS.values(), 0, 0, 0])  # the last action takes the last three places

CHANNELS = (
    *_SENSORS,
    *(Channel(f"LastAction{i}", "count", -status.MAX_COMMAND, status.MAX_COMMAND) for i in "012"),
)
ACTIONS = (
    Channel("mode", "mode", status.WHEEL_SPEEDS, status.VOLTAGES),
    *(Channel(f"a{i}", "count", -status.MAX_COMMAND, status.MAX_COMMAND) for i in "012"),
)

_LIT = "max(Light0, Light1, Light2, Light3) > 20"
NEVER_STILL = {
    **dict.fromkeys(("Accel?", "Mag?", "RotationVel", "Thermal?"), ""),
    **{f"IRDistance{i}": f"IRDistance{i} < 255" for i in range(10)},
    **{f"Light{i}": f"Light{i} < 1000 and {_LIT}" for i in range(4)},
    **{f"IRLight{i}": f"IRLight{i} < 255 and {_LIT}" for i in range(8)},
}
"""Noise keeps these readings changing, unless they are saturated or the room is dark."""

RESPONDS = {
    "the drive": (
        "max(abs(a0), abs(a1), abs(a2)) >= 5 and not OverheatingFlag",
        "max(abs(MotorVoltage0), abs(MotorVoltage1), abs(MotorVoltage2))",
    )
}
"""Commands get no reply, so only the voltages show that they arrive. Under 5 may round to none."""

Command = tuple[int, int, int, int]
"""Mode, a0, a1 and a2, as they go on the wire."""

STILL: Command = (status.WHEEL_SPEEDS, 0, 0, 0)
NO_VOLTAGE: Command = (status.VOLTAGES, 0, 0, 0)

# The three motors' readings in a status.
VOLTAGES = slice(status.MOTORS + status.VOLTAGE, status.ACCEL, status.MOTOR_FIELDS)
TEMPERATURES = slice(status.MOTORS + status.TEMPERATURE, status.ACCEL, status.MOTOR_FIELDS)

_LIMITS: dict[float, int] = {
    status.WHEEL_SPEEDS: status.MAX_WHEEL_SPEED,
    status.X_Y_THETA: status.MAX_COMMAND,
    status.VOLTAGES: status.MAX_COMMAND,
}
_ADC = np.arange(status.ADC_MAX + 1)
_REPORTED = (
    _ADC - status.GYRO_ZERO,
    *[(_ADC >> 2) | (_ADC & 3)] * 10,  # IR distance: the host ORs the low bits in, unshifted
    *[_ADC % 256] * 8,  # IR light: the frame has no room for the top two bits
)
# One look-up converts them all, since they stand together in a status.
_CONVERTED = slice(status.GYRO, status.LIGHT)
_TABLE, _ROWS = np.concatenate(_REPORTED), np.arange(len(_REPORTED)) * len(_ADC)


def clamp(action: Vector) -> Command:
    """Round and limit an action. An unknown mode or a value that is not finite gives `STILL`."""
    mode, a0, a1, a2 = action.tolist()
    limit = _LIMITS.get(mode)
    if limit is None or not (math.isfinite(a0) and math.isfinite(a1) and math.isfinite(a2)):
        return STILL
    if not (-limit <= a0 <= limit and -limit <= a1 <= limit and -limit <= a2 <= limit):
        a0, a1, a2 = (min(max(value, -limit), limit) for value in (a0, a1, a2))
    return int(mode), round(a0), round(a1), round(a2)


def as_reported(raw: Status) -> Status:
    """Turn the firmware's readings into those of the original host, in the same positions."""
    reported = raw.copy()
    reported[_CONVERTED] = _TABLE[raw[_CONVERTED] + _ROWS]
    return reported


def channel_values(reported: Status, last_sent: Command) -> Vector:
    """Give a new array with one value for each of `CHANNELS`."""
    values: Vector = reported[_POSITIONS].astype(np.float64)
    _, values[-3], values[-2], values[-1] = last_sent
    return values
