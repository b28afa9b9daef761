"""The ranges that a campaign draws from, and its search among them."""

import statistics
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.tools.stress import search
from hil.tools.stress.campaign import stress
from hil.tools.stress.space import Stress
from support import planted

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"events.mufle.at" = ["1 s", "2 s"]', "did you mean 'muffle'"),
        ('"events.late.severity" = [0, 2]', "less than or equal to 1"),
        ('"events.late.at" = ["1 s", 2]', "write both ends alike"),
        ('"world.perod_s" = [1, 2]', "did you mean 'period_s'"),
        ('"world.fail_at_s" = [2, 1]', "is above max"),
        ('"world.fail_at_s" = 2', "write a range like"),
        ('"world.fail_at_s" = { min = 0, max = 1, log = true }', "must start above 0"),
    ],
)
def test_a_bad_range_is_refused_before_any_run(line, message):
    with pytest.raises(hil.InputError, match=message):
        stress(planted.write(Path(), "1 s", line))
    assert not Path("runs").exists()


def test_each_form_of_a_range():
    ranges = {
        "a": {"b": ["1 min", "3min"], "c": ["10 %", 0.5]},
        "log": {"min": 0.001, "max": 10, "log": True},
        "whole": {"min": 1, "max": 3, "whole": True},
        "word": ["x", "y", "z"],
    }
    space = Stress.model_validate({"ranges": ranges})
    assert space.values([0.5] * 5) == {
        "a.b": "120.0 s",
        "a.c": 0.3,
        "log": 0.1,
        "whole": 2,
        "word": "y",
    }
    assert list(space.values([1.0] * 5).values()) == ["180.0 s", 0.5, 10, 3, "z"]


@pytest.mark.parametrize("weakest", [(1.0, 0.0), (0.3, 0.7)], ids=["corner", "inside"])
def test_the_search_closes_in_on_a_weak_spot_among_ranges_that_do_not_matter(weakest):
    def margin(points):
        return 1 - np.exp(-4 * np.square(points[:, :2] - weakest).sum(axis=1))

    rng = np.random.default_rng(0)
    points = rng.random((8, 5))
    for _ in range(4):
        margins = {"flat": np.ones(len(points)), "thin": margin(points)}
        names, more = zip(*search.propose(points, margins, 5, rng), strict=True)
        assert set(names) == {"thin"}
        points = np.vstack([points, more])
    assert margin(points).min() < 0.01  # as fewer than one random point in 100 is


@pytest.mark.slow
def test_the_search_needs_at_most_half_the_runs_of_random_draws():
    path = planted.write(Path(), planted.RARELY_BROKEN)

    def runs_to_find(seed, searching):
        settings = {"stress.search": searching, "stress.shrink": 30 * searching}
        for runs in (24, 64, 160, 400):  # each goes on from the last
            out = Path(f"{seed}-{searching}")
            campaign = stress(path, runs=runs, seed=seed, jobs=1, overrides=settings, out=out)
            if campaign.failures:
                (failure,) = campaign.failures
                assert failure.repeats
                assert failure.events == 1 or not searching
                return failure.runs[0]
        return runs

    searched, drawn = ([runs_to_find(s, way) for s in range(100, 110)] for way in (True, False))
    print("searched", sorted(searched), "random", sorted(drawn))
    assert statistics.median(searched) <= statistics.median(drawn) / 2
