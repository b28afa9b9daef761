"""What adaptive switching saves: projected as in the paper, and measured in a paired run."""

import math
from itertools import pairwise

import numpy as np

from hil.driver import Vector
from hil.meter import Evidence, Findings, Metric
from hil.setup import Setup
from hil.trace import Trace
from hil.units import Fraction, Seconds, show
from scenarios.arm import exhibits
from scenarios.arm.behaviour import questions_of
from scenarios.arm.transitions import Cycle, Indices, Transitions

MIN_TRANSITIONS = 20  # fewer say nothing of a saving
REGAIN_TRANSITIONS = 40  # about two minutes' worth
PAIRED_MARGIN = 1.03  # on the time that the fixed order is projected to need
NOTED_TIMES = 5
# Chance moves the shares of n and m transitions by under CHANCE * sqrt(1 / n + 1 / m), about 99
# times in 100. However few there are, a difference above CLEAR_CHANGE counts; a new task gives 0.3.
CHANCE, CLEAR_CHANGE = 2.0, 0.2

SCORES = ("saving", "ceiling", "share", "rival", "lead", "first_guess")


class Switching:
    """Scores the transitions from the end of `learning` to the next change of task or user.

    After each change, the saving is regained once it is the share `regained` of the new ceiling.
    """

    metrics = (
        *(Metric(f"switching.{name}", "fraction", accuracy=True) for name in SCORES),
        Metric("switching.measured", "fraction", needs="simulator"),
        Metric("switching.regain", "s"),
        Metric("switching.transitions"),
        Metric("switching.gave_up"),
    )

    def __init__(
        self,
        setup: Setup,
        learning: Seconds = 900.0,
        regained: Fraction = 0.8,
        paired: bool = True,
    ) -> None:
        setup.index("selected_joint")
        signals = [signal.name for signal in setup.behaviour_signals]
        self._joints = tuple(n.removesuffix("_active") for n in signals if n.endswith("_active"))
        questions_of(setup, self._joints)
        self._learning_s = learning
        self._regained = regained
        self._paired = paired

    def measure(self, evidence: Evidence) -> Findings:
        trace, findings = evidence.trace, Findings()
        transitions = Transitions.of(trace, self._joints)
        times_s = transitions.mean_times_s()
        frozen = [trace[f"prediction.{joint}"][transitions.first_switch] for joint in self._joints]
        ranks = transitions.ranks(np.column_stack(frozen))
        changes_s = sorted({event.start_s for event in evidence.events if event.do == "change"})
        end_s = next((at_s for at_s in changes_s if at_s > self._learning_s), math.inf)
        scored = transitions.between(self._learning_s, end_s)

        findings.metrics["switching.transitions"] = count = len(transitions[scored])
        _note_giving_up(trace, self._joints, findings)
        if count < MIN_TRANSITIONS:
            for name in (*SCORES, "measured"):
                findings.reasons[f"switching.{name}"] = (
                    f"only {count} transitions came after {show(self._learning_s, 's')} of "
                    f"learning, and a saving needs {MIN_TRANSITIONS}"
                )
        else:
            self._score(evidence, transitions, scored, ranks, findings)

        stretches = list(zip([0.0, *changes_s], [*changes_s, math.inf], strict=True))
        curves = [_Stretch(transitions, ranks, times_s, *stretch) for stretch in stretches]
        self._regain(curves, findings)
        if len(transitions):
            shown = transitions[scored] if count else transitions
            findings.exhibits.append(exhibits.anticipation(trace, shown))
        if len(transitions) >= REGAIN_TRANSITIONS:
            points = np.hstack([curve.moving() for curve in curves])
            plot = exhibits.saving_over_time(points, REGAIN_TRANSITIONS, self._learning_s, end_s)
            findings.exhibits.append(plot)
        return findings

    def _score(
        self, evidence: Evidence, whole: Transitions, at: slice, ranks: Indices, findings: Findings
    ) -> None:
        scored, times_s = whole[at], whole.mean_times_s()
        cycle = scored.best_cycle(times_s)
        orders = {
            "fixed": scored.fixed_ranks(cycle),
            "rival": whole.rival_ranks()[at],
            "saving": ranks[at],
            "ceiling": np.zeros(len(scored), dtype=np.intp),
        }
        fixed_s = times_s[orders["fixed"]].sum()
        values = {name: 1 - times_s[orders[name]].sum() / fixed_s for name in list(orders)[1:]}
        values["lead"] = values["saving"] - values["rival"]
        values["first_guess"] = np.mean(ranks[at] == 0)
        if values["ceiling"] > 0:
            values["share"] = values["saving"] / values["ceiling"]
        else:
            findings.reasons["switching.share"] = "a fixed order already needs only one switch"

        paired = self._pair(evidence, whole[: at.stop], cycle)[at] if self._paired else whole[:0]
        if len(paired) >= MIN_TRANSITIONS:
            values["measured"] = 1 - scored.took_s[: len(paired)].sum() / paired.took_s.sum()
        else:
            findings.reasons["switching.measured"] = "there was no paired run to compare with"
        findings.metrics |= {f"switching.{name}": float(value) for name, value in values.items()}
        findings.exhibits += [
            exhibits.times(whole, scored, orders, values.get("measured")),
            exhibits.orders(orders, times_s, [self._joints[joint] for joint in cycle]),
        ]

    @staticmethod
    def _pair(evidence: Evidence, made: Transitions, cycle: Cycle) -> Transitions:
        """Have the same user make the same moves in the best fixed order, with no learner."""
        if evidence.rerun is None:
            return made[:0]
        times_s, end_s = made.mean_times_s(), float(made.end_s[-1])
        slower_s = float(times_s[made.fixed_ranks(cycle)].sum() - made.took_s.sum())
        scenario = evidence.setup.scenario
        overrides = {
            "behaviour.order": "fixed",
            "behaviour.fixed_order": [made.joints[joint] for joint in cycle],
            "duration": f"{PAIRED_MARGIN * (end_s + max(slower_s, 0.0))} s",
            "events": [
                table
                for event, table in zip(scenario.events, scenario.table()["events"], strict=True)
                if event.do != "change" or (event.at or 0.0) < made.start_s[-1]
            ],
            "features": [{"channels": "selected_joint", "tilings": 1}],
            "learner.learning": False,
            "learner.load": None,  # a checkpoint would not fit these features
            "meters": [],
            "budgets": {},
        }
        return Transitions.of(evidence.rerun(overrides).trace, made.joints)

    def _regain(self, curves: list["_Stretch"], findings: Findings) -> None:
        stretches = curves[1:]
        if not stretches:
            findings.reasons["switching.regain"] = "the task and the user never changed"
            return
        regains_s = [stretch.regain_s(self._regained) for stretch in stretches]
        if math.inf in regains_s:
            findings.reasons["switching.regain"] = (
                f"the saving was not back to {show(self._regained, 'fraction')} of the ceiling "
                f"after the change at {show(stretches[regains_s.index(math.inf)].start_s, 's')}"
            )
        elif not any(old.differs_from(new) for old, new in pairwise(curves)):
            findings.reasons["switching.regain"] = (
                "the user went on making the same moves, so there was nothing to regain"
            )
        else:
            findings.metrics["switching.regain"] = max(regains_s)


