"""What holds for every built-in scenario. `pytest scenarios` runs each to its budgets."""

import pytest

import hil
from hil.scenario import catalog

NAMES = list(catalog.built_in())


@pytest.mark.parametrize("name", NAMES)
def test_it_is_described_budgeted_and_repeatable(name):
    scenario = hil.load(name)
    assert catalog.descriptions()[name]["description"]
    assert scenario.budgets
    duration = f"{300 / scenario.rate} s"
    short = {"duration": duration, "events": [], "budgets": {}, "meters": [], "stress": {}}
    first, again, other = (hil.run(name, seed=seed, overrides=short) for seed in (1, 1, 2))
    assert (first.error, first.ticks) == (None, 300)
    assert first.digest == again.digest != other.digest


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_it_holds_its_budgets(name):
    result = hil.run(name)
    assert result.passed, [str(budget) for budget in result.budgets if budget.status != "pass"]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_budgets_are_steady_and_fail_every_broken_control(name):
    assert hil.check_budgets(name, seeds="200-202").problems == []
