"""Gives each scenario's outcome: from the campaign's record, or else from a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from hil.errors import BenchError
from hil.meter import Metric
from hil.scenario.schema import Scenario
from hil.tools.stress.ledger import Ledger
from hil.tools.stress.outcome import StressOutcome
from hil.tools.trials.dispatch import Trials


class Dispatcher:
    def __init__(self, trials: Trials, ledger: Ledger, metrics: Mapping[str, Metric]) -> None:
        self._trials, self._ledger, self._metrics = trials, ledger, metrics

    def run(
        self, scenarios: Sequence[Scenario], each_done: Callable[[], None]
    ) -> list[StressOutcome]:
        """Give the outcomes in order. Each is on disk as soon as it is known."""
        known = self._ledger.outcomes
        jobs = [self._trials.job(each, list_files=True) for each in scenarios]
        new = list({job.key: job for job in jobs if job.key not in known}.values())
        for _ in range(len(jobs) - len(new)):
            each_done()
        with closing(self._trials.each(new)) as ended:
            for number, trial in ended:
                # Not recorded: it says nothing of the scenario, so a resumed campaign tries again.
                if trial.status == "bench":
                    raise BenchError(trial.error)
                self._ledger.add(new[number].key, StressOutcome.of(trial, self._metrics), trial)
                if trial.status in ("crashed", "hung") and self._trials.real:
                    # It could not wait for an operator to undo its events, so a hand may be there.
                    raise BenchError(
                        f"a run on a real bench {trial.error}. Check the robot and its rig, and "
                        "give the same command to go on"
                    )
                each_done()
        return [known[job.key] for job in jobs]

    def record(self, scenario: Scenario, folder: Path) -> StressOutcome:
        """Run a scenario on this machine, and keep its folder."""
        trial = self._trials.here(self._trials.job(scenario, list_files=True).saved_in(folder))
        self._ledger.add_files(trial.files)
        return StressOutcome.of(trial, self._metrics)
