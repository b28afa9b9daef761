"""NMSRE: the share of each return's variance that its prediction leaves unexplained."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hil.learning import Question
from hil.meter import Evidence, Findings, Metric
from hil.meters import losses, summaries

NAMED_IN_A_NOTE = 5
LONGEST_RETURN_TICKS = 4000  # the scorer may give up on a longer one
TIME_SCALES_TO_COMPLETE = 7.5  # a little more than a return takes


class Accuracy:
    """Gives each watched question's NMSRE, and summaries of all, each group and each discount."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._watched: dict[str, int] = {}
        sets: dict[str, list[int]] = defaultdict(list)
        for number, asked in enumerate(questions):
            if asked.policy:  # the behaviour's returns are not its answer
                continue
            if asked.watched:
                self._watched[f"nmsre.{asked.name}"] = number
            for stem in ("nmsre", *([f"nmsre.{asked.group}"] if asked.group else [])):
                sets[stem].append(number)
                sets[f"{stem}.gamma_{asked.gamma:g}"].append(number)
        self._sets = {stem: np.array(numbers) for stem, numbers in sets.items()}
        parts = ("", ".last_third")
        self.metrics = (
            *(m for stem in sets for part in parts for m in summaries.metrics_of(stem + part)),
            *(
                Metric(stem + part, better="lower", accuracy=True)
                for stem in self._watched
                for part in parts
            ),
            Metric("questions.constant"),
            Metric("questions.diverged", better="lower"),
        )

    def measure(self, evidence: Evidence) -> Findings:
        answers, found = evidence.answers, Findings()
        scores, diverged = answers.scores, answers.diverged
        whole, last_third = scores.nmsre, scores.nmsre_last_third
        if (live := losses.live_in_stretches(evidence)) is not None:
            of_live = answers.scores_of_live(live)
            whole = np.maximum(whole, of_live.nmsre)
            last_third = np.maximum(last_third, of_live.nmsre_last_third)

        def why_none(numbers: NDArray[np.intp], lost: NDArray[np.bool_]) -> str:
            if diverged[numbers].any():
                return "a question diverged"
            if lost[numbers].any():
                return "too many of its readings were lost"
            if scores.scored[numbers].any():
                return "the signal's return is constant, or the run is too short to score it"
            return "no return is complete; the run is too short, or has no values"

        for part, nmsre, start in (("", whole, 0), (".last_third", last_third, 2 / 3)):
            lost = _lost(evidence, nmsre, live, start)
            counted = np.where(lost, np.inf, nmsre)
            for stem, numbers in self._sets.items():
                any_diverged, why = bool(diverged[numbers].any()), why_none(numbers, lost)
                summaries.summarise(found, stem + part, counted[numbers], any_diverged, why)
            for stem, number in self._watched.items():
                found.metrics[stem + part] = math.nan if diverged[number] else float(nmsre[number])
                if math.isnan(found.metrics[stem + part]):
                    found.reasons[stem + part] = why_none(np.array([number]), lost)
        found.metrics["questions.constant"] = int(scores.constant.sum())
        found.metrics["questions.diverged"] = int(diverged.sum())
        if diverged.any():
            questions = answers.questions
            names = [
                questions[number].name for number in np.flatnonzero(diverged)[:NAMED_IN_A_NOTE]
            ]
            found.notes.append(f"{diverged.sum()} questions diverged, such as {', '.join(names)}.")
        if unscored := np.count_nonzero(scores.scored[self._sets.get("nmsre", [])] == 0):
            found.notes.append(f"{unscored} questions have no complete return and are not scored.")
        if struck := len(answers.columns.recorded):
            found.notes.append(
                f"Faults were aimed at {struck} of the {len(evidence.setup.robot.channels)} "
                "sensors. Predictions are scored against what those would have read."
            )
        return found


def _lost(
    evidence: Evidence, nmsre: NDArray[np.float64], live: NDArray[np.float64] | None, start: float
) -> NDArray[np.bool_]:
    """Mark the questions that would have had a score, but for gaps and held or missing readings.

    `start` is the share of the run at which the scored part begins.
    """
    answers, lost = evidence.answers, np.isnan(nmsre) & (not evidence.foreign)
    scores, questions = answers.scores, answers.questions
    starts = np.append(0, scores.curve_ticks[:-1])
    first = int(np.abs(starts - start * scores.curve_ticks[-1]).argmin())
    room = min(len(evidence.trace) - starts[first], LONGEST_RETURN_TICKS) - 3
    steady = {questions[number].signal for number in np.flatnonzero(scores.constant)}
    for number in np.flatnonzero(lost):
        each = questions[number]
        fits = (1 - each.gamma) * room > TIME_SCALES_TO_COMPLETE
        lost[number] = fits and not each.policy and (each.outcome or each.signal not in steady)
    if lost.any():
        within = np.ones((len(starts), len(questions))) if live is None else live.copy()
        within[:first] = 0
        lost &= answers.scores_of_live(within).scored < 2
    if live is not None and not evidence.foreign:
        lost |= np.isnan(nmsre) & ~live[first:].any(axis=0) & (scores.scored > 0)
    return lost


def known_median(values: NDArray[np.float64]) -> float:
    """Give the median of the values that are not NaN; NaN, with no warning, if there is none."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
