from dataclasses import replace

import numpy as np
import pytest

import hil
from hil.results import console
from support import ailing

ALL = [0, 1, 2, 3]
BURSTS = {"ill_s": 1.6, "every_s": 2}
ILL = {
    "a link that is mostly silent": ("link", "most readings", {"world": {"stale": ALL} | BURSTS}),
    "one part that is mostly silent": ("link", "motor was", {"world": {"stale": [2]} | BURSTS}),
    "one that keeps freezing": (
        "link",
        "wave was frozen",
        {"world": {"frozen": [0], "ill_s": 12, "every_s": 13}},
    ),
    "a frozen sensor": ("sensors", "wave stayed", {"world": {"frozen": [0], "from_s": 40}}),
    "one frozen while driven": ("sensors", "slope stayed", {"world": {"frozen": [1]}}),
    "a silent sensor": ("sensors", "flat gave no", {"world": {"stale": [3], "from_s": 45}}),
    "one silent throughout": ("sensors", "flat gave no", {"world": {"stale": [3]}}),
    "one that gives NaN": ("sensors", "flat gave no", {"world": {"nan": [3], "from_s": 45}}),
    "a limp motor": ("actuators", "drive shut down at 1 s (overloaded)", {"world.limp_s": 1}),
    "limp beside the event": (
        "actuators",
        "drive shut down",
        {"world.limp_s": 31, "events": [{"do": "grip", "target": "other", "at": "30 s"}]},
    ),
    "limp before the event": (
        "actuators",
        "drive shut down",
        {"world.limp_s": 20, "events": [{"do": "grip", "at": "30 s"}]},
    ),
    "limp after being revived": (
        "actuators",
        "drive shut down",
        {"world.limp_s": 31, "events": [{"do": "revive", "at": "5 s"}]},
    ),
    "frozen after being revived": (
        "sensors",
        "slope stayed",
        {"world.frozen": [1], "events": [{"do": "revive", "at": "5 s"}]},
    ),
    "frozen during an event of no size": (
        "sensors",
        "slope stayed",
        {"world.frozen": [1], "events": [{"do": "grip", "at": "5 s", "severity": 0}]},
    ),
    "frozen beside the fault": (
        "sensors",
        "wave stayed",
        {"world.frozen": [0], "events": [{"do": "stuck", "target": "slope", "at": "0 s"}]},
    ),
    "an infinite action": (
        "actions",
        "inf for the action drive, first at 7 s",
        {"behaviour": {"use": "support.ailing:Asks", "value": "inf", "at_s": 7}},
    ),
    "a last prediction of NaN": (
        "predictions",
        "soon",
        {"learner": {"use": "support.ailing:Lapses", "at_s": 59.9}},
    ),
    "a late event": ("events", "muffle never", {"events": [{"do": "muffle", "at": "1 min"}]}),
    "an unmet condition": ("events", "never", {"events": [{"do": "muffle", "when": "flat > 1"}]}),
}
WELL = {
    "steady channels": {},
    "a few stale ticks": {"world": {"stale": ALL, "ill_s": 0.2, "every_s": 2}},
    "a slow sensor": {"world": {"stale": [3], "ill_s": 0.9, "every_s": 1}},
    "still while not driven": {"world.frozen": [1], "behaviour.drive": 0},
    "injected stuck": {"events": [{"do": "stuck", "target": "wa*, slope", "at": "5 s"}]},
    "injected loss": {"events": [{"do": "dropped", "target": "*", "at": "5 s"}]},
    "limp and still after the event": {
        "world": {"limp_s": 11, "frozen": [1], "from_s": 11},
        "events": [{"do": "grip", "at": "10 s", "duration": "5 s"}],
    },
    "an overload by the event": {"world.limp_s": 31, "events": [{"do": "grip", "at": "30 s"}]},
}


def run(settings, **options):
    return hil.run(hil.Scenario(**ailing.SCENARIO), overrides=settings, **options)


def failed(result):
    return [each.name for each in result.checks if each.status == "fail"]


@pytest.mark.parametrize("case", ILL)
def test_a_run_with_no_budget_fails_on_its_health_and_a_replay_agrees(case, tmp_path):
    check, cause, settings = ILL[case]
    name, scenario = f"health.{check}", hil.load(hil.Scenario(**ailing.SCENARIO), settings)
    result = hil.run(scenario, out=tmp_path)
    assert (result.verdict, failed(result), result.budgets) == ("fail", [name], [])
    assert cause in result.budget(name).reason
    assert hil.replay(tmp_path, scenario=scenario).health == result.health
    assert hil.run(scenario, bench=tmp_path).health == result.health
    for loosened in ({"max": 1}, False):
        assert hil.run(scenario, bench=tmp_path, overrides={f"budgets.{name}": loosened}).passed


@pytest.mark.parametrize("case", WELL)
def test_a_sound_robot_passes(case):
    result = run(WELL[case])
    assert (result.verdict, failed(result), len(result.health)) == ("pass", [], 8)


def test_a_loop_that_drops_most_ticks_fails(tmp_path):
    (bench := tmp_path / "lab.toml").write_text("[toy]\n")
    result = run({"behaviour.nap_s": 0.05, "rate": "100 Hz"}, duration="0.5 s", bench=bench)
    assert failed(result) == ["health.ticks"]


