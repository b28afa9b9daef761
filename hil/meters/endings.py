"""Finds how long the sensors went on showing an event after its end."""

from itertools import pairwise

import numpy as np

from hil.meter import Evidence, Findings
from hil.rig import BEFORE_S, Disturbance, Window
from hil.scenario.events import Occurrence

LEAST_LINGERING_S = 5.0  # a robot takes a moment to get going again
LOOKS_A_STRETCH = 30


def withdraw_false_ends(evidence: Evidence) -> Findings:
    """Mark each such event as still in force. The result keeps that, so a replay agrees."""
    for event in [each for each in evidence.events if _never_released(evidence, each)]:
        event.false_end_s, event.end_s = event.end_s, None
    return Findings(notes=[f"The {why}." for why in false_ends(evidence).values()])


def false_ends(evidence: Evidence) -> dict[str, str]:
    return {
        each.name: f"rig reported the end of {each.name} at {each.false_end_s:g} s, but the "
        "sensors went on showing it"
        for each in evidence.events
        if each.false_end_s is not None
    }


def _never_released(evidence: Evidence, event: Occurrence) -> bool:
    """Say whether a real rig ended an event that the sensors show until the next one."""
    if event.sensed_s is None or event.end_s is None:
        return False
    next_s = _next_s(evidence, event)
    return event.end_s < _shown_until_s(evidence, event, next_s) == next_s


def _next_s(evidence: Evidence, event: Occurrence) -> float:
    """Give the start of the first other event that outlasts this one, or else the run's end."""
    others = [each for each in evidence.events if each.physical and each is not event]
    starts_s = (each.span_s[0] for each in others if each.span_s[1] > event.span_s[1])
    return float(min([evidence.trace["time"][-1], *starts_s]))


def shown_until_s(evidence: Evidence, event: Occurrence) -> float:
    """Give the time after an event's end at which the sensors stopped showing it."""
    return _shown_until_s(evidence, event, _next_s(evidence, event))


def _shown_until_s(evidence: Evidence, event: Occurrence, until_s: float) -> float:
    """Give the start of the first stretch after an event in which the sensors do not show it.

    A stretch is as long as the sensors were given to show its start, or half of the time that
    there is before the next event.
    """
    kind = evidence.setup.robot.events.get(event.do)
    times_s, end_s = evidence.trace["time"], event.span_s[1]
    if not (kind and kind.lasts) or until_s - end_s < 2 * LEAST_LINGERING_S:
        return end_s
    stated = (each for each in evidence.setup.scenario.events if each.label == event.name)
    allowed_s = max((each.confirm_within for each in stated), default=until_s)
    count = max(int((until_s - end_s) // allowed_s), 2)
    columns = {each.name: evidence.trace[each.name] for each in evidence.setup.robot.channels}
    columns["time"] = times_s

    def window(first_s: float, last_s: float) -> Window:
        rows = slice(*np.searchsorted(times_s, (first_s, last_s)))
        return {name: np.asarray(column[rows], np.float64) for name, column in columns.items()}

    asked_s = event.span_s[0]
    before = window(asked_s - BEFORE_S, asked_s)
    disturbance = Disturbance(event.do, event.target, event.severity)

    def shown(first_s: float, last_s: float) -> bool:
        looks = (window(first_s, s) for s in np.linspace(first_s, last_s, LOOKS_A_STRETCH + 1)[1:])
        return any(len(each["time"]) and kind.sensed(before, each, disturbance) for each in looks)

    if shown(asked_s - BEFORE_S, asked_s):  # it holds when undisturbed too, and so says nothing
        return end_s
    stretches_s = pairwise(np.linspace(end_s, until_s, count + 1).tolist())
    return next((first_s for first_s, last_s in stretches_s if not shown(first_s, last_s)), until_s)
