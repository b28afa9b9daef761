"""How each metric changed from one set of runs to another, seed by seed, and how sure that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hil.driver import Vector
from hil.exhibits import Table
from hil.meter import COMMON, LEVEL
from hil.tools.seeds.baseline import Baseline, Better, Spread
from hil.units import show

CONFIDENCE = 0.95  # that all the intervals of a table hold at once
SAME_LEVEL = 0.05  # two learners whose levels are this near are measured alike


def worsening(change: float, better: Better | None) -> float:
    """Give a change with the sign that makes an improvement negative."""
    return change if better == "lower" else -change if better == "higher" else abs(change)


def is_auxiliary(name: str) -> bool:
    """Say whether a metric only serves to compare another, as `own_level.recovery.NAME` does."""
    return name.startswith((LEVEL, COMMON))


def owed_to_level(change: float, level_change: float) -> bool:
    """Say whether a change could come from each learner's being held to its own accuracy.

    A less accurate learner has an easier level, so only a rise counts as it stands. For a more
    accurate one, only a fall does.
    """
    return abs(level_change) > SAME_LEVEL and not change * level_change > 0


def at_common_level(names: Sequence[str]) -> str:
    return (
        "The two learners were held to different levels, so these are compared at that of the best "
        f"constant: {', '.join(names)}."
    )


@dataclass(frozen=True)
class Change:
    """`change` and its interval are fractions of the value before: 0.15 is a rise of 15%."""

    name: str
    unit: str
    better: Better | None
    before: float  # medians
    after: float
    change: float
    low: float
    high: float
    filled: int = 0  # values that were missing, and were taken to be worse than any other
    common: bool = False  # it is of the metric at a level that is common to both

    @property
    def worsening(self) -> float:
        return worsening(self.change, self.better)

    @property
    def sure(self) -> bool:
        return self.low > 0 or self.high < 0

    def finding(
        self, tolerance: float
    ) -> Literal["same", "within noise", "changed", "better", "within tolerance", "worse"]:
        if not self.sure:
            return "same" if self.low == self.high else "within noise"
        if self.better is None:
            return "changed"
        if self.worsening < 0:
            return "better"
        return "worse" if self.worsening > tolerance else "within tolerance"

    def __str__(self) -> str:
        return f"{self.name} {_percent(self.change)} ({self.shown_interval})"

    @property
    def shown_interval(self) -> str:
        return f"{_percent(self.low)} to {_percent(self.high)}"


def changes(before: Baseline, after: Baseline, names: Sequence[str]) -> list[Change]:
    """Compare the named metrics on the seeds that both have, with paired t intervals.

    Bonferroni's correction widens the intervals for the number of metrics that differ at all.
    """
    seeds = sorted({*before.seeds} & {*after.seeds})
    sources = {name: _comparable(before, after, seeds, name) for name in names}
    pairs = {name: (before.on(seeds, own), after.on(seeds, own)) for name, own in sources.items()}
    differing = sum(not np.array_equal(*pair, equal_nan=True) for pair in pairs.values())
    level = 1 - (1 - CONFIDENCE) / max(differing, 1)
    found = []
    for name, (old, new) in pairs.items():
        spread = after.metrics[name]
        better = _direction(before.metrics[name], spread)
        both = np.array([old, new])
        filled = int(np.isnan(both).sum())
        estimate, medians = _estimate(_filled(both, better), level), (_median(old), _median(new))
        common = sources[name] != name
        found.append(Change(name, spread.unit, better, *medians, *estimate, filled, common))
    return found


def _direction(before: Spread, after: Spread) -> Better | None:
    """Give the direction that the budgets want. If they disagree, any change breaks one."""
    wanted = {each.better for each in (before, after) if each.budgeted}
    if len(wanted) > 1:
        return "unchanged"
    return wanted.pop() if wanted else after.better or before.better


def _comparable(before: Baseline, after: Baseline, seeds: list[int], name: str) -> str:
    """Give the metric itself or, if the learners' own levels could explain it, its common form."""

    def both(metric: str) -> Vector:
        return np.array([before.on(seeds, metric), after.on(seeds, metric)])

    if not all(stem + name in each.metrics for stem in (LEVEL, COMMON) for each in (before, after)):
        return name
    levels = both(LEVEL + name)
    levels = levels[:, ~np.isnan(levels).any(axis=0)]
    if not levels.size:
        return name
    level_change, low, high = _estimate(levels, CONFIDENCE)
    change = _estimate(_filled(both(name), "lower"), CONFIDENCE)[0]
    return COMMON + name if low * high > 0 and owed_to_level(change, level_change) else name


def _filled(both: Vector, better: Better | None) -> Vector:
    """Make a missing value, such as a recovery that never came, twice as bad as the worst."""
    known = both[~np.isnan(both)]
    if not len(known):
        return np.zeros_like(both)
    if better == "higher":
        least = known.min()
        worst = least / 2 if least > 0 else least - (np.abs(known).max() or 1.0)
    else:
        worst = known.max() + (np.abs(known).max() or 1.0)
    return np.where(np.isnan(both), worst, both)


def _estimate(both: Vector, level: float) -> tuple[float, float, float]:
    """Give the relative change and its interval. Errors and times are compared as ratios."""
    ratios = bool((both > 0).all())
    old, new = np.log(both) if ratios else both
    differences = new - old
    estimate = np.full(3, differences.mean())
    if np.ptp(differences) > 1e-9 * np.abs(differences).max():
        from scipy.special import stdtrit  # `scipy.stats` takes a second to load

        count = len(differences)
        reach = stdtrit(count - 1, (1 + level) / 2) * differences.std(ddof=1) / math.sqrt(count)
        estimate[1:] += (-reach, reach)
    if ratios:
        estimate = np.expm1(np.minimum(estimate, 100))
    else:  # a rise from nothing is measured against its own size, and so is +100%
        estimate /= np.abs(old).mean() or np.abs(new).mean() or 1.0
    change, low, high = estimate.tolist()
    return change, low, high


def _median(values: Vector) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else math.nan


def _percent(fraction: float) -> str:
    if fraction > 9.99:
        return f"{1 + fraction:.0f} times" if fraction < 999 else "over 1000 times"
    return f"{fraction:+.{int(abs(fraction) < 0.1)}%}" if fraction else "0%"


def table(title: str, sides: Sequence[str], found: Sequence[Change], tolerance: float) -> Table:
    """Give the signed table, with what is surely worse first."""
    rows = [
        [
            each.name,
            *("-" if math.isnan(v) else show(v, each.unit) for v in (each.before, each.after)),
            _percent(each.change),
            each.shown_interval if each.low < each.high else "",
            each.finding(tolerance),
        ]
        for each in sorted(found, key=lambda each: (not each.sure, -each.worsening))
    ]
    caption = (
        "Values are medians over the seeds. The change is worked out for each seed and then "
        "averaged, so it can differ from that of the medians. "
        f"With {CONFIDENCE:.0%} confidence, every true change lies in its interval."
    )
    if filled := [each.name for each in found if each.filled]:
        caption += f" A missing value counts as twice as bad as the worst: {', '.join(filled)}."
    if common := [each.name for each in found if each.common]:
        caption += f" {at_common_level(common)}"
    header = ["metric", *sides, "change", "interval", "finding"]
    return Table(title=title, header=header, rows=rows, caption=caption)
