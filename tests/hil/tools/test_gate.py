"""The gate's statistics, on made-up values."""

import numpy as np
import pytest

from hil.scenario.seeds import Gate
from hil.tools.seeds import gate
from hil.tools.seeds.baseline import Baseline, Spread


def baseline(rows, better="lower", timing=False):
    metrics = {
        f"m{number}": Spread(better=better, budgeted=True, timing=timing, values=list(row))
        for number, row in enumerate(rows)
    }
    seeds = list(range(len(rows[0])))
    return Baseline(scenario="s", bench="sim", duration_s=1, seeds=seeds, metrics=metrics)


def findings(before, after, settings=None, **kind):
    settings = settings or Gate()
    found = gate.gated(baseline(before, **kind), baseline(after, **kind), settings)
    return [each.finding(settings.tolerance) for each in found]


def test_noise_on_many_metrics_seldom_fails_and_a_rise_that_seeds_would_hide_does():
    rng = np.random.default_rng(0)
    alarms = caught = 0
    for _ in range(100):
        before = rng.lognormal(0, 0.5, (8, 10))
        alarms += "worse" in findings(before, before * rng.lognormal(0, 0.3, before.shape))
        after = before * rng.lognormal(0, 0.07, before.shape)
        after[0] *= 1.15
        caught += findings(before, after)[0] == "worse"
    assert (alarms <= 5, caught >= 90) == (True, True)


@pytest.mark.parametrize(
    ("factor", "better", "finding"),
    [
        (1, "lower", "same"),
        (1.04, "lower", "within tolerance"),
        (1.06, "lower", "worse"),
        (0.5, "lower", "better"),
        (0.9, "higher", "worse"),
        (2, "higher", "better"),
        (0.9, "unchanged", "worse"),
        (1.1, "unchanged", "worse"),
    ],
)
def test_worse_is_in_the_budgets_direction(factor, better, finding):
    before = np.arange(1.0, 7.0)[None]
    assert findings(before, factor * before, better=better) == [finding]


@pytest.mark.parametrize(
    ("before", "after", "finding"),
    [
        ([0] * 6, [1] * 6, "worse"),
        ([0] * 6, [0] * 5 + [9], "within noise"),
        ([-5, -6, -7, -5, -6, -7], [-4, -5, -6, -4, -5, -6], "worse"),
        ([5, 6, 7, 5, 6, 7], [None] * 6, "worse"),
        ([None] * 6, [5, 6, 7, 5, 6, 7], "better"),
        ([None] * 6, [None] * 6, "same"),
    ],
)
def test_counts_negative_values_and_missing_ones(before, after, finding):
    assert findings([before], [after]) == [finding]


@pytest.mark.parametrize("budgeted", [False, True])
def test_a_budget_that_is_dropped_or_turned_round_keeps_its_direction(budgeted):
    before, after = baseline([[1.0] * 5]), baseline([[2.0] * 5], "higher")
    after.metrics["m0"].budgeted = budgeted
    assert [each.finding(0.05) for each in gate.gated(before, after, Gate())] == ["worse"]


def test_compute_times_are_left_out_unless_asked_for():
    assert findings([[1] * 5], [[2] * 5], timing=True) == []
    assert findings([[1] * 5], [[2] * 5], Gate(timing=True), timing=True) == ["worse"]
    assert findings([[1] * 5], [[1.1] * 5], Gate(tolerance="20 %")) == ["within tolerance"]


@pytest.mark.parametrize(
    ("level", "own", "common", "finding"),
    [
        (2, 0.5, 2, "worse"),  # it was less accurate, and only seemed quicker
        (2, 0.5, 1, "same"),
        (0.5, 2, 0.5, "better"),  # it was more accurate, and only seemed slower
        (2, 2, 1, "worse"),  # slower even to an easier level
        (0.5, 0.5, 1, "better"),
        (1.01, 0.5, 1, "better"),
    ],
)
def test_recoveries_are_compared_at_one_level(level, own, common, finding):
    before, after = (baseline([np.arange(1.0, 7.0) * factor]) for factor in (1, own))
    for name, factor in (("own_level.m0", level), ("at_common_level.m0", common)):
        before.metrics[name] = Spread(values=[1.0] * 6)
        after.metrics[name] = Spread(values=[factor] * 6)
    assert [each.finding(0.05) for each in gate.gated(before, after, Gate())] == [finding]
