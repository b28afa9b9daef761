"""An emulator in a process of its own, as a run or a test holds it."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any, Self

from hil.emulators.device import Emulable, Emulation
from hil.emulators.remote import Remote
from hil.errors import InputError
from hil.processes import Child

START_S = 300.0  # a first start compiles the model's kernels, perhaps on a busy machine
EXIT_S = 5.0


class Emulator(Remote):
    """Use it in a `with` block. It also ends when this process does, however that happens.

    `settings` is the table that `robot.connect` needs, and `port` the port alone.
    """

    def __init__(self, robot: Emulable, emulation: Emulation | None = None) -> None:
        if robot.emulate is None:
            raise InputError(f"robot {robot.name!r} has no emulator; use another bench")
        bound = partial(robot.emulate)
        self._arguments = [
            f"{bound.func.__module__}:{bound.func.__qualname__}",
            json.dumps(asdict(emulation or Emulation()), default=str),
            *bound.args,
        ]

    def __enter__(self) -> Self:
        # It must outlive a Ctrl-C, to hear the stop command.
        self._child = Child("hil.emulators", *self._arguments, own_session=True)
        super().__init__(self._child, self._child.last_words)
        self.process = self._child.process
        try:
            self.port = self._line(START_S)
            self.settings = self.ask("settings")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._child.end(EXIT_S)

    def state(self) -> dict[str, Any]:
        """Give the truth about the robot, and the emulator's `time_s`."""
        return self.ask("state")

    def inject(self, **faults: Any) -> None:
        """Make exactly these faults hold from now on; with none, mend everything."""
        self.ask("inject", **faults)

    def restart(self, **emulation: Any) -> None:
        """Begin again on the same port, with the `world`, `seed` and `like` given."""
        self.ask("restart", **emulation)
        self.settings = self.ask("settings")
