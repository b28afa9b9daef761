"""What a scenario says. A scenario file holds exactly these tables."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_serializer,
    model_validator,
)

from hil.files import Model, folded, spelling
from hil.scenario import catalog, robot_key
from hil.scenario.events import AdaptationSettings, AlarmSettings, Event
from hil.scenario.seeds import Gate, Seeds, Share
from hil.units import Hertz, Seconds

MAX_RATE_HZ = 10_000
MAX_TICKS = 100_000_000
PAPER_DISCOUNTS = (0.0, 0.8, 0.95, 0.9875)
ACTION_METHODS = ("gq", "greedy-gq")
GREEDY = "greedy"
HEALTH = "health."  # begins the name of each health check
OF_ANY_LEARNER = (
    *("learning", "freeze_at", "pause_when", "ignore_policies", "broken"),
    *("load", "save"),
)
"""The keys of `[learner]` that the harness acts on, and that another `use` therefore keeps."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


Text = Annotated[str, BeforeValidator(_text)]
"""A channel or an expression; a bare number is an expression too."""
Names = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Discounts = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(_listed)]


def _use(value: Any) -> Any:
    table = {"use": value} if isinstance(value, str) else value
    if not isinstance(table, Mapping):
        return table
    key = spelling("use", map(str, table))
    if not isinstance(table.get(key), str):
        raise ValueError('needs `use = "module:name"`')
    return {"use" if name == key else name: each for name, each in table.items()}


Use = Annotated[dict[str, Any], BeforeValidator(_use)]
"""`"module:name"`, or a table with that under `use` and the parameters beside it."""


class Tiles(Model):
    """Tilings for each of `channels` (names or patterns), alone or jointly with others."""

    channels: Names
    bins: int = Field(default=8, ge=1, le=1_000_000)
    tilings: int = Field(default=4, ge=1, le=1024)
    skip: int | None = Field(default=None, ge=0)  # pairs channel i with i + 1 + `skip`, wrapping
    joint: Names = ()  # channels that every one of these tilings also covers
    ranges: dict[str, tuple[float, float]] = {}  # by name or pattern, in place of declared ranges


Features = Annotated[
    Annotated[tuple[Tiles, ...], Tag("[tiles]")] | Annotated[Use, Tag("[use]")],
    Discriminator(lambda value: "[tiles]" if isinstance(value, list | tuple) else "[use]"),
]
"""Tables of tilings, or a function of the set-up that returns them."""


def _signal(value: Any) -> Any:
    return {"value": value} if isinstance(value, str | int | float) else value


class Signal(Model):
    """A channel computed from the others. Only one with a range can be tiled."""

    value: Text
    unit: str = ""
    range: tuple[float, float] | None = None


class Choices(Model):
    """The behaviour's discrete choices, over which target policies are stated."""

    names: Names = ()
    actions: dict[str, tuple[float, ...]] = {}  # in place of `names`, with what each one sends
    taken: Text = "choice"  # the number of the one made since the last tick, or -1
    probability: Text = "probability"  # with which the behaviour made it
    excursion: Text | None = None  # the policy followed, by number; `excursion` if that exists

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or tuple(self.actions)

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        if bool(self.names) == bool(self.actions):
            raise ValueError("needs either `names` or `actions`")
        if len({*self.labels, GREEDY}) <= len(self.labels):
            raise ValueError(f"names must differ from each other, and from {GREEDY!r}")
        return self


