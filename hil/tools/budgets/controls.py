"""The broken controls: variants of a scenario that its budgets ought to fail."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.tools.seeds.tally import Tally

FIRST_SEEDS, MORE_SEEDS = 2, 5  # a control runs on these many, and then on all, until it is sure
SURE_DEVIATIONS = 4.0  # between a limit and a control's best value

_FREEZE = "learner.freeze_at"


@dataclass
class BrokenControl:
    name: str
    meaning: str
    changes: Mapping[str, Any]
    unfit: str = ""  # why it does not apply to this scenario
    tally: Tally = field(init=False)

    @property
    def of_learner(self) -> bool:
        return any(key.startswith("learner.") for key in self.changes)

    def variant(self, scenario: Scenario, seed: int, first_event_s: float | None) -> Scenario:
        """An event that waits for a condition begins at another time on each seed."""
        changes = {**self.changes, "seed": seed}
        if _FREEZE in changes and first_event_s is not None:
            changes[_FREEZE] = f"{first_event_s!r} s"
        return load(scenario, changes)

    @property
    def caught_by(self) -> list[str]:
        """The budgets that it broke. A broken health check shows nothing about them."""
        return [name for name in self.tally.budgets if name in self.tally.broken]

    @property
    def passed_on(self) -> list[int]:
        """The seeds on which it ran to the end and broke no budget."""
        failed = {seed for name in self.caught_by for seed in self.tally.broken[name]}
        return sorted(self.tally.passed.keys() - failed - self.tally.errors.keys())

    def surely_fails(self, sound: Tally) -> bool:
        """Say whether some budget is so far out of its reach that more seeds would not tell."""
        count = len(self.tally.passed)
        for name, limit in self.tally.budgets.items():
            if len(self.tally.broken.get(name, ())) == count:
                own, usual = (
                    each[~np.isnan(each)] for each in (self.tally.of(name), sound.of(name))
                )
                if len(own) < FIRST_SEEDS:  # no value: it may have missed one by little
                    if count >= MORE_SEEDS:
                        return True
                    continue
                deviation = max(each.std(ddof=1) for each in (own, usual) if len(each) > 1)
                miss = np.maximum(own - limit.high, limit.low - own).min()
                # Two equal values of a count or a flag say little of a third.
                if miss > SURE_DEVIATIONS * deviation and (deviation or count >= MORE_SEEDS):
                    return True
        return False


def controls_of(scenario: Scenario) -> list[BrokenControl]:
    settings, events = scenario.learner, scenario.events
    no_events = "" if events else "the scenario has no events"
    first_s = min((event.at for event in events), default=0.0)
    already_frozen = "" if settings.learns_at(first_s) else "the learner is frozen by then anyway"
    untrained = {"learner.load": None} if settings.load else {}
    return [
        BrokenControl("off", "learning off", {"learner.learning": False, **untrained}),
        BrokenControl(
            "frozen",
            "frozen at the first event",
            {_FREEZE: f"{first_s!r} s"},
            no_events or already_frozen,
        ),
        BrokenControl("blind", "no information in the features", {"learner.broken": "blind"}),
        BrokenControl(
            "persistence", "each signal stays as it is", {"learner.broken": "persistence"}
        ),
        BrokenControl("mean", "each signal's running mean", {"learner.broken": "mean"}),
        BrokenControl(
            "no event",
            "events of no size",
            {f"events.{number}.severity": 0 for number in range(len(events))},
            no_events,
        ),
    ]
