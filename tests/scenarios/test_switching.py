"""The switching experiment, through whole runs on the simulated arm."""

import numpy as np
import pytest

from hil.engine.plan import make_plan
from hil.engine.runner import run
from hil.errors import InputError
from hil.scenario.loading import load

UNPAIRED = {"meters.0.paired": False, "budgets.switching.measured": False}
NO_CHANGE = {"events": [], "budgets.switching.regain": False}
BRIEF = {"meters.0.learning": "3 min", "duration": "6 min", **NO_CHANGE}
SCORED = {"duration": "30 min", **NO_CHANGE, **UNPAIRED}


def switching(seed=100, **overrides):
    result = run("arm-switching", seed=seed, overrides=overrides)
    assert result.verdict in ("pass", "fail"), result.error
    return result


def failed(result):
    return {budget.name for budget in result.budgets if budget.status == "fail"}


def task(*moves):
    return {"behaviour.tasks.own": [{"ways": [list(moves)]}], "behaviour.task": "own"}


@pytest.fixture(scope="module")
def brief():
    return switching(**BRIEF, **{"behaviour.task": "drink"})


def test_the_features_are_the_papers_and_hold_nothing_of_the_users_plan():
    plan = make_plan(load("arm-switching"))
    encoder = plan.predictor.learner.encoder
    assert (encoder.coder.n_features, encoder.coder.n_active) == (1_306_369, 169)
    lows = np.array([*(channel.low for channel in plan.setup.channels), 0.0])
    unmoved = encoder.encode(lows, None).copy()
    ignored = [
        name
        for at, name in enumerate([*(channel.name for channel in plan.setup.channels), "time"])
        if np.array_equal(encoder.encode(lows + 100 * np.eye(len(lows))[at], None), unmoved)
    ]
    assert (len(lows) - len(ignored), ignored) == (32, ["targets_given_up", "time"])


def test_three_minutes_of_learning_save_time_in_projection_and_in_a_paired_run(brief):
    saving, measured, ceiling, rival = (
        brief.metrics[f"switching.{name}"] for name in ("saving", "measured", "ceiling", "rival")
    )
    assert 0.143 < min(saving, rival) <= max(saving, rival) <= ceiling
    assert measured == pytest.approx(saving, abs=0.05)


def test_a_run_from_a_checkpoint_is_scored_and_paired(tmp_path):
    saving = {"learner.save": True, **NO_CHANGE}
    run("arm-switching", duration="10 s", overrides=saving, out=tmp_path / "first")
    loading = {"learner.load": str(tmp_path / "first"), "meters.0.learning": "1 s", **NO_CHANGE}
    assert "switching.measured" in switching(duration="100 s", **loading).metrics


def test_the_report_gets_the_papers_figures(brief):
    titles = " ".join(exhibit.title for exhibit in brief.exhibits)
    assert "Fig. 7" in titles
    assert "Fig. 8" in titles


def test_a_learner_that_is_off_saves_nothing_and_fails_its_budgets():
    change = [{"at": "3 min", "do": "change", "set": {"task": "drink"}}]
    settings = {"meters.0.learning": "1 min", "learner.learning": False, "events": change}
    result = switching(duration="6 min", **settings)
    assert result.metrics["switching.saving"] <= 0
    assert failed(result) >= {
        f"switching.{name}" for name in ("saving", "share", "lead", "measured", "regain")
    }


def test_a_run_too_short_to_score_fails_and_says_why():
    result = switching(duration="2 s")
    assert "after 15 min of learning" in result.budget("switching.saving").reason
    assert result.verdict == "fail"


def test_a_user_who_cannot_reach_a_target_gives_up_and_the_run_says_so():
    events = [{"at": "1 s", "do": "block", "target": "shoulder"}]
    result = switching(duration="40 s", events=events)
    assert result.metrics["switching.gave_up"] >= 2
    assert "switching.gave_up" in failed(result)
    assert any("gave up" in note and "shoulder" in note for note in result.notes)


def test_the_same_seed_gives_the_same_run():
    digests = [switching(seed, duration="10 s").digest for seed in (100, 100, 101)]
    assert digests[0] == digests[1] != digests[2]


def test_names_may_be_typed_in_any_case():
    typed = {
        "behaviour.tasks.Own": [{"Ways": [[{"Elbow": 1}, {"HAND": 0}]]}],
        "behaviour.task": "OWN",
        "behaviour.order": "Adaptive",
        "events": [{"at": "3 s", "do": "change", "set": {"task": "Drink", "user": "Novice"}}],
    }
    events = [{"at": "3 s", "do": "change", "set": {"task": "drink", "user": "novice"}}]
    clean = switching(duration="8 s", events=events, **task({"elbow": 1}, {"hand": 0}))
    assert switching(duration="8 s", **typed).digest == clean.digest


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (task({"elbow": 1.6}, {"hand": 0}), "step 1: the target 1.6 is outside the elbow's limits"),
        (task({"elbo": 1}, {"hand": 0}), "did you mean 'elbow'"),
        (task({"elbow": 1, "hand": 0}), "a move names one joint"),
        (task({"elbow": 1}, {"elbow": 0}), "only one joint"),
        (task(), "at least 1"),
        ({"behaviour.task": "block"}, "did you mean 'blocks'"),
        ({"behaviour.user": "novise"}, "did you mean 'novice'"),
        ({"behaviour.users.novice.habit": 2}, "habit"),
        ({"behaviour.fixed_order": ["hand", "elbow"]}, "must name each"),
        ({"events.0.set.task": "drunk"}, "did you mean 'drink'"),
        ({"questions.0.name": "pan"}, "none named shoulder"),
    ],
)
def test_bad_settings_are_refused_before_the_run(overrides, message):
    with pytest.raises(InputError, match=message):
        make_plan(load("arm-switching", overrides))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["drink", "pegs"])
def test_the_other_tasks_hold_their_budgets(name):
    assert not failed(switching(**SCORED, **{"behaviour.task": name}))


@pytest.mark.slow
def test_a_user_whose_moves_differ_by_chance_alone_has_nothing_to_regain():
    result = switching(seed=201, **UNPAIRED, **{"events.change.severity": 0})
    assert "nothing to regain" in result.budget("switching.regain").reason


@pytest.mark.slow
def test_a_user_who_moves_at_random_saves_nothing_beyond_noise():
    result = switching(**SCORED, **{"behaviour.task": "random"})
    assert result.metrics["switching.saving"] < 0.03
