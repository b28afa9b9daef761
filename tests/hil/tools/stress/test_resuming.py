"""A campaign goes on from its folder, but never from outcomes that may no longer hold."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import hil
from hil.tools.stress import ledger, summary
from hil.tools.stress.campaign import stress
from hil.tools.stress.record import Campaign
from support import planted, rigged
from support.planted import ENV, same

pytestmark = pytest.mark.usefixtures("here")

FORMAT_1 = Path(__file__).parents[3] / "format-1"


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


def test_a_campaign_on_a_real_bench_can_be_extended():
    rigged.write(Path(), rigged.fixture())
    brief = {"bench": "lab.toml", "out": "campaign", "overrides": {"duration": "1 s"}}
    stress("rigged", runs=1, **brief)
    campaign = stress("rigged", runs=2, **brief)
    assert (campaign.resumed, len(campaign.runs)) == (1, 2)
