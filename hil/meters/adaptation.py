"""Adaptation to each event: the error around it, recovery, forgetting and surprise."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hil.errors import InputError
from hil.exhibits import Span
from hil.files import checked, folded
from hil.learning import Question
from hil.meter import COMMON, LEVEL, Evidence, Findings, Metric
from hil.meters import endings, losses, occurrences, recovery
from hil.meters.alarms import Alarms, metrics_of
from hil.meters.recovery import Errors, Response
from hil.meters.recovery_exhibits import LISTED_CHANGES, recovery_plots, response_table
from hil.prediction.alarm import Watch
from hil.prediction.questions import chosen
from hil.robot import Robot
from hil.scenario.schema import PAPER_DISCOUNTS, Questions, Scenario
from hil.setup import Setup

BEYOND_A_CHANGE = 0.05  # a return with more of its weight past the next change is not scored
WORST_SQUARE = 1e6  # stands for a diverged prediction, and keeps running sums exact
LEAST_WEIGHING_ERROR = 0.05  # so that one perfect question does not outweigh all others
WATCHED_DISCOUNT = 0.8
_OF_A_START = (
    Metric("recovery.{}", "s", better="lower", role="recovery", accuracy=True),
    Metric("error.before.{}", better="lower", accuracy=True),
    Metric("error.before.{}.relative", better="lower", accuracy=True),
    Metric("error.peak.{}", role="peak", accuracy=True),
    Metric("error.after.{}", better="lower", accuracy=True),
    Metric("error.ratio.{}", better="lower", accuracy=True),
    Metric("disturbed.{}", role="disturbance"),
)
_OF_AN_END = (
    Metric("recovery.{}.end", "s", better="lower", role="recovery from end", accuracy=True),
    Metric("forgetting.{}", better="lower", accuracy=True),
)
_AT_ITS_OWN_LEVEL = ("recovery.{}", "recovery.{}.end", "error.ratio.{}", "forgetting.{}")


def with_watched(scenario: Scenario, robot: Robot) -> Scenario:
    """Name the default questions of one discount if there are events, to have errors to follow."""
    if scenario.questions is not None or not scenario.events:
        return scenario
    channels = tuple(channel.name for channel in robot.channels)
    others = tuple(gamma for gamma in PAPER_DISCOUNTS if gamma != WATCHED_DISCOUNT)
    named = (Questions(name=name, signal=(name,), gamma=(WATCHED_DISCOUNT,)) for name in channels)
    questions = (Questions(signal=channels, gamma=others), *named)
    return scenario.model_copy(update={"questions": questions})


class Adaptation:
    """Where events share a name or one repeats, a metric is that of the worst occurrence."""

    def __init__(self, setup: Setup, questions: Sequence[Question]) -> None:
        scenario = setup.scenario
        self._settings = scenario.adaptation
        self._budgeted = set(scenario.budgets)
        with checked("adaptation.questions"):
            self._judged = chosen(self._settings.questions, setup.watched) or [*setup.watched]
        self._of_event: dict[str, dict[str, Metric]] = {}
        for event in scenario.events:
            own = self._of_event.setdefault(event.label, {})
            for kind in _OF_A_START + (() if event.duration is None else _OF_AN_END):
                name = kind.name.format(event.label)
                own[name] = replace(kind, name=name, event=event.label)
                if kind.name in _AT_ITS_OWN_LEVEL:
                    own[LEVEL + name] = Metric(LEVEL + name, event=event.label)
                    own[COMMON + name] = Metric(
                        COMMON + name, kind.unit, event=event.label, accuracy=True
                    )
        self.metrics = [metric for each in self._of_event.values() for metric in each.values()]
        if not self._judged:
            if needy := {folded(m.name) for m in self.metrics} & {*map(folded, scenario.budgets)}:
                raise InputError(f'budgets."{min(needy)}": needs a question that has a `name`')
            self.metrics = []
        self.metrics += metrics_of(setup, Watch.of(setup, questions))

    def measure(self, evidence: Evidence) -> Findings:
        stated, found = evidence.setup.scenario.events, Findings()
        missed = occurrences.missed(stated, evidence.events, evidence.setup.period_s)
        if not self.metrics:
            return found
        responses, rate_hz = recovery.changes(evidence.events), evidence.setup.scenario.rate
        times_s = evidence.trace["time"]
        spans = [
            Span(label=each.name, start=each.start_s, end=each.end_s or times_s[-1])
            for each in evidence.events[:LISTED_CHANGES]
        ]
        if responses and self._judged:
            errors = self._errors(evidence, recovery.stretches(responses, times_s))
            recovery.measure(errors, responses, self._settings, rate_hz)
            # The same at one level for every learner, for comparing two whose own levels differ.
            alike = recovery.changes(evidence.events)
            recovery.measure(errors, alike, self._settings.model_copy(update={"level": 1}), rate_hz)
            self._add_events(found, responses, alike)
            found.exhibits += recovery_plots(errors, responses, self._settings, spans)
        alarms = Alarms(evidence, responses)
        if responses and self._judged:
            found.exhibits.append(response_table(responses, alarms.delays_s))
        alarms.add_to(found, spans)
        for metric in self.metrics:
            name, label = metric.name, metric.event
            if label and (label in missed or name not in found.metrics):
                found.metrics.pop(name, None)
                found.reasons[name] = missed.get(label, f"{label} never ended")
        for label, why in endings.false_ends(evidence).items():
            for name in (kind.name.format(label) for kind in _OF_AN_END):
                found.metrics.pop(name, None)
                found.reasons[name] = f"the {why}"
        return found

    def _errors(self, evidence: Evidence, stretches: Sequence[slice]) -> Errors:
        """Give each tick's squared error over the return's variance, averaged over questions.

        A question weighs the more, the better it was predicted before the first event. Otherwise
        those that are mostly noise would hide what happens to the rest.
        """
        trace, answers = evidence.trace, evidence.answers
        baseline_ticks = max(round(self._settings.baseline / evidence.setup.period_s), 1)
        (total, count), weighted = np.zeros((2, len(trace))), []
        numbers = {each.name: at for at, each in enumerate(answers.questions) if each.watched}
        held, lost = losses.held_by_question(evidence), trace.gaps
        for name in self._judged:
            returns, (signal, discount, _) = answers.returns(name), answers.parts(name)
            known = np.zeros(len(trace), np.bool_)
            for each in stretches:
                beyond = np.cumprod(discount[each.stop : each.start : -1])[::-1]
                known[each][: len(beyond)] = beyond <= BEYOND_A_CHANGE
            live = losses.live_in_returns(held.get(numbers[name]), discount)
            known &= np.isfinite(returns + live)
            lost |= held.get(numbers[name], False) | ~np.isfinite(signal)
            scored = returns[known]
            if not len(scored) or scored.std() <= 1e-9 * np.abs(scored).max():
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                squares = (trace[f"prediction.{name}"][known] - scored) ** 2 / scored.var()
            squares = np.fmin(squares / live[known], WORST_SQUARE)
            before = squares[: np.count_nonzero(known[stretches[0]])][-baseline_ticks:]
            weight = 1 / max(before.mean() if len(before) else 1.0, LEAST_WEIGHING_ERROR**2)
            total[known] += weight * squares
            count[known] += weight
            standard = np.where(known, (returns - scored.mean()) / scored.std(), np.nan)
            weighted.append((weight, standard.astype(np.float32)))
        window_ticks = max(round(self._settings.window / evidence.setup.period_s), 1)
        squares = total / np.where(count, count, np.nan)
        return Errors(trace["time"], squares, window_ticks, weighted, lost)

    def _add_events(
        self, found: Findings, responses: Sequence[Response], alike: Sequence[Response]
    ) -> None:
        def keep(name: str, value: float, reason: str) -> None:
            old = found.metrics.get(name, -math.inf)
            if value > old or (math.isnan(value) and not math.isnan(old)):
                found.metrics[name], found.reasons[name] = value, reason

        for each, common in zip(responses, alike, strict=True):
            name, unknown_why = each.occurrence.name, each.reason or "too brief to score"
            settings = self._settings
            # Otherwise a learner would score worse for having been more accurate before.
            usual = max(each.before, each.level / settings.tolerance) or math.nan
            usual = math.nan if each.reason == recovery.UNLEARNED else usual
            idle = "" if each.disturbed or each.recovery_s else "disturbed nothing"
            keep(f"recovery.{each.label}", each.recovery_s, each.reason or idle)
            ratio, error = (
                ("forgetting", each.first) if each.ending else ("error.ratio", each.after)
            )
            unit = common.level or math.nan
            for metric, level, value in (
                (f"recovery.{each.label}", each.level, common.recovery_s),
                (f"{ratio}.{name}", usual, error / unit),
            ):
                keep(LEVEL + metric, level / unit, "")
                keep(COMMON + metric, value, common.reason * math.isnan(value))
            values = {ratio: error / usual}
            if not each.ending:
                values |= {"error.before": each.before, "error.peak": each.peak}
                values |= {"error.after": each.after}
                why = unknown_why if math.isnan(each.relative) else ""
                keep(f"error.before.{name}.relative", each.relative, why)
                values["disturbed"] = math.nan if math.isnan(each.peak) else float(each.disturbed)
            for stem, value in values.items():
                keep(f"{stem}.{name}", value, unknown_why * math.isnan(value))
        for label in self._of_event:
            told = f"recovery.{label}" in self._budgeted  # beside its budget
            if found.metrics.get(f"disturbed.{label}") == 0 and not told:
                found.notes.append(f"The event {label} disturbed nothing.")
