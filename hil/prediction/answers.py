"""What is known of a learner's answers once the run is over. Meters get this, not the learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import learner
from hil.driver import Vector
from hil.learning import Question
from hil.prediction.alarm import Watch
from hil.prediction.policies import Policies
from hil.prediction.true_readings import TrueColumns
from hil.setup import Setup
from hil.trace import Trace

Parts = tuple[Vector, Vector, Vector]
"""A question's signal, discount and outcome on each tick, in raw units."""


@dataclass(frozen=True)
class Answers:
    """`scores` and `diverged` have a value for each of `questions`.

    Scores are against the behaviour's returns, so an off-policy question has none. For those,
    `about` has the numbers of each target policy's questions. `excursions` has, for each policy,
    the trace's row at which each of its excursions began, and its questions' predictions then.
    """

    setup: Setup  # as the learner had it: after `learner.load`, with the saved run's seed
    trace: Trace
    questions: tuple[Question, ...]
    scores: "learner.Scores"
    scores_of_live: Callable[[NDArray[np.float64]], "learner.Scores"]  # see `Scorer.scores`
    diverged: NDArray[np.bool_]
    not_finite: NDArray[np.bool_]  # a prediction was not a number, which also counts as diverged
    about: Mapping[int, Sequence[int]]
    excursions: Mapping[int, Sequence[tuple[int, Vector]]]
    features: tuple[int, int]  # how many the learner has, and how many are active; 0 if unknown
    alarm: Watch  # what the trace has a `surprise.NAME` of, and the threshold

    @cached_property
    def watched(self) -> Mapping[str, Question]:
        return {each.name: each for each in self.questions if each.watched}

    @cached_property
    def policies(self) -> Policies:
        return Policies(self.setup)

    @cached_property
    def columns(self) -> TrueColumns:
        """What returns are made of: the trace's values, without the scenario's sensor faults."""
        return TrueColumns(self.setup, self.trace)

    def parts(self, name: str) -> Parts:
        """Give a watched question's signal, discount and outcome."""
        return parts_of(self.setup, self.watched[name], self.columns)

    def returns(self, name: str) -> Vector:
        """Give a watched question's returns in raw units; NaN where one is incomplete.

        An off-policy return is complete only if the behaviour followed the policy throughout.
        """
        question, broken = self.watched[name], self.trace.gaps
        if question.policy_row is not None:
            broken = broken | ~self.policies.followed(question.policy_row, self.trace)
        elif question.policy:  # the greedy one, which no recorded choice is known to follow
            return np.full(len(self.trace), np.nan)
        return returns_of(self.parts(name), broken)


def parts_of(setup: Setup, question: Question, columns: Any) -> Parts:
    """`columns` are a run's, or some rows of them. The question is not about a feature bit."""
    texts = (question.signal, question.continuation or "1", question.outcome or "0")
    signal, continuation, outcome = (
        np.ones(len(columns)) * setup.expression(text)(columns) for text in texts
    )
    return signal, question.gamma * np.clip(continuation, 0, 1), outcome


def returns_of(parts: Parts, broken: NDArray[np.bool_]) -> Vector:
    """Give the returns of a signal, discount and outcome, none reaching into a `broken` tick."""
    signal, discount, outcome = parts
    return learner.returns(signal, np.where(broken, np.nan, discount), outcome)
