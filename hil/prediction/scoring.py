"""Scores a learner's predictions as the run goes, from the harness's own copy of the signals."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

import learner
from hil.driver import Vector
from hil.learning import Diverging, Sparse
from hil.prediction.answers import Answers
from hil.prediction.packing import Packer, pack
from hil.prediction.policies import NO_EXCURSION
from hil.prediction.predictor import Predictor
from hil.prediction.true_readings import TrueSignals
from hil.prediction.wiring import carry, read_only, wiring
from hil.trace import Trace
from learner.jit import kernel


@kernel
def _mark_not_finite(predictions: Vector, marks: NDArray[np.bool_]) -> None:
    for number in range(len(marks)):
        marks[number] |= not np.isfinite(predictions[number])


class Scoring:
    """On-policy questions are scored against the behaviour's returns, in scaled units.

    For the others, it keeps the predictions that were made as each excursion began.
    `struck` are the positions of the channels whose true readings `add` is given.
    """

    def __init__(self, predictor: Predictor, struck: Sequence[int] = ()) -> None:
        self._predictor, questions = predictor, predictor.questions
        self._on_policy = [number for number, each in enumerate(questions) if not each.policy]
        asked = [questions[number] for number in self._on_policy]
        self._packed = pack(asked)
        self._true = TrueSignals(predictor, asked, struck) if struck and asked else None
        self._packer = (
            Packer(asked, self._packed)
            if self._true
            else Packer(questions, self._packed, numbers=self._on_policy)
        )
        self._scorer = learner.Scorer(self._packed, predictor.setup.scenario.ticks)
        self._scaling = wiring(
            (at, number, questions[number].offset, 1 / questions[number].span)
            for at, number in enumerate(self._on_policy)
        )
        self._scaled = np.empty(len(self._on_policy))
        self._not_finite = np.zeros(len(questions), np.bool_)
        self._about: dict[int, list[int]] = {}
        for number, each in enumerate(questions):
            if each.policy_row is not None:
                self._about.setdefault(each.policy_row, []).append(number)
        self._excursion = predictor.policies.excursion if predictor.policies else None
        self._excursions: dict[int, list[tuple[int, Vector]]] = {}
        self._following, self._row, self._before = NO_EXCURSION, -1, predictor.predictions

    def warm_up(self) -> None:
        if len(self._not_finite):
            _mark_not_finite(read_only(np.zeros(1)), np.zeros(1, np.bool_))
        if self._packed:
            spare = learner.Scorer(self._packed[:1], 10)
            spare.add(np.zeros(self._packer.size), [0.0])
            spare.gap()

    def add(self, true_readings: Vector) -> None:
        """Score the predictor's last step. This is apart from it, so that no action waits."""
        predictor = self._predictor
        if len(self._not_finite):
            predictor.predictions.flags.writeable = False
            _mark_not_finite(predictor.predictions, self._not_finite)
        if self._packed:
            carry(self._scaling, predictor.predictions, self._scaled)
            if self._true:
                self._true.update(true_readings)
            source = self._true or predictor
            self._scorer.add(self._packer(source.tick, source.signals), self._scaled)
        if self._excursion:
            following = self._excursion(predictor.values)
            if following != self._following and following in self._about and self._row >= 0:
                start = (self._row, self._before.take(self._about[following]))
                self._excursions.setdefault(int(following), []).append(start)
            self._following, self._row = following, self._row + 1
            self._before = predictor.predictions

    def gap(self) -> None:
        self._scorer.gap()

    def _flagged(self) -> NDArray[np.bool_]:
        """Give the learner's own `diverged`. Unless it is one for each question, any is for all."""
        own = self._predictor.learner
        stated = own.diverged if isinstance(own, Diverging) else False
        flags = np.asarray(stated() if callable(stated) else stated, np.bool_).reshape(-1)
        return flags if flags.shape == self._not_finite.shape else np.asarray(flags.any())

    def _scores(self, live: NDArray[np.float64] | None = None) -> "learner.Scores":
        scores = self._scorer.scores(None if live is None else live[:, self._on_policy])

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            missing = np.nan if values.dtype.kind == "f" else 0
            shape = (*values.shape[:-1], len(self._predictor.questions))
            everyone = np.full(shape, missing, values.dtype)
            everyone[..., self._on_policy] = values
            return read_only(everyone)

        each = {name: spread(v) for name, v in vars(scores).items() if name != "curve_ticks"}
        return learner.Scores(curve_ticks=scores.curve_ticks, **each)

    def answers(self, trace: Trace) -> Answers:
        predictor, own, scores = self._predictor, self._predictor.learner, self._scores()
        counts = (own.n_features, own.n_active) if isinstance(own, Sparse) else (0, 0)
        return Answers(
            setup=predictor.setup,
            trace=trace,
            questions=predictor.questions,
            scores=scores,
            scores_of_live=self._scores,
            diverged=self._flagged() | np.isinf(scores.nmsre) | self._not_finite,
            not_finite=read_only(self._not_finite),
            about=dict(sorted(self._about.items())),
            excursions=self._excursions,
            features=counts if all(isinstance(each, Integral) for each in counts) else (0, 0),
            alarm=predictor.alarm.watch,
        )
