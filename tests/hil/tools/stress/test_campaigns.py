"""Stress campaigns, on a toy robot whose learner has a planted weakness."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import hil
from hil.tools.stress.campaign import stress
from hil.tools.stress.outcome import StressOutcome
from support import planted, rigged, toy
from support.planted import ENV, same

pytestmark = pytest.mark.usefixtures("here")

SEED_OF_ALL_FOUR = 59  # its first four draws are four different choices


def test_a_failure_is_shrunk_to_one_event_that_fails_again(found):
    _, campaign = found
    (failure,) = campaign.failures
    assert (campaign.verdict, failure.name, failure.repeats) == ("fail", "recovery.muffle", True)
    shrunk = hil.load(campaign.folder / failure.file)
    first = campaign.runs[failure.runs[0] - 1]
    assert [event.do for event in shrunk.events] == ["muffle"]
    assert shrunk.events[0].severity < first.values["events.muffle.severity"]
    assert shrunk.duration < 90
    assert list(shrunk.budgets) == ["recovery.muffle"]
    again = hil.run(shrunk)
    assert (again.verdict, again.digest) == ("fail", failure.digest)
    assert hil.run(shrunk, overrides={"learner.method": "td"}).passed


def shrunk_severity(budget, span, **more):
    path = planted.write(Path(), planted.NEVER_BROKEN)
    settings = {"budgets": budget, "stress": {"ranges": {"events.muffle.severity": span}}}
    campaign = stress(path, runs=1, jobs=1, overrides=settings | more)
    shrunk = hil.load(campaign.folder / campaign.failures[0].file)
    return campaign.runs[0].values["events.muffle.severity"], shrunk.events[0].severity


def test_a_severity_among_choices_is_lessened():
    budget = {"recovery.muffle": {"max": "1 s"}}
    assert shrunk_severity(budget, {"choices": [0, 0.4, 0.6, 0.7, 0.8]}) == (0.6, 0.4)


def test_a_missed_alarm_is_not_shrunk_to_an_event_that_nothing_could_notice():
    deaf = {"surprise": {"threshold": 1000, "after": "20 s"}}
    assert shrunk_severity({"detection.muffle": {"max": "2 s"}}, [0, 1], **deaf)[1] >= 0.5


def test_a_campaign_does_not_pass_on_budgets_that_it_left_out():
    with pytest.raises(hil.InputError, match="no other budget"):
        stress(planted.write(Path(), "1 s"), overrides={"budgets.recovery.muffle": False})


def test_a_run_that_could_check_no_budget_is_a_failure():
    assert StressOutcome(status="fail").failures == ["no budget could be checked"]


def test_with_no_ranges_seeds_are_drawn():
    campaign = stress(toy.write(Path()), runs=3, jobs=1, overrides={"duration": "5 s"})
    assert [list(run.values) for run in campaign.runs] == [["seed"]] * 3
    assert len({run.outcome.digest for run in campaign.runs}) == 3


def test_the_folder_holds_a_page_and_only_the_failures_run(found):
    _, campaign = found
    assert len(list(campaign.folder.rglob("result.json"))) == 1
    page = (campaign.folder / "report.html").read_text()
    assert "against its severity" in page
    assert "95% interval" in page
    assert "Failures by the drawn values" in page
    assert campaign.tested.shown_robot in page
    (link,) = re.findall(r'href="(.*?)"', page)
    assert (campaign.folder / link).is_file()
    assert campaign.interval[0] < campaign.pass_rate < campaign.interval[1]


def test_results_do_not_depend_on_jobs(found):
    assert same(found[1], stress(found[0], runs=12, jobs=2, out=Path("two")))


def test_results_do_not_depend_on_the_back_end(found):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
    ) as cluster:
        campaign = stress(found[0], runs=12, scheduler=cluster.scheduler_address, out=Path("dask"))
    assert same(found[1], campaign)


def test_shrinking_keeps_the_learner_that_failed():
    ranges = {"learner.step_size": [0.2, 0.3], "world.period_s": [3, 4]}
    settings = {"stress": {"ranges": ranges}, "duration": "20 s", "budgets.nmsre.soon.max": 0}
    campaign = stress(toy.write(Path(), name="any"), runs=1, overrides=settings | {"seeds": 5})
    shrunk = hil.load(campaign.folder / campaign.failures[0].file)
    drawn = campaign.runs[0].values["learner.step_size"]
    assert (shrunk.learner.step_size, shrunk.world, shrunk.seeds) == (drawn, {}, None)
    assert drawn != 0.3


def test_crashes_and_hangs_are_recorded_and_the_campaign_goes_on():
    ranges = {"behaviour.fault": ["", "raise", "die", "hang"]}
    settings = {"stress": {"ranges": ranges, "timeout": "3 s", "shrink": 0}, "behaviour.drive": 1}
    path = planted.write(Path(), planted.NEVER_BROKEN)
    campaign = stress(path, runs=4, seed=SEED_OF_ALL_FOUR, jobs=2, overrides=settings)
    statuses = {run.values["behaviour.fault"]: run.outcome.status for run in campaign.runs}
    assert statuses == {"": "pass", "raise": "error", "die": "crashed", "hang": "hung"}
    assert [failure.repeats for failure in campaign.failures] == [True] * 3
    assert campaign.pass_rate == 0.25


def test_pytest_collects_the_shrunk_file_with_a_module_beside_the_original():
    Path("mine").mkdir()
    Path("mine/mine.py").write_text("from support.planted import Timid\n")
    path = planted.write(Path("mine"), "1 s")
    command = [sys.executable, "-m", "hil", "stress", path, "--runs", "2", "--out", "out"]
    command += ["--jobs", "1", "--set", "learner.method=mine:Timid", "--set", "stress.shrink=3"]
    done = subprocess.run(command, env=ENV, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    (failure,) = json.loads(Path("out/campaign.json").read_text())["failures"]
    assert f"pytest out/{failure['file']}" in done.stdout
    done = subprocess.run([sys.executable, "-m", "pytest", "out"], env=ENV, capture_output=True)
    assert b"1 failed" in done.stdout
    assert failure["shrunk"].encode() in done.stdout


def test_on_a_real_bench_runs_wait_to_cool_and_go_one_at_a_time():
    rigged.write(Path(), rigged.fixture())
    Path("hot").touch()
    with pytest.raises(hil.BenchError, match="did not cool"):
        stress("rigged", bench="lab.toml", overrides={"stress.cool_within": "0.3 s"})
    Path("log").unlink()
    threading.Timer(1, Path("hot").unlink).start()
    campaign = stress("rigged", bench="lab.toml", runs=2, jobs=2, overrides={"duration": "2 s"})
    assert [run.outcome.status for run in campaign.runs] == ["pass", "pass"]
    assert "open open" not in " ".join(Path("log").read_text().split())


def test_on_a_real_bench_a_dead_run_is_recorded_and_the_campaign_waits_for_a_person():
    rigged.write(Path(), rigged.fixture())
    dying = {"behaviour": {"use": "support.planted:Brittle", "drive": 1, "fault": "die"}}
    with pytest.raises(hil.BenchError, match="Check the robot and its rig"):
        stress("rigged", bench="lab.toml", runs=1, overrides=dying)
    campaign = stress("rigged", bench="lab.toml", runs=1, overrides=dying)
    assert (campaign.resumed, campaign.runs[0].outcome.status) == (1, "crashed")