class Questions(Model):
    """One question for each signal, discount and policy. Those with a `name` are watched.

    A `*` in the name stands for what the `*` in the signal matched. With no signal, the name is it.
    """

    name: str | None = None
    signal: Names = ()  # channels, patterns such as "Light*", or expressions
    feature_bits: int = Field(default=0, ge=0)  # as many features, drawn at random, as signals
    among: tuple[Annotated[int, Field(ge=0)], ...] = ()  # the features to draw from; all by default
    gamma: Discounts = Field(default=PAPER_DISCOUNTS, min_length=1)
    continuation: Text | None = None  # multiplies gamma on each tick; 0 ends the question
    outcome: Text | None = None
    policy: Names = ()  # choices, policies, patterns of them, or "greedy"; none is the behaviour
    interest: Text | None = None
    group: str | None = None  # its questions get NMSRE metrics of their own

    @model_validator(mode="before")
    @classmethod
    def _named_by_pattern(cls, table: Any) -> Any:
        if not isinstance(table, Mapping) or spelling("signal", map(str, table)):
            return table
        name = table.get(spelling("name", map(str, table)))
        return {**table, "signal": name} if isinstance(name, str) and "*" in name else table

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.signal and not self.feature_bits and self.outcome is None:
            raise ValueError("needs a `signal`, an `outcome` or `feature_bits`")
        if self.among and not self.feature_bits:
            raise ValueError("`among` needs `feature_bits`, the number to draw from it")
        if 1 in self.gamma and self.continuation is None:
            raise ValueError("gamma must be below 1, unless a `continuation` ends the question")
        return self


class LearnerSettings(Model):
    """The `[learner]` table. Under `use`, every key that is not the harness's is an option."""

    use: str | None = None  # "module:Class", in place of the built-in learner
    method: str = "td"  # the built-in learner's rule: one of its own, or "module:Class"
    step_size: float = Field(default=0.1, ge=0)  # alpha times the number of active features
    lam: float = Field(default=0.9, ge=0, le=1)
    options: dict[str, Any] = {}  # further keywords for the method, such as `beta`, or for `use`
    learning: bool = True
    freeze_at: Seconds | None = None
    pause_when: Text | None = None
    ignore_policies: bool = False  # a control: every importance ratio is 1
    broken: Literal["blind", "persistence", "mean"] | None = None  # controls too
    load: str | None = None  # a checkpoint to start from
    save: bool = False  # a checkpoint, in the run's folder

    @model_validator(mode="before")
    @classmethod
    def _options_beside_use(cls, table: Any) -> Any:
        table = {"use": table} if isinstance(table, str) else table
        if not isinstance(table, Mapping) or (use := spelling("use", table)) is None:
            return table
        if not table[use]:
            return {key: value for key, value in table.items() if key != use}
        if spelling("method", table):
            raise ValueError(
                "`method` is the built-in learner's, and `use` names another learner; "
                "give an option of that name as `options.method`"
            )
        own = {k: v for k, v in table.items() if not spelling(k, ("use", *OF_ANY_LEARNER))}
        options = own.pop(spelling("options", own) or "", {})
        kept = {
            key: value for key, value in table.items() if spelling(key, ("use", *OF_ANY_LEARNER))
        }
        if isinstance(options, dict):
            options = options | {spelling(k, options) or k: v for k, v in own.items()}
        return kept | {"options": options}

    @field_validator("method")
    @classmethod
    def _any_case(cls, method: str) -> str:
        return method if ":" in method else method.lower()

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        unused = ("method", "step_size", "lam") if self.use else ()
        return {key: value for key, value in dump(self).items() if key not in unused}

    @property
    def about_actions(self) -> bool:
        return self.method in ACTION_METHODS

    def learns_at(self, time_s: float) -> bool:
        return self.learning and (self.freeze_at is None or time_s < self.freeze_at)


class Budget(Model):
    """Limits on the metric of the same name, with its unit where it has one."""

    min: Text | None = None
    max: Text | None = None
    seeds: Share | None = None  # for how many it must hold; None is every one

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a budget needs `min` or `max`")
        return self


def is_health_check(name: str) -> bool:
    return folded(name).startswith(HEALTH)


