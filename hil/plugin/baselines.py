"""Finds each scenario's baseline among those of `--hil-baseline`, even after a change of name."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from hil.engine.plan import Plan
from hil.errors import InputError
from hil.tools.seeds import gate
from hil.tools.seeds.baseline import Baseline, NoBaselineError, Origin, pick, read_all


@dataclass(frozen=True)
class _Collected:
    name: str
    origin: Origin
    metrics: frozenset[str]

    def resembles(self, baseline: Baseline) -> bool:
        """Say whether the same robot does the same, and some budgeted metric can be compared."""
        old, own = baseline.origin, self.origin
        alike = (old.robot, old.behaviour) == (own.robot, own.behaviour)
        return alike and not self.metrics.isdisjoint(baseline.budgeted)


class Baselines:
    """The baselines of one pytest job, and the scenarios that it has collected."""

    def __init__(self, path: Path, working_folder: Path) -> None:
        self._path, self._working_folder = path, working_folder
        self._stored = read_all(path)
        self._names = {each.scenario for each in self._stored.values()}
        self._collected: dict[str, _Collected] = {}

    def collect(self, plan: Plan) -> None:
        """Note a scenario, and refuse a baseline of its name that cannot be compared with it."""
        name = plan.setup.scenario.name
        if name in self._names:
            gate.require_comparable(plan.setup.scenario, pick(self._stored, self._path, name))
        self._collected[name] = _Collected(name, Origin.of(plan), frozenset(plan.metrics))

    def of(self, name: str) -> Baseline:
        """Give a scenario's baseline once all are collected. Raise `NoBaselineError` if it is new.

        A scenario with none takes that of one which it resembles, and which is gone.
        """
        return pick(self._stored, self._path, name if name in self._names else self._former(name))

    def _former(self, name: str) -> str:
        gone = [each for each in self._stored.values() if self._is_gone(each)]
        alike = [each for each in gone if self._collected[name].resembles(each)]
        if not alike:
            unused = f"; it is unlike {_names(gone)}, which the project no longer has"
            raise NoBaselineError(f"{self._path} has no baseline of {name}{unused if gone else ''}")
        new = [each for each in self._collected.values() if each.name not in self._names]
        heirs = [each.name for each in new if any(map(each.resembles, alike))]
        if len({each.scenario for each in alike}) > 1 or len(heirs) > 1:
            raise InputError(
                f"{name} has no baseline, and may have been renamed. Several scenarios are alike, "
                f"so they cannot be paired. New names: {', '.join(heirs)}. Old names: "
                f"{_names(alike)}. Rename one scenario at a time, and add new ones afterwards"
            )
        return alike[0].scenario

    def _is_gone(self, baseline: Baseline) -> bool:
        """A scenario that the job merely leaves out still has its file."""
        file = baseline.origin.file
        if not file or baseline.scenario in self._collected:
            return False
        has_another_name = any(each.origin.file == file for each in self._collected.values())
        return has_another_name or not os.path.exists(self._working_folder / file)  # noqa: PTH110


def _names(baselines: list[Baseline]) -> str:
    return ", ".join(sorted({each.scenario for each in baselines}))


BASELINES = pytest.StashKey[Baselines]()
