"""Events as a scenario states them and as they came to pass, and how they are judged."""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from hil.files import Model
from hil.units import Fraction, Seconds

MAX_EVENTS = 1000
MAX_OCCURRENCES = 10_000  # of one event
MAX_TIME_S = 1e9
CHANGE = "change"
REVIVE = "revive"  # the one physical event that mends a robot
SENSOR_FAULTS = ("stuck", "dropped", "noisy", "drifting", "late")


def _word(value: Any) -> Any:
    """Let "Move lamp" and "move-lamp" mean `move_lamp`."""
    return "_".join(value.lower().replace("-", " ").split()) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    """Let ["a", "b"] mean "a, b", as channels are listed elsewhere in a scenario."""
    words = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    return ", ".join(value) if words else value


class Event(Model):
    """Something that happens at a time, or as soon after it as a condition holds."""

    do: Annotated[str, BeforeValidator(_word)]  # a physical event, a sensor fault, or "change"
    name: str | None = None  # in metrics; `do` by default
    at: Seconds = Field(default=0.0, le=MAX_TIME_S)
    when: str | None = None  # an expression
    duration: Seconds | None = Field(default=None, gt=0, le=MAX_TIME_S)  # None: to the end
    every: Seconds | None = Field(default=None, gt=0, le=MAX_TIME_S)  # start to start, at least
    times: int | None = Field(default=None, ge=1, le=MAX_OCCURRENCES)
    target: Annotated[str | None, BeforeValidator(_listed)] = None  # a wheel, a joint or channels
    severity: Fraction = Field(default=1.0, ge=0, le=1)
    set: dict[str, Any] = {}  # keywords for the behaviour's `change`, or a fault's full size
    confirm_within: Seconds = Field(default=30.0, gt=0)  # for the sensors, on a wall clock

    @model_validator(mode="after")
    def _can_happen(self) -> Self:
        if "at" not in self.model_fields_set and self.when is None:
            raise ValueError('needs a time, as in at = "6 min", or a condition under `when`')
        if self.do == CHANGE:
            if self.duration is not None:
                raise ValueError("a change has no duration; add another that changes it back")
        elif self.occurrences > 1 and self.duration is None:
            raise ValueError("an event that repeats needs a `duration`")
        if self.occurrences > 1 and self.every is None and self.when is None:
            raise ValueError("`times` needs `every`, or a condition under `when`")
        if self.every and self.duration and self.every <= self.duration:
            raise ValueError(
                f"`every`, {self.every:g} s, must be longer than `duration`, {self.duration:g} s"
            )
        return self

    @property
    def label(self) -> str:
        return self.name or self.do

    @property
    def occurrences(self) -> int:
        """The most times that it can happen."""
        return self.times or (MAX_OCCURRENCES if self.every else 1)


_Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class AdaptationSettings(Model):
    """The `[adaptation]` table. Errors are in deviations of the question's return."""

    questions: _Names = ()  # whose error is followed; every named one by default
    window: Seconds = Field(default=10.0, gt=0)  # over which the error is averaged
    baseline: Seconds = Field(default=60.0, gt=0)  # for the errors before and after
    tolerance: float = Field(default=1.5, ge=1)  # times the error before
    good_enough: Fraction = Field(default=0.05, ge=0)  # an error so small is always recovered
    # In place of `tolerance`: a share of the best constant's error, the same for every learner.
    level: Fraction | None = Field(default=None, gt=0, le=1)


class AlarmSettings(Model):
    """The `[surprise]` table."""

    # With neither, it watches the robot's efforts or, if it has none, each named question.
    channels: _Names = ()  # that are learned from the robot's speeds and poses
    questions: _Names = ()  # whose TD errors are watched
    threshold: float = Field(default=3.0, gt=0)
    window: Seconds = Field(default=0.5, gt=0)  # of a TD error's recent mean
    baseline: Seconds = Field(default=600.0, gt=0)  # of an error's usual size
    after: Seconds = 60.0  # until then, everything is new and nothing is an alarm
    quiet: Seconds = 10.0  # that separates one alarm from the next


class Occurrence(BaseModel):
    """An event that happened. It starts and ends when the rig confirms that it has."""

    name: str
    do: str
    target: str | None = None
    severity: float = 1.0
    start_s: float
    end_s: float | None = None
    asked_s: float | None = None  # when the rig was asked to start it, if that was earlier
    end_asked_s: float | None = None
    sensed_s: float | None = None  # when the sensors bore it out, on a wall clock
    false_end_s: float | None = None  # when the rig reported an end that the sensors belied

    @property
    def sensor_fault(self) -> bool:
        return self.do in SENSOR_FAULTS

    @property
    def physical(self) -> bool:
        return not self.sensor_fault and self.do != CHANGE

    @property
    def hinders(self) -> bool:
        """Whether it could overload an actuator, or hold one still."""
        return self.physical and self.severity > 0 and self.do != REVIVE

    @property
    def span_s(self) -> tuple[float, float]:
        """From when the rig was asked to start it, to its end."""
        first_s = self.start_s if self.asked_s is None else self.asked_s
        return first_s, math.inf if self.end_s is None else self.end_s
