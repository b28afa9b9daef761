"""The emulators themselves: timing, requests, garbage, and how they start and end."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hil.benches.hardware import file_bench
from hil.emulators.device import Emulation
from hil.emulators.line import Line, LineFaults
from hil.emulators.process import Emulator
from hil.errors import BenchError, InputError
from hil.robots.arm import ROBOT
from hil.servos import packets
from hil.servos.packets import Packet
from hil.servos.tables import MODELS
from hil.tools.emulate import emulate as emulate_command
from support.wire import FAMILIES, HIL, fresh, tick_until, wait_for, write_bench


def test_bytes_take_their_time_on_the_wire():
    line = Line(byte_s=11 / 115200, seed=0)
    line.to_host(bytes(83), now_s=1.0)
    assert 0 < len(line.due(1.0079)) < 83
    assert line.due(1.008)
    assert line.next_due_s == float("inf")


def test_an_answer_waits_for_the_request_the_return_delay_and_the_adapter():
    line = Line(byte_s=1e-5, seed=0)
    line.occupy(bytes(8), 1.0, answered=True)
    line.to_host(bytes(14), 1.0, delay_s=5e-4)
    assert line.next_due_s == pytest.approx(1.00072)
    line.due(2.0)
    line.faults = LineFaults(latency_timer_s=0.016, delay_s=0.016)
    line.to_host(bytes(14), 3.2)
    assert line.next_due_s == pytest.approx(3.232)


@pytest.fixture(scope="module", params=FAMILIES)
def arm(request):
    device = ROBOT.emulate(Emulation(like={"model": request.param}))
    device.protocol, device.steps = MODELS[request.param].protocol, 0
    yield device
    device.close()


@given(
    servo=st.sampled_from([1, 4, 9, packets.BROADCAST]),
    code=st.sampled_from([1, 2, 3, 4, 5, 6, 8, 0x55, 0x82, 0x83, 0x92, 0x93]),
    params=st.binary(max_size=16) | st.lists(st.integers(0, 70), max_size=16).map(bytes),
    noise=st.binary(max_size=8),
)
def test_no_request_crashes_a_servo(arm, servo, code, params, noise):
    arm.steps += 1
    arm.receive(noise + arm.protocol.encode(Packet(servo, code, params)), arm.steps / 100)
    assert arm.step(arm.steps / 100) == b""


def test_a_servo_drops_a_packet_with_a_long_gap_in_it():
    arm, ping = ROBOT.emulate(Emulation()), packets.PROTOCOL_1.encode(Packet(1, packets.PING))
    assert not arm.receive(ping[:3], 0.0)
    assert arm.receive(ping[3:], 0.05)
    assert not arm.receive(ping[:3], 0.06)
    assert not arm.receive(ping[3:], 0.2)
    arm.close()


def test_a_bad_request_is_refused_and_a_dead_emulator_is_a_bench_error():
    with Emulator(ROBOT) as emulator:
        for faults, complaint in [
            ({"flip": 2}, "flip"),
            ({"filp": 0.1}, "unknown fault 'filp'; did you mean 'flip'"),
            ({"servos": {9: {"gone": True}}}, "unknown servo '9'"),
            ({"servos": {1: {"registers": {"goal": 10**9}}}}, "goal"),
        ]:
            with pytest.raises(InputError, match=complaint):
                emulator.inject(**faults)
        assert emulator.state()["time_s"] > 0
        emulator.process.terminate()
        emulator.process.wait()
        with pytest.raises(BenchError, match="the emulator has ended"):
            emulator.state()


def test_a_fault_of_any_name_is_refused_without_a_traceback():
    with pytest.raises(InputError, match="unknown fault 'self'"):
        emulate_command(
            "arm", tcp=None, like=None, servo=None, faults=["self=1"], seed=0, save=None
        )


def test_an_emulator_dies_with_its_parent():
    parent = (
        "import os\n"
        "from hil.emulators.process import Emulator\n"
        "from hil.robots.arm import ROBOT\n"
        "with Emulator(ROBOT) as emulator:\n"
        "    print(emulator.port, os.path.exists(emulator.port), flush=True)\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    done = subprocess.run([sys.executable, "-c", parent], capture_output=True, text=True)
    port, existed = done.stdout.split()
    assert existed == "True"
    wait_for(lambda: not Path(port).parent.exists())


def test_the_command_prints_its_port_and_serves_until_a_signal(tmp_path):
    bench = tmp_path / "bench.toml"
    options = ["--servo", "sts3215", "--fault", "servos.2.garbled=0.3", "--save", bench]
    with subprocess.Popen(
        [*HIL, "emulate", "arm", *options], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        try:
            port = process.stdout.readline().decode().strip()
            assert port in bench.read_text()
            time.sleep(0.1)  # the end of its standard input does not end it
            with file_bench(bench, ROBOT) as opened:
                opened.driver.open()
                tick_until(opened.driver, lambda s: fresh(s) and opened.driver.counts()["damaged"])
        finally:
            process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not os.path.lexists(port)


def test_an_emulator_that_is_held_up_costs_stale_readings_and_no_leap(emulate, connect):
    emulator, turn = emulate("arm", model="XL430-W250"), [0.3, 0, 0, 0]
    driver = connect(emulator, lost_after="20 s")
    before_s, began_s = emulator.state()["time_s"], time.monotonic()
    emulator.process.send_signal(signal.SIGSTOP)
    try:
        tick_until(driver, lambda seen: seen.stale.all() and time.monotonic() > began_s + 0.6, turn)
    finally:
        emulator.process.send_signal(signal.SIGCONT)
    assert emulator.state()["time_s"] - before_s < time.monotonic() - began_s - 0.3
    tick_until(driver, lambda seen: fresh(seen) and seen.values[0] > 0.15, turn)


def device_of(path):
    with file_bench(path, ROBOT) as bench:
        return bench.device


@pytest.mark.parametrize("tcp", [None, 0])
def test_a_bench_file_is_known_to_be_an_emulators_only_while_that_runs(tmp_path, tcp):
    with Emulator(ROBOT, Emulation(tcp=tcp)) as emulator:
        emulator.robot = ROBOT
        bench = write_bench(tmp_path / "lab.toml", emulator)
        assert device_of(bench) == "emulator"
        assert device_of(write_bench(tmp_path / "real.toml", emulator, port="x")) == "hardware"
    assert device_of(bench) == "hardware"
