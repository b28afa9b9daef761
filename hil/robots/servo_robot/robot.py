"""A description as a `Robot`. Its model, driver and emulator are imported when they are used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from hil.driver import Driver
from hil.emulators.device import Device, Emulation
from hil.errors import InputError
from hil.robot import Finding, Motors, Robot, Simulation
from hil.robots.servo_robot import lerobot
from hil.robots.servo_robot.description import Description, Joint
from hil.robots.servo_robot.events import events_of
from hil.robots.servo_robot.fitting import fitting_of

COOL_C = 45
FOLDING = "folding"  # a signal by which a behaviour tells the alarm that its poses are unusual
DRIVEN = 0.2  # a velocity in rad/s, or a goal's distance in rad, that must move a joint
NEAR_LIMIT_RAD = 0.15
TURNING_RAD_S = 0.02  # a joint that is driven and creeps more slowly than this does not respond


@dataclass(frozen=True, kw_only=True)
class ServoRobot(Robot):
    description: Description


def servo_robot(description: Description) -> ServoRobot:
    temperatures = ", ".join(f"{joint}_temperature" for joint in description.names)
    driven = {joint.name: _driven(joint, description) for joint in description.joints}
    return ServoRobot(
        description=description,
        name=description.name,
        channels=description.channels,
        actions=description.actions,
        simulate=partial(_simulate, description),
        connect=partial(_connect, description),
        emulate=partial(_emulate, description.model_dump_json()),
        diagnose=partial(_diagnose, description),
        events=events_of(description),
        cool=f"max({temperatures}, 0) <= {COOL_C}",
        fitting=fitting_of(description),
        logs=lerobot.formats(description),
        motors=Motors(resting=FOLDING),
        never_still={f"{name}_angle": condition for name, condition in driven.items()},
        responds={
            joint.name: (driven[joint.name], f"abs({joint.name}_speed) > {TURNING_RAD_S}")
            for joint in description.joints
            if joint.max_speed > DRIVEN  # a slower joint's speed may read 0
        },
    )


def description_of(robot: Robot, user: str) -> Description:
    """Give what a behaviour, named by `user`, needs to know of a robot, or refuse that robot."""
    if not isinstance(robot, ServoRobot):
        raise InputError(f"{user} is for a robot of servos from a URDF, and {robot.name} is none")
    return robot.description


def _driven(joint: Joint, description: Description) -> str:
    """Give the condition that a joint is told to go where it can, as it can away from a limit."""
    angle, asked, least = f"{joint.name}_angle", f"{joint.name}_velocity", DRIVEN
    if joint.wheel:
        return f"abs({asked}) > {least}"
    if description.control == "position":  # a loaded joint sags, short of its goal
        asked, least = f"{joint.name}_goal - {angle}", 2 * DRIVEN
    low, high = joint.low + NEAR_LIMIT_RAD, joint.high - NEAR_LIMIT_RAD
    up, down = (
        f"{asked} > {least} and {angle} < {high:.3f}",
        f"{asked} < {-least} and {angle} > {low:.3f}",
    )
    return f"({up}) or ({down})"


def _simulate(
    description: Description, world: Mapping[str, Any], seed: int, gui: bool
) -> Simulation:
    """The model has nothing random in it, so the seed is unused."""
    from hil.robots.servo_robot.simulated import SimulatedServoRobot, parameters_of

    return SimulatedServoRobot(description, parameters_of(description, world), gui)


def _connect(description: Description, table: Mapping[str, Any]) -> Driver:
    from hil.robots.servo_robot.wired import WiredServoRobot
    from hil.robots.servo_robot.wiring import Wiring

    return WiredServoRobot(Wiring(description, table))


def _emulate(description_json: str, emulation: Emulation) -> Device:
    from hil.robots.servo_robot.emulated import EmulatedServoRobot

    return EmulatedServoRobot(Description.model_validate_json(description_json), emulation)


def _diagnose(
    description: Description, table: Mapping[str, Any], tick_s: float | None
) -> Iterable[Finding]:
    from hil.robots.servo_robot.diagnosis import diagnose
    from hil.robots.servo_robot.wiring import Wiring

    return diagnose(Wiring(description, table), tick_s)
