"""The built-in learner in a run: a wild first reading, running out of memory, and old state."""

import json
from pathlib import Path

import numpy as np
import pytest

import hil
from learner import machine
from support import toy

FORMAT_1 = Path(__file__).parents[2] / "format-1"


def test_a_wild_first_reading_leaves_adaptive_no_worse_than_td(tmp_path):
    depth = 3 + np.sin(np.arange(1500) / 20) / 2
    depth[0] = 900
    np.savetxt(tmp_path / "depth.csv", depth, header="depth", comments="")
    own, td = (
        hil.learn(tmp_path / "depth.csv", overrides={"learner.method": method})
        for method in ("adaptive", "td")
    )
    assert own.verdict == "pass"
    for gamma in (0, 0.8, 0.95, 0.9875):
        assert own.metrics[name := f"nmsre.gamma_{gamma}.median"] <= td.metrics[name]


def test_running_out_of_memory_stops_the_robot_and_saves_the_result(tmp_path, monkeypatch):
    log, act, actions = tmp_path / "log", toy.Toy.act, []

    def counted(self, action):
        actions.append(action)
        act(self, action)

    monkeypatch.setattr(toy.Toy, "act", counted)
    monkeypatch.setattr("learner.kernels.weights._GRANT_BYTES", 0)
    monkeypatch.setattr("learner.kernels.weights._UNCHECKED_BYTES", 0)
    monkeypatch.setattr(machine, "free_bytes", lambda: 10**6 if len(actions) > 5 else 10**10)
    settings = {"world.log": str(log), "learner.save": True}
    result = hil.run(toy.write(tmp_path), overrides=settings, out=tmp_path / "out")
    assert result.verdict == "error"
    assert 5 < result.ticks < 100
    assert log.read_text().split()[-2:] == ["stop", "close"]
    saved = json.loads((tmp_path / "out" / "result.json").read_text())
    assert "out of memory" in saved["error"]
    assert "Traceback" not in json.dumps(saved)
    monkeypatch.undo()
    assert hil.load_learner(tmp_path / "out")


def test_an_adaptive_checkpoint_of_format_1_predicts_about_as_well_as_it_did():
    settings = {"learner.method": "adaptive", "learner.load": str(FORMAT_1 / "adaptive")}
    settings |= {"learner.learning": False, "seed": 1}
    bench = FORMAT_1 / "adaptive-frozen"
    now = hil.run(FORMAT_1 / "small.toml", bench=bench, overrides=settings).metrics
    then = json.loads((bench / "result.json").read_text())["metrics"]
    for name in ("nmsre.median", "nmsre.front", "nmsre.speed"):
        assert now[name] == pytest.approx(then[name], rel=0.15)


def test_constants_are_set_as_options(tmp_path):
    settings = {"learner.method": "adaptive", "duration": "30 s", "budgets": {}}
    usual, changed = (
        hil.run(toy.write(tmp_path), overrides=settings | more).metrics["nmsre.soon"]
        for more in ({}, {"learner.options.sharpness": 0})
    )
    assert usual < changed
    with pytest.raises(hil.InputError, match="did you mean sharpness"):
        hil.run(toy.write(tmp_path), overrides=settings | {"learner.options.sharpnes": 0})


def test_a_checkpoint_keeps_the_constants_that_the_scenario_does_not_set(tmp_path):
    scenario, settings = toy.write(tmp_path), {"learner.method": "adaptive", "budgets": {}}
    first = settings | {"learner.options.spacing": 3, "learner.save": True}
    hil.run(scenario, overrides=first, out=tmp_path / "out")
    settings["learner.load"] = str(tmp_path / "out")
    unset, restated = (
        hil.run(scenario, overrides=settings | more).metrics["nmsre.soon"]
        for more in ({}, {"learner.options.spacing": 3})
    )
    assert unset == restated
    with pytest.raises(hil.InputError, match="cannot start from"):
        hil.run(scenario, overrides=settings | {"learner.options.spacing": 2})
