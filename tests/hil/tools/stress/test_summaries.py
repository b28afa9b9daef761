"""The tables and the interval with which a campaign is summed up."""

import numpy as np
import pytest

from hil.tools.stress import breakdown, summary
from hil.tools.stress.outcome import StressOutcome
from hil.tools.stress.record import Run, interval


def test_a_few_severities_get_a_row_each():
    table = summary.recovery_table("lift", [(0.25, 50), (0.9, 80), (1, 7), (1, 9)])
    assert [(row[0], row[3]) for row in table.rows] == [
        ("0.25", "50 s"),
        ("0.9", "80 s"),
        ("1", "8 s"),
    ]


def test_failures_are_broken_down_with_the_value_that_matters_first():
    rng, runs = np.random.default_rng(0), []
    for number, (idle, mass) in enumerate(rng.random((60, 2)).tolist()):
        values = {"seed": number, "idle": idle, "floor": "ab"[number % 2], "mass": f"{mass} s"}
        outcome = (
            StressOutcome(status="error", error="no")
            if mass > 0.7
            else StressOutcome(status="pass")
        )
        runs.append(Run(number=number, aim=None, values=values, outcome=outcome))
    rows = breakdown.table(runs).rows
    assert rows[0][0] == "mass"
    assert [row[4] for row in rows[:4]][::3] == ["0%", "100%"]
    assert sum(int(row[2]) for row in rows) == 3 * 60


def test_runs_that_drew_the_same_value_are_never_parted():
    masses = [1.0] * 7 + [1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9]
    runs = [
        Run(number=n, aim=None, values={"mass": mass}, outcome=StressOutcome(status="pass"))
        for n, mass in enumerate(masses)
    ]
    groups = [row[1:3] for row in breakdown.table(runs).rows]
    assert groups == [["1.0 to 1.1", "8"], ["1.2 to 1.5", "4"], ["1.6 to 1.9", "4"]]


def test_the_interval_is_clopper_and_pearsons():
    assert interval(10, 10) == pytest.approx((0.025**0.1, 1))
    assert interval(5, 10) == pytest.approx((0.1871, 0.8129), abs=1e-4)
