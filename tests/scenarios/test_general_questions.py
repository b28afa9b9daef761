"""power, stopping-time, off-policy, light-seeking and curiosity, each with a control that fails."""

import pytest

import hil

SEEKING = {"meters": ["scenarios.critterbot.light_seeking:Seeking"]}
CONTROLS = {
    "power": ({"learner.learning": False}, "nmsre.power.last_third"),
    "stopping-time": ({"features.0.channels": "MagY"}, "stopping.error"),
    "off-policy": ({"learner.ignore_policies": True}, "excursions.nmsre.motion.median"),
    "light-seeking": ({"learner.freeze_at": "14 min"}, "seek.after"),
    "curiosity": ({"behaviour.curiosity": 0}, "random.regain.time.ratio"),
}


def failed(result):
    assert result.error is None
    # How long a tick takes depends on what else the machine is doing.
    return {b.name for b in result.budgets if b.status != "pass" and "tick" not in b.name}


def test_power_is_learned_and_not_without_learning():
    assert not failed(hil.run("power"))
    control, budget = CONTROLS["power"]
    assert budget in failed(hil.run("power", duration="2 min", overrides=control))


def test_stopping_time_is_learned_and_needs_the_speed():
    assert not failed(hil.run("stopping-time", duration="4 min"))
    blind, _ = CONTROLS["stopping-time"]
    assert "stopping.error" in failed(hil.run("stopping-time", duration="3 min", overrides=blind))


def test_off_policy_questions_are_learned_and_not_without_ratios():
    control, name = CONTROLS["off-policy"]
    ours, theirs = hil.run("off-policy"), hil.run("off-policy", duration="8 min", overrides=control)
    assert ours.questions == 350
    assert name in failed(theirs)
    assert not failed(ours)


def test_the_greedy_policy_reaches_the_lamp_from_far_and_an_untrained_one_does_not():
    short = SEEKING | {"duration": "11 min", "budgets": {}}
    learned = hil.run("light-seeking", overrides=short).metrics
    assert learned["seek.before"] >= 0.9
    assert learned["seek.before.trials"] >= 6
    assert learned["seek.nearest_start"] > 0.9
    untrained = short | {"duration": "3 min", "behaviour.learn": "1 s", "learner.learning": False}
    assert hil.run("light-seeking", overrides=untrained).metrics["seek.before"] < 0.3


def test_curiosity_regains_accuracy_sooner():
    result = hil.run("curiosity")
    assert not failed(result)
    assert result.metrics["regain.time"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTROLS)
def test_the_control_fails(name):
    control, budget = CONTROLS[name]
    assert budget in failed(hil.run(name, seed=100, overrides=control))
