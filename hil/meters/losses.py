"""Which questions' readings were held or missing, so that neither can improve a score.

A held reading is easy to predict. So an error is put down to the share of the readings that was
live, and what was mostly held is not scored.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import NDArray

import learner
from hil.driver import Vector
from hil.learning import Question
from hil.meter import Evidence
from hil.meters.readings import Ticks, examine
from hil.prediction.features import Encoder
from hil.scenario import expression

LEAST_LIVE = 0.5


def held_ticks(evidence: Evidence) -> list[tuple[Ticks, list[int]]]:
    """Give the ticks on which a reading was held, with the questions for which it was those."""
    patterns: dict[bytes, tuple[Ticks, list[int]]] = {}
    for position, held in examine(evidence).held.items():
        patterns.setdefault(held.tobytes(), (held, []))[1].append(position)
    masks, of_question = [held for held, _ in patterns.values()], defaultdict(list)
    for pattern, (_, positions) in enumerate(patterns.values()):
        for number in _about(evidence, positions):
            of_question[number].append(pattern)
    alike = defaultdict(list)
    for number, own in of_question.items():
        alike[tuple(own)].append(number)
    return [(np.any([masks[at] for at in own], axis=0), numbers) for own, numbers in alike.items()]


def held_by_question(evidence: Evidence) -> dict[int, Ticks]:
    return {number: held for held, numbers in held_ticks(evidence) for number in numbers}


def live_in_stretches(evidence: Evidence) -> Vector | None:
    """Give the live share of each stretch of the run, for each question; None if all are whole."""
    if not (groups := held_ticks(evidence)):
        return None
    answers = evidence.answers
    edges = np.minimum(np.append(0, answers.scores.curve_ticks), len(evidence.trace))

    def counts(ticks: Ticks) -> NDArray[np.int64]:
        return np.asarray(np.diff(np.append(0, ticks.cumsum())[edges]))

    live = np.ones((len(edges) - 1, len(answers.questions)))
    scored = np.maximum(counts(~evidence.trace.gaps), 1)
    for held, numbers in groups:
        live[:, numbers] = 1 - (counts(held) / scored)[:, None]
    return np.where(live < LEAST_LIVE, 0.0, live)


def live_in_returns(held: Ticks | None, discount: Vector) -> Vector:
    """Give the share of each return's weight that is on live readings; NaN if it is too little."""
    ones = np.ones(len(discount))
    if held is None:
        return ones
    live = learner.returns(ones - held, discount) / learner.returns(ones, discount)
    return np.where(live >= LEAST_LIVE, live, np.nan)


def _about(evidence: Evidence, channels: Collection[int]) -> list[int]:
    """Give the questions about the channels at these positions, even indirectly."""
    setup, struck = evidence.setup, set(channels)

    @cache
    def is_struck(text: str | None) -> bool:
        if text is None:
            return False
        if (position := setup.find(text)) is not None:
            return position in struck
        return any(map(is_struck, expression.names(text)))

    for name, signal in setup.scenario.signals.items():
        if is_struck(signal.value):
            struck.add(setup.index(name))
    names = {setup.channels[position].name for position in struck}
    bits = cache(lambda: Encoder(evidence.answers.setup).features_of(names))

    def is_about(each: Question) -> bool:
        if each.feature is not None:
            return bool(bits()[each.feature])
        return any(map(is_struck, (each.signal, each.continuation, each.outcome)))

    return [number for number, each in enumerate(evidence.answers.questions) if is_about(each)]
