"""The alarm: one value for the budget, the behaviour, a replay and a loaded learner."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.recording import reader
from support import winch

FORMAT_1 = Path(__file__).parents[2] / "format-1"
BUDGETS = {
    "detection.jam": {"max": "2 s"},
    "named.jam": {"min": 1},
    "surprise.false_alarms": {"max": 0},
}


def run(event=None, out=None, **overrides):
    events = [{"do": "jam", "target": "right", "at": "80 s", "duration": "15 s", **(event or {})}]
    settings = {"events": events, "budgets": BUDGETS} | overrides
    return hil.run(winch.SCENARIO, overrides=settings, out=out)


def failed(result):
    assert result.error is None
    return {budget.name for budget in result.budgets if budget.status != "pass"}


def drive(model, jammed=(), seconds=10, only=None):
    robot = winch.Winch({}, seed=9)
    robot.drag[list(jammed)] = 3
    for tick in range(10 * seconds):
        robot.act(winch.commands(tick / 10))
        values = robot.observe(tick / 10).values
        readings = {each.name: value for each, value in zip(winch.CHANNELS, values, strict=True)}
        model.step({name: readings[name] for name in only or readings}, learn=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alarm") / "run"
    winch.Waving.heard.clear()
    result = run(out=folder, **{"learner.save": True})
    return folder, result, dict(winch.Waving.heard)


def test_the_behaviour_hears_what_the_budget_judges(trained):
    folder, result, heard = trained
    assert not failed(result)
    assert min(heard) - 80 == pytest.approx(result.metrics["detection.jam"])
    assert set(heard.values()) == {("right_load", "pull")}
    columns = reader.read(folder).log.columns
    assert columns["time"][columns["surprise.right_load"] > 3].tolist() == list(heard)
    (table,) = (each for each in result.exhibits if each.title == "Alarms")
    assert [row[2:] for row in table.rows] == [["right_load", "an event"]]


def test_it_sounds_for_as_long_as_the_jam_lasts_and_again_for_the_next():
    winch.Waving.heard.clear()
    result = run({"every": "70 s", "duration": "40 s"}, duration="200 s")
    assert not failed(result)
    assert all(at_s in winch.Waving.heard for at_s in (*range(82, 120), *range(152, 190)))
    assert not any(140 < at_s < 150 for at_s in winch.Waving.heard)


def test_a_change_that_lasts_becomes_normal():
    winch.Waving.heard.clear()
    run({"duration": None}, duration="6 min", **{"surprise.baseline": "1 min"})
    assert 130 < max(winch.Waving.heard) < 240


def test_an_event_over_all_the_armed_time_leaves_no_alarm_false():
    result = run({"at": "59 s", "duration": None}, duration="70 s")
    assert result.metrics["surprise.false_alarms"] == 0
    assert "explains every tick" in result.budget("surprise.false_alarms").reason


def test_a_replay_has_the_same_surprise(trained, tmp_path):
    hil.replay(trained[0], scenario=winch.SCENARIO, out=tmp_path / "again")
    then, now = (reader.read(each).log.columns for each in (trained[0], tmp_path / "again"))
    np.testing.assert_array_equal(then["surprise.right_load"], now["surprise.right_load"])


@pytest.mark.parametrize(
    "settings",
    [{"learner.broken": "persistence"}, {"learner.freeze_at": "70 s"}, {"questions": []}],
)
def test_it_does_not_depend_on_the_learner(trained, settings):
    result = run(**settings)
    assert not failed(result)
    assert result.metrics["detection.jam"] == pytest.approx(
        trained[1].metrics["detection.jam"], abs=0.15
    )


@pytest.mark.parametrize("rate", ["4 Hz", "25 Hz", "100 Hz"])
def test_one_setting_serves_every_rate(rate):
    assert not failed(run(rate=rate, duration="100 s"))


def test_with_learning_off_it_is_never_armed_and_its_budgets_fail():
    result = run(**{"learner.learning": False})
    assert failed(result) == BUDGETS.keys()
    assert "never armed" in result.budget("detection.jam").reason


def test_an_event_of_no_size_or_too_early_is_not_flagged():
    assert failed(run({"severity": 0})) == {"detection.jam", "named.jam"}
    assert "came before" in run({"at": "30 s"}).budget("detection.jam").reason


def test_naming_another_part_fails():
    result = run(**{"world.crossed": True})
    assert failed(result) == {"named.jam"}
    assert result.budget("named.jam").reason == "it named left_load"


def test_a_rest_is_an_alarm_only_if_the_robot_does_not_declare_it():
    resting = {"world.rests_at_s": 140, "duration": "3 min"}
    assert not failed(run(**resting))
    assert failed(run(robot="support.winch:UNDECLARED", **resting)) == {"surprise.false_alarms"}


def test_an_alarm_that_outlasts_its_event_is_true_only_if_the_robot_s_own_check_agrees():
    sticky = {"world.sticky": True, "duration": "5 min"}
    assert not failed(run(robot="support.winch:CHECKED", **sticky))
    assert failed(run(**sticky)) == {"surprise.false_alarms"}


def test_a_motor_that_first_moves_late_is_no_alarm():
    assert not failed(run(**{"behaviour.left_from_s": 120, "duration": "4 min"}))


def test_lost_readings_neither_sound_nor_deafen_it():
    jam = {"do": "jam", "target": "right", "at": "80 s", "duration": "15 s"}
    lossy = {"do": "dropped", "target": "*", "severity": 0.15, "at": "0 s", "duration": "99 s"}
    winch.Waving.heard.clear()
    assert not failed(run(events=[jam, lossy]))
    assert min(winch.Waving.heard) > 80


def test_questions_and_channels_can_be_chosen():
    winch.Waving.heard.clear()
    assert not failed(run(**{"surprise.questions": "pu*", "surprise.threshold": 2.5}))
    assert set(winch.Waving.heard.values()) == {("pull", "right_load")}
    assert failed(run(**{"surprise.channels": "left_load"})) == {"detection.jam", "named.jam"}
    with pytest.raises(hil.InputError, match=r"surprise\.channels.*did you mean 'left_load'"):
        run(**{"surprise.channels": "left_lode"})


@pytest.mark.parametrize(
    ("jammed", "alarms"), [((), ()), ((0,), ("left_load",)), ((1,), ("right_load", "pull"))]
)
def test_a_loaded_learner_is_armed_at_once(trained, tmp_path, jammed, alarms):
    hil.load_learner(trained[0]).save(tmp_path / "again.ckpt")
    model = hil.load_learner(tmp_path / "again.ckpt")
    drive(model, jammed, seconds=5)
    assert model.alarms == alarms
    assert (max(model.surprise.values()) > 3) == bool(jammed)


def test_a_loaded_alarm_works_on_what_it_is_given(trained):
    model = hil.load_learner(trained[0])
    assert model.channels == ("right_speed",)
    drive(model, (0, 1), only=model.channels)
    with pytest.raises(hil.InputError, match=r"lack left_speed, left_load.*can watch nothing"):
        _ = model.alarms
    drive(model, (0, 1), only=("left_speed", "right_speed", "left_load"))
    assert model.alarms == ("left_load",)
    assert np.isnan(model.surprise["right_load"])
    drive(model, (0, 1), only=("left_speed", "right_speed", "right_load"), seconds=30)
    assert model.alarms == ("right_load", "pull")


def test_a_run_from_a_checkpoint_needs_no_time_to_arm(trained):
    loading = {"learner.load": str(trained[0]), "learner.learning": False, "duration": "50 s"}
    assert not failed(run({"at": "5 s"}, **loading))
    other = run({"at": "5 s"}, **loading, **{"surprise.channels": "right_load"})
    assert "never armed" in other.budget("detection.jam").reason


def test_a_damaged_alarm_is_refused(trained, tmp_path):
    with (
        zipfile.ZipFile(trained[0] / "learner.ckpt") as whole,
        zipfile.ZipFile(tmp_path / "cut.ckpt", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -8 if name == "alarm.f8" else None])
    with pytest.raises(hil.InputError, match="damaged"):
        hil.load_learner(tmp_path / "cut.ckpt")


def test_a_checkpoint_of_format_1_has_an_alarm_that_has_yet_to_learn():
    model = hil.load_learner(FORMAT_1 / "td")
    model.step(dict.fromkeys((*model.channels_to_learn, *model.channels_to_alarm), 0.0))
    assert model.alarms == ()
    assert np.isnan(model.surprise["MotorCurrent0"])
