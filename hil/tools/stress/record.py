"""What a campaign comes to: the content of `campaign.json`, and its regression files."""

import os
import re
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field

from hil.results.provenance import Tested
from hil.scenario.catalog import FOLDER, SUFFIX
from hil.scenario.schema import Scenario
from hil.tools.stress.outcome import StressOutcome

CONFIDENCE = 0.95
FAILURES_FOLDER = "failures"


class Run(BaseModel):
    number: int
    aim: str | None  # the budget that the search meant to break; None for a random draw
    point: list[float] = Field(default=[], exclude=True)
    values: dict[str, Any]  # for `--set`
    outcome: StressOutcome


class Failure(BaseModel):
    name: str  # a budget, or an error
    runs: list[int]
    file: str = ""  # within the campaign's folder
    shrunk: str = ""  # how that file fails
    events: int = 0
    digest: str = ""
    shrinking_runs: int = 0
    repeats: bool | None = None  # whether it failed again, with the same digest; None if not tried


class Campaign(BaseModel):
    format: Literal[1] = 1
    scenario: str
    bench: str
    seed: int
    tested: Tested | None = None  # as the first run says; campaigns of 0.1.0 do not
    verdict: Literal["pass", "fail"]
    random_runs: int
    pass_rate: float | None  # of the random runs: the searched ones are no fair sample
    interval: tuple[float, float]
    failures: list[Failure]
    notes: list[str]
    runs: list[Run]
    folder: Path = Field(default=Path(), exclude=True)
    resumed: int = Field(default=0, exclude=True)


def interval(passed: int, tried: int) -> tuple[float, float]:
    """Give Clopper and Pearson's interval, which never covers less than it claims."""
    from scipy.special import betaincinv

    tail = (1 - CONFIDENCE) / 2
    return (
        float(betaincinv(passed, tried - passed + 1, tail)) if passed else 0.0,
        float(betaincinv(passed + 1, tried - passed, 1 - tail)) if passed < tried else 1.0,
    )


def write_regression(scenario: Scenario, folder: Path, stem: str, comment: str) -> Path:
    """Write a scenario that stands alone, with only the keys that differ from their defaults."""
    path = folder / FAILURES_FOLDER / f"{stem}{SUFFIX}"
    path.parent.mkdir(exist_ok=True)
    table = scenario.model_dump(
        mode="json", exclude_defaults=True, by_alias=True, exclude={"name", "origin", "description"}
    )
    if scenario.unchecked:
        table["budgets"] = table.get("budgets", {}) | dict.fromkeys(scenario.unchecked, False)
    for event in table.get("events", ()):
        event.setdefault("at", "0 s")
    if scenario.file and scenario.file.parent != FOLDER.resolve():  # to find its modules
        table = {"origin": os.path.relpath(scenario.file, path.parent.resolve())} | table
    lines = [re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in comment.splitlines()]
    path.write_text("".join(f"# {line}\n" for line in lines) + tomli_w.dumps(table), "utf-8")
    return path
