"""The built-in learner: tile coding under a linear TD rule. It keeps the contract of any other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import learner
from hil.driver import Vector
from hil.errors import HilError, InputError, unknown
from hil.learning import Diverging, Question, Tick
from hil.prediction.features import Encoder
from hil.prediction.packing import CHOICE, PROBABILITY, Packer, pack
from hil.scenario import references
from hil.scenario.schema import ACTION_METHODS, GREEDY
from hil.setup import Setup

METHODS = ("td", "gtd", "tdrc", "adaptive", *ACTION_METHODS)
WARM_UP_QUESTIONS = 8
WILD_SPANS = 1.5  # from the middle of a channel's range


class TileLearner:
    """Learns the scaled signals from the scenario's `[[features]]`, by `learner.method`.

    `rule` is a `learner.Horde`, or what `learner.method = "module:Class"` names. That is made as
    `Class(n_features, questions, alpha, lam, **options)`, and has a horde's `step` and `reset`.
    """

    def __init__(self, setup: Setup, questions: Sequence[Question]) -> None:
        self._scenario, self._settings = setup.scenario, setup.scenario.learner
        self._questions, choices = questions, setup.scenario.choices
        self._n_choices = len(choices.labels) if choices and self._settings.about_actions else 0
        self._refuse_unlearnable()
        self.encoder = Encoder(setup)
        self.reads = self.encoder.reads
        if self._settings.method == "adaptive":  # it also predicts from each signal's own past
            about = (each for each in questions if each.feature is None)
            parts = (text for q in about for text in (q.signal, q.continuation, q.outcome) if text)
            self.reads = tuple(dict.fromkeys((*self.reads, *parts)))
        self.n_features, self.n_active = self.encoder.coder.n_features, self.encoder.coder.n_active
        self._packed = pack(questions, self._n_choices)
        self._packer = Packer(questions, self._packed, self._n_choices)
        self.rule = self._make_rule(self._packed)
        pairs = (
            zip(questions, self._packed, strict=True) if self._settings.method == "adaptive" else ()
        )
        self._unconfirmed = {own.signal for each, own in pairs if (each.low, each.span) != (0, 1)}
        self._span = np.array([each.span for each in questions], np.float64)
        self._offset = np.array([each.offset for each in questions], np.float64)

    def step(self, tick: Tick, signals: Vector, learn: bool = True) -> Vector:
        active = self.encoder.encode(tick.values, tick.action)
        scaled = self._packer(tick, signals)
        if self._unconfirmed:
            # The first reading is in no return, and nothing but its range can show it to be wild.
            wild = [slot for slot in self._unconfirmed if abs(scaled[slot] - 0.5) > WILD_SPANS]
            scaled[wild], self._unconfirmed = np.nan, set()
        try:
            learned = self.rule.step(active, scaled, learn=learn)
        except learner.LearnerError as error:  # such as running out of memory
            raise HilError(f"learner: {error}") from None
        predictions = np.array(learned, np.float64)
        predictions *= self._span
        predictions += self._offset
        return predictions

    def reset(self) -> None:
        self.rule.reset()

    def warm_up(self) -> None:
        """Load or compile the rule's kernels, on a spare one with a few of the questions."""
        some = self._packed[:: max(1, len(self._packed) // WARM_UP_QUESTIONS)]
        spare, active = self._make_rule(some), self.encoder.encode_rest()
        for learn in (True, True, True, False):
            signals = np.full(self._packer.size, 1 / (self._n_choices or 2))
            if self._n_choices:
                signals[CHOICE] = 0
            predictions = spare.step(active, signals, learn=learn)
            if np.shape(predictions) != (len(some),):
                raise InputError(f"asked {len(some)} questions, `step` gave {predictions!r:.60}")
        spare.reset()

    def save(self, path: Path) -> None:
        self.rule.save(path)

    def load(self, path: Path) -> None:
        """Resume the whole state if the method and its settings are the same; else the weights."""
        from learner import checkpoint
        from learner.adaptive.settings import CONSTANTS

        with checkpoint.read(path, None) as (header, _):
            features, method = header["features"], header["settings"]["method"]
        if (method in ACTION_METHODS) != bool(self._n_choices):
            raise InputError(f"it was learned by {method}, whose weights mean something else")
        saved = type(self.rule).load(path, features)
        wanted = self.rule.settings
        if method == self._settings.method == "adaptive":  # it keeps the constants that are not set
            unset = set(CONSTANTS) - set(self._settings.options)
            wanted = replace(wanted, **{name: getattr(saved.settings, name) for name in unset})
        if saved.settings == wanted:
            self.rule, self._packed = saved, list(saved.questions)
            self._packer = Packer(self._questions, self._packed, self._n_choices)
        else:
            self.rule = self._make_rule(self._packed, weights=saved.weights())

    @property
    def diverged(self) -> ArrayLike:
        return self.rule.diverged if isinstance(self.rule, Diverging) else False

    # What a behaviour may read of the rule, in the rule's own, scaled units.

    @property
    def surprise(self) -> NDArray[Any]:
        return np.asarray(self.rule.surprise)

    @property
    def action_values(self) -> NDArray[Any]:
        return np.asarray(self.rule.action_values)

    @property
    def policies(self) -> NDArray[Any]:
        return np.asarray(self.rule.policies)

    def weights(self) -> NDArray[Any]:
        return np.asarray(self.rule.weights())

    def _make_rule(self, questions: Sequence[learner.Question], **options: Any) -> Any:
        settings = self._settings
        if ":" in settings.method:
            if settings.load or settings.save:
                raise InputError("checkpoints need a built-in method, or a learner under `use`")
            kind = references.resolve(settings.method, self._scenario.folders)
        elif settings.method in METHODS:
            options["method"] = settings.method
            if self._n_choices:
                options.update(n_actions=self._n_choices, action=CHOICE, probability=PROBABILITY)
            kind = learner.ActionHorde if self._n_choices else learner.Horde
        else:
            raise InputError(unknown("method", settings.method, METHODS))
        first = (self.n_features, questions, settings.step_size / self.n_active, settings.lam)
        return references.call(kind, first, settings.options | options)

    def _refuse_unlearnable(self) -> None:
        method, about_actions = self._settings.method, self._settings.about_actions
        if about_actions and self._settings.ignore_policies:
            raise InputError(f"{method} cannot do without policies: unset learner.ignore_policies")
        for each in self._questions:
            if each.policy == GREEDY and method != "greedy-gq":
                raise InputError('the greedy policy needs learner.method = "greedy-gq"')
            if each.interest and not about_actions:
                raise InputError('interest needs learner.method = "gq" or "greedy-gq"')
            if about_actions and not each.policy:
                raise InputError(f"{method} needs a `policy` for each question, as for {each.name}")
