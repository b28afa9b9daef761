"""Evidence survives damage, and gives one verdict however it is read."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

import hil
from hil.recording import reader
from support import toy

RELEASED = Path(__file__).parents[2] / "format-1"
EVENT = '[[events]]\ndo = "muffle"\nat = "0 s"\nduration = "1 s"\n'


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    path = hil.run(toy.write(folder, EVENT), out=folder / "run").folder / "run.mcap"
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    spans = [(each.chunk_start_offset, each.chunk_length) for each in chunks]
    return path.read_bytes(), spans, reader.read(path).log


def chunk_ticks(data, spans, tmp_path):
    """The ticks that a file holds when it is cut after each chunk; the first has but one."""
    counts = [0, 1]
    for start, length in spans[1:]:
        (tmp_path / "cut.mcap").write_bytes(data[: start + length])
        counts.append(reader.read(tmp_path / "cut.mcap").log.ticks)
    return counts


DAMAGE = {
    "a flipped bit": lambda chunk: chunk[:-30] + bytes([chunk[-30] ^ 16]) + chunk[-29:],
    "a wrong opcode": lambda chunk: b"\x07" + chunk[1:],
    "a wrong length": lambda chunk: chunk[:3] + b"\x01" + chunk[4:],
    "a wrong size": lambda chunk: chunk[:31] + b"\x7f" + chunk[32:],
    "zeros": lambda chunk: bytes(len(chunk)),
    "missing bytes": lambda chunk: chunk[:70],
}


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("damage", DAMAGE)
def test_one_bad_chunk_costs_only_its_own_ticks(original, tmp_path, damage, which):
    data, spans, whole = original
    (start, length), counts = spans[which], chunk_ticks(data, spans, tmp_path)
    damaged = data[:start] + DAMAGE[damage](data[start : start + length]) + data[start + length :]
    (tmp_path / "run.mcap").write_bytes(damaged)
    recording = reader.read(tmp_path)
    kept = np.r_[: counts[which], counts[which + 1] : 3000]
    assert np.array_equal(recording.log.values, whole.values[kept])
    assert (recording.log.events, reader.read_result(tmp_path).ticks) == (whole.events, 3000)
    assert f"damaged: {3000 - len(kept):,} of its 3,000 ticks" in recording.unfinished


@pytest.mark.parametrize("into", [0, 5, 20, 100])
def test_a_zeroed_tail_leaves_the_chunks_before_it(original, tmp_path, into):
    data, spans, _ = original
    (tmp_path / "run.mcap").write_bytes(data[: spans[2][0] + into].ljust(len(data), b"\0"))
    result = hil.replay(tmp_path)
    assert (result.verdict, result.ticks) == ("error", chunk_ticks(data, spans, tmp_path)[2])


def test_the_start_of_a_killed_run_can_pass_but_says_what_it_is_from(original, tmp_path):
    data, spans, _ = original
    (tmp_path / "run.mcap").write_bytes(data[: spans[2][0]])
    result = hil.replay(tmp_path, overrides={"duration": "10 s"})
    assert result.passed
    assert any("the recorded run was cut off" in note for note in result.notes)


def test_a_run_that_was_killed_while_it_was_judged_says_so(original, tmp_path):
    data, spans, _ = original
    (tmp_path / "run.mcap").write_bytes(data[: sum(spans[-1])])
    result = hil.replay(tmp_path)
    assert (result.verdict, result.ticks) == ("error", 3000)
    assert "was cut off, after its last tick and before its verdict" in result.error


def test_a_replay_fails_a_scenario_whose_event_the_recording_lacks(original, tmp_path):
    (tmp_path / "run.mcap").write_bytes(original[0])
    path = toy.write(tmp_path, f'{EVENT}[[events]]\ndo = "muffle"\nname = "again"\nat = "9 s"\n')
    result = hil.replay(tmp_path, scenario=path)
    assert (result.verdict, len(result.events)) == ("fail", 1)
    assert result.budget("health.events").reason == "the event again never happened"
    assert hil.replay(tmp_path, scenario=path, overrides={"budgets.health.events": False}).passed


def test_damage_to_the_index_loses_nothing_and_to_the_result_is_noticed(original, tmp_path):
    data = original[0]
    (tmp_path / "run.mcap").write_bytes(data[:-200].ljust(len(data), b"\0"))
    assert reader.read(tmp_path).complete
    (tmp_path / "run.mcap").write_bytes(data.replace(b'"verdict":"pass"', b'"verdict":"fail"'))
    assert reader.read(tmp_path).result is None
    (tmp_path / "run.mcap").write_bytes(data.replace(b'"seed": 0', b'"seed": 1'))
    with pytest.raises(hil.InputError, match="header is not whole"):
        reader.read(tmp_path)


def test_a_run_that_ended_in_an_error_is_one_through_every_door(tmp_path):
    scenario = hil.load(toy.write(tmp_path), {"world.fail_at_s": 20})
    first = hil.run(scenario, out=tmp_path / "run")
    again = hil.replay(first.folder, out=tmp_path / "again")
    for result in (first, again, hil.replay(again.folder), hil.run(scenario, bench=first.folder)):
        assert (result.verdict, result.budget("health.finished").status) == ("error", "fail")
        assert "the toy is unplugged" in result.error
    assert hil.replay(first.folder, overrides={"budgets.health.finished": False}).passed
    assert hil.replay(first.folder, overrides={"duration": "10 s"}).passed


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "lab.toml").write_text("[toy]\n")
    return tmp_path / "lab.toml"


@pytest.mark.parametrize("budget", ["deadline.missed", "tick.compute.p50"])
def test_a_timing_budget_that_the_recorded_run_broke_stays_broken(tmp_path, lab, budget):
    limit = "1 %" if budget == "deadline.missed" else "50 ms"
    settings = {"behaviour.nap_s": 0.11, "duration": "1 s", "budgets.health.ticks": False}
    scenario = hil.load(toy.write(tmp_path), settings | {"budgets.link.retries.max": 2})
    hil.run(scenario, bench=lab, out=tmp_path / "run")
    strict = {f"budgets.{budget}.max": limit, "seed": 3}
    for result in (
        hil.run(scenario, bench=tmp_path / "run", overrides=strict),
        hil.replay(tmp_path / "run", overrides=strict),
    ):
        assert (result.verdict, result.budget(budget).status) == ("fail", "fail")


def test_only_a_run_on_a_wall_clock_is_synced_and_off_the_tick(tmp_path, lab, monkeypatch):
    threads = []
    monkeypatch.setattr(os, "fsync", lambda _: threads.append(threading.current_thread().name))
    hil.run(toy.write(tmp_path), duration="2 s", out=tmp_path / "virtual")
    assert not threads
    hil.run(toy.write(tmp_path), duration="2 s", out=tmp_path / "real", bench=lab)
    assert len(threads) >= 5  # the file and two folders at first, the file again, and at the end
    assert all(name.startswith("sync") for name in threads[:-1])


@pytest.mark.parametrize("name", ["td", "adaptive", "td-frozen", "adaptive-frozen"])
def test_released_recordings_and_results_open_whole(name):
    stored = json.loads((RELEASED / name / "result.json").read_text())
    result, recording = hil.Result.model_validate(stored), reader.read(RELEASED / name)
    assert result.model_dump(mode="json", exclude_unset=True) == stored
    assert (recording.complete, recording.log.ticks) == (True, result.ticks)
    assert recording.result.model_dump() == result.model_dump()
    assert reader.read_result(RELEASED / name).exhibits


def test_a_released_recording_replays_healthy():
    then, now = reader.read_result(RELEASED / "td"), hil.replay(RELEASED / "td")
    assert (now.verdict, now.digest) == (then.verdict, then.digest)
    assert {each.status for each in now.health} == {"pass"}


def test_a_recording_as_a_bench_gives_its_seed_to_a_scenario_with_none(tmp_path):
    path, short = toy.write(tmp_path), {"duration": "20 s"}
    first = hil.run(path, seed=5, out=tmp_path / "run", **short)
    for given in (path, hil.load(path)):
        again = hil.run(given, bench=first.folder, **short)
        assert (again.seed, again.metrics["nmsre.soon"]) == (5, first.metrics["nmsre.soon"])
    assert hil.run(path, bench=first.folder, seed=0, **short).seed == 0
