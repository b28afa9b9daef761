"""What sensors would have read without the scenario's faults. Returns are made of those readings.

A learner is shown the faulty ones. If it were scored on them too, a stuck or drifting sensor
would be easy to predict, and losing it would improve the score.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hil.driver import Vector
from hil.learning import Question
from hil.prediction.predictor import Predictor
from hil.prediction.signals import Signals
from hil.setup import Setup
from hil.trace import Trace


def truth_name(channel: str) -> str:
    """Give the name under which a channel's true reading is recorded, among the `truth.*`."""
    return f"reading.{channel}"


class TrueColumns:
    """A trace's values by position, as an expression takes them, with the true readings."""

    def __init__(self, setup: Setup, trace: Trace) -> None:
        self._trace, names = trace, (each.name for each in setup.robot.channels)
        columns = enumerate(f"truth.{truth_name(name)}" for name in names)
        self.recorded = {position: name for position, name in columns if name in trace}
        self._derived = {
            setup.index(name): setup.expression(signal.value)
            for name, signal in (setup.scenario.signals.items() if self.recorded else ())
        }
        self._worked_out: dict[int, Vector] = {}

    def __len__(self) -> int:
        return len(self._trace)

    def __getitem__(self, position: int) -> Vector:
        if position not in self._derived:
            return self._trace[self.recorded.get(position, position)]
        if position not in self._worked_out:
            self._worked_out[position] = np.zeros(len(self)) + self._derived[position](self)
        return self._worked_out[position]


class TrueSignals:
    """Some on-policy questions' `signals` and `tick`, as they are with the true readings."""

    def __init__(
        self, predictor: Predictor, questions: Sequence[Question], struck: Sequence[int]
    ) -> None:
        self._predictor, self._struck = predictor, np.array(struck, np.intp)
        self._parts = parts = Signals(predictor.setup, questions, None)
        self.signals, self._last_action = parts.signals, predictor.action.copy()
        self.tick = replace(
            predictor.tick, continuations=parts.continuations, outcomes=parts.outcomes
        )

    def update(self, readings: Vector) -> None:
        """Take the true readings of the struck channels, on the predictor's last tick."""
        predictor = self._predictor
        values = predictor.values.copy()
        values[self._struck] = readings
        predictor.derive(values)
        self._parts.update(values, self._last_action)
        self._last_action[:] = predictor.action  # which the next tick's feature bits see
