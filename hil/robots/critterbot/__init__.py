"""The Critterbot: three omni wheels and 53 channels."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hil.driver import Driver
from hil.emulators.device import Device, Emulation
from hil.files import has_suffix, spelling
from hil.robot import Finding, LogFormat, Motors, Readings, Robot, Simulation
from hil.robots.critterbot.channels import ACTIONS, CHANNELS, NEVER_STILL, RESPONDS
from hil.robots.critterbot.events import EVENTS
from hil.robots.critterbot.fitting import FITTING
from sim_models.critterbot.pen import CORNERS_M


def _simulate(world: Mapping[str, Any], seed: int, gui: bool) -> Simulation:
    from hil.robots.critterbot.simulated import SimulatedCritterbot, world_of

    return SimulatedCritterbot(world_of(world), seed, gui)


def _connect(table: Mapping[str, Any]) -> Driver:
    from hil.robots.critterbot.stream import CritterbotSettings
    from hil.robots.critterbot.wired import WiredCritterbot

    return WiredCritterbot(CritterbotSettings.model_validate(table))


def _emulate(emulation: Emulation) -> Device:
    from hil.robots.critterbot.emulated import EmulatedCritterbot

    return EmulatedCritterbot(emulation)


def _diagnose(table: Mapping[str, Any], tick_s: float | None) -> Iterable[Finding]:
    from hil.robots.critterbot.diagnosis import diagnose
    from hil.robots.critterbot.stream import CritterbotSettings

    return diagnose(CritterbotSettings.model_validate(table), tick_s)


def _read_log(path: Path, rate_hz: float | None, units: str | None) -> Readings:
    from hil.robots.critterbot.crtrlog import read_crtrlog

    return read_crtrlog(path, rate_hz)


def _is_log(path: Path) -> bool:
    return has_suffix(path, ".crtrlog")


def _never_still(world: Mapping[str, Any]) -> Mapping[str, str]:
    """A model with less than the real robot's noise has no such channel."""
    noise = world.get(spelling("noise", world) or "", 1)
    return {} if isinstance(noise, int | float) and noise < 1 else NEVER_STILL


ROBOT = Robot(
    name="critterbot",
    channels=CHANNELS,
    actions=ACTIONS,
    simulate=_simulate,
    connect=_connect,
    emulate=_emulate,
    diagnose=_diagnose,
    events=EVENTS,
    # The reading falls with heat: 133 in a cool room, and the drive is cut below 65.
    cool="min(MotorTemperature0, MotorTemperature1, MotorTemperature2) >= 120",
    outline=CORNERS_M,
    never_still=_never_still,
    responds=RESPONDS,
    logs=(LogFormat("a log of the Critterbot", _is_log, _read_log, "nexting"),),
    fitting=FITTING,
    motors=Motors(
        efforts=("MotorVoltage?", "MotorCurrent?", "RotationVel"),
        speeds=("MotorSpeed?",),
        resting="OverheatingFlag",
        parts={f"wheel{wheel}": (f"Motor*{wheel}",) for wheel in range(3)},
    ),
)
