"""Behaviour rewarded for changing the answers, and how soon those are right again."""

import math
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from hil.behaviour import Tick
from hil.choosing import CHOICE, TESTING
from hil.driver import Vector
from hil.errors import InputError, unknown
from hil.exhibits import Plot, series
from hil.learning import NO_CHOICE
from hil.meter import Evidence, Findings, Metric
from hil.meters.excursions import ScoredExcursions, pooled_variances, trials
from hil.prediction.answers import Answers
from hil.prediction.policies import Policies
from hil.prediction.predictor import Predictor
from hil.prediction.tile_learner import TileLearner
from hil.setup import TIME, Setup
from hil.units import Fraction, Seconds
from scenarios.critterbot.wall_follower import X_Y_THETA
from scenarios.critterbot.wanderer import Wanderer

MEMORY_TICKS = 20  # of a choice's own ticks
RETREAT_S, RETREAT_M = 2.0, 0.55
BETWEEN_S = 0.5
FEWEST = 2  # excursions of each policy, in each test


class Curious(Wanderer):
    """Prefers the choices that have lately been changing the answers.

    A choice's reward is the squared size of the mean change that it made to the answers'
    weights. Noise cancels in that mean, so a signal that is merely unpredictable draws little
    attention. `curiosity` is the share of draws that follow the rewards; 0 is random behaviour.
    Near a wall it makes no choice, but retreats.
    """

    def __init__(
        self,
        setup: Setup,
        learn: Seconds,
        test: Seconds,
        excursion: Seconds,
        curiosity: Annotated[Fraction, Field(ge=0, lt=1)] = 0.85,
        keep: Annotated[float, Field(ge=0, lt=1)] = 0.8,
    ) -> None:
        super().__init__(setup, keep, learn, test, excursion, BETWEEN_S)
        if setup.scenario.learner.method != "gq" or not setup.scenario.questions:
            raise InputError('this behaviour needs questions, and learner.method = "gq"')
        self._curiosity, self._rewards = curiosity, np.zeros(len(self.actions))
        self._drifts = [np.zeros(())] * len(self.actions)
        self._weights: Vector | None = None
        self._retreat_until_s = 0.0

    def decide(self, tick: Tick) -> Vector:
        if self._curiosity and not self.values[TESTING]:
            horde, last = cast(TileLearner, tick.learner), int(self.values[CHOICE])
            weights = np.einsum("qa,qaf->qf", horde.policies, horde.weights()).ravel()
            if self._weights is not None and last != NO_CHOICE:
                drift = self._drifts[last]
                drift = self._drifts[last] = (
                    drift + (weights - self._weights - drift) / MEMORY_TICKS
                )
                self._rewards[last] = drift @ drift
            self._weights = weights
        action = super().decide(tick)
        if self.push(tick).any():
            self._retreat_until_s = tick.time_s + RETREAT_S
        if tick.time_s >= self._retreat_until_s:
            return action
        self.interrupt()
        return np.array([X_Y_THETA, *self.push(tick, RETREAT_M), 0.0])

    def preferences(self, tick: Tick) -> Vector:
        even, total = super().preferences(tick), float(self._rewards.sum())
        if self.into_test(tick) >= 0 or not 0 < total < math.inf:
            return even
        return even + self._curiosity * (self._rewards / total - even)


