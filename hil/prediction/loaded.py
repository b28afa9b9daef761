"""A learner after its test: made from its checkpoint alone, and fed by a program of your own."""

import math
from collections.abc import Callable, Iterable, Mapping, Set
from itertools import chain
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hil.driver import Vector
from hil.errors import InputError
from hil.files import spelling
from hil.learning import Selective
from hil.prediction import checkpoints
from hil.prediction.features import Encoder
from hil.prediction.predictor import Predictor
from hil.prediction.trends import Trends
from hil.scenario import expression
from hil.setup import TIME, Setup


class LoadedLearner:
    """What `hil.load_learner` gives. Call `step` at `rate_hz`, the rate at which it was trained.

    Attributes:
        channels: the readings that a prediction needs. An action is named `action.NAME`.
        channels_to_learn: those, and the readings that the questions are about.
        channels_to_alarm: the readings that the alarm watches. `step` does not demand them.
        questions: all that it predicts.
        stale: the readings that were no number at the last step, so that an older one was repeated.
    """

    def __init__(
        self, setup: Setup, saved: checkpoints.Checkpoint, kind: Callable[..., Any] | None = None
    ) -> None:
        if isinstance(kind, str):
            raise InputError(f"`use` takes the class itself, not its name; import {kind!r} first")
        self._predictor = predictor = Predictor(setup, saved, kind)
        predictor.warm_up()
        self.rate_hz, self.questions = setup.scenario.rate, predictor.questions
        self._ticks, self._watched, self._trends = 0, setup.watched, Trends(setup)
        self.stale: tuple[str, ...] = ()
        self._blind = False  # most readings were stale at the last step
        self._columns = [*(each.name for each in setup.channels), "time", *setup.action_columns]
        own, scenario = predictor.learner, setup.scenario
        given = [name for name in self._columns if name not in scenario.signals]
        reads = own.reads if isinstance(own, Selective) else given
        to_predict = [reads] if isinstance(reads, str) else [*reads]
        to_predict += [w for p in scenario.policies.values() for w in p.values() if type(w) is str]
        to_learn = {scenario.learner.pause_when, *to_predict}
        for each in self.questions:
            to_learn |= {each.continuation, each.outcome, each.interest}
            to_learn.add(each.signal if each.feature is None else None)
        if any(each.feature is not None for each in self.questions):
            to_learn.update(Encoder(predictor.setup).reads)
        if scenario.choices:
            to_learn |= {scenario.choices.taken, scenario.choices.probability}
        self.channels = self._readings_in(to_predict)
        self.channels_to_learn = self._readings_in(filter(None, to_learn))
        self.missing: tuple[str, ...] = ()  # of `channels_to_learn`, at the last step
        # For each thing that the alarm watches, the readings that it takes.
        watch, names = predictor.alarm.watch, self._columns
        motion = [names[at] for at in (*watch.speeds, *watch.poses)]
        self._alarm_needs = [self._readings_in([*motion, names[at]]) for at in watch.efforts]
        for each in (self.questions[number] for number in watch.questions):
            texts = filter(None, (each.signal, each.continuation, each.outcome))
            self._alarm_needs.append(self._readings_in(texts))
        resting = [] if watch.resting is None else [names[watch.resting]]
        self.channels_to_alarm = self._readings_in(chain(resting, *self._alarm_needs))
        # A learner of the user's own may look at `tick.action` without naming it in `reads`.
        actions = setup.action_columns if scenario.learner.use else ()
        wanted = (*self.channels_to_learn, *self.channels_to_alarm, *actions)
        self._wanted = tuple(dict.fromkeys(wanted))
        self._absent: set[str] = set()  # of those, at the last step
        self._last_good = np.full(len(self._columns), np.nan)
        self._keys: Set[str] = set()  # of the readings then
        self._take(dict(zip(self._wanted, self._wanted, strict=True)))

    def step(self, readings: Mapping[str, float], learn: bool = True) -> dict[str, float]:
        """Take one tick's readings in raw units, and give the named questions' predictions.

        A prediction is a discounted sum: at gamma 0.8, five times a steady reading. `action.NAME`
        is the last action sent, and `time` is counted from the steps unless it is given. For a
        reading of None, NaN or infinity, the last good one is repeated, as a driver does.
        """
        predictor = self._predictor
        try:
            if self._absent and readings.keys() != self._keys:
                self._look_through(readings)
            try:
                values = self._all_of(readings)
            except KeyError:
                self._look_through(readings)
                values = self._all_of(readings)
            if learn and self.missing:
                raise InputError(
                    f"the readings lack {', '.join(self.missing)}, which learning needs; "
                    "with learn=False it only predicts"
                )
            numbers = np.array(values, np.float64, ndmin=1)
            if numbers.shape != self._positions.shape:
                raise ValueError("got a sequence")
            time_s = float(readings.get("time", self._ticks / self.rate_hz))
        except (TypeError, ValueError, IndexError, AttributeError) as error:
            cause = error if isinstance(readings, Mapping) else f"got {type(readings).__name__}"
            raise InputError(
                f"readings must map each channel's name to a number: {cause}"
            ) from None
        if self.stale or not math.isfinite(sum(numbers.tolist())):
            self._repeat_lost(numbers)
        predictor.row[self._positions] = self._last_good[self._positions] = numbers
        if self._trends.sources:
            self._trends.update(predictor.values)
        predictor.step(time_s, learn)
        self._ticks += 1
        return dict(zip(self._watched, predictor.watched.tolist(), strict=False))

    @property
    def predictions(self) -> np.typing.NDArray[np.float64]:
        """The last step's prediction for each of `questions`, named or not."""
        return self._predictor.predictions

    @property
    def alarms(self) -> tuple[str, ...]:
        """The channels whose alarm is sounding, loudest first, then the named questions about them.

        Raises:
            InputError: if the last readings left the alarm nothing to watch, so that silence
                would mean nothing.
        """
        if not self._alarm_needs:
            raise InputError("the alarm has nothing to watch: no motors, and no named question")
        if self._absent and not any(map(self._absent.isdisjoint, self._alarm_needs)):
            lacking = ", ".join(name for name in self.channels_to_alarm if name in self._absent)
            raise InputError(f"the readings lack {lacking}, so the alarm can watch nothing")
        return self._predictor.tick.alarms

    @property
    def surprise(self) -> dict[str, float]:
        """For each thing that the alarm watches, the value that is held to `surprise.threshold`.

        It is NaN while the alarm does not judge: before it is armed, and while the robot rests.
        """
        predictor = self._predictor
        return dict(zip(predictor.alarm.watch.names, predictor.surprise.tolist(), strict=True))

    def reset(self) -> None:
        """Say that the next readings do not follow the last, as after a pause."""
        self._predictor.gap()
        self._predictor.alarm.reset()
        self._trends.reset()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a checkpoint with all that has been learned since, to a file or into a folder."""
        predictor, file = self._predictor, checkpoints.file_at(Path(path).expanduser())
        checkpoints.save(predictor.learner, predictor.setup, self.questions, predictor.alarm, file)

    def _repeat_lost(self, numbers: Vector) -> None:
        """Put the last good reading in place of each that is no number, and mark it as stale."""
        predictor, lost = self._predictor, ~np.isfinite(numbers)
        positions = self._positions[lost]
        names = [self._columns[at] for at in positions]
        never = [
            name for name, at in zip(names, positions, strict=True) if np.isnan(self._last_good[at])
        ]
        if needed := [name for name in never if name in self.channels]:
            raise InputError(
                f"the learner uses {', '.join(needed)}, and no reading so far has been a number"
            )
        numbers[lost], self.stale = self._last_good[positions], tuple(names)
        predictor.stale[:] = np.isin(np.arange(len(predictor.stale)), positions)
        # As in a run, mostly stale readings are no step, and nor is the jump that follows them.
        was_blind, self._blind = self._blind, 2 * len(names) > len(numbers)
        if was_blind or self._blind:
            predictor.gap()

    def _look_through(self, readings: Mapping[str, float]) -> None:
        """Find what is wanted among readings that lack some of it, or spell it otherwise."""
        keys = {name: spelling(name, map(str, readings)) for name in self._wanted}
        if needed := [name for name in self.channels if keys[name] is None]:
            raise InputError(f"the readings lack {', '.join(needed)}, which the learner uses")
        self._keys, self._absent = set(readings), {name for name in keys if keys[name] is None}
        self.missing = tuple(name for name in self.channels_to_learn if name in self._absent)
        self._predictor.row[[*map(self._columns.index, self._absent)]] = np.nan
        self._take({name: key for name, key in keys.items() if key is not None})

    def _take(self, keys: Mapping[str, str]) -> None:
        self._positions = np.array([*map(self._columns.index, keys)], np.intp)
        self._all_of = itemgetter(*keys.values()) if keys else lambda _: ()

    def _readings_in(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Give the channels and actions behind some names and expressions, in the robot's order."""
        setup, found, unread = self._predictor.setup, set[str](), list(texts)
        while unread:
            if action := spelling(text := unread.pop(), setup.action_columns):
                found.add(action)
                continue
            for name in [text] if setup.find(text) is not None else expression.names(text):
                position = setup.index(name)
                if position == TIME:
                    continue
                name = setup.channels[position].name
                if (name := self._trends.sources.get(name, name)) not in found:
                    found.add(name)
                    if name in setup.scenario.signals:
                        unread.append(setup.scenario.signals[name].value)
        return tuple(n for n in self._columns if n in found and n not in setup.scenario.signals)
