"""A baseline: each metric's value on each seed, in a small file that can be committed."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from hil.driver import Vector
from hil.errors import InputError
from hil.files import checked, has_suffix, write_whole
from hil.results.budgets import Limit
from hil.results.result import RESULT_FILE, Result

if TYPE_CHECKING:  # it loads numba, which comparing baselines does not need
    from hil.engine.plan import Plan

SUFFIX = ".baseline.json"
DIGITS = 6
MAX_BYTES = 200_000_000

Better = Literal["lower", "higher", "unchanged"]
"""A budget with both limits wants its metric `unchanged`."""


class NoBaselineError(InputError):
    """A folder has baselines, but none of this scenario."""


class Spread(BaseModel, allow_inf_nan=False):
    unit: str = ""
    better: Better | None = None
    budgeted: bool = False
    timing: bool = False
    values: list[float | None]

    @property
    def array(self) -> Vector:
        return np.array(self.values, np.float64)


class Origin(BaseModel):
    """What a scenario is known by once its name has changed."""

    file: str = ""  # from the working folder; empty if it is elsewhere
    robot: str = ""
    behaviour: str = ""

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        scenario, file = plan.setup.scenario, ""
        if scenario.file and scenario.file.is_relative_to(Path.cwd()):
            file = scenario.file.relative_to(Path.cwd()).as_posix()
        return cls(file=file, robot=plan.robot.name, behaviour=scenario.behaviour["use"])


class Baseline(BaseModel):
    format: Literal[1] = 1
    scenario: str
    origin: Origin = Origin()
    bench: str
    learner: str = ""
    duration_s: float
    seeds: list[int] = Field(min_length=1)
    metrics: dict[str, Spread]

    @model_validator(mode="after")
    def _has_a_value_for_each_seed(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: one is listed twice")
        for name, spread in self.metrics.items():
            if len(spread.values) != len(self.seeds):
                raise ValueError(f"{name}: {len(spread.values)} values, {len(self.seeds)} seeds")
        return self

    @classmethod
    def of(cls, result: Result, plan: "Plan", also: Collection[str] = ()) -> Self:
        """Leave out the compute times that have no budget, which would change on every run.

        Those in `also` are kept as if they had one: even a compute time, and even with no value.
        """
        judged = {each.name for each in result.budgets if each.status != "skip"}
        limits = {each.metric.name: each for each in plan.limits if each.metric.name in judged}
        metrics = {}
        for name, metric in plan.metrics.items():
            if name in limits or name in also or (name in result.spreads and not metric.timing):
                values = result.spreads.get(name, [None] * len(result.seeds))
                metrics[name] = Spread(
                    unit=metric.unit,
                    better=_wanted_by(limits[name]) if name in limits else metric.better,
                    budgeted=name in limits,
                    timing=metric.timing,
                    values=[None if v is None else float(f"{v:.{DIGITS}g}") for v in values],
                )
        return cls(
            scenario=result.scenario,
            origin=Origin.of(plan),
            bench=result.bench,
            learner=result.tested.learner if result.tested else "",
            duration_s=plan.setup.scenario.duration,
            seeds=result.seeds,
            metrics=metrics,
        )

    @property
    def budgeted(self) -> list[str]:
        return [name for name, spread in self.metrics.items() if spread.budgeted]

    def on(self, seeds: list[int], name: str) -> Vector:
        positions = {seed: position for position, seed in enumerate(self.seeds)}
        return self.metrics[name].array[[positions[seed] for seed in seeds]]

    def save(self, folder: Path) -> None:
        """Write a line for each metric, so that a change reads well in a diff."""
        head = json.dumps(self.model_dump(exclude={"metrics"})).removesuffix("}")
        lines = ",\n".join(
            f"  {json.dumps(name)}: {json.dumps(spread.model_dump(exclude_defaults=True))}"
            for name, spread in self.metrics.items()
        )
        write_whole(folder / file_name(self.scenario), f'{head}, "metrics": {{\n{lines}\n}}}}\n')


def _wanted_by(limit: Limit) -> Better:
    return "lower" if limit.low == -np.inf else "higher" if limit.high == np.inf else "unchanged"


def file_name(scenario: str) -> str:
    return re.sub(r"[^\w-]+", "_", scenario)[:100] + SUFFIX


def files_in(path: Path) -> list[Path]:
    """Give the baselines that a path stands for: itself, or those in it or in its folders."""
    if path.is_file() and path.name != RESULT_FILE:
        return [path] if has_suffix(path, ".json") else []
    folder = path.parent if path.is_file() else path
    return sorted(folder.glob(f"*{SUFFIX}")) or sorted(folder.glob(f"*/*{SUFFIX}"))


def read_all(path: Path) -> dict[Path, Baseline]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not (files := files_in(path)):
        raise InputError(
            f"{path} holds no baseline. One is written by a run over seeds that reaches its end, "
            "as in `hil run SCENARIO --seeds 10`"
        )
    return {file: _read_file(file) for file in files}


def read(path: Path, scenario: str | None = None) -> Baseline:
    """Read the one baseline at `path`, or the one there of `scenario`."""
    return pick(read_all(path), path, scenario)


def pick(found: Mapping[Path, Baseline], path: Path, scenario: str | None) -> Baseline:
    """Give the one baseline of `scenario` among those that were `found` at `path`."""
    own = [file for file, each in found.items() if scenario in (None, each.scenario)]
    if not own:
        others = ", ".join(sorted({each.scenario for each in found.values()}))
        raise NoBaselineError(f"{path} has no baseline of {scenario}, only of {others}")
    if len(own) > 1:
        raise InputError(f"{path} holds {len(own)} baselines, such as {own[0]}; name one")
    return found[own[0]]


def _read_file(path: Path) -> Baseline:
    with checked(f"{path} is not a baseline"):
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
            return Baseline.model_validate_json(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(error.strerror) from None
