"""The benches that run on the wall clock: a real robot, or an emulator in its place."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hil.benches.bench import Bench
from hil.benches.lock import identity, locked
from hil.benches.parent import ended_with_parent
from hil.benches.rigs.hardware import make_rig
from hil.benches.rigs.physics import PhysicsRig
from hil.benchfile import read_bench_file
from hil.driver import Driver
from hil.emulators import registry
from hil.emulators.device import Emulation
from hil.emulators.process import Emulator
from hil.emulators.remote import connected
from hil.errors import RobotMissingError
from hil.files import checked
from hil.results.provenance import Device
from hil.rig import Disturbance, Done, OwnEvents, Rig
from hil.robot import Robot


@contextlib.contextmanager
def emulated_bench(robot: Robot, world: Mapping[str, Any], seed: int) -> Iterator[Bench]:
    """Start an emulator, and give the real driver for it. It ends with the block."""
    if robot.emulate is None or robot.connect is None:
        raise RobotMissingError(f"robot {robot.name!r} has no emulator")
    with Emulator(robot, Emulation(dict(world), seed)) as emulator:
        driver = robot.connect(emulator.settings)
        with contextlib.closing(driver):
            rig = _with_own_events(PhysicsRig(emulator.disturb), driver)
            yield Bench("emulated", driver, rig, True, device="emulator")


@contextlib.contextmanager
def file_bench(path: Path, robot: Robot) -> Iterator[Bench]:
    """Wait for the bench's lock, and hold it until the block ends and the driver is closed.

    The file is locked for its rig's sake, and the port because another file may name it too.
    Nobody can lay hands on an emulator, so it carries out events itself unless the file has a rig.
    """
    bench = read_bench_file(path)
    driver = bench.driver(robot)
    with checked(path, "rig"):
        rig = make_rig(bench.rig, robot, path.parent)
    with contextlib.ExitStack() as stack:
        stack.enter_context(ended_with_parent())
        names = filter(None, (str(path), bench.port(robot)))
        for name in {identity(name): name for name in names}.values():
            stack.enter_context(locked(name))
        stack.callback(driver.close)
        address = _emulator_at(bench.port(robot))
        if address and not bench.rig and os.access(address, os.W_OK):
            rig = PhysicsRig(stack.enter_context(connected(address)).disturb)
        device: Device = "emulator" if address else "hardware"
        rig = _with_own_events(rig, driver)
        yield Bench(str(path), driver, rig, True, device=device, remarks=bench.notes)


def _emulator_at(port: str | None) -> Path | None:
    """Give the socket of the emulator on this machine that has this port, if there is one."""
    sockets = {identity(name): address for name, address in registry.running().items()}
    return None if port is None else sockets.get(identity(port))


def _with_own_events(rig: Rig, driver: Driver) -> Rig:
    return _SharedRig(rig, driver.own_events) if isinstance(driver, OwnEvents) else rig


class _SharedRig:
    """Gives the driver the events that are done over the wire, such as reviving a servo."""

    def __init__(self, rig: Rig, own_events: Mapping[str, Callable[[Disturbance], bool]]) -> None:
        self._rig, self._own_events = rig, own_events

    def check(self, kind: str) -> None:
        if kind not in self._own_events:
            self._rig.check(kind)

    def begin(self, disturbance: Disturbance) -> Done:
        if carry_out := self._own_events.get(disturbance.kind):
            return lambda: carry_out(disturbance)
        return self._rig.begin(disturbance)

    def end(self, disturbance: Disturbance) -> Done:
        if disturbance.kind in self._own_events:
            return lambda: True
        return self._rig.end(disturbance)

    def release(self) -> None:
        self._rig.release()
