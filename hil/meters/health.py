"""Health checks: the metrics on which every run has a budget, whether or not one is written."""

import numpy as np

from hil.files import checked, one_of
from hil.meter import Evidence, Findings, Incident, Metric
from hil.meters import readings
from hil.meters.occurrences import missed, repeats
from hil.scenario import expression
from hil.scenario.schema import Budget
from hil.setup import Setup
from hil.units import show

NAMED = 5  # in a reason; the rest are counted
AFTERMATH_S = 2.0  # a servo that an event overloaded may give way just after the event's end

_NONE = Budget(max="0")


class Health:
    """Each metric has a reason, which names the cause, unless it is at its best."""

    metrics = (
        Metric("health.link", "fraction", default=Budget(max="25 %")),
        Metric("health.ticks", "fraction", default=Budget(max="50 %")),
        Metric("health.sensors", default=_NONE),
        Metric("health.actuators", default=_NONE),
        Metric("health.actions", default=_NONE),
        Metric("health.predictions", default=_NONE),
        Metric("health.events", default=_NONE),
        Metric("health.finished", default=Budget(min="1")),
    )

    def __init__(self, setup: Setup) -> None:
        _ = setup.never_still  # a mistake in it is refused before the robot moves
        known = [each.name for each in (*setup.robot.channels, *setup.robot.actions)]
        with checked("responds"):
            for driven, shown in setup.robot.responds.values():
                for name in (*expression.names(driven), *expression.names(shown)):
                    one_of("channel or action", name, known)

    def measure(self, evidence: Evidence) -> Findings:
        scenario, found = evidence.setup.scenario, Findings()

        def add(check: str, value: float, reason: str) -> None:
            found.metrics[f"health.{check}"], found.reasons[f"health.{check}"] = value, reason

        def count(check: str, causes: list[str]) -> None:
            add(check, len(causes), _listed(causes))

        examined = readings.examine(evidence)
        share, worst = examined.share, examined.worst
        add("link", share, f"{worst} on {show(share, 'fraction')} of the ticks" if share else "")
        due = evidence.trace["tick.slot"][-1] + 1 if evidence.unfinished else scenario.ticks
        dropped = int(due - len(evidence.trace))
        add("ticks", dropped / due, f"{dropped:,} of {due:,.0f} were dropped" if dropped else "")
        count("sensors", examined.dead)
        shutdowns = {
            each.name: f"{each.name} shut down at {show(each.at_s, 's')} ({each.cause})"
            for each in reversed(evidence.incidents)
            if each.kind == "shutdown" and not _provoked(each, evidence)
        }
        count("actuators", [*reversed((readings.unheeded(evidence) | shutdowns).values())])
        count(
            "actions",
            [
                f"the behaviour gave {each.cause} for the action {each.name}, first at "
                f"{show(each.at_s, 's')}"
                for each in evidence.incidents
                if each.kind == "action"
            ],
        )
        questions, numbers = evidence.answers.questions, np.flatnonzero(evidence.answers.not_finite)
        names = [questions[number].name for number in numbers[:NAMED]]
        reason = f"a prediction was not a number for {_listed(names, len(numbers), ', ')}"
        add("predictions", len(numbers), reason if names else "")
        late = missed(scenario.events, evidence.events, evidence.setup.period_s)
        count("events", [f"the event {why}" for why in late.values()])
        found.notes += repeats(scenario.events, evidence.events)
        add("finished", not evidence.unfinished, evidence.unfinished)
        return found


def _provoked(shutdown: Incident, evidence: Evidence) -> bool:
    """Say whether a physical event was acting on this actuator, or on the whole robot."""
    return any(
        event.hinders
        and event.target in (None, shutdown.name)
        and event.span_s[0] <= shutdown.at_s <= event.span_s[1] + AFTERMATH_S
        for event in evidence.events
    )


def _listed(texts: list[str], count: int = 0, between: str = "; ") -> str:
    more = (count or len(texts)) - NAMED
    return between.join(texts[:NAMED]) + (f"{between}and {more:,} more" if more > 0 else "")
