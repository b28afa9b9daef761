"""What a run comes to: the content of `result.json`."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from hil.exhibits import Exhibit
from hil.files import spelling, write_whole
from hil.results.budgets import Judged
from hil.results.provenance import Tested
from hil.scenario.events import Occurrence
from hil.scenario.seeds import show_seeds
from hil.units import show

RESULT_FILE = "result.json"


def seed_folder(seed: int) -> str:
    """Name the folder in which a run over seeds keeps one of its runs."""
    return f"seed-{seed}"


class Result(BaseModel):
    format: Literal[1] = 1
    scenario: str
    bench: str
    seed: int
    verdict: Literal["pass", "fail", "error", "aborted"]
    error: str | None = None  # what cut the run short
    traceback: str | None = None  # where that was an exception in the scenario's own code
    bench_failed: bool = False
    tested: Tested | None = None  # results of 0.1.0 do not say
    ticks: int
    simulated_s: float
    wall_s: float
    digest: str  # of observations and actions
    features: int = 0
    active_features: int = 0
    questions: int = 0
    budgets: list[Judged]  # the scenario's own
    health: list[Judged] = []  # the checks that every run has, as the scenario may have loosened
    accuracy_judged: bool | None = None  # by some budget; results of 0.1.0 do not say
    metrics: dict[str, float]  # those with a finite value
    units: dict[str, str] = {}  # of the metrics that have one
    better: dict[str, Literal["lower", "higher"]] = {}  # of the metrics that have a direction
    # Over many seeds, `metrics` has the medians, and `seed` and `digest` are the worst run's.
    seeds: list[int] = []
    spreads: dict[str, list[float | None]] = {}  # each metric's value on each of `seeds`
    events: list[Occurrence] = []
    notes: list[str] = []
    exhibits: list[Exhibit] = Field(default=[], exclude=True, repr=False)
    folder: Path | None = Field(default=None, exclude=True)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def checks(self) -> list[Judged]:
        """All that the verdict rests on: the health checks, then the budgets."""
        return [*self.health, *self.budgets]

    @property
    def shown_unchecked(self) -> str:
        """Name the health checks that were switched off or could not be made, if any."""
        names = ", ".join(each.name for each in self.health if each.status == "skip")
        return f"not checked: {names}" if names else ""

    @property
    def shown_health(self) -> str:
        held = sum(each.status == "pass" for each in self.health)
        passed = f"{held} of {len(self.health)} health checks passed"
        return f"{passed}; {self.shown_unchecked}." if self.shown_unchecked else f"{passed}."

    @property
    def summary(self) -> str:
        """What follows the verdict on its line."""
        line = (
            f"{self.scenario} on {self.bench}, {self.shown_seeds}: "
            f"{self.questions:,} question{'s' * (self.questions != 1)}, {self.ticks:,} ticks, "
            f"{show(self.simulated_s, 's')} in {self.wall_s:.1f} s"
        ).replace("\n", " ")
        return f"{line}; accuracy was not judged" if self.accuracy_judged is False else line

    @property
    def notable(self) -> list[Judged]:
        """The health checks that failed or that counted something, and all the budgets."""
        return [
            each
            for each in self.health
            if each.status == "fail" or (each.status == "pass" and each.reason and not each.unit)
        ] + self.budgets

    @property
    def remarks(self) -> list[str]:
        """All that is said beside the verdict: the budgets' reasons, the health, and the notes."""
        explained: dict[str, list[str]] = {}
        for budget in self.notable:
            if budget.reason and budget.status != "error":
                explained.setdefault(budget.reason, []).append(budget.name)
        reasons = [f"{', '.join(names)}: {reason}." for reason, names in explained.items()]
        return [*reasons, *([self.shown_health] if self.health else []), *self.notes]

    def budget(self, name: str) -> Judged:
        """Give a budget or a health check, by its name in any letter case."""
        exact = {budget.name: budget for budget in self.checks}
        return exact[spelling(name, exact) or name]

    @property
    def shown_seeds(self) -> str:
        return show_seeds(self.seeds or [self.seed])

    def save(self, folder: Path) -> None:
        write_whole(folder / RESULT_FILE, self.model_dump_json(indent=2) + "\n")
