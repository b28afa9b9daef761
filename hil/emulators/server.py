"""The emulator's loop: step the device on the wall clock, and carry its bytes."""

import contextlib
import json
import signal
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from hil import link
from hil.emulators.clients import Clients
from hil.emulators.device import Device, Emulation
from hil.emulators.line import Line, LineFaults
from hil.emulators.ports import PseudoTerminal, TcpPort
from hil.emulators.registry import registered
from hil.errors import HilError, InputError, needing_pybullet, unknown
from hil.files import checked
from hil.rig import Disturbance

MAX_CATCH_UP_S = 0.1


class Server:
    """Besides the port, it takes requests, with the method under "do" and its arguments beside it.

    If the process is held up for long, the robot's time stands still rather than leaping, so that
    a busy machine does not run out a watchdog or drive the robot into a wall.
    """

    def __init__(self, make: Callable[[Emulation], Device], emulation: Emulation) -> None:
        self._make = make
        self._begin(emulation)
        self.port = PseudoTerminal() if emulation.tcp is None else TcpPort(emulation.tcp)

    def serve(self, *, tied: bool) -> None:
        """Print the port and run until a signal or, if `tied`, the end of standard input."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or a background job would be suspended
        with (
            contextlib.closing(self),
            registered(self.port.name) as listener,
            # A run that is killed in the middle of an event must not leave it to the next.
            contextlib.closing(
                Clients(listener, self._answer, lambda: self.disturb([]))
            ) as clients,
            contextlib.suppress(BrokenPipeError),
        ):
            print(self.port.name, flush=True)
            while not (tied and clients.input_ended):
                due_s = min((self._steps + 1) * self._device.step_s, self._line.next_due_s)
                asking = clients.descriptors
                ready = link.ready(asking + self.port.descriptors, max(0.0, due_s - self._now_s()))
                self._turn([descriptor for descriptor in ready if descriptor not in asking])
                for descriptor in asking:
                    if descriptor in ready:
                        clients.serve(descriptor)

    def settings(self) -> dict[str, Any]:
        return {"port": self.port.name, **self._device.settings()}

    def state(self) -> dict[str, Any]:
        return {"time_s": self._now_s(), "damaged": self._line.damaged, **self._device.state()}

    def disturb(self, in_force: list[dict[str, Any]]) -> None:
        self._device.disturb([Disturbance(**each) for each in in_force])

    def inject(self, /, **faults: Any) -> None:
        """Make exactly these faults hold from now on."""
        of_line = {key: faults.pop(key) for key in LineFaults.model_fields if key in faults}
        line_faults = LineFaults.model_validate(of_line)
        for key in faults.keys() - set(self._device.fault_names):
            known = [*LineFaults.model_fields, *self._device.fault_names]
            raise InputError(unknown("fault", key, known))
        self._device.inject(faults)
        self._line.faults = line_faults
        if line_faults.unplugged:
            self.port.unplug()
        else:
            self.port.plug()

    def restart(self, **emulation: Any) -> None:
        """Begin again with a fresh robot, on the same port."""
        old = self._device
        self._begin(Emulation(**emulation, tcp=self._tcp))
        old.close()
        self.port.unplug()
        self.port.plug()

    def close(self) -> None:
        self.port.close()
        self._device.close()

    def _begin(self, emulation: Emulation) -> None:
        with needing_pybullet():
            self._device, self._tcp = self._make(emulation), emulation.tcp
        self._line = Line(self._device.byte_s, emulation.seed)
        self._steps, self._start_s = 0, time.monotonic()

    def _now_s(self) -> float:
        now_s = time.monotonic() - self._start_s
        excess_s = max(0.0, now_s - self._steps * self._device.step_s - MAX_CATCH_UP_S)
        self._start_s += excess_s
        return now_s - excess_s

    def _turn(self, ready: list[int]) -> None:
        device, line, port, now_s = self._device, self._line, self.port, self._now_s()
        # The host's bytes come before the steps that are due: they may have been waiting.
        for descriptor in ready:
            data = port.read(descriptor)
            if data and (line.faults.baud is None or port.runs_at(line.faults.baud)):
                heard = line.from_host(data)
                answers = device.receive(heard, self._steps * device.step_s) if heard else ()
                line.occupy(data, now_s, answered=bool(answers))
                for answer in answers:
                    line.to_host(answer.data, now_s, answer.delay_s)
        while (step_s := (self._steps + 1) * device.step_s) <= now_s:
            self._steps += 1
            line.to_host(device.step(step_s), step_s)
        if data := line.due(self._now_s()):
            port.write(data)

    def _answer(self, text: bytes) -> Mapping[str, Any]:
        methods: dict[str, Callable[..., Any]] = {
            method.__name__: method
            for method in (self.settings, self.state, self.disturb, self.inject, self.restart)
        }
        try:
            with checked("emulator"):
                request = json.loads(text)
                name = str(request.pop("do", "")) if isinstance(request, dict) else ""
                if name not in methods:
                    raise InputError(unknown("request", name, methods))
                return methods[name](**request) or {}
        except (HilError, TypeError, RecursionError) as error:
            return {"error": str(error)}