class _Stretch:
    """The transitions of one task and user, against that stretch's own best fixed order."""

    def __init__(
        self, whole: Transitions, ranks: Indices, times_s: Vector, start_s: float, end_s: float
    ) -> None:
        at = whole.between(start_s, end_s)
        own = whole[at]
        self.start_s = start_s
        self._ends_s = own.end_s[REGAIN_TRANSITIONS - 1 :]
        self._one_switch_s = times_s[0]
        count = len(own.joints)
        self._pairs = np.bincount(own.source * count + own.target, minlength=count**2)
        self._adaptive_s = np.cumsum([0.0, *times_s[ranks[at]]])
        self._fixed_s = np.cumsum([0.0, *times_s[own.fixed_ranks(own.best_cycle(times_s))]])

    def differs_from(self, other: "_Stretch") -> bool:
        """Say whether more of the transitions join other joints than chance explains."""
        n, m = (max(each._pairs.sum(), 1) for each in (self, other))
        moved = np.abs(self._pairs / n - other._pairs / m).sum() / 2
        return bool(moved > min(CHANCE * math.sqrt(1 / n + 1 / m), CLEAR_CHANGE))

    def moving(self) -> Vector:
        """Give rows of time, saving and ceiling over each `REGAIN_TRANSITIONS` in a row."""
        n = REGAIN_TRANSITIONS
        fixed_s = self._fixed_s[n:] - self._fixed_s[:-n]
        saving = 1 - (self._adaptive_s[n:] - self._adaptive_s[:-n]) / fixed_s
        rows = np.array([self._ends_s, saving, 1 - n * self._one_switch_s / fixed_s])
        return np.column_stack([rows, np.full(3, np.nan)])  # a hole parts it from the next

    def regain_s(self, share: float) -> float:
        """Give the time until a window reaches this share, and so does all from its start on."""
        n = REGAIN_TRANSITIONS
        ideal_s = self._one_switch_s * np.arange(len(self._fixed_s))
        surplus_s = self._fixed_s - self._adaptive_s - share * (self._fixed_s - ideal_s)
        regained = self._ends_s[np.minimum(surplus_s[n:], surplus_s[-1]) >= surplus_s[:-n] - 1e-9]
        return float(regained[0] - self.start_s) if len(regained) else math.inf


def _note_giving_up(trace: Trace, names: tuple[str, ...], findings: Findings) -> None:
    ticks = np.flatnonzero(np.diff(trace["targets_given_up"], prepend=0.0) > 0)
    findings.metrics["switching.gave_up"] = len(ticks)
    joints, times_s = trace["selected_joint"][ticks], trace["time"][ticks]
    for joint, name in enumerate(names):
        if len(own_s := times_s[joints == joint]):
            listed = ", ".join(f"{at_s:.0f} s" for at_s in own_s[:NOTED_TIMES])
            more = f" and {len(own_s) - NOTED_TIMES} more times" * (len(own_s) > NOTED_TIMES)
            findings.notes.append(
                f"The user gave up on a target the {name} did not reach, at {listed}{more}."
            )
