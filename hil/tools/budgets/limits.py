"""Limits to suggest: beyond what fresh seeds will give, and short of what the controls gave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from hil.driver import Vector
from hil.meter import Metric
from hil.results.budgets import Limit
from hil.scenario.seeds import MEDIAN
from hil.tools.budgets.controls import BrokenControl
from hil.tools.seeds.tally import Tally

RISK = 0.01  # that a fresh seed breaks any of the limits, if the spreads are normal
MOST_SLACK = 0.5  # beyond the edge, as a share of it
MOST_SKEW = 2.0  # times the plain bound, for the bound on logarithms
COARSEST_DIGITS = 2
THIN = "little room between the seeds and a control; run more seeds to be sure"
_NO_LIMIT = 1e300
_OF_THE_EVENT = ("peak", "detection")  # the roles of metrics that show that an event happened


@dataclass(frozen=True)
class Suggestion:
    limit: Limit
    remark: str = ""

    def fails(self, control: BrokenControl) -> Vector:
        """Give 1 for each of the control's seeds that this limit fails."""
        values = control.tally.of(self.limit.metric.name)
        return np.where((self.limit.low <= values) & (values <= self.limit.high), 0.0, 1.0)


def suggest(sound: Tally, controls: Sequence[BrokenControl]) -> list[Suggestion]:
    """Move the present limits, and add a budget for each control that would still pass them."""
    present = sound.budgets
    varying = sum(len(np.unique(sound.of(name))) > 1 for name in present)
    risk = RISK / max(varying, 1)
    found = [_between(limit, sound, controls, risk) for limit in present.values()]
    spare = [
        _between(limit, sound, controls, risk)
        for name, metric in sound.plan.metrics.items()
        if name not in present and (limit := _open_limit(metric))
        if not np.isnan(sound.of(name)).any()
    ]
    while spare and (loose := [each for each in controls if passes(each, found)]):
        best = max(spare, key=lambda each: _worth(each, loose, sound))
        if not _worth(best, loose, sound)[0]:
            break
        spare.remove(best)
        found.append(replace(best, remark="new"))
    for control in controls:
        if passes(control, found):
            found = _tightened(found, control, sound)
    return found


def _tightened(found: list[Suggestion], control: BrokenControl, sound: Tally) -> list[Suggestion]:
    """Move one limit to halfway from the worst seed to a control: where that gap is widest."""
    options = []
    for number, each in enumerate(found):
        name = each.limit.metric.name
        for side, sign in (("high", 1), ("low", -1)):
            ours, theirs = sign * sound.of(name), sign * control.tally.of(name)
            best = np.where(np.isnan(theirs), math.inf, theirs).min()
            if math.isfinite(getattr(each.limit, side)) and ours.max() < best < math.inf:
                limit = sign * _rounded((ours.max() + best) / 2, best)
                gap = (best - ours.max()) / (ours.std() or 1e-12)
                options.append((gap, number, side, limit))
    if not options:
        return found
    _, number, side, limit = max(options)
    old = found[number].limit
    new = replace(old, high=limit) if side == "high" else replace(old, low=limit)
    return [*found[:number], Suggestion(new, THIN), *found[number + 1 :]]


def passes(control: BrokenControl, suggestions: Sequence[Suggestion]) -> bool:
    """Say whether a control passes all the limits on any of its seeds."""
    return not np.all(sum(each.fails(control) for each in suggestions))


def _worth(
    each: Suggestion, controls: Sequence[BrokenControl], sound: Tally
) -> tuple[int, int, float]:
    """Prefer the budget that fails the most controls, then the finer, then the steadier."""
    metric = each.limit.metric
    fair = [c for c in controls if c.of_learner == (metric.role not in _OF_THE_EVENT)]
    values = sound.of(metric.name)
    steadiness = -float(values.std() / (np.abs(values).mean() or 1.0))
    failing = sum(bool(each.fails(control).all()) for control in fair)
    return failing, len(np.unique(values)), steadiness


