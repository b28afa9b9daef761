"""Runs a scenario over seeds and against its broken controls, and judges its budgets."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from hil.errors import HilError, InputError
from hil.files import spelling
from hil.recording import folders
from hil.results import Progress
from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.tools.budgets import summary
from hil.tools.budgets.controls import FIRST_SEEDS, MORE_SEEDS, BrokenControl, controls_of
from hil.tools.budgets.limits import suggest
from hil.tools.budgets.summary import BudgetCheck
from hil.tools.seeds.running import loaded_with
from hil.tools.seeds.tally import Tally
from hil.tools.trials.dispatch import Trials, trials

USUAL_SEEDS, FEWEST_SEEDS = 10, 3


def check_budgets(
    scenario: str | Path | Scenario,
    *,
    seeds: int | str | Iterable[int] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Path | str | folders.Under | None = None,
    progress: Progress | None = None,
) -> BudgetCheck:
    """Check on `sim` that the budgets hold on every seed, and that each broken control fails.

    Compute times are left out, as runs share the machine.
    """
    loaded = loaded_with(scenario, overrides or {}, seeds=seeds)
    together = load(scenario, overrides).seeds is not None
    loaded = load(loaded, {"seeds": loaded.seeds or USUAL_SEEDS})
    if len(loaded.all_seeds) < FEWEST_SEEDS:
        raise InputError(f"seeds: a spread needs at least {FEWEST_SEEDS}, and 20 are better")
    if isinstance(out, Path | str):
        folders.refuse_used(Path(out))
    with trials("sim", jobs, scheduler, len(loaded.all_seeds)) as runs:
        study = _Study(loaded, runs, progress or (lambda done, planned: None))
        study.conduct()
    tried = [each for each in study.controls if not each.unfit]
    found = summary.conclude(
        loaded, study.sound, study.controls, suggest(study.sound, tried), together
    )
    if out is not None:
        summary.write(found, folders.claim(out, f"budgets-{loaded.name}"))
    return found


class _Study:
    def __init__(self, scenario: Scenario, runs: Trials, progress: Progress) -> None:
        self._runs, self._progress, self._seeds = runs, progress, scenario.all_seeds
        plan = runs.plan(scenario)
        if not plan.predictor.questions:
            raise InputError(f"{scenario.label}: it has no questions, so no learner to break")
        timed = {
            each.metric.name
            for each in plan.limits
            if each.metric.timing and not each.metric.default
        }
        kept = {n: b for n, b in scenario.budgets.items() if not spelling(n, timed)}
        self._base = scenario.model_copy(update={"budgets": kept})
        self.sound, self.controls = Tally(plan, self._seeds), controls_of(scenario)
        for control in self.controls:
            control.tally = Tally(plan, self._seeds)
        self._first_event_s: dict[int, float] = {}
        self._done = self._planned = 0

    def conduct(self) -> None:
        doubtful = [each for each in self.controls if not each.unfit]
        self._planned = len(self._seeds) + FIRST_SEEDS * len(doubtful)
        self._run([(None, position) for position in range(len(self._seeds))])
        if self.sound.errors:
            raise HilError(str(self.sound.result().error))
        for start, stop in pairwise((0, FIRST_SEEDS, MORE_SEEDS, len(self._seeds))):
            positions = range(len(self._seeds))[start:stop]
            self._run([(control, position) for control in doubtful for position in positions])
            doubtful = [
                each
                for each in doubtful
                if not (each.tally.errors or each.surely_fails(self.sound))
            ]

    def _run(self, wanted: Sequence[tuple[BrokenControl | None, int]]) -> None:
        jobs = []
        for control, position in wanted:
            seed = self._seeds[position]
            if control:
                variant = control.variant(self._base, seed, self._first_event_s.get(seed))
            else:
                variant = load(self._base, {"seed": seed})
            jobs.append(self._runs.job(variant))
        self._planned = max(self._planned, self._done + len(jobs))
        self._progress(self._done, self._planned)
        with closing(self._runs.each(jobs)) as ended:
            for number, trial in ended:
                control, position = wanted[number]
                if control and trial.status == "refused":
                    trial.status = "error"
                (control.tally if control else self.sound).add(position, trial)
                if not control and trial.result and trial.result.events:
                    starts_s = (each.start_s for each in trial.result.events)
                    self._first_event_s[trial.result.seed] = min(starts_s)
                self._done += 1
                self._progress(self._done, self._planned)
