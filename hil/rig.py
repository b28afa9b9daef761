"""The rig contract: what is done to the robot from outside."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from hil.driver import Vector

BEFORE_S = 10.0  # the readings before an event, against which it is sensed

Window = Mapping[str, Vector]
"""Recent values of each channel, oldest first, with their times under "time"."""


@dataclass(frozen=True, slots=True)
class Disturbance:
    """One occurrence of a physical event. `severity` runs from 0 (nothing) to 1 (all of it)."""

    kind: str
    target: str | None = None
    severity: float = 1.0

    def filled(self, text: str) -> str:
        """Fill in {target} and {severity}. Other braces, as in JSON, stay as they are."""
        fields = {"target": self.target or "", "severity": f"{self.severity:g}"}
        return re.sub(r"\{(target|severity)\}", lambda found: fields[found[1]], text)


@dataclass(frozen=True)
class EventKind:
    """A physical event that a robot supports.

    `begin` and `end` are an operator's instructions, with {target} and {severity} filled in.
    `sensed(before, since, disturbance)` says whether the sensors show that it has happened,
    from a window that ends at the request and one that starts there. If it `lasts`, that holds
    only while the event is in force, so later windows show whether it has ended.
    """

    begin: str
    end: str
    sensed: Callable[[Window, Window, Disturbance], bool]
    targets: tuple[str, ...] = ()  # the first is the default
    lasts: bool = True


Done = Callable[[], bool]
"""Polled once a tick, and never blocks: true once carried out; raises `BenchError` on failure."""


class Rig(Protocol):
    """Physics, an operator or a fixture. Disturbances may overlap."""

    def check(self, kind: str) -> None:
        """Raise `InputError`, before the robot moves, if nobody can carry out this kind."""

    def begin(self, disturbance: Disturbance) -> Done: ...

    def end(self, disturbance: Disturbance) -> Done: ...

    def release(self) -> None:
        """End all that is still in force. Called whatever ends the run."""


@runtime_checkable
class OwnEvents(Protocol):
    """A real driver that carries out some events over the wire, in place of the rig."""

    @property
    def own_events(self) -> Mapping[str, Callable[[Disturbance], bool]]:
        """For each such kind, a function that is polled once a tick until it returns true."""