def _open_limit(metric: Metric) -> Limit | None:
    """Give a limit that every value meets, on the side on which the metric gets worse."""
    if metric.timing or metric.default or not (metric.better or metric.role == "peak"):
        return None
    if metric.better == "lower":
        return Limit(metric, -math.inf, _NO_LIMIT)
    return Limit(metric, -_NO_LIMIT, math.inf)


def _between(
    limit: Limit, sound: Tally, controls: Sequence[BrokenControl], risk: float
) -> Suggestion:
    name, unit = limit.metric.name, limit.metric.unit
    values = sound.of(name)
    known = values[~np.isnan(values)]
    lacking = len(values) - len(known)
    remark = (
        f"no value on {lacking} of {len(values)} seeds, which no limit mends" if lacking else ""
    )
    if len(known) < 2:
        return Suggestion(limit, remark)
    theirs = [each.tally.of(name) for each in controls]
    low, high = limit.low, limit.high
    if high < math.inf:
        edge = min(
            _edge(known, limit, risk), 1 if unit == "fraction" and known.max() <= 1 else math.inf
        )
        high = _upper(high, known, theirs, edge)
        high = min(high, 1.0) if unit == "fraction" and edge <= 1 else high
        remark = remark or (THIN if high < edge else "")
    if low > -math.inf:
        edge = min(_edge(-known, limit, risk), 0 if known.min() >= 0 else math.inf)
        low = -_upper(-low, -known, [-each for each in theirs], edge)
        remark = remark or (THIN if -low < edge else "")
    return Suggestion(replace(limit, low=low, high=high), remark)


def _edge(values: Vector, limit: Limit, risk: float) -> float:
    """Give the prediction bound that the deciding value of fresh seeds exceeds with `risk`.

    Positive values, such as errors and times, have a long upper tail, so the bound is also taken
    on their logarithms, and the wider of the two is used.
    """
    from scipy.special import ndtri, stdtrit

    count = len(values)
    reach, worst = stdtrit(count - 1, 1 - risk) * math.sqrt(1 + 1 / count), values.max()
    if limit.seeds != 1:  # a quantile of as many fresh seeds, by its standard error
        share = 0.5 if limit.seeds == MEDIAN else float(limit.seeds)
        z = ndtri(share)
        variance = 2 * math.pi * share * (1 - share) * math.exp(z * z) + 1 + z * z / 2
        reach = min(reach, z + stdtrit(count - 1, 1 - risk) * math.sqrt(variance / count))
        worst = np.quantile(values, share, method="higher")
    if values.min() == values.max():
        return float(worst)
    edge = values.mean() + reach * values.std(ddof=1)
    if values.min() > 0:
        logs = np.log(values)
        skewed = np.exp(min(logs.mean() + reach * logs.std(ddof=1), np.log(MOST_SKEW * edge)))
        edge = max(edge, skewed)
    return float(max(edge, worst))


def _upper(present: float, values: Vector, theirs: Sequence[Vector], edge: float) -> float:
    """Keep a limit that is past the edge, and at most halfway to the nearest control beyond it.

    Move any other to that halfway point, but no more than `MOST_SLACK` past the edge. A limit that
    holds is never loosened so far that it passes a control that it now fails.
    """
    bests = [float(np.nanmin(each)) for each in theirs if not np.isnan(each).all()]
    worst = float(values.max())
    if worst <= present and (close := [each for each in bests if present < each <= edge]):
        return max(present, _rounded((worst + min(close)) / 2, min(close)))
    nearest = min((each for each in bests if each > edge), default=math.inf)
    halfway = (edge + nearest) / 2
    if edge <= present <= halfway and abs(present) < _NO_LIMIT:
        return present
    if nearest == math.inf:
        return _rounded(edge, nearest)
    return _rounded(min(halfway, edge + MOST_SLACK * abs(edge or halfway)), nearest)


def _rounded(limit: float, control: float) -> float:
    """Round a limit up to as few digits as leave it well short of a control."""
    for digits in range(COARSEST_DIGITS, 16):
        rounded = float(Context(digits, ROUND_CEILING).plus(Decimal(f"{limit:.15g}")))
        if rounded < (limit + control) / 2:
            return rounded
    return limit
