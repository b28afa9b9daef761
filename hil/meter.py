"""The meter contract: how a run is turned into metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel

from hil.exhibits import Plot, Table
from hil.scenario.events import Occurrence
from hil.scenario.schema import Budget
from hil.setup import Setup
from hil.trace import Trace

if TYPE_CHECKING:  # it loads numba, which reading a result does not need
    from hil.prediction.answers import Answers

LEVEL, COMMON = "own_level.", "at_common_level."
"""A metric that is measured against the learner's own accuracy has two more, with these before its
name: that accuracy, and its value against one that is the same for every learner."""


@dataclass(frozen=True)
class Metric:
    """`unit` is "s", "fraction", any other word, or empty for a plain number.

    On a bench that lacks what it `needs`, a budget on it is skipped, with that reason.
    """

    name: str
    unit: str = ""
    needs: Literal["wall clock", "simulator"] | None = None
    timing: bool = False  # it measures the machine's speed, so it differs when a run is repeated
    better: Literal["lower", "higher"] | None = None  # None if it is no measure of quality
    event: str | None = None  # the name of the event whose effect it measures
    # The time to recover from that event's start, or from its end; whether or how far the error
    # rose; or the time until an alarm.
    role: Literal["recovery", "recovery from end", "disturbance", "peak", "detection"] | None = None
    accuracy: bool = False  # it measures the predictions, so a budget on it judges accuracy
    default: Budget | None = None  # of a health check: it holds unless the scenario has another


@dataclass
class Findings:
    """A declared metric that is left out, or is not finite, fails its budget."""

    metrics: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # why a metric has no value
    exhibits: list[Plot | Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # shown with the verdict


class Incident(BaseModel):
    """An actuator shut down, or the behaviour asked for an action that is not a number."""

    kind: Literal["shutdown", "action"]
    name: str  # of the actuator or the action
    cause: str
    at_s: float


@dataclass(frozen=True)
class Evidence:
    """All that a run leaves. A replay leaves the same, so meters use nothing else.

    `rerun(overrides)` makes a paired run with the same seed. It is None except on `sim`.
    """

    setup: Setup
    trace: Trace
    events: Sequence[Occurrence]
    answers: "Answers"  # the questions, their scores, and the watched ones' returns
    bench: str
    wall_clock: bool
    link: Mapping[str, int]
    digest: str  # of the observations and actions
    rerun: Callable[[Mapping[str, Any]], "Evidence"] | None
    incidents: Sequence[Incident] = ()
    unfinished: str = ""  # how the run, or the recorded one that it repeats, ended early
    foreign: bool = False  # the readings are from another program's log, where gaps are normal


@runtime_checkable
class Meter(Protocol):
    """Made before the run as `Name(setup, **params)`, like a behaviour."""

    @property
    def metrics(self) -> Sequence[Metric]:
        """All that it will measure, so that a mistyped budget is refused before the run."""

    def measure(self, evidence: Evidence) -> Findings: ...
