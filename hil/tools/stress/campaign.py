"""A campaign, from a scenario's name to its folder.

Runs are chosen a round at a time from the seed and the earlier rounds alone, so the results do
not depend on how many run at once, or where.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hil.benches import opening
from hil.benches.bench import NAMED
from hil.engine.plan import make_plan
from hil.errors import InputError
from hil.files import checked, one_of
from hil.meter import Metric
from hil.recording import folders
from hil.results import Progress
from hil.results.provenance import learner_named
from hil.scenario.loading import load
from hil.scenario.schema import Scenario, is_health_check
from hil.tools.stress import ledger, record, search, summary
from hil.tools.stress.dispatch import Dispatcher
from hil.tools.stress.outcome import StressOutcome
from hil.tools.stress.record import Campaign, Failure, Run
from hil.tools.stress.shrink import Case, Shrinker, Steps
from hil.tools.stress.space import Stress
from hil.tools.trials.dispatch import Trials, trials

RANDOM_SHARE = 3 / 8  # of each round after the first, which is all random
FIRST_SEED, SEEDS = 1000, 1_000_000
MOST_SHRUNK = 10


def stress(
    scenario: str | Path | Scenario,
    *,
    runs: int | None = None,
    jobs: int | None = None,
    seed: int = 0,
    bench: str | Path = "sim",
    scheduler: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Path | str | folders.Under | None = None,
    progress: Progress | None = None,
) -> Campaign:
    """Run a campaign, or resume the one in `out`. By default that is a folder under runs/."""
    loaded = load(scenario, {**(overrides or {}), **({"stress.runs": runs} if runs else {})})
    name = opening.check_name(str(bench))
    if opening.is_recording(name):
        raise InputError(f"{name} is a recording, to which no event can be done")
    with trials(name, jobs, scheduler, runs) as runner:
        planner = _Planner(loaded, runner, seed, progress or (lambda done, planned: None))
        with ledger.opened(out or folders.Under(), loaded.name, planner.header()) as book:
            campaign = planner.conduct(Dispatcher(runner, book, planner.metrics), book.folder)
            campaign.folder, campaign.resumed = book.folder, book.resumed
            if book.tested:  # of a run whose learner may have had drawn values
                learner = {"learner": learner_named(loaded.learner)}
                campaign.tested = book.tested.model_copy(update=learner)
            summary.write(campaign, book.folder)
            return campaign


class _Planner:
    def __init__(self, scenario: Scenario, runner: Trials, seed: int, progress: Progress) -> None:
        with checked(scenario.label, "stress"):
            self._stress = Stress.model_validate(scenario.stress)
        self._bench, self._seed, self._progress = runner.bench, seed, progress
        self._done, self._planned = 0, self._stress.runs
        self.metrics = metrics = runner.plan(scenario).metrics
        timed = [n for n in scenario.budgets if metrics[one_of("metric", n, metrics)].timing]
        self._left_out = timed if self._bench == "sim" else []
        budgets = {n: b for n, b in scenario.budgets.items() if n not in self._left_out}
        if self._left_out and all(map(is_health_check, budgets)):
            raise InputError(
                f"{scenario.label}: a campaign on sim leaves out {', '.join(timed)}, as runs share "
                "the machine, and there is no other budget to check"
            )
        self._base = scenario.model_copy(update={"stress": {}, "budgets": budgets, "seeds": None})
        self._try_ranges()

    def _try_ranges(self) -> None:
        """Try the scenario, and each range's ends, with nothing moved."""
        ends = [
            (f'stress.ranges."{key}" = {value}', {key: value})
            for key, span in self._stress.ranges.items()
            for value in span.choices or (span.at(0.0), span.at(1.0))
        ]
        for place, values in [(self._base.label, {}), *ends]:
            with checked(place) if values else nullcontext():
                varied = load(self._base, values)
                robot = make_plan(varied).robot
                if self._bench in NAMED:
                    opening.simulated_bench(robot, varied)

    def header(self) -> ledger.LedgerHeader:
        """The same files in another place may find other modules, so the places count as code."""
        settings = self._stress.model_dump(mode="json", exclude={"runs"})
        places = [*self._base.folders, Path.cwd(), os.environ.get("PYTHONPATH", "")]
        code, said = (
            hashlib.sha256(json.dumps(each, default=str).encode()).hexdigest()
            for each in ([version("nexting-hil"), places], [self._base.table(), settings])
        )
        return ledger.LedgerHeader(scenario=said, code=code, seed=self._seed, bench=self._bench)

    def _count(self) -> None:
        self._done += 1
        self._progress(self._done, max(self._planned, self._done))

    def conduct(self, dispatch: Dispatcher, folder: Path) -> Campaign:
        runs: list[Run] = []
        self._progress(0, self._planned)
        while len(runs) < self._stress.runs:
            runs += self._round(runs, dispatch)
        refused = [run for run in runs if run.outcome.status == "refused"]
        if len(refused) == len(runs):
            raise InputError(refused[0].outcome.error)
        fair = [r.outcome.status for r in runs if not r.aim and r.outcome.status != "refused"]
        failures = self._failures(runs, dispatch, folder)
        notes = []
        if self._left_out:
            notes.append(
                f"Not checked, as runs side by side slow each other: {', '.join(self._left_out)}."
            )
        if all(map(is_health_check, self._base.budgets)):
            notes.append("No budget was checked.")
        if refused:
            notes.append(f"{len(refused)} draws could not run, such as: {refused[0].outcome.error}")
        return Campaign(
            scenario=self._base.name,
            bench=self._bench,
            seed=self._seed,
            verdict="fail" if failures else "pass",
            random_runs=len(fair),
            pass_rate=fair.count("pass") / len(fair) if fair else None,
            interval=record.interval(fair.count("pass"), len(fair)),
            failures=failures,
            notes=notes,
            runs=runs,
        )

    def _round(self, earlier: list[Run], dispatch: Dispatcher) -> list[Run]:
        size, axes = self._stress.round, len(self._stress.ranges)
        rng = np.random.default_rng([self._seed, len(earlier)])
        seeds = (FIRST_SEED + rng.choice(SEEDS, size, replace=False)).tolist()
        draws: list[tuple[str | None, Any]] = [(None, each) for each in rng.random((size, axes))]
        if earlier and self._stress.search:
            points = np.array([run.point for run in earlier])
            aimed = search.propose(points, _margins(earlier), int(size * (1 - RANDOM_SHARE)), rng)
            draws[: len(aimed)] = aimed
        runs: list[Run] = []
        jobs = {}
        for (aim, point), seed in zip(
            draws[: self._stress.runs - len(earlier)], seeds, strict=False
        ):
            values = {"seed": seed} | self._stress.values(point.tolist())
            refusal = StressOutcome(status="refused")
            number = len(earlier) + len(runs) + 1
            try:
                jobs[len(runs)] = load(self._base, values)
            except InputError as error:  # ranges that are sound apart may not be together
                refusal.error = str(error)
                self._count()
            runs.append(Run(number=number, aim=aim, point=point, values=values, outcome=refusal))
        for at, outcome in zip(jobs, dispatch.run(list(jobs.values()), self._count), strict=True):
            runs[at].outcome = outcome
        return runs

    def _failures(self, runs: list[Run], dispatch: Dispatcher, folder: Path) -> list[Failure]:
        met: dict[str, list[Run]] = {}
        for run in runs:
            for name in run.outcome.failures:
                met.setdefault(name, []).append(run)
        shrinkers = [
            Shrinker(self._base, self._stress, metric, run.point, Case(run.values), run.outcome)
            for name, (run, *_) in met.items()
            for metric in [self.metrics.get(name, Metric(name))]
        ]
        if self._bench == "sim":  # elsewhere no run repeats, and each costs its real time
            self._shrink([each.steps() for each in shrinkers[:MOST_SHRUNK]], dispatch)
        failures = []
        for number, each in enumerate(shrinkers, 1):
            numbers, scenario = [run.number for run in met[each.failure]], each.scenario
            label = each.failure if each.outcome.status == "fail" else each.outcome.status
            stem = re.sub(r"[^\w]+", "-", f"{self._base.name[:60]}-{number}-{label[:60]}")
            told, digest = each.outcome.told(each.failure), each.outcome.digest
            comment = f"From run {numbers[0]} of a stress campaign on {self._base.name}:\n{told}"
            path = record.write_regression(
                scenario, folder, stem, comment + f"\ndigest {digest}" * bool(digest)
            )
            failure = Failure(
                name=each.failure,
                runs=numbers,
                file=path.relative_to(folder).as_posix(),
                shrunk=told,
                events=len(scenario.events),
                digest=digest,
                shrinking_runs=each.runs,
            )
            if self._bench == "sim" and number <= MOST_SHRUNK:
                out = path.with_name(stem)
                shutil.rmtree(out, ignore_errors=True)  # this same run, from before a resumption
                again = dispatch.record(load(path), out)
                failure.repeats = each.failure in again.failures and again.digest == digest
            failures.append(failure)
        return failures

    def _shrink(self, shrinkers: list[Steps], dispatch: Dispatcher) -> None:
        """Take a step of each at once, so that distinct failures shrink side by side."""
        turns: list[tuple[Steps, Any]] = [(steps, None) for steps in shrinkers]
        while turns:
            tries = {}
            for steps, outcome in turns:
                with suppress(StopIteration):
                    tries[steps] = steps.send(outcome)
            self._planned += len(tries)
            turns = list(zip(tries, dispatch.run(list(tries.values()), self._count), strict=True))


def _margins(runs: list[Run]) -> dict[str, Any]:
    """Give each run's margin on each budget that no run has broken yet."""
    broken = {name for run in runs for name in run.outcome.failures}
    margins: dict[str, Any] = {}
    for at, run in enumerate(runs):
        for budget in run.outcome.budgets:
            if budget.name not in broken and budget.status == "pass":
                if budget.name not in margins:
                    margins[budget.name] = np.full(len(runs), np.nan)
                margins[budget.name][at] = budget.margin
    return margins