class Regaining:
    """`regain.time` is from the first event until the error is `accurate` or less for good.

    The error is the questions' mean NMSRE on the test excursions that follow the event. The run is
    learned again from its trace, and the answers of each moment are put to those same tests, so
    the error does not depend on where the behaviour happened to be. If it never gets there, the
    time is that of all the learning after the event, and `regain.final` is above `accurate`.
    With `group`, only the questions of that group count.
    """

    metrics = (
        Metric("regain.time", "s", accuracy=True),
        *(Metric(f"regain.{name}", accuracy=True) for name in ("before", "first", "final")),
    )

    def __init__(
        self, setup: Setup, accurate: Annotated[float, Field(gt=0)], group: str = ""
    ) -> None:
        if setup.scenario.learner.method != "gq" or setup.find("excursion") is None:
            raise InputError('this meter needs excursions, and learner.method = "gq"')
        groups = {each.group for each in setup.scenario.questions or () if each.group}
        if group and group not in groups:
            raise InputError(unknown("group", group, groups))
        self._accurate, self._group = accurate, group

    def measure(self, evidence: Evidence) -> Findings:
        times_s = evidence.trace["time"]
        changed_s = min((event.start_s for event in evidence.events), default=math.inf)
        changed, asked = int(times_s.searchsorted(changed_s)), evidence.answers.questions
        tried = [t for t in trials(evidence) if self._group in ("", asked[t.number].group)]
        before, after = (
            [
                ScoredExcursions(t.number, t.rows[own], t.predictions[own], t.returns[own])
                for t in tried
                for own in [(t.rows >= changed) == late]
            ]
            for late in (False, True)
        )
        if not tried or min(len(t.rows) for t in before + after) < FEWEST:
            reason = f"each policy needs {FEWEST} excursions before an event, and as many after"
            return Findings(reasons={metric.name: reason for metric in self.metrics})
        end = max(min(int(t.rows[0]) for t in after), changed + 1)
        every = max(round(evidence.setup.scenario.rate), 1)
        rows = np.append(np.arange(changed, end - 1, every), end - 1)
        errors = _nmsre(evidence.answers, after, _answers(evidence, after, rows))
        since_s = times_s[rows] - changed_s
        last_wrong = np.flatnonzero(~(errors <= self._accurate)).max(initial=-1)
        metrics = {
            "regain.time": since_s[min(last_wrong + 1, len(rows) - 1)],
            "regain.before": _nmsre(evidence.answers, before, [t.predictions for t in before]),
            "regain.first": errors[0],
            "regain.final": errors[-1],
        }
        plot = Plot(
            title="Regaining accuracy",
            x_label="time since the change (s)",
            y_label="mean NMSRE",
            series=[
                series("error", since_s, errors),
                series("accurate", since_s[[0, -1]], [self._accurate] * 2, "dashed"),
            ],
            log_y=True,
        )
        return Findings({k: float(v) for k, v in metrics.items()}, exhibits=[plot])


def _answers(evidence: Evidence, tests: list[ScoredExcursions], rows: Vector) -> list[Vector]:
    """Give each question's answers to its tests with the weights as they were at each row."""
    trace, again, gaps = evidence.trace, Predictor(evidence.setup), evidence.trace.gaps
    rows_known = np.array([trace[name] for name in trace.layout.names[: len(again.row)]]).T
    values, actions = rows_known[:, : len(again.values)], rows_known[:, trace.layout.span("action")]
    actions = np.pad(actions[:-1], ((1, 0), (0, 0)))  # each tick sees the one before's
    own_learner, policies, asked = again.learner, Policies(evidence.setup), again.questions
    assert isinstance(own_learner, TileLearner)
    starts = []
    for test in tests:
        chances = []
        for row in test.rows:
            policies.update(values[row])
            chances.append(policies.probabilities[asked[test.number].policy_row].copy())
        active = [own_learner.encoder.encode(values[row], actions[row]) for row in test.rows]
        starts.append((np.array(chances).T, active))
    found: list[list[Vector]] = [[] for _ in tests]
    wanted, learning = set(rows.tolist()), trace["tick.learning"]
    for row in range(rows[-1] + 1):
        if gaps[row]:
            again.gap()
        again.values[:], again.action[:] = values[row], actions[row]
        again.step(values[row, TIME], bool(learning[row]))
        if row in wanted:
            weights = own_learner.weights()
            for test, (shares, active), own in zip(tests, starts, found, strict=True):
                learned = (weights[test.number][:, active].sum(axis=2) * shares).sum(axis=0)
                own.append(learned * asked[test.number].span + asked[test.number].offset)
    return [np.array(own) for own in found]


def _nmsre(known: Answers, tests: list[ScoredExcursions], answers: list[Vector]) -> Vector:
    errors = [((a - t.returns) ** 2).mean(axis=-1) for a, t in zip(answers, tests, strict=True)]
    mean: Vector = (np.transpose(errors) / pooled_variances(known, tests)).mean(axis=-1)
    return mean
