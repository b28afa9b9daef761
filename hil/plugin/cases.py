"""A scenario file as a collector, with a test case for its health and one for each budget."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock
from pydantic import BaseModel

from hil.engine.plan import make_plan
from hil.errors import HilError, InputError, printable
from hil.files import one_of
from hil.plugin import runs
from hil.plugin.baselines import BASELINES
from hil.plugin.workers import shared_folder
from hil.results.budgets import Judged
from hil.results.result import Result
from hil.scenario import loading
from hil.tools.seeds import gate
from hil.tools.seeds.baseline import Baseline, NoBaselineError


class RunEnding(BaseModel):
    """How the one run of a scenario ended, for its other cases, in whichever worker they are."""

    result: Result | None = None
    folder: Path | None = None
    skipped: bool = False
    reason: str = "the process that ran this scenario died"


class ScenarioFile(pytest.File):
    """Its cases share one copy of the result, so that they cost no more than the budgets do."""

    _outcome: RunEnding | None = None
    _scenario_name: str
    result: Result

    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = loading.load(self.path, runs.overrides(self.config))
            plan = make_plan(scenario)  # a mistake in any file is found before any robot moves
            if baselines := self.config.stash.get(BASELINES, None):
                baselines.collect(plan)
        except HilError as error:
            raise self.CollectError(str(error)) from None
        self._scenario_name = scenario.name
        self.add_marker("scenario")
        # Otherwise other workers would take a budget each, and wait for the same run.
        self.add_marker(pytest.mark.xdist_group(runs.fingerprint(self.nodeid)))
        yield HealthCase.from_parent(self, name="health")
        for metric in (limit.metric for limit in plan.limits if not limit.metric.default):
            name = one_of("budget", metric.name, scenario.budgets)
            yield BudgetCase.from_parent(self, name=printable(name), metric=metric.name)
        if baselines:
            yield GateCase.from_parent(self, name=gate.CHECK, metric=gate.CHECK)

    def baseline(self) -> Baseline | None:
        """Give the scenario's baseline, if the job has any. Raise `InputError` if it has none."""
        baselines = self.config.stash.get(BASELINES, None)
        return baselines.of(self._scenario_name) if baselines else None

    @cached_property
    def budgets(self) -> dict[str, Judged]:
        return {each.name: each for each in self.result.budgets}

    def run_once(self, case: pytest.Item) -> None:
        """Run the scenario unless that has been done, and end `case` if there is no verdict."""
        outcome = self._outcome = self._outcome or self._shared_outcome(case)
        if outcome.skipped:
            raise pytest.skip.Exception(outcome.reason, _use_item_location=True)
        if outcome.result is None:
            pytest.fail(outcome.reason, pytrace=False)
        self.result, self.result.folder = outcome.result, outcome.folder

    def _shared_outcome(self, case: pytest.Item) -> RunEnding:
        file = shared_folder(self.config) / runs.fingerprint(str(self.path))
        with FileLock(f"{file}.lock"):
            if not file.exists():
                file.write_text(RunEnding().model_dump_json(), "utf-8")
                file.write_text(self._run(case).model_dump_json(), "utf-8")
            return RunEnding.model_validate_json(file.read_bytes())

    def _run(self, case: pytest.Item) -> RunEnding:
        baseline = None
        with suppress(InputError):  # the gate's own case says why there is none
            baseline = self.baseline()
        try:
            result = runs.run_for(case, self.path, {"baseline": baseline})
        except (pytest.skip.Exception, pytest.fail.Exception) as ended:
            return RunEnding(
                skipped=isinstance(ended, pytest.skip.Exception), reason=str(ended.msg)
            )
        return RunEnding(result=result, folder=result.folder)


class ScenarioCase(pytest.Item):
    """The run is the case's set-up, so that a bench's failure is an error and not a verdict."""

    parent: ScenarioFile

    def setup(self) -> None:
        runs.mark(self)
        self.parent.run_once(self)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, printable(f"{self.path.name}: {self.name}")


class HealthCase(ScenarioCase):
    """Fails for whatever fails the run and is not one of its budgets."""

    def runtest(self) -> None:
        result = self.parent.result
        runs.require_health(result)
        if not result.passed and not any(each.status == "fail" for each in result.budgets):
            runs.fail("\n".join(result.notes), result)


class BudgetCase(ScenarioCase):
    def __init__(self, *, metric: str, **options: Any) -> None:
        super().__init__(**options)
        self._metric = metric

    def runtest(self) -> None:
        budget = self.parent.budgets[self._metric]
        self.user_properties += [("value", budget.value), (budget.bound, budget.limit)]
        if budget.status == "skip":
            raise pytest.skip.Exception(printable(budget.reason), _use_item_location=True)
        if budget.status != "pass":
            runs.fail(str(budget), self.parent.result)


class GateCase(BudgetCase):
    """Skipped for a new scenario, which has no baseline yet."""

    def setup(self) -> None:
        try:
            self.parent.baseline()
        except NoBaselineError as error:
            raise pytest.skip.Exception(printable(str(error)), _use_item_location=True) from None
        except InputError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        super().setup()
