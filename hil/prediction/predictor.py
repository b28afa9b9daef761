"""Puts a scenario's questions to its learner, tick by tick. It is the same in and after a run."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hil.driver import Vector
from hil.errors import InputError
from hil.files import checked
from hil.learning import Checkpointed, Compiled, Learner, Tick
from hil.prediction.alarm import Alarm, Watch
from hil.prediction.broken import broken
from hil.prediction.checkpoints import Checkpoint
from hil.prediction.policies import Policies
from hil.prediction.questions import questions_of
from hil.prediction.signals import Signals
from hil.prediction.tile_learner import TileLearner
from hil.prediction.wiring import read_only
from hil.scenario import references
from hil.setup import TIME, Setup

_set = object.__setattr__  # a tick is frozen to all but its owner


class Predictor:
    """Its owner fills `values`, `stale` and `action`, and calls `step`.

    `row` is one buffer under the values, the action, the watched predictions and the alarm's
    surprises, in the order of a trace's columns. Learners and behaviours get `tick`, which is
    read-only.

    With a checkpoint, `setup` has the saved run's seed, so that tiles, feature bits and whatever
    the learner draws are as they were then. `kind` takes the place of `learner.use`.
    """

    def __init__(
        self,
        setup: Setup,
        saved: Checkpoint | None = None,
        kind: Callable[..., Any] | None = None,
    ) -> None:
        scenario, settings = setup.scenario, setup.scenario.learner
        with checked("learner.load"):
            if settings.load and not saved:
                saved = Checkpoint(scenario.locate(settings.load))
        self.setup = setup = setup.for_learner(saved.seed if saved else scenario.seed)
        self.questions = questions_of(setup)
        self.policies = Policies(setup) if scenario.choices else None
        self._parts = parts = Signals(setup, self.questions, self.policies)
        self.signals = parts.signals
        self._derived = [
            (setup.index(name), setup.expression(signal.value))
            for name, signal in scenario.signals.items()
        ]
        with checked("learner.pause_when"):
            self._paused = setup.expression(settings.pause_when) if settings.pause_when else None
        with checked("learner"):
            self.learner = self._make_learner(kind) if self.questions else None
            if (saved or settings.save) and not isinstance(self.learner, Checkpointed):
                raise InputError(
                    "checkpoints need a learner with the methods `save` and `load`"
                    if self.questions
                    else "checkpoints need questions, and this scenario has none"
                )
        if saved and self.learner:
            with checked("learner.load"), references.refusing():
                saved.restore(self.learner, setup, self.questions)
                self.learner.reset()

        self._stepped = (
            None if self.learner is None else broken(self.learner, setup, self.questions)
        )
        self._watched = np.flatnonzero([each.watched for each in self.questions])
        sizes = np.cumsum([len(setup.channels) + 1, len(setup.robot.actions), len(self._watched)])
        watch = Watch.of(setup, self.questions)
        self.row = np.zeros(sizes[-1] + len(watch.names))
        self.values, self.action, self.watched, self.surprise = np.split(self.row, sizes)
        self.alarm = Alarm(setup, self.questions, watch, self.surprise)
        if saved:
            with checked("learner.load"):
                saved.restore_alarm(self.alarm)
        self.stale = np.zeros(len(setup.robot.channels), np.bool_)
        self.predictions: Vector = np.zeros(len(self.questions))  # a fresh array on each tick
        self.learned = False
        self.tick = Tick(
            time_s=0.0,
            values=read_only(self.values),
            stale=read_only(self.stale),
            predictions=read_only(self.watched),
            learner=self.learner,
            policies=read_only(self.policies.probabilities if self.policies else np.empty((0, 0))),
            action=read_only(self.action),
            continuations=parts.continuations,
            outcomes=parts.outcomes,
            ratios=parts.ratios,
            interests=parts.interests,
        )

    def _make_learner(self, kind: Callable[..., Any] | None) -> Learner:
        scenario, settings = self.setup.scenario, self.setup.scenario.learner
        if settings.use is None:
            return TileLearner(self.setup, self.questions)
        kind = kind or references.resolve(settings.use, scenario.folders)
        made = references.call(kind, (self.setup, self.questions), settings.options)
        if not isinstance(made, Learner):
            raise InputError(f"{settings.use} needs the methods `step` and `reset`")
        try:
            inspect.signature(made.step).bind(None, None, learn=True)
        except TypeError:
            raise InputError(
                f"the `step` of {settings.use} must take `tick`, `signals` and `learn`"
            ) from None
        except ValueError:
            pass  # a compiled method may not show its signature
        return made

    def warm_up(self) -> None:
        """Load or compile every kernel, so that no tick has to."""
        with checked("learner"), references.refusing():
            self._parts.warm_up()
            self.alarm.warm_up(self.tick, self.signals)
            if isinstance(self.learner, Compiled):
                self.learner.warm_up()

    def step(self, time_s: float, learn: bool) -> None:
        """Work out the signals, learn if told to and not paused, predict, and update the alarm."""
        values, tick, parts = self.values, self.tick, self._parts
        values[TIME] = time_s
        _set(tick, "time_s", time_s)
        if self._derived:
            self.derive(values)
        parts.update(values, self.action)
        if self.policies:
            _set(tick, "choice", parts.choice)
            _set(tick, "probability", parts.probability)
        learn = learn and not (self._paused and self._paused(values))
        if self._stepped is not None:
            self.learned = learn
            self._predict(self._stepped)
        if (alarms := self.alarm.step(tick, self.signals, self.predictions, learn)) or tick.alarms:
            _set(tick, "alarms", alarms)

    def derive(self, values: Vector) -> None:
        """Fill in the scenario's `[signals]` among a tick's values."""
        for position, expression in self._derived:
            values[position] = expression(values)

    def _predict(self, own: Learner) -> None:
        given = own.step(self.tick, self.signals, learn=self.learned)
        try:
            predictions = np.array(given, np.float64)
        except (TypeError, ValueError):
            predictions = np.empty(0)
        if predictions.shape != self.predictions.shape and given is not None:
            predictions = np.atleast_1d(predictions.squeeze())  # a column, a row or one number
        if predictions.shape != self.predictions.shape:
            raise InputError(
                f"learner: asked {len(self.questions)} questions, `step` gave {given!r:.60}"
            )
        self.predictions = predictions
        predictions.take(self._watched, None, self.watched, "clip")

    def gap(self) -> None:
        """Say that the next tick does not follow the last one."""
        self.alarm.gap()
        if self.learner is not None:
            self.learner.reset()
