"""Off-policy accuracy, from excursions on which the behaviour follows a target policy."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hil.driver import Vector
from hil.exhibits import Plot, Table, series
from hil.learning import Question
from hil.meter import Evidence, Findings, Metric
from hil.meters import losses, summaries
from hil.meters.accuracy import known_median
from hil.prediction.answers import Answers, parts_of, returns_of

FEWEST = 3  # excursions that a question needs to be scored
CURVE_POINTS = 12
UNSCORED = (
    f"no question has {FEWEST} excursions in the run's second half that are long enough to "
    "complete its return, or the returns are constant"
)


@dataclass(frozen=True)
class ScoredExcursions:
    """A question's excursions with a complete return. Values are in its signal's raw units."""

    number: int
    rows: NDArray[np.intp]  # of the trace, at which each began
    predictions: Vector
    returns: Vector
    live: Vector | float = 1.0  # the share of each return that is of live readings
    spoiled: Sequence[int] = ()  # the rows of those that lost too many readings to be among them


def trials(evidence: Evidence) -> Iterator[ScoredExcursions]:
    """Pair each prediction made as an excursion began with the return that then followed."""
    answers, trace = evidence.answers, evidence.trace
    policies = answers.policies
    assert policies.excursion
    following, gaps = policies.excursion(trace) + np.zeros(len(trace)), trace.gaps
    held, has_gaps = losses.held_by_question(evidence), gaps[1:].any()
    for policy, starts in answers.excursions.items():
        begun = [start for start in starts if start[0] < len(trace)]
        rows = np.array([row for row, _ in begun], np.intp)
        inside = following == policy
        kept = np.union1d(rows, np.flatnonzero(inside))
        columns, at = _Rows(answers.columns.__getitem__, kept), np.searchsorted(kept, rows)
        outside, broken = ~inside[kept], (gaps | ~inside)[kept]
        for place, number in enumerate(answers.about[policy]):
            asked = answers.questions[number]
            if asked.feature is None:
                parts = signal, discount, outcome = parts_of(evidence.setup, asked, columns)
                returns = returns_of(parts, broken)[at]
                own = held[number][kept] if number in held else None
                live = losses.live_in_returns(own, np.where(broken, np.nan, discount))[at]
                guess = np.array([made[place] for _, made in begun])
                known = np.isfinite(returns + live)
                ended = known
                if has_gaps or own is not None or not np.isfinite(signal).all():
                    whole = np.zeros_like(signal), discount, np.zeros_like(outcome)
                    ended = np.isfinite(returns_of(whole, outside)[at])
                spoiled = rows[ended & ~known].tolist()
                scored = guess[known], returns[known], live[known]
                yield ScoredExcursions(number, rows[known], *scored, spoiled)


class _Rows:
    """Some rows of a trace, for expressions."""

    def __init__(self, column: Callable[[int], Vector], rows: NDArray[np.intp]) -> None:
        self._rows, self._column = rows, cache(lambda position: column(position)[rows])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: int) -> Vector:
        return self._column(position)


class Excursions:
    """NMSRE of the predictions made as excursions began, in the second half of the run.

    The variance is that of the same signal's returns over the excursions of every policy in the
    question's table, so 1 is what a constant that ignores state and policy gives. `own` metrics
    divide by the variance under the question's own policy, which may be little more than noise.
    """

    def __init__(self, questions: Sequence[Question]) -> None:
        self._sets: dict[str, list[int]] = defaultdict(list)
        self._watched: dict[str, int] = {}
        for number, question in enumerate(questions):
            if question.policy_row is None:
                continue
            self._sets["excursions.nmsre"].append(number)
            if question.group:
                self._sets[f"excursions.nmsre.{question.group}"].append(number)
            if question.watched:
                self._watched[f"excursions.nmsre.{question.name}"] = number
        self.metrics = (
            Metric("excursions.count"),
            *(metric for stem in self._sets for metric in summaries.metrics_of(stem)),
            *(Metric(f"{stem}.own.median", better="lower", accuracy=True) for stem in self._sets),
            *(Metric(name, better="lower", accuracy=True) for name in self._watched),
        )

    def measure(self, evidence: Evidence) -> Findings:
        answers, times_s = evidence.answers, evidence.trace["time"]
        tried, half = list(trials(evidence)), len(times_s) // 2
        pooled, own = np.full((2, len(answers.questions)), np.nan)
        lost = np.zeros(len(answers.questions), np.bool_)
        curves = np.full((len(answers.questions), CURVE_POINTS), np.nan)
        for each, variance in zip(tried, pooled_variances(answers, tried), strict=True):
            with np.errstate(all="ignore"):
                errors = (
                    np.nan_to_num((each.predictions - each.returns) ** 2, nan=np.inf) / each.live
                )
                point, late = each.rows * CURVE_POINTS // len(times_s), each.rows >= half
                totals, counts = (np.bincount(point, w, CURVE_POINTS) for w in (errors, None))
                curves[each.number] = totals / counts / variance
                if late.sum() >= FEWEST:
                    pooled[each.number] = errors[late].mean() / variance
                    own[each.number] = errors[late].mean() / _variance(each.returns)
                elif not evidence.foreign:
                    lost[each.number] = (
                        late.sum() + sum(at >= half for at in each.spoiled) >= FEWEST
                    )

        found = Findings({"excursions.count": sum(map(len, answers.excursions.values()))})
        counted = np.where(lost, np.inf, pooled)
        for stem, numbers in self._sets.items():
            diverged = bool(answers.diverged[numbers].any())
            summaries.summarise(found, stem, counted[numbers], diverged, UNSCORED)
            median = known_median(np.where(lost, np.inf, own)[numbers])
            found.metrics[f"{stem}.own.median"] = np.nan if diverged else median
            found.reasons[f"{stem}.own.median"] = found.reasons[f"{stem}.median"]
        for name, number in self._watched.items():
            if answers.diverged[number]:
                found.reasons[name] = "a question diverged"
            elif np.isnan(pooled[number]):
                found.reasons[name] = UNSCORED
            else:
                found.metrics[name] = pooled[number]
        everyone = self._sets["excursions.nmsre"]
        if unscored := int(np.isnan(pooled[everyone]).sum()):
            found.notes.append(
                f"{unscored} of {len(everyone)} off-policy questions have no score: their returns "
                "are constant or of a feature bit, or too few excursions completed them."
            )
        found.exhibits += self._exhibits(answers, times_s[-1], curves, pooled, own)
        return found

    def _exhibits(
        self, answers: Answers, end_s: float, curves: Vector, pooled: Vector, own: Vector
    ) -> list[Plot | Table]:
        minutes = (np.arange(CURVE_POINTS) + 0.5) * end_s / 60 / CURVE_POINTS
        plot = Plot(
            title="Off-policy error on test excursions",
            x_label="time (min)",
            y_label="median NMSRE",
            series=[
                series(stem.split(".", 2)[-1] if stem.count(".") > 1 else "all", minutes, medians)
                for stem, numbers in self._sets.items()
                for medians in [[known_median(point) for point in curves[numbers].T]]
            ],
            log_y=True,
            caption="Each prediction is made as an excursion begins, before its return is seen.",
        )
        rows = [
            [
                str(answers.questions[numbers[0]].policy),
                str(len(answers.excursions.get(policy, ()))),
                *(f"{known_median(nmsre[numbers]):.3g}" for nmsre in (pooled, own)),
            ]
            for policy, numbers in answers.about.items()
        ]
        header = ["policy", "excursions", "median NMSRE", "by its own variance"]
        return [plot, Table(title="Target policies", header=header, rows=rows)]


def pooled_variances(answers: Answers, tried: list[ScoredExcursions]) -> list[float]:
    """For each, the variance of the returns of all that differ from it only in their policy."""
    asked = [answers.questions[each.number] for each in tried]
    keys = [(each.table, each.signal, each.gamma) for each in asked]
    pools: dict[object, list[Vector]] = defaultdict(list)
    for key, each in zip(keys, tried, strict=True):
        pools[key].append(each.returns)
    variances = {key: _variance(np.concatenate(pool)) for key, pool in pools.items()}
    return [variances[key] for key in keys]


def _variance(returns: Vector) -> float:
    """NaN for returns that are too few, or constant but for rounding."""
    varied = len(returns) >= FEWEST and returns.std() > 1e-6 * abs(returns.mean())
    return float(returns.var()) if varied else np.nan
