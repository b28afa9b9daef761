"""Finds the events that a real rig said it had ended, and that the sensors went on showing."""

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
    """Say whether the sensors show an event in every stretch from its end to the next event.

    A stretch is as long as the sensors were given to show its start, or half of the time that
    there is. One stretch in which they do not show it is enough to confirm its end.
    """
    kind = evidence.setup.robot.events.get(event.do)
    if event.sensed_s is None or event.end_s is None or not (kind and kind.lasts):
        return False
    times_s = evidence.trace["time"]
    others = [each for each in evidence.events if each.physical and each is not event]
    until_s = min([times_s[-1], *(o.span_s[0] for o in others if o.span_s[1] > event.end_s)])
    if until_s - event.end_s < 2 * LEAST_LINGERING_S:
        return False
    stated = (each for each in evidence.setup.scenario.events if each.label == event.name)
    allowed_s = max((each.confirm_within for each in stated), default=until_s)
    count = max(int((until_s - event.end_s) // allowed_s), 2)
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

    # A check that holds for the undisturbed readings too says nothing of the end.
    edges_s = np.linspace(event.end_s, until_s, count + 1)
    return all(map(shown, edges_s[:-1], edges_s[1:])) and not shown(asked_s - BEFORE_S, asked_s)
