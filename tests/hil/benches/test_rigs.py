"""Events on a real bench: fixtures, and an operator at a real pseudo-terminal."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import hil
from hil.benches.rigs.hardware import make_rig
from hil.link import ready
from hil.rig import Disturbance
from support import rigged

pytestmark = pytest.mark.usefixtures("here")

PATIENCE_S = 120
ENV = os.environ | {"PYTHONPATH": str(Path(rigged.__file__).parents[1])}
HIL = [sys.executable, "-m", "hil", "run", "rigged", "--bench", "lab.toml", "--out", "run"]
MUFFLE = Disturbance("muffle")


def run(rig, scenario="", **overrides):
    rigged.write(Path(), rig, scenario)
    return hil.run("rigged", bench="lab.toml", overrides=overrides)


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def test_a_fixture_works_while_the_loop_ticks():
    slow = '["sh", "-c", "sleep 0.4; echo $0 > said; touch cover", "{severity}; $HOME {x}"]'
    result = run(rigged.fixture(slow), 'duration = "0.5 s"')
    (event,) = result.events
    assert result.passed
    assert event.asked_s + 0.35 < event.start_s <= event.sensed_s < event.end_s
    assert Path("said").read_text() == "0.75; $HOME {x}\n"
    assert not Path("cover").exists()


@pytest.mark.parametrize(
    ("begin", "more", "message"),
    [
        ('["true"]', "", "the sensors did not show it"),
        ('["sh", "-c", "echo jammed; exit 4"]', "", "ended with status 4: jammed"),
        ('["sleep", "60"]', 'timeout = "0.2 s"', "did not finish within 0.2 s"),
        ('["sleep", "60"]', "", "the run ended before muffle was carried out"),
    ],
)
def test_an_event_that_did_not_happen_is_an_error_and_is_undone(begin, more, message):
    result = run(rigged.fixture(begin, '["touch", "undone"]', more))
    assert result.verdict == "error"
    assert message in result.error
    assert Path("undone").exists()


def test_a_sensor_fault_cannot_confirm_an_event():
    zero = '[[events]]\ndo = "drifting"\ntarget = "flat"\nat = 0\nset = { per_minute = -600 }'
    assert "did not show it" in run(rigged.fixture('["true"]'), zero).error


def test_a_failed_release_is_told_along_with_what_ended_the_run():
    error = run(rigged.fixture('["false"]', '["false", "end"]')).error
    assert "`false` ended with status 1. Then the rig may not be released" in error


@pytest.mark.parametrize(
    ("rig", "message"),
    [
        ("operator = false", "nobody can carry out 'muffle'"),
        ('terminal = "lab.toml"', "is not a terminal"),
        (rigged.fixture('["./winch"]'), "no program './winch'"),
        (rigged.fixture('"winch up"'), "no shell is used"),
        (rigged.fixture().replace("muffle", "mufle"), "did you mean 'muffle'"),
    ],
)
def test_a_rig_that_cannot_work_is_refused_before_the_robot_is_opened(rig, message):
    with pytest.raises(hil.InputError, match=message):
        run(rig)
    assert not Path("log").exists() or "open" not in Path("log").read_text()


def test_with_no_terminal_the_run_is_refused():
    rigged.write(Path())
    done = subprocess.run(
        HIL, env=ENV, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
    )
    assert done.returncode == 2
    assert b"there is no terminal to ask at" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_releases_the_fixture(number):
    rigged.write(Path(), rigged.fixture())
    with subprocess.Popen([*HIL, "--duration", "5min"], env=ENV) as process:
        until(Path("cover").exists)
        process.send_signal(number)
    until(lambda: not Path("cover").exists())


def test_a_kill_ends_a_fixture_that_is_still_engaging_the_rig():
    slow = '["sh", "-c", "sleep 1; echo $$ > p; mv p pid; sleep 25; touch cover"]'
    rigged.write(Path(), rigged.fixture(slow, '["touch", "released"]', 'timeout = "5 min"'))
    with subprocess.Popen([*HIL, "--duration", "5min"], env=ENV) as process:
        until(Path("pid").exists)
        winch = psutil.Process(int(Path("pid").read_text()))
        process.kill()
    until(Path("released").exists)
    with suppress(psutil.NoSuchProcess):
        until(lambda: winch.status() == psutil.STATUS_ZOMBIE)
    assert not Path("cover").exists()


def test_of_two_overlapping_events_alike_the_last_to_end_is_the_one_undone():
    fixture = {"begin": ["touch", "cover"], "end": ["rm", "-f", "cover"]}
    rig = make_rig({"fixtures": {"muffle": fixture}}, rigged.ROBOT)
    mild = Disturbance("muffle", severity=0.5)
    until(rig.begin(MUFFLE))
    until(rig.begin(mild))
    until(rig.end(MUFFLE))
    assert Path("cover").exists()
    until(rig.end(mild))
    assert not Path("cover").exists()
    rig.release()


class Person:
    def __init__(self):
        self.master, self.slave = os.openpty()
        self.screen = b""

    def sees(self, text):
        if ready([self.master], 0.01):
            self.screen += os.read(self.master, 65536)
        return text.encode() in self.screen

    def types(self, text):
        os.write(self.master, text.encode())


@pytest.fixture
def person():
    person = Person()
    yield person
    os.close(person.master)
    os.close(person.slave)


def rig_for(person, **table):
    rig = make_rig({"terminal": os.ttyname(person.slave), **table}, rigged.ROBOT)
    rig.check("muffle")
    return rig


def test_prompts_come_one_at_a_time_and_typing_ahead_confirms_nothing(person):
    rig = rig_for(person)
    person.types("\n")
    until(lambda: person.sees("\n"))
    first, second = rig.begin(MUFFLE), rig.begin(Disturbance("muffle", severity=0.5))
    until(lambda: not second() and person.sees("Cover the toy by 1."))
    assert not first()
    assert not person.sees("by 0.5")
    person.types("what\n")
    until(lambda: not first() and person.sees("Press Enter alone"))
    person.types("\n")
    until(first)
    until(lambda: not second() and person.sees("by 0.5"))
    person.types("No\n")
    with pytest.raises(hil.BenchError, match="declined"):
        until(second)


def test_an_absent_operator_is_an_error_and_is_left_the_instruction(person):
    rig = rig_for(person, timeout="0.05 s")
    with pytest.raises(hil.BenchError, match="did not answer"):
        until(rig.begin(MUFFLE))
    rig.release()
    until(lambda: person.sees("The run is over. Uncover the toy."))


PYTEST = [sys.executable, "-m", "pytest", "--bench", "lab.toml", "-p", "no:cacheprovider"]


@pytest.mark.parametrize("command", [HIL, [*PYTEST, "-n", "1"]], ids=["hil run", "pytest -n"])
def test_an_operator_at_the_runs_own_terminal(person, command):
    rigged.write(Path())
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", login, *command], env=ENV, stdin=person.slave
    ) as process:
        try:
            until(lambda: person.sees("Cover the toy by 0.75."))
            time.sleep(0.3)
            Path("cover").touch()
            person.types("\n")
            until(lambda: person.sees("The run is over. Uncover the toy."))
            assert "stop" in Path("log").read_text()
            person.types("\n")
            until(lambda: person.sees("") and process.poll() is not None)
        finally:
            process.kill()
    assert process.returncode == 0, person.screen.decode()
    (path,) = Path().rglob("result.json")
    (event,) = json.loads(path.read_text())["events"]
    assert event["asked_s"] + 0.2 < event["start_s"] <= event["sensed_s"]


@pytest.mark.parametrize(("end", "released"), [('["rm", "cover"]', True), ('["true"]', False)])
def test_a_rig_that_never_lets_go_gives_no_recovery_from_the_end(monkeypatch, end, released):
    monkeypatch.setattr("hil.meters.endings.LEAST_LINGERING_S", 0.5)
    settings = {
        "duration": "3 s",
        "events.muffle.at": "0.8 s",
        "events.muffle.duration": "0.5 s",
        "questions": [{"name": "soon", "signal": "slope", "gamma": 0}],
        "adaptation": {"window": "0.3 s"},
    }
    rigged.write(Path(), rigged.fixture(end=end))
    live = hil.run("rigged", bench="lab.toml", overrides=settings, out="run")
    for result in (live, hil.replay("run")):
        assert any("went on showing it" in note for note in result.notes) != released
    budget = {"budgets.forgetting.muffle": {"max": 1e9}}
    judged = hil.run("rigged", bench="run/run.mcap", overrides=settings | budget)
    assert ("went on showing it" in judged.budget("forgetting.muffle").reason) != released
