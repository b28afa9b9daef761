"""Verdicts over many seeds, through the library, the command line and pytest."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hil
from hil.engine.plan import make_plan
from hil.tools import cli
from hil.tools.seeds.tally import Tally
from hil.tools.trials.trial import Trial
from support import rigged, toy

pytestmark = pytest.mark.usefixtures("here")

SHORT = {"duration": "30 s"}
BUDGET = '[budgets]\n"nmsre.soon" = { max = 5 }\n'


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    folder = tmp_path_factory.mktemp("six")
    path = toy.write(folder, BUDGET)
    return path, hil.run(path, seeds="10-15", jobs=2, overrides=SHORT, out=folder / "out")


def command(*arguments):
    return CliRunner().invoke(cli.app, [*map(str, arguments), "--set", "duration=30s"])


def test_each_seed_gives_what_it_does_alone_and_the_worst_keeps_its_recording(six):
    path, result = six
    alone = [hil.run(path, seed=seed, overrides=SHORT) for seed in range(10, 16)]
    values = [each.metrics["nmsre.soon"] for each in alone]
    worst = alone[np.argmax(values)]
    assert (result.verdict, result.spreads["nmsre.soon"]) == ("pass", values)
    assert result.metrics["nmsre.soon"] == np.median(values)
    assert (result.budget("nmsre.soon").value, result.digest) == (max(values), worst.digest)
    kept = [file.parent.name for file in result.folder.rglob("run.mcap")]
    assert kept == [f"seed-{worst.seed}"]
    page = (result.folder / "report.html").read_text()
    assert "nmsre.soon on each seed" in page
    assert f'href="./seed-{result.seed}/report.html"' in page
    assert json.loads((result.folder / "result.json").read_text())["seeds"] == [*range(10, 16)]


@pytest.mark.parametrize(
    ("settings", "seeds"),
    [
        ({"seeds": 3}, [0, 1, 2]),
        ({"seeds": "3", "seed": 7}, [7, 8, 9]),
        ({"seeds": " 4 - 6 "}, [4, 5, 6]),
        ({"seeds": "9, 1..2"}, [9, 1, 2]),
        ({"seeds": range(2, 4)}, [2, 3]),
        ({"seeds": np.array([5])}, [5]),
        ({"seed": 9}, [9]),
    ],
)
def test_each_way_to_write_seeds(settings, seeds):
    in_file = hil.load(toy.write(Path()), {"seeds": 50})
    assert hil.load(in_file, settings).all_seeds == seeds


@pytest.mark.parametrize("seeds", [0, -1, True, 2.5, "9-3", "ten", [], [1, 1], "0-99999999999"])
def test_other_seeds_are_refused(seeds):
    with pytest.raises(hil.InputError, match="seeds: "):
        hil.run(toy.write(Path()), seeds=seeds)


@pytest.fixture(scope="module")
def one(six):
    return hil.run(six[0], overrides=SHORT)


def tallied(six, one, values, rule, unhealthy=()):
    """Judge runs whose `nmsre.soon` had these values."""
    plan = make_plan(hil.load(six[0], {"budgets.nmsre.soon": {"max": 0.9, "seeds": rule}}))
    tally = Tally(plan, range(len(values)))
    for seed, value in enumerate(values):
        found = hil.Findings(
            one.metrics | {"nmsre.soon": value, "health.sensors": seed in unhealthy}
        )
        *health, budget = (limit.judge(found, {}, "") for limit in plan.limits)
        verdict = "fail" if budget.status == "fail" or seed in unhealthy else "pass"
        metrics = {name: v for name, v in found.metrics.items() if v == v}
        own = {"seed": seed, "metrics": metrics, "health": health, "budgets": [budget]}
        result = one.model_copy(update=own | {"verdict": verdict})
        tally.add(seed, Trial(status=verdict, result=result))
    return tally.result()


@pytest.mark.parametrize(
    ("rule", "verdict", "value"),
    [
        ("every", "fail", None),
        ("80 %", "fail", 2),
        ("60 %", "pass", 0.3),
        ("61 %", "fail", 2),
        ("Median", "pass", 0.3),
    ],
)
def test_a_budget_holds_for_every_seed_a_share_or_the_median(six, one, rule, verdict, value):
    result = tallied(six, one, [0.1, 2, 0.3, np.nan, 0.2], rule)
    budget = result.budget("nmsre.soon")
    assert (result.verdict, budget.value, result.seed) == (verdict, value, 3)
    assert "fails on 2 of 5: seeds 1, 3" in budget.reason


def test_seeds_with_no_value_count_against_the_median(six, one):
    assert tallied(six, one, [0.1, np.nan, np.nan], "median").verdict == "fail"


def test_one_unhealthy_seed_fails_the_whole(six, one):
    result = tallied(six, one, [0.1, 0.2, 0.1], "median", unhealthy=[2])
    assert (result.verdict, result.seed) == ("fail", 2)
    assert "seed 2" in result.budget("health.sensors").reason


def test_a_seed_that_crashes_is_an_error_and_leaves_no_baseline():
    Path("unlucky.py").write_text(
        "import os\nfrom support import toy\n"
        "class Steady(toy.Steady):\n"
        "    def __init__(self, setup):\n"
        "        if setup.scenario.seed == 1: os._exit(9)\n"
        "        super().__init__(setup)\n"
    )
    path = toy.write(Path(), BUDGET)
    done = command("run", path, "--seeds", 3, "--set", "behaviour=unlucky:Steady", "--out", "out")
    assert (done.exit_code, "seed 1: crashed" in done.output) == (3, True)
    assert not list(Path("out").glob("*.baseline.json"))


def test_the_gate_fails_a_worse_learner_and_reports_a_better_one(six):
    path, result = six
    gated = ("run", path, "--jobs", 1, "--baseline")
    done = command(*gated, result.folder, "--set", "learner.step_size=0.1", "--out", "worse")
    assert done.exit_code == 1
    assert "worse than the baseline: nmsre.soon +" in " ".join(done.output.split())
    back = hil.run(path, baseline="worse/toy.baseline.json", jobs=1, overrides=SHORT)
    assert back.passed
    assert any(note.startswith("Better than the baseline: nmsre.soon -") for note in back.notes)

    found = hil.compare(result.folder, "worse", limits={"change.nmsre.soon": "5 %"}, out="page")
    assert (found.verdict, found.exhibits[0].rows[0][-1]) == ("fail", "worse")
    assert hil.compare("worse", result.folder, limits={"change.nmsre.soon": 0}).verdict == "pass"


DROPPED = SHORT | {"budgets.nmsre.soon": False, "budgets.questions.diverged.max": 0}


@pytest.mark.parametrize(
    ("change", "passed"),
    [({}, True), ({"learner.step_size": 0.1}, False), ({"learner.step_size": 9}, False)],
    ids=["the same", "worse", "with no value"],
)
def test_dropping_a_budget_does_not_hide_its_metric_from_the_gate(six, change, passed):
    result = hil.run(six[0], baseline=six[1].folder, jobs=1, overrides=DROPPED | change)
    assert ("nmsre.soon" in result.budget("baseline.regressions").reason) != passed
    assert result.passed == passed


def test_a_compute_time_is_still_compared_once_its_budget_is_dropped(six):
    timed = SHORT | {"gate.timing": True, "seeds": 5}
    hil.run(six[0], jobs=1, overrides=timed | {"budgets.tick.compute.p99.max": "1 s"}, out="before")
    result = hil.run(six[0], jobs=1, baseline="before", overrides=timed)
    assert "tick.compute.p99" in [row[0] for row in result.exhibits[0].rows]


def test_the_gate_names_a_metric_that_is_no_longer_measured(six):
    settings = DROPPED | {"questions.soon.name": "later"}
    notes = hil.run(six[0], baseline=six[1].folder, jobs=1, overrides=settings).notes
    assert "No longer measured, and so not compared: nmsre.soon." in notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"seeds": 6}, "has seeds 10-15, and this run has seeds 0-5"),
        ({}, {"seed": 10}, "this run has seed 10"),
        ({"seeds": [1, 2], "metrics": {}}, {}, "too few"),
        ({"scenario": "other"}, {}, "no baseline of toy, only of other"),
        ({"seeds": [*range(7)]}, {}, "is not a baseline: .*6 values, 7 seeds"),
    ],
)
def test_an_unfit_baseline_is_refused_with_the_cause(six, change, options, message):
    stored = json.loads((six[1].folder / "toy.baseline.json").read_text())
    Path("mine.json").write_text(json.dumps(stored | change), "utf-8-sig")
    with pytest.raises(hil.InputError, match=message):
        hil.run(six[0], baseline="mine.json", **options)


def test_in_pytest_a_budget_is_still_one_case_and_the_gate_is_another(six, pytester):
    toy.write(pytester.path, BUDGET)
    toy.write(pytester.path, BUDGET, name="new")
    options = ["--hil-duration=30s", "--hil-seeds=10-15", "--hil-set=learner.step_size=0.1"]
    done = pytester.runpytest(*options, f"--hil-baseline={six[1].folder}")
    done.assert_outcomes(passed=4, failed=1, skipped=1)
    done.stdout.fnmatch_lines(["*baseline.regressions is 1 (worse than the baseline: nmsre.soon*"])
    assert pytester.runpytest(f"--hil-baseline={pytester.path}").ret == pytest.ExitCode.USAGE_ERROR


def test_on_a_real_bench_seeds_go_in_turn_once_the_robot_is_cool_and_all_are_kept():
    rigged.write(Path(), rigged.fixture())
    Path("hot").touch()
    with pytest.raises(hil.BenchError, match="did not cool"):
        hil.run("rigged", bench="lab.toml", seeds=2, overrides={"stress.cool_within": "0.3 s"})
    Path("log").unlink()
    threading.Timer(1, Path("hot").unlink).start()
    result = hil.run("rigged", bench="lab.toml", seeds=2, jobs=2, duration="2 s", out="out")
    assert (result.error, len(list(Path("out").rglob("run.mcap")))) == (None, 2)
    assert "open open" not in " ".join(Path("log").read_text().split())


def test_on_a_real_bench_no_seed_follows_one_that_went_wrong():
    rigged.write(Path(), rigged.fixture())
    faulty = {"behaviour": {"use": "support.toy:Steady", "crash_at_s": 0}}
    result = hil.run("rigged", bench="lab.toml", seeds=3, overrides=faulty)
    assert (result.verdict, result.error.endswith("seeds 1-2 did not run")) == ("error", True)


def test_a_cluster_gives_the_same_result_and_the_worst_recording(six):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        result = hil.run(six[0], seeds="10-15", scheduler=address, overrides=SHORT, out="out")
    assert result.spreads["nmsre.soon"] == six[1].spreads["nmsre.soon"]
    assert Path(f"out/seed-{six[1].seed}/run.mcap").exists()
