"""What the harness needs to know of a kind of robot."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hil.driver import Channel, Driver, Vector
from hil.emulators.device import Device, Emulation
from hil.rig import Disturbance, EventKind

NeverStill = Sequence[str] | Mapping[str, str]
"""Channels, or each with the condition under which it is never still: "" for always, or else an
expression over channels and actions, such as `abs(drive) > 0.2`."""


class Truth(Protocol):
    @property
    def truth_names(self) -> tuple[str, ...]: ...

    def truth(self) -> Vector:
        """Give the state at the last observation. It is recorded, and reaches no behaviour."""


class Simulation(Driver, Truth, Protocol):
    """A driver for a model, with the ways in that only a model has."""

    def disturb(self, in_force: Sequence[Disturbance]) -> None:
        """Make exactly these disturbances act on the physics from now on."""

    def picture(self, width: int, height: int) -> NDArray[np.uint8]:
        """Render the world as RGB rows, with no display."""


@dataclass(frozen=True)
class Finding:
    """The outcome of one check of a bench. One that has a `fix` failed."""

    check: str
    detail: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Readings:
    """What a robot once sent and was told. Each array has a row for each tick."""

    rate_hz: float
    slots: NDArray[np.int64]  # the ticks' numbers, rising; one that is missing marks a gap
    values: Vector
    stale: NDArray[np.bool_]
    actions: Vector
    notes: Sequence[str] = ()
    channels: tuple[Channel, ...] = ()  # those that it has values of, if not all the robot's


@dataclass(frozen=True)
class LogFormat:
    """A kind of log that a robot's own software writes, and that serves as a recording of it.

    `read(path, rate_hz, units)` reads at that rate or, given None, at the log's own. `units` is
    one of the format's `units`, or None if the user named none.
    """

    name: str  # as in "FILE is a log of the rover"
    matches: Callable[[Path], bool]  # by a quick look
    read: Callable[[Path, float | None, str | None], Readings]
    scenario: str  # whose questions `hil replay` asks unless it is given another
    units: tuple[str, ...] = ()  # those that a log may be in, if it does not say
    settings: Mapping[str, Any] = field(default_factory=dict)  # of `robot`, such as its control
    world: Mapping[str, Any] = field(default_factory=dict)  # in which `hil fit` plays such a log


@dataclass(frozen=True)
class Uncertain:
    """A number in `[world]` that differs from one real robot to the next."""

    key: str  # dotted, within `[world]`
    value: float  # the model's default
    low: float  # the plausible range; one that is above zero is searched in logarithms
    high: float
    channels: tuple[str, ...] = ()  # if it acts on little but these, a fit is quicker
    detail: bool = False  # one part's difference from the rest, fitted only on clear evidence


def _no_keys(*_: object) -> Mapping[str, Any]:
    return {}


@dataclass(frozen=True)
class Fitting:
    """What `hil fit` may change, and what it compares. All keys are dotted, within `[world]`.

    `start(readings)` gives the keys that start the model as the robot was at one tick, from each
    channel's value by name. `measure(columns)` gives keys that can be read off a recording with
    no search, from each channel's and action's values by name; they join the fitted ones.
    `held(columns, rate_hz)` marks the ticks at which something outside held the robot back. They
    are not fitted, and the disturbances in `hold` do the same to the model meanwhile.
    """

    parameters: tuple[Uncertain, ...]
    channels: tuple[str, ...]  # those that the actions alone decide, wherever the robot stands
    world: Mapping[str, Any] = field(default_factory=dict)  # while fitting, such as no noise
    start: Callable[[Mapping[str, float]], Mapping[str, Any]] = _no_keys
    measure: Callable[[Mapping[str, Vector]], Mapping[str, Any]] = _no_keys
    held: Callable[[Mapping[str, Vector], float], NDArray[np.bool_]] | None = None
    hold: tuple[Disturbance, ...] = ()
    unscored: tuple[str, ...] = ()  # channels too steady for an error over their deviation
    smoothing_s: float = 0.0  # errors are averaged over this long, if the readings shake
    goals: Mapping[str, str] = field(default_factory=dict)  # the action that a channel follows


@dataclass(frozen=True)
class Motors:
    """Which channels tell how a robot moves, and what that takes. Each is a name or a pattern.

    The alarm learns the `efforts` from the `speeds` and `poses`, and sounds when they stop fitting.
    An inertial channel that should follow from the speeds, such as a gyro's, counts as an effort.
    """

    efforts: tuple[str, ...] = ("*load*", "*current*", "*torque*", "*effort*", "*gyro*")
    speeds: tuple[str, ...] = ("*speed*", "*velocity*")
    poses: tuple[str, ...] = ("*angle*",)  # on which gravity's load depends
    resting: str | None = None  # a flag that is set while the robot has cut its own drive
    # The channels of each event's target, where they are not named as in TARGET_load.
    parts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Robot:
    """A kind of robot. A scenario names a built-in one, or `module:NAME`.

    `simulate(world, seed, gui)` makes a model, unopened, from the scenario's `[world]` table.
    `connect(settings)` makes a real driver, unopened, from the robot's table in a bench file.
    Both check their table with a pydantic model and let its `ValidationError` through.
    `emulate(emulation)` makes the robot's end of the wire. It is called by name in another
    process, so it must be a module's own function or class, or a `partial` of one with texts.
    `diagnose(settings, tick_s)` checks a bench for `hil doctor`, and moves nothing.
    `never_still` has the names or patterns of the channels whose readings keep changing as long as
    their sensors work. It may be a function of the scenario's `[world]` table.
    `responds` has two expressions for an actuator, over channels and actions: one that holds while
    it is driven, and one that holds while it shows that it is.
    """

    name: str
    channels: tuple[Channel, ...]
    actions: tuple[Channel, ...]
    simulate: Callable[[Mapping[str, Any], int, bool], Simulation] | None = None
    connect: Callable[[Mapping[str, Any]], Driver] | None = None
    events: Mapping[str, EventKind] = field(default_factory=dict)
    outline: tuple[tuple[float, float], ...] = ()  # of the arena, drawn round the truth's x and y
    emulate: Callable[[Emulation], Device] | None = None
    diagnose: Callable[[Mapping[str, Any], float | None], Iterable[Finding]] | None = None
    cool: str | None = None  # an expression: the motors are fit for the next run of a campaign
    logs: tuple[LogFormat, ...] = ()
    never_still: NeverStill | Callable[[Mapping[str, Any]], NeverStill] = ()
    fitting: Fitting | None = None
    motors: Motors = Motors()
    responds: Mapping[str, tuple[str, str]] = field(default_factory=dict)
