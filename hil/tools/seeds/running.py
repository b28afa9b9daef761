"""`hil.run`: a scenario on one seed or on many, and against a baseline."""

import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from hil.engine import runner
from hil.errors import BenchError, InputError
from hil.exhibits import Table
from hil.recording import folders
from hil.results import Progress
from hil.results.result import Result, seed_folder
from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.scenario.seeds import MAX_SEEDS, Gate
from hil.tools.seeds import exhibits, gate
from hil.tools.seeds.baseline import Baseline, read
from hil.tools.seeds.tally import Tally

if TYPE_CHECKING:
    from hil.tools.trials.dispatch import Trials


def run(
    scenario: str | Path | Scenario,
    *,
    bench: str | Path = "sim",
    seed: int | None = None,
    seeds: int | str | Iterable[int] | None = None,
    baseline: str | Path | Baseline | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    duration: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: runner.Out = None,
    progress: Progress | None = None,
    gui: bool = False,
    video: str | Path | None = None,
    live: TextIO | None = None,
) -> Result:
    """Run a built-in scenario, a scenario file or a `Scenario`, and judge its budgets.

    `seeds` is a count, a range such as "100-119", or the seeds themselves. They run `jobs` at a
    time, or on the Dask cluster at `scheduler`, and the result has each metric's `spreads`.
    `baseline` names an earlier run over seeds, than which no budgeted metric may be worse.

    Bad input raises `InputError`, and a bench that cannot be had `BenchError`, before anything
    moves. What goes wrong later gives the verdict "error". On SIGINT, SIGTERM or SIGHUP the robot
    is stopped, the result is saved as "aborted", and `Interrupted` is raised.

    On `sim`, `gui` shows the run in a window at its true pace, and `video` names an animation.
    On a wall clock, one run's live view is written to the stream `live`, in place of `progress`.
    """
    loaded = loaded_with(scenario, overrides or {}, seed, seeds, duration)
    if loaded.seeds is None and baseline is None:
        return runner.run(
            loaded, bench=bench, out=out, progress=progress, gui=gui, video=video, live=live
        )
    if gui or video:
        raise InputError("--gui and --video show one run; choose its seed with --seed")
    before = None
    if baseline is not None:
        wanted = loaded if seed is None else load(loaded, {"seeds": loaded.all_seeds})
        before = baseline if isinstance(baseline, Baseline) else read(Path(baseline), loaded.name)
        gate.require_comparable(wanted, before)
        loaded = load(loaded, {"seeds": before.seeds})
    return _Batch(loaded, before, progress).run(bench, jobs, scheduler, out)


def loaded_with(
    scenario: str | Path | Scenario,
    overrides: Mapping[str, Any],
    seed: int | None = None,
    seeds: int | str | Iterable[int] | None = None,
    duration: str | None = None,
) -> Scenario:
    if isinstance(seeds, Iterator):  # which could not be copied
        seeds = list(islice(seeds, MAX_SEEDS + 1))
    given = {"seed": seed, "seeds": seeds, "duration": duration}
    return load(scenario, {**overrides, **{k: v for k, v in given.items() if v is not None}})


def tables(result: Result) -> list[Table]:
    """Give the tables that are printed above the verdict of a run over seeds."""
    shown = result.exhibits if result.seeds else []
    return [each for each in shown if isinstance(each, Table) and each.rows]


class _Batch:
    def __init__(self, scenario: Scenario, before: Baseline | None, progress: Progress | None):
        self._scenario, self._before = scenario, before
        self._progress = progress or (lambda done, planned: None)
        self._began_s = time.perf_counter()
        self._folder: Path | None = None

    def run(
        self, bench: str | Path, jobs: int | None, scheduler: str | None, out: runner.Out
    ) -> Result:
        from hil.tools.trials.dispatch import trials

        scenario, seeds = self._scenario, self._scenario.all_seeds
        if isinstance(out, Path | str):
            folders.refuse_used(Path(out))
        with trials(bench, jobs, scheduler, len(seeds)) as runs:
            tally = Tally(runs.plan(scenario), seeds)
            self._folder = None if out is None else folders.claim(out, scenario.name)
            try:
                self._run_all(runs, tally)
            except KeyboardInterrupt:
                if tally.worst:
                    self._save(tally.result().model_copy(update={"verdict": "aborted"}))
                raise
        result = tally.result()
        result.exhibits = [exhibits.budget_table(result), *exhibits.plots(result)]
        before = self._before
        # On another bench, a metric may have no value only because it cannot be measured there.
        expected = before.budgeted if before and before.bench == result.bench else ()
        after = None if result.error else Baseline.of(result, tally.plan, expected)
        if before and after:
            gate.judge(result, before, after, scenario.gate or Gate())
        self._save(result, after)
        return result

    def _run_all(self, runs: "Trials", tally: Tally) -> None:
        """Record every run, and delete each that is not the worst and could be made again."""
        first, seeds = runs.job(load(self._scenario, {"seed": 0})), tally.seeds
        jobs = [first.with_seed(seed) for seed in seeds]
        if self._folder and not runs.pool.remote:
            jobs = [job.saved_in(self._folder_of(s)) for job, s in zip(jobs, seeds, strict=True)]
        self._progress(0, len(seeds))
        with closing(runs.each(jobs)) as ended:
            for position, trial in ended:
                if trial.status == "bench" and not (trial.result or tally.worst):
                    raise BenchError(trial.error)
                worst_before = tally.worst
                tally.add(position, trial)
                beaten = trial.result if tally.worst is worst_before else worst_before
                if beaten and self._folder and runs.virtual:
                    shutil.rmtree(self._folder_of(beaten.seed), ignore_errors=True)
                self._progress(len(tally.passed), len(seeds))
                if tally.errors and not runs.virtual:
                    return  # someone should look at the robot before it moves again
        if self._folder and runs.pool.remote and tally.worst:
            runs.here(first.with_seed(tally.worst.seed).saved_in(self._folder_of(tally.worst.seed)))

    def _folder_of(self, seed: int) -> Path:
        assert self._folder
        return self._folder / seed_folder(seed)

    def _save(self, result: Result, baseline: Baseline | None = None) -> None:
        from hil.results.report import REPORT_FILE, write_report

        result.wall_s, result.folder = time.perf_counter() - self._began_s, self._folder
        if self._folder is None:
            return
        result.notes.append(f"The worst run is in {self._folder_of(result.seed).name}/.")
        try:
            result.save(self._folder)
            if baseline:
                baseline.save(self._folder)
        except OSError as error:
            raise BenchError(f"cannot write to {self._folder}: {error.strerror}") from None
        everything = exhibits.spread_table("Every metric over the seeds", result, result.spreads)
        shown = result.model_copy(update={"exhibits": [*result.exhibits, everything]})
        write_report(shown, self._folder / REPORT_FILE)
