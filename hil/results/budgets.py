"""Budgets: limits declared before the run, and judged after it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from hil import units
from hil.errors import InputError
from hil.files import checked, one_of, spelling
from hil.meter import Findings, Metric
from hil.scenario.schema import Budget

WIDEST_SHOWN = 9.99  # of a margin


class Judged(BaseModel):
    """A budget and how it fared. `limit` is the bound that decided, `bound` which one it is."""

    name: str
    value: float | None
    limit: float
    bound: Literal["min", "max"]
    unit: str
    status: Literal["pass", "fail", "skip", "error"]
    reason: str = ""

    @property
    def margin(self) -> float | None:
        """The room left, as a fraction of the limit (of 1, if that is 0); negative if broken."""
        if self.value is None:
            return None
        room = self.limit - self.value if self.bound == "max" else self.value - self.limit
        return room / (abs(self.limit) or 1.0)

    @property
    def all_or_nothing(self) -> bool:
        """Whether this is a count such as "no question diverged", whose margin says nothing."""
        if self.unit or self.value is None or self.value % 1 or self.limit % 1:
            return False
        return self.limit in (0, self.value)

    @property
    def shown_margin(self) -> str:
        """Empty where the budget was not judged on a value, or is all or nothing."""
        if self.margin is None or self.all_or_nothing or self.status not in ("pass", "fail"):
            return ""
        beyond = "> " if self.margin > WIDEST_SHOWN else "< " if self.margin < -WIDEST_SHOWN else ""
        return f"{beyond}{max(-WIDEST_SHOWN, min(self.margin, WIDEST_SHOWN)):+.0%}"

    @property
    def shown_value(self) -> str:
        return "-" if self.value is None else units.show(self.value, self.unit)

    @property
    def shown_limit(self) -> str:
        side = "at most" if self.bound == "max" else "at least"
        return f"{side} {units.show(self.limit, self.unit)}"

    def __str__(self) -> str:
        said = "has no value" if self.value is None else f"is {self.shown_value}"
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.name} {said}{reason}; its budget is {self.shown_limit}"


@dataclass(frozen=True)
class Limit:
    metric: Metric
    low: float
    high: float
    switched_off: bool = False  # a health check that the scenario sets to `false`
    seeds: float | Literal["median"] = 1.0  # the share of many for which it must hold

    def judge(self, findings: Findings, lacking: Mapping[str, str], cut_short: str) -> Judged:
        """`lacking` gives the reason for each need that the bench cannot meet."""
        name = self.metric.name
        value = findings.metrics.get(name, math.nan)
        upper = self.low == -math.inf or self.high - value < value - self.low
        status: Literal["pass", "fail", "skip", "error"] = "fail"
        reason = findings.reasons.get(name, "")
        if self.switched_off:
            status, reason = "skip", "the scenario switches it off"
        elif cut_short:
            status, reason = "error", cut_short
        elif self.metric.needs in lacking:
            status, reason = "skip", lacking[self.metric.needs or ""]
        elif not math.isfinite(value):
            reason = reason or ("not finite" if name in findings.metrics else "not measured")
        elif self.low <= value <= self.high:
            status = "pass"
        return Judged(
            name=name,
            value=value if math.isfinite(value) else None,
            limit=self.high if upper else self.low,
            bound="max" if upper else "min",
            unit=self.metric.unit,
            status=status,
            reason=reason,
        )


def limits(
    budgets: Mapping[str, Budget], metrics: Mapping[str, Metric], unchecked: Sequence[str] = ()
) -> list[Limit]:
    """Tie each budget to its metric, refusing an unknown metric or a wrong unit.

    A metric that has a default budget gets that one, unless it is given another.
    """
    defaults = {name: metric.default for name, metric in metrics.items() if metric.default}
    with checked("budgets"):
        off = {one_of("health check", name, defaults) for name in unchecked}
    budgets = {**{n: b for n, b in defaults.items() if not spelling(n, budgets)}, **budgets}
    tied: dict[str, Limit] = {}
    for name, budget in budgets.items():
        with checked(f'budgets."{name}"'):
            metric = metrics.get(name) or metrics[one_of("metric", name, metrics)]
            if metric.name in tied:
                raise InputError("this metric has a budget in other letter case; spell them alike")
            low = -math.inf if budget.min is None else units.parse(budget.min, metric.unit)
            high = math.inf if budget.max is None else units.parse(budget.max, metric.unit)
            if low > high:
                raise InputError(f"min, {budget.min}, is above max, {budget.max}")
            if (
                metric.unit == "fraction"
                and low <= 1 < high < math.inf
                and "%" not in str(budget.max)
            ):
                raise InputError(f"this is a fraction; write max as '{budget.max} %' or below 1")
            if metric.default and budget.seeds not in (None, 1):
                raise InputError("a health check holds for every seed; loosen its limit instead")
        tied[metric.name] = Limit(metric, low, high, metric.name in off, budget.seeds or 1.0)
    return list(tied.values())