class Scenario(Model):
    name: str = "scenario"
    description: str = ""
    robot: Annotated[str | dict[str, Any], BeforeValidator(robot_key.normal)]
    rate: Hertz = Field(gt=0, le=MAX_RATE_HZ)
    duration: Seconds = Field(gt=0)
    seed: int = Field(default=0, ge=0)
    seeds: Seeds | None = None
    world: dict[str, Any] = {}
    behaviour: Use
    signals: dict[str, Annotated[Signal, BeforeValidator(_signal)]] = {}
    choices: Choices | None = None
    policies: dict[str, dict[str, float | str]] = {}  # each choice's weight, or an expression
    features: Features | None = None  # None: every channel of the robot, tiled alone
    questions: tuple[Questions, ...] | None = None  # None: every channel at the paper's discounts
    learner: LearnerSettings = Field(default_factory=LearnerSettings)
    events: tuple[Event, ...] = ()
    adaptation: AdaptationSettings = Field(default_factory=AdaptationSettings)
    surprise: AlarmSettings = Field(default_factory=AlarmSettings)
    meters: Annotated[tuple[Use, ...], BeforeValidator(_listed)] = ()
    budgets: dict[str, Budget] = {}
    unchecked: tuple[str, ...] = Field(default=(), exclude=True)  # health checks set to `false`
    gate: Gate | None = None
    stress: dict[str, Any] = {}
    origin: str | None = None  # the file that this was shrunk from, beside which its modules are
    source: Path | None = Field(default=None, exclude=True)  # the file, set on loading

    @model_validator(mode="before")
    @classmethod
    def _without_dropped_budgets(cls, table: Any) -> Any:
        key = spelling("budgets", map(str, table)) if isinstance(table, Mapping) else None
        if key is None or not isinstance(table[key], Mapping):
            return table
        kept = {name: each for name, each in table[key].items() if each is not False}
        off = [name for name in table[key] if name not in kept and is_health_check(str(name))]
        return {"unchecked": off, **table, key: kept}

    @model_validator(mode="after")
    def _has_ticks(self) -> Self:
        if not 1 <= self.duration * self.rate <= MAX_TICKS:
            raise ValueError(
                f"duration: {self.duration:g} s at {self.rate:g} Hz is not 1 to {MAX_TICKS:,} ticks"
            )
        return self

    @model_validator(mode="after")
    def _has_choices(self) -> Self:
        named = self.policies or any(table.policy for table in self.questions or ())
        if not self.choices and (named or self.learner.about_actions):
            raise ValueError("choices: missing; target policies and GQ need this table")
        for name in self.policies:
            if self.choices and name in (*self.choices.labels, GREEDY):
                raise ValueError(f"policies.{name}: there is already a policy of this name")
        return self

    @property
    def ticks(self) -> int:
        return round(self.duration * self.rate)

    @property
    def all_seeds(self) -> list[int]:
        seeds = self.seeds or 1
        return list(range(self.seed, self.seed + seeds) if isinstance(seeds, int) else seeds)

    @property
    def file(self) -> Path | None:
        """The file as its author wrote it: for a shrunk failure, the one that it came from."""
        if self.source is None:
            return None
        origin = self.source.resolve().parent / (self.origin or "")
        return origin.resolve() if origin.is_file() else self.source.resolve()

    @property
    def folders(self) -> tuple[Path, ...]:
        """Where its modules and files are: beside it, then beside each file that it extends."""
        files = catalog.lineage(self.file) if self.file else ()
        return tuple(dict.fromkeys(path.resolve().parent for path in files))

    def locate(self, name: str) -> Path:
        """Find a file that the scenario names, in its `folders` or else in the working folder."""
        path = Path(name).expanduser()
        return next(filter(Path.exists, (folder / path for folder in self.folders)), path)

    @property
    def label(self) -> str:
        """How an error names this scenario."""
        return str(self.source or self.name)

    def table(self) -> dict[str, Any]:
        """Give the content of a file that says the same, with nothing left to inherit."""
        table = self.model_dump(mode="json", exclude_none=True, by_alias=True)
        table["budgets"] |= dict.fromkeys(self.unchecked, False)
        return table
