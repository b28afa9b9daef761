"""Stress campaigns, on a toy robot whose learner has a planted weakness."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import hil
from hil.tools.stress import breakdown, ledger, search, summary
from hil.tools.stress.campaign import stress
from hil.tools.stress.outcome import StressOutcome
from hil.tools.stress.record import Campaign, Run, interval
from hil.tools.stress.space import Stress
from support import planted, rigged, toy

ENV = os.environ | {"PYTHONPATH": str(Path(planted.__file__).parents[1])}
FORMAT_1 = Path(__file__).parents[2] / "format-1"
SEED_OF_ALL_FOUR = 59  # its first four draws are four different choices


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    path = planted.write(folder, planted.OFTEN_BROKEN, '"behaviour.fault" = ["", ""]')
    return path, stress(path, runs=12, jobs=1, out=folder / "out")


def same(campaign, other):
    return campaign.model_dump(exclude={"tested"}) == other.model_dump(exclude={"tested"})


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


def test_a_killed_campaign_leaves_no_worker_and_resumes(found, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ENV["PYTHONPATH"])
    command = [sys.executable, "-m", "hil", "stress", found[0], "--runs", "12", "--jobs", "1"]
    with subprocess.Popen(command, env=ENV) as process:
        while sum(path.read_text().count('"outcome"') for path in Path().rglob("*.jsonl")) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
    deadline_s = time.monotonic() + 60
    for worker in workers:
        with pytest.raises((psutil.NoSuchProcess, ProcessLookupError)):  # noqa: PT012
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline_s
                time.sleep(0.02)
            raise ProcessLookupError
    (record,) = Path().rglob("*.jsonl")
    with record.open("a") as file:
        file.write('{"key": "cut sh')
    campaign = stress(found[0], runs=12, jobs=1)
    assert (campaign.folder, campaign.resumed >= 2) == (record.parent, True)
    assert same(found[1], campaign)


def test_sigterm_ends_the_campaign_and_records_no_crash():
    path = planted.write(Path(), planted.NEVER_BROKEN)
    command = [sys.executable, "-m", "hil", "stress", path, "--jobs", "1", "--out", "out"]
    command += ["--set", "behaviour.nap_s=1", "--set", "world.log=log"]
    with subprocess.Popen(command, env=ENV, stderr=subprocess.PIPE) as process:
        while not Path("log").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGTERM
    assert '"outcome"' not in Path("out/runs.jsonl").read_text()


def test_another_campaigns_folder_is_refused(found):
    with pytest.raises(hil.InputError, match=r"different (code and )?seed"):
        stress(found[0], seed=1, out=found[1].folder)


USED = {
    "a module in scenarios/": ("scenarios/own.py", {"behaviour": "scenarios.own:Steady"}),
    "a module that another imports": ("inner.py", {"behaviour": "outer:Steady"}),
    "a file that code reads": ("gain.txt", {"behaviour": "reading:Steady"}),
    "a file that the scenario names": ("net.onnx", {"behaviour.fault": "net.onnx"}),
    "a mesh of a URDF": ("meshes/link.stl", {"behaviour.fault": "robot.urdf"}),
}


@pytest.mark.parametrize(("file", "settings"), USED.values(), ids=USED)
def test_no_outcome_is_reused_after_a_file_that_a_run_used_has_changed(file, settings, monkeypatch):
    sound = "from support.toy import Steady\n"
    texts = {
        "scenarios/own.py": sound,
        "inner.py": sound,
        "outer.py": "from inner import Steady\n",
        "reading.py": f"{sound}with open('gain.txt') as file: GAIN = file.read()\n",
        "robot.urdf": '<robot><mesh filename="package://meshes/link.stl"/></robot>',
    }
    for name, text in ({file: "1"} | texts).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    path, settings = planted.write(Path(), planted.NEVER_BROKEN), settings | {"world.log": "log"}
    settings["stress.ranges"] = {}  # so that `behaviour.fault` is only a name
    for resumed in (0, 1):
        assert stress(path, runs=1, overrides=settings, out=Path("out")).resumed == resumed
    Path(file).write_text("raise SystemExit")
    with pytest.raises(hil.InputError, match=f"from before .*{file} changed"):
        stress(path, runs=1, overrides=settings, out=Path("out"))


SOUGHT = {
    "gain.txt": "import pathlib; pathlib.Path('gain.txt').exists()",
    "tuned.txt": "try: open('tuned.txt')\nexcept OSError: pass",
    "tuned.py": "try: import tuned\nexcept ImportError: pass",
    "inner/__init__.py": "import inner",
}


@pytest.mark.parametrize("file", SOUGHT)
def test_no_outcome_is_reused_after_a_file_that_a_run_sought_has_appeared(file, monkeypatch):
    Path("inner.py").touch()
    Path("outer.py").write_text(f"from support.toy import Steady\n{SOUGHT[file]}\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    path, settings = planted.write(Path(), planted.NEVER_BROKEN), {"behaviour": "outer:Steady"}
    settings["stress.ranges"] = {}
    stress(path, runs=1, overrides=settings, out="out")
    Path("unrelated.txt").touch()
    assert stress(path, runs=1, overrides=settings, out="out").resumed == 1
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).touch()
    with pytest.raises(hil.InputError, match=f"from before .*{file} changed"):
        stress(path, runs=1, overrides=settings, out="out")


def test_shrinking_keeps_the_learner_that_failed():
    ranges = {"learner.step_size": [0.2, 0.3], "world.period_s": [3, 4]}
    settings = {"stress": {"ranges": ranges}, "duration": "20 s", "budgets.nmsre.soon.max": 0}
    campaign = stress(toy.write(Path(), name="any"), runs=1, overrides=settings | {"seeds": 5})
    shrunk = hil.load(campaign.folder / campaign.failures[0].file)
    drawn = campaign.runs[0].values["learner.step_size"]
    assert (shrunk.learner.step_size, shrunk.world, shrunk.seeds) == (drawn, {}, None)
    assert drawn != 0.3


def test_a_campaign_of_format_1_still_opens_and_is_not_taken_for_this_codes():
    shutil.copytree(FORMAT_1 / "campaign", "out")
    stored = json.loads(Path("out/campaign.json").read_text())
    campaign = Campaign.model_validate(stored)
    assert [run.outcome.digest for run in campaign.runs] == [
        run["outcome"]["digest"] for run in stored["runs"]
    ]
    header = ledger.LedgerHeader.model_validate_json(
        Path("out/runs.jsonl").read_text().splitlines()[0]
    )
    outcomes = ledger.Ledger(Path("out"), header).outcomes.values()
    assert all(run.outcome in outcomes for run in campaign.runs)
    summary.write(campaign, Path())
    assert campaign.scenario in Path("report.html").read_text()
    with pytest.raises(hil.InputError, match=r"different .*code"):
        stress(FORMAT_1 / "small.toml", out=Path("out"))


def test_a_folder_with_the_users_own_failures_is_refused(found):
    Path("out/failures").mkdir(parents=True)
    with pytest.raises(hil.InputError, match="would overwrite"):
        stress(found[0], out=Path("out"))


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


def test_a_campaign_on_a_real_bench_can_be_extended():
    rigged.write(Path(), rigged.fixture())
    brief = {"bench": "lab.toml", "out": "campaign", "overrides": {"duration": "1 s"}}
    stress("rigged", runs=1, **brief)
    campaign = stress("rigged", runs=2, **brief)
    assert (campaign.resumed, len(campaign.runs)) == (1, 2)


def test_on_a_real_bench_a_dead_run_is_recorded_and_the_campaign_waits_for_a_person():
    rigged.write(Path(), rigged.fixture())
    dying = {"behaviour": {"use": "support.planted:Brittle", "drive": 1, "fault": "die"}}
    with pytest.raises(hil.BenchError, match="Check the robot and its rig"):
        stress("rigged", bench="lab.toml", runs=1, overrides=dying)
    campaign = stress("rigged", bench="lab.toml", runs=1, overrides=dying)
    assert (campaign.resumed, campaign.runs[0].outcome.status) == (1, "crashed")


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