def test_a_check_that_is_switched_off_stays_off_and_is_named(tmp_path):
    first = run({"world.limp_s": 1, "budgets.Health.Actuators": False}, out=tmp_path)
    for result in (first, hil.replay(tmp_path)):
        assert result.passed
        assert result.shown_health == "7 of 8 health checks passed; not checked: health.actuators."
    with pytest.raises(hil.InputError, match=r"did you mean 'health\.link'"):
        run({"budgets.health.lnik": False})


def test_health_is_no_budget(capsys):
    loosened = {"budgets.health.link.max": "90 %"}
    assert "No budget was checked." in run(loosened).notes
    assert run(loosened | {"budgets.deadline.missed.max": 0}).verdict == "fail"
    for budget, judged in (("questions.diverged", False), ("nmsre.soon", True)):
        console.show_result(run({f"budgets.{budget}.max": 1}))
        line = capsys.readouterr().out.splitlines()[-1]
        assert line.startswith("PASS")
        assert line.endswith("accuracy was not judged") != judged


def test_the_verdict_says_how_many_repeats_happened():
    event = {"do": "muffle", "at": "30 s", "duration": "5 s", "every": "40 s", "times": 5}
    assert "The event muffle happened 1 of 5 times." in run({"events": [event]}).notes


def test_a_mistyped_channel_that_is_never_still_is_refused(monkeypatch):
    monkeypatch.setattr(ailing, "ROBOT", replace(ailing.ROBOT, never_still=("wvae",)))
    with pytest.raises(hil.InputError, match=r"never_still: .*did you mean 'wave'"):
        run({})


@pytest.mark.parametrize("noise", [0, 1])
def test_a_critterbot_at_rest_is_healthy(noise):
    rest = {"use": "scenarios.critterbot.wanderer:Wanderer"}
    settings = {"behaviour": rest, "choices.actions": {"rest": [1, 0, 0, 0]}, "world.noise": noise}
    scenario = hil.Scenario(robot="critterbot", rate="10 Hz", duration="40 s", behaviour=rest)
    assert hil.run(scenario, overrides=settings | {"questions": []}).passed


def test_an_arm_whose_elbow_overloads_fails():
    settings = {"world": {"payload_kg": 0.5, "overload_s": 1}, "events": [], "budgets": {}}
    result = hil.run("arm-stall", duration="20 s", overrides=settings)
    assert failed(result) == ["health.actuators"]
    assert "elbow shut down" in result.budget("health.actuators").reason


SWEEPING = {"robot": "so-101", "rate": "10 Hz", "duration": "3 min", "behaviour": "scenarios:Sweep"}


def test_a_joint_that_only_creeps_does_not_respond():
    world = {"frictions": {"elbow_flex": 20}, "drive_limits": {"elbow_flex": 0.05}}
    result = hil.run(hil.Scenario(**SWEEPING, world=world, questions=[]))
    assert failed(result) == ["health.actuators"]
    assert "elbow_flex was driven" in result.budget("health.actuators").reason


@pytest.mark.parametrize("control", ["velocity", "position"])
@pytest.mark.parametrize(("asked", "ill"), [(1, True), (-1, False)])
def test_a_joint_that_lies_on_its_limit_must_leave_it_when_told_to(
    asked, ill, control, monkeypatch
):
    from hil.robots.servo_robot.simulated import SimulatedServoRobot

    def observe(model, now_s):
        seen, names = sound(model, now_s), [each.name for each in model.channels]
        seen.values[[names.index("elbow_flex_angle"), names.index("elbow_flex_speed")]] = -1.69, 0
        return seen

    def act(model, action):
        sent = np.array(obey(model, action))
        sent[2] = 2 * asked
        return sent

    sound, obey = SimulatedServoRobot.observe, SimulatedServoRobot.act
    monkeypatch.setattr(SimulatedServoRobot, "observe", observe)
    monkeypatch.setattr(SimulatedServoRobot, "act", act)
    settings = {"robot.control": control, "duration": "40 s", "behaviour.joints": "wrist_roll"}
    result = hil.run(hil.Scenario(**SWEEPING, questions=[]), overrides=settings)
    assert ("elbow_flex was driven" in result.budget("health.actuators").reason) == ill


@pytest.mark.parametrize(("deaf", "drive"), [(True, 10), (True, 0), (False, 5)])
def test_a_critterbot_that_hears_no_commands_fails(deaf, drive, monkeypatch, tmp_path):
    from hil.robots.critterbot.simulated import SimulatedCritterbot

    act = SimulatedCritterbot.act
    if deaf:
        monkeypatch.setattr(SimulatedCritterbot, "act", lambda s, a: act(s, 0 * a) + a)
    behaviour = {"use": "hil.choosing:RandomChoices"}
    scenario = hil.Scenario(robot="critterbot", rate="10 Hz", duration="30 s", behaviour=behaviour)
    settings = {"choices.actions": {"rest": [1, 0, 0, 0], "go": [1, drive, 0, 0]}, "questions": []}
    result = hil.run(scenario, overrides=settings, out=tmp_path, duration="40 s")
    ill = bool(deaf and drive)
    assert failed(result) == ["health.actuators"] * ill
    assert ("did not respond" in result.budget("health.actuators").reason) == ill
    assert hil.replay(tmp_path).health == result.health
