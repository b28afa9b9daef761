"""Finds each scenario's baseline among those of `--hil-baseline`, even after a change of name."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pytest

from hil.engine.plan import Plan
from hil.errors import InputError
from hil.tools.seeds import gate
from hil.tools.seeds.baseline import Baseline, NoBaselineError, read_all


@dataclass(frozen=True)
class _Collected:
    name: str
    duration_s: float
    metrics: Collection[str]

    def resembles(self, baseline: Baseline) -> bool:
        """Say whether it runs as long, and measures all that the baseline has budgets on."""
        measured = all(name in self.metrics for name in baseline.budgeted)
        return measured and self.duration_s == baseline.duration_s


class Baselines:
    """The baselines of one pytest job, and the scenarios that it has collected."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stored = {each.scenario: each for each in read_all(path).values()}
        self._collected: dict[str, _Collected] = {}

    def collect(self, plan: Plan) -> None:
        """Note a scenario, and refuse a baseline of its name that cannot be compared with it."""
        scenario = plan.setup.scenario
        if scenario.name in self._stored:
            gate.baseline_for(scenario, self._path)
        self._collected[scenario.name] = _Collected(scenario.name, scenario.duration, plan.metrics)

    def of(self, name: str, *, named_alone: bool) -> Baseline:
        """Give a scenario's baseline once all are collected, or raise `NoBaselineError`.

        A scenario with none takes one that resembles it and whose own scenario is gone. If it was
        `named_alone` on the command line, the others are not gone but merely left out.
        """
        if name in self._stored:
            return self._stored[name]
        gone = [each for old, each in self._stored.items() if old not in self._collected]
        alike = [each for each in gone if self._collected[name].resembles(each)]
        if named_alone or not alike:
            raise NoBaselineError(f"{self._path} has no baseline of {name}, which seems to be new")
        new = [each for own, each in self._collected.items() if own not in self._stored]
        heirs = [each.name for each in new if any(map(each.resembles, alike))]
        if len(alike) > 1 or len(heirs) > 1:
            old = ", ".join(each.scenario for each in alike)
            raise InputError(
                f"{self._path} has no baseline of {name}, and it is unclear which of "
                f"{', '.join(heirs)} used to be which of {old}. Rename one scenario in a change, "
                'and add none like it; or keep an old name with name = "..." in its file'
            )
        return alike[0]


BASELINES = pytest.StashKey[Baselines]()
