"""`stall`, `suspension` and `arm-stall`. The slow tests use seeds that no tuning has seen."""

import pytest

import hil
from scenarios import Sweep

SEEDS = range(6000, 6020)
OF_LEARNING = {
    "stall": {"recovery.stall", "error.ratio.stall"},
    "suspension": {"recovery.suspend", "brakings.suspend"},
    "arm-stall": {"recovery.stall", "error.ratio.stall"},
}
NO_TIMING = {"budgets.tick.compute.p99": False}
# As it stands, `suspension` never overheats the motors. In the pen, so heavy a model creeps while
# it rests until its tail catches on a wall, which is a true alarm.
HARD_WORK = {
    "world": {"motor_temperature": 70, "drag": 4, "mass_kg": 8, "walls": False},
    "behaviour.speed": 25,
}


def failed(result):
    assert result.error is None
    return {budget.name for budget in result.budgets if budget.status != "pass"}


def frozen(name, live):
    at = f"{live.events[0].start_s} s"
    return hil.run(name, seed=live.seed, overrides=NO_TIMING | {"learner.freeze_at": at})


@pytest.mark.parametrize("name", OF_LEARNING)
def test_it_passes_by_learning_and_fails_frozen(name):
    live = hil.run(name, overrides=NO_TIMING)
    assert not failed(live)
    assert live.metrics[f"disturbed.{live.events[0].name}"] == 1
    assert failed(frozen(name, live)) >= OF_LEARNING[name]


def test_a_suspension_that_lifts_nothing_changes_no_stopping_time():
    settings = {"events.suspend.severity": 0, "events.suspend.at": "20 s", "duration": "40 s"}
    result = hil.run("suspension", overrides=settings)
    assert result.metrics["stopping.change"] < 0.05
    assert "stopping.change" in failed(result)


def test_a_scenario_with_no_features_or_questions_has_a_recovery():
    scenario = hil.Scenario(
        robot="critterbot",
        rate="100 Hz",
        duration="40 s",
        behaviour="scenarios.critterbot:DriveAndBrake",
        events=[{"at": "20 s", "do": "suspend"}],
        budgets={"recovery.suspend": {"max": "60 s"}},
    )
    assert not failed(hil.run(scenario))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["wheel0", "wheel1"])
def test_the_alarm_flags_a_locked_driving_wheel_anywhere_on_the_lap(target):
    settings = {
        "events": [{"do": "stall", "target": target, "at": "160 s"}],  # each seed has its own pace
        "budgets": {},
        "budgets.detection.stall": {"max": "2 s", "seeds": "95 %"},
    }
    assert not failed(hil.run("stall", seeds=SEEDS, duration="3 min", overrides=settings))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "hours", "settings"), [("stall", 3, {}), ("suspension", 1, HARD_WORK)]
)
def test_false_alarms_in_undisturbed_runs_with_rests(name, hours, settings):
    settings = settings | {"events": [], "budgets": {}, "meters": "scenarios.critterbot:Laps"}
    result = hil.run(name, seed=100, duration=f"{hours} h", overrides=settings)
    print(name, {key: result.metrics[key] for key in ("surprise.false_alarms", "rests.count")})
    assert result.metrics["rests.count"] >= 1
    assert result.metrics["surprise.false_alarms"] <= 1


@pytest.mark.slow
def test_suspension_passes_on_the_emulated_bench():
    result = hil.run("suspension", bench="emulated")
    assert not failed(result)
    assert result.events[0].sensed_s < result.events[0].start_s + 10


@pytest.mark.parametrize("seed", [504, 724])  # for over a minute, and to the end of the run
def test_a_robot_that_stays_stalled_after_its_release_gives_no_false_alarm(seed):
    result = hil.run("stall", seed=seed, overrides=NO_TIMING)
    (alarms,) = (each for each in result.exhibits if each.title == "Alarms")
    assert len(alarms.rows) == 1
    assert result.metrics["surprise.false_alarms"] == 0


@pytest.mark.parametrize("robot", ["so-101", "arm"])
def test_an_arm_s_first_long_pause_gives_no_false_alarm(robot, monkeypatch):
    sweep = Sweep.decide

    def decide(self, tick):
        return 0 * tick.action if 100 < tick.time_s < 115 else sweep(self, tick)

    monkeypatch.setattr(Sweep, "decide", decide)
    settings = {"rate": "20 Hz", "duration": "130 s", "behaviour": "scenarios:Sweep"}
    result = hil.run(hil.Scenario(robot=robot, questions=[], **settings))
    assert result.metrics["surprise.false_alarms"] == 0


@pytest.mark.parametrize("seed", [69, 717, 880, 941])
def test_the_first_change_of_pace_gives_no_false_alarm(seed):
    settings = {"events": [], "budgets": {}, "questions": [], "adaptation": {}, "stress": {}}
    result = hil.run("stall", seed=seed, duration="220 s", overrides=settings)
    assert result.metrics["surprise.false_alarms"] == 0
