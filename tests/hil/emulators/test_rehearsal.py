"""A bench file that names a running emulator, as in a rehearsal of acceptance day."""

import socket

import pytest

import hil
from hil.benches.hardware import file_bench
from hil.emulators import registry
from hil.emulators.process import Emulator
from hil.emulators.remote import connected
from hil.rig import Disturbance
from hil.robots.arm import ROBOT
from hil.tools import emulate as command
from support.wire import tick_until, wait_for, write_bench

BLOCKED = """
robot = "arm"
rate = "10 Hz"
duration = "5 s"
behaviour = "scenarios:Sweep"

[[events]]
do = "block"
target = "shoulder"
at = "1 s"
when = "abs(shoulder_speed) > 0.1"
duration = "3 s"
"""
TURN = [0.3, 0, 0, 0]


def scenario(folder):
    path = folder / "blocked.scenario.toml"
    path.write_text(BLOCKED)
    return path


def test_the_emulator_carries_out_the_events_of_a_file_with_no_rig(emulate, tmp_path):
    result = hil.run(scenario(tmp_path), bench=write_bench(tmp_path / "lab.toml", emulate("arm")))
    assert result.error is None
    assert result.events[0].sensed_s is not None
    assert result.tested.device == "emulator"


def test_a_file_with_a_rig_keeps_it(emulate, tmp_path):
    bench = write_bench(tmp_path / "lab.toml", emulate("arm"))
    bench.write_text(f"{bench.read_text()}[rig]\noperator = false\n")
    with pytest.raises(hil.InputError, match="nobody can carry out 'block'"):
        hil.run(scenario(tmp_path), bench=bench)


def test_an_event_ends_with_the_run_that_began_it(emulate, connect):
    emulator = emulate("arm")
    driver = connect(emulator)
    with connected(registry.running()[emulator.port]) as remote:
        wait_for(remote.disturb([Disturbance("block", "shoulder")]))
        until_s = emulator.state()["time_s"] + 1
        seen = tick_until(driver, lambda _: emulator.state()["time_s"] > until_s, TURN)
        assert seen.values[0] < 0.1
    tick_until(driver, lambda seen: seen.values[0] > 0.15, TURN)


def test_a_client_that_sends_garbage_and_leaves_does_no_harm(emulate):
    emulator = emulate("arm")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(registry.running()[emulator.port]))
        client.sendall(b"\xff\n[1]\n{")
    with connected(registry.running()[emulator.port]) as remote:
        assert remote.ask("settings") == emulator.settings


def test_an_emulator_that_ends_is_an_error_of_the_bench_and_leaves_no_socket(tmp_path):
    with Emulator(ROBOT) as emulator:
        emulator.robot, address = ROBOT, registry.running()[emulator.port]
        with file_bench(write_bench(tmp_path / "lab.toml", emulator), ROBOT) as bench:
            emulator.process.terminate()
            emulator.process.wait()
            with pytest.raises(hil.BenchError, match="the emulator has ended"):
                wait_for(bench.rig.begin(Disturbance("block", "shoulder")))
    assert not address.exists()


def test_a_saved_bench_file_is_replaced_only_until_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(command.Server, "serve", lambda server, tied: server.close())
    path, options = tmp_path / "lab.toml", dict.fromkeys(("tcp", "like", "servo"))

    def save():
        command.emulate("arm", faults=(), seed=0, save=path, **options)
        return path.read_text()

    assert save() != save()  # each emulator has a port of its own
    path.write_text(edited := path.read_text() + "# The elbow is servo 9 on our arm.\n")
    with pytest.raises(hil.InputError, match="is not as an emulator saved it"):
        save()
    assert path.read_text() == edited


def test_a_campaign_resumes_whichever_emulators_have_come_and_gone(emulate, tmp_path):
    bench = write_bench(tmp_path / "lab.toml", emulate("arm"))
    brief = {"bench": bench, "out": tmp_path / "out", "runs": 1}
    still = hil.load(scenario(tmp_path), {"events": [], "duration": "1 s", "stress.shrink": 0})
    with registry.registered("another"):
        hil.stress(still, **brief)
    assert hil.stress(still, **brief).resumed == 1
