"""The scenarios of the SO-101, of LeKiwi and of a user's URDF."""

import shutil
from pathlib import Path

import pytest

import hil
from hil.engine.plan import make_plan

EXAMPLE = Path(__file__).parents[2] / "examples/own_urdf"
QUICK = ("so-101-jam", "lekiwi-stall", "lekiwi-suspension")
UNTIMED = {"budgets.tick.compute.p99": False}


def failed(result):
    return {check.name for check in result.checks if check.status == "fail"}


@pytest.mark.parametrize("name", QUICK)
def test_it_passes_and_fails_with_the_learner_frozen(name):
    assert not failed(hil.run(name, overrides=UNTIMED))
    frozen = hil.run(name, overrides=UNTIMED | {"learner.freeze_at": "1 s"})
    assert any(budget.startswith(("nmsre", "error")) for budget in failed(frozen))


def test_the_alarm_names_whichever_joint_is_jammed():
    event = {"events.jam.target": "wrist_roll", "events.jam.when": "abs(wrist_roll_speed) > 0.2"}
    result = hil.run("so-101-jam", duration="110 s", overrides=event)
    assert result.metrics["named.jam"] == 1


@pytest.mark.parametrize(
    ("table", "first", "count"),
    [
        ({"name": "*_load"}, "shoulder_pan_load", 6),
        ({"name": "next_*", "signal": "wrist_*_load"}, "next_flex", 2),
        ({"name": "load", "signal": "*_load"}, "load.shoulder_pan", 6),
        ({"name": "soon_*", "signal": "*_for"}, "soon_moving", 1),  # a behaviour's signal
    ],
)
def test_one_table_watches_each_channel_that_it_matches(table, first, count):
    scenario = hil.load("so-101-jam", {"questions": [table | {"gamma": 0.5}], "adaptation": {}})
    plan = make_plan(scenario)
    assert (plan.setup.watched[0], len(plan.setup.watched)) == (first, count)
    assert [each.name for each in plan.predictor.questions] == list(plan.setup.watched)


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(hil.InputError, match=r"unknown channel '\*_lode'"):
        make_plan(hil.load("so-101-jam", {"questions.0": {"name": "*_lode", "gamma": 0}}))


def test_a_urdf_and_25_lines_give_a_stress_test_whose_failures_stand_alone(tmp_path):
    path = Path(shutil.copytree(EXAMPLE, tmp_path / "lamp"), "lamp.scenario.toml")
    assert len(path.read_text().splitlines()) <= 25
    assert hil.run(path).passed
    hard = tmp_path / "hard.scenario.toml"
    hard.write_text(
        'extends = "lamp/lamp"\nduration = "5 s"\nstress.shrink = 0\n'
        'budgets."nmsre.last_third.median" = { max = 0 }\n'
    )
    campaign = hil.stress(hard, runs=2, jobs=1, out=tmp_path / "campaign")
    [failure] = campaign.failures
    assert hil.run(campaign.folder / failure.file).digest == failure.digest
