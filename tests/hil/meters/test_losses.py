"""Losing data never improves a score."""

import math

import pytest

import hil
from support import ailing

SETTINGS = {
    "duration": "150 s",
    "signals": {"twice": "2 * wave"},
    "features": [{"channels": "wave", "tilings": 2}],
    "questions": [
        {"name": "soon", "signal": "wave", "gamma": 0.8},
        {"name": "derived", "signal": "twice + 1", "gamma": 0},
        {"signal": "wave", "gamma": [0, 0.97]},
        {"feature_bits": 12, "gamma": 0.5, "group": "bits"},
    ],
}
SCORES = ["nmsre.soon", "nmsre.soon.last_third", "nmsre.derived", "nmsre.bits.median"]
OFF_POLICY = {
    "behaviour": {"use": "hil.choosing:RandomChoices", "learn": "1 s", "test": "1.2 s"},
    "choices.actions": {"up": [1], "down": [0]},
    "questions": [{"name": "soon", "signal": "wave", "gamma": 0.5, "policy": "up"}],
    "learner": {"method": "tdrc", "lam": 0.2, "step_size": 0.3},
}


def scenario(*more):
    settings = {key: value for each in (SETTINGS, *more) for key, value in each.items()}
    return hil.load(hil.Scenario(**ailing.SCENARIO), settings)


def fault(do, at, **more):
    return {"events": [{"do": do, "at": at, "target": "wave", **more}]}


LOSSES = {
    "stuck throughout": fault("stuck", "0 s"),
    "stuck partway": fault("stuck", "50.7 s", duration="75 s"),
    "half stuck": fault("stuck", "50.7 s", severity=0.5),
    "dropped late": fault("dropped", "120 s"),
    "half dropped": fault("dropped", "0 s", severity=0.5),
    "drifting": fault("drifting", "10 s"),
    "really stale": {"world": {"stale": [0], "from_s": 100, "ill_s": 12, "every_s": 19}},
    "really frozen": {"world": {"frozen": [0], "from_s": 100, "ill_s": 12, "every_s": 19}},
}


@pytest.fixture(scope="module")
def sound():
    return hil.run(scenario()).metrics | hil.run(scenario(OFF_POLICY)).metrics


@pytest.mark.parametrize("loss", LOSSES)
def test_no_score_improves_and_a_replay_agrees(loss, sound, tmp_path):
    result = hil.run(scenario(LOSSES[loss]), out=tmp_path)
    assert result.passed
    again = hil.replay(tmp_path, scenario=scenario(LOSSES[loss])).metrics
    for name in SCORES:
        assert result.metrics.get(name, math.inf) > 0.95 * sound[name], name
        assert again.get(name) == result.metrics.get(name)
    metrics = hil.run(scenario(OFF_POLICY, LOSSES[loss])).metrics
    assert metrics.get("excursions.nmsre.soon", math.inf) > 0.9 * sound["excursions.nmsre.soon"]


@pytest.mark.parametrize("do", ["stuck", "dropped", "drifting", "late"])
def test_a_slight_fault_costs_little(do, sound):
    metrics = hil.run(scenario(fault(do, "0 s", severity=0.001 * (do != "late")))).metrics
    for name in SCORES:
        assert metrics[name] == pytest.approx(sound[name], rel=0.05)


def test_a_late_sensor_is_not_foreseen_from_a_timely_one():
    settings = {"features": [{"channels": "slope", "bins": 16}]}
    result = hil.run(scenario(settings, fault("late", "0 s", set={"delay": "2 s"})))
    assert result.metrics["nmsre.derived"] > 1
    assert "Predictions are scored against what those would have read." in "".join(result.notes)


def test_noise_stays_in_the_returns_beside_another_fault():
    noisy = fault("noisy", "0 s")["events"]
    alone = hil.run(scenario({"events": noisy})).metrics
    beside = hil.run(scenario({"events": noisy + fault("stuck", "0 s", severity=0)["events"]}))
    assert beside.metrics["nmsre.soon"] == pytest.approx(alone["nmsre.soon"], rel=1e-3)


@pytest.mark.parametrize("lost", [{"stale": [0, 1, 2, 3]}, {"nan": [0]}])
def test_a_question_with_no_whole_return_counts_as_the_worst(lost):
    questions = [{"signal": ["wave", "flat"], "gamma": [0, 0.95, 0.9999]}]
    settings = {"questions": questions, "budgets.nmsre.median.max": 1}
    assert hil.run(scenario(settings)).budgets[0].reason == "covers 2 of 6 questions"
    result = hil.run(scenario(settings, {"world": lost | {"ill_s": 0.1, "every_s": 5}}))
    assert result.verdict == "fail"
    assert "1 of 6 questions; 1 that lost too many readings" in result.budgets[0].reason


ADAPTING = {
    "features": ailing.SCENARIO["features"],
    "questions": ailing.SCENARIO["questions"],
    "learner": {"step_size": 0.3, "lam": 0.5},
}


@pytest.mark.parametrize("do", ["stuck", "dropped"])
def test_nothing_recovers_from_losing_the_sensor_that_it_predicts(do):
    metrics = hil.run(scenario(ADAPTING, fault(do, "80 s"))).metrics
    assert f"recovery.{do}" not in metrics
    assert metrics[f"error.after.{do}"] > 2 * metrics[f"error.before.{do}"]


@pytest.mark.parametrize("stale", [[0], [0, 1, 2, 3]])
def test_recovery_is_not_granted_while_the_readings_are_lost(stale):
    settings = {"events": [{"do": "muffle", "at": "80 s", "severity": 0}]}
    assert hil.run(scenario(ADAPTING, settings)).metrics["recovery.muffle"] == 0
    settings["world"] = {"stale": stale, "from_s": 80, "ill_s": 12}
    assert hil.run(scenario(ADAPTING, settings)).metrics["recovery.muffle"] > 11.9
