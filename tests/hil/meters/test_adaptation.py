"""The adaptation metrics: on errors made by hand, and then with a learner on the toy robot."""

import math

import numpy as np
import pytest

import hil
from hil.meters import recovery
from hil.scenario.events import AdaptationSettings, Occurrence
from support import toy


def responses(levels, *events, seconds=600):
    """`levels` maps a time to the error from then on; an event is (start, end)."""
    errors = np.ones(seconds)
    for at, level in levels.items():
        errors[at:] = level
    found = recovery.changes([Occurrence(name="e", do="e", start_s=a, end_s=b) for a, b in events])
    times_s = np.arange(seconds, dtype=float)
    recovery.measure(recovery.Errors(times_s, errors**2, 10), found, AdaptationSettings(), 1.0)
    return found


def test_each_figure_of_a_plain_bump():
    start, end = responses({100: 5, 130: 1.2, 300: 3, 312: 1}, (100, 300))
    assert (start.before, start.peak, start.after) == pytest.approx((1, 5, 1.2))
    assert (start.recovery_s, end.recovery_s, end.first) == (30, 12, 3)


@pytest.mark.parametrize(
    ("levels", "recovery_s"),
    [
        ({100: 5, 130: 1, 145: 5, 160: 1}, 60),  # a lull is no recovery
        ({100: 5, 130: 1, 400: 2, 410: 1}, 30),  # nor is a later blip a relapse
        ({100: 1, 108: 2, 114: 1}, 14),  # a quiet start does not pay for the bump
        ({140: 5, 170: 1}, 70),  # an effect that comes late
        ({100: 1.4}, 0),
        ({100: 1.6}, math.nan),
        ({100: 5, 595: 1}, math.nan),  # too late to be sure
        ({100: 5, 130: 0.1, 500: 2.5}, math.nan),  # it gets worse again, for good
        ({100: 5, 110: math.nan}, math.nan),
    ],
)
def test_recovery(levels, recovery_s):
    (start,) = responses(levels, (100, None))
    assert start.recovery_s == pytest.approx(recovery_s, nan_ok=True)
    assert start.disturbed == (recovery_s != 0)
    assert start.reason == "never recovered" * math.isnan(recovery_s)


def test_a_later_event_is_not_blamed_on_an_earlier_one():
    first, second = responses({100: 2, 110: 1, 200: 50, 260: 1}, (100, None), (200, None))
    assert (first.recovery_s, first.peak, second.recovery_s) == (10, 2, 60)


def test_an_event_during_a_bump_is_held_to_the_level_before_the_bump():
    first, second = responses({100: 5, 150: 1}, (100, None), (120, None))
    assert (first.recovery_s, second.before, second.recovery_s) == (50, 1, 30)


def test_waiting_for_the_event_to_end_takes_as_long_as_the_event():
    start, _ = responses({100: 5, 300: 1}, (100, 300))
    assert (start.recovery_s, start.after) == (200, 5)


def test_too_little_on_either_side_gives_no_value():
    assert "before the event" in responses({}, (5, None))[0].reason
    assert "after the event" in responses({}, (595, None))[0].reason


BUDGETS = {
    "recovery.muffle": {"max": "30 s"},
    "recovery.muffle.end": {"max": "30 s"},
    "error.ratio.muffle": {"max": 1.5},
    "detection.muffle": {"max": "2 s"},
    "disturbed.muffle": {"min": 1},
    "surprise.false_alarms": {"max": 1},
}


@pytest.fixture
def run(tmp_path):
    def run(event=None, **overrides):
        events = [{"do": "muffle", "at": "150 s", "duration": "70 s", **(event or {})}]
        settings = {"events": events, "budgets": BUDGETS, "learner.lam": 0.5}
        return hil.run(toy.write(tmp_path), overrides=settings | overrides)

    return run


def failed(result):
    return {budget.name for budget in result.budgets if budget.status != "pass"}


def test_a_learner_recovers_and_has_forgotten(run):
    result = run()
    metrics = result.metrics
    assert not failed(result)
    assert metrics["recovery.muffle"] > 2
    assert metrics["error.peak.muffle"] > 3 * metrics["error.before.muffle"]
    assert metrics["forgetting.muffle"] > 2
    assert {"Recovery from muffle", "Surprise", "Adaptation"} <= {e.title for e in result.exhibits}


def test_a_frozen_learner_does_not_recover_and_forgets_nothing(run):
    result = run(**{"learner.freeze_at": "150 s"})
    assert failed(result) == {"recovery.muffle", "error.ratio.muffle"}
    assert result.metrics["forgetting.muffle"] < 1.5


def test_never_recovering_fails_any_budget(run):
    budgets = {"recovery.muffle": {"max": "10 h"}}
    result = run({"duration": None}, budgets=budgets, **{"learner.freeze_at": "150 s"})
    assert (result.verdict, result.budgets[0].reason) == ("fail", "never recovered")


def test_an_event_that_disturbed_nothing_is_reported_as_that(run):
    result = run({"severity": 0.001})
    assert failed(result) == {"disturbed.muffle", "detection.muffle"}
    assert result.budget("recovery.muffle").reason == "disturbed nothing"
    assert "The event muffle disturbed nothing." in run({"severity": 0}, budgets={}).notes


def test_an_event_that_never_happened_fails_its_budgets(run):
    result = run({"when": "wave > 100"})
    assert failed(result) == BUDGETS.keys() - {"surprise.false_alarms"}
    assert result.budget("recovery.muffle").reason == "muffle never happened"


@pytest.mark.parametrize("second", [{"at": "20 min"}, {"when": "wave > 100"}])
def test_an_event_that_never_happened_is_not_hidden_by_its_namesake(run, second):
    first = {"do": "muffle", "at": "150 s", "duration": "70 s"}
    result = run(events=[first, {"do": "muffle", **second}])
    assert failed(result) == BUDGETS.keys() - {"surprise.false_alarms"}
    assert "as often as it is stated" in result.budget("recovery.muffle").reason


def test_an_event_that_never_happened_is_told_with_no_named_question(run):
    result = run({"at": "20 min"}, questions=[{"signal": "wave"}], budgets={})
    assert result.budget("health.events").reason == "the event muffle never happened"


def test_a_learner_that_never_learned_has_nothing_to_recover(run):
    result = run(**{"learner.freeze_at": "0 s"})
    assert failed(result) >= {"recovery.muffle", "recovery.muffle.end", "error.ratio.muffle"}
    assert result.budget("recovery.muffle").reason == recovery.UNLEARNED


def test_an_event_that_dwarfs_the_signal_does_not_excuse_a_blind_learner(run):
    questions = [{"name": "soon", "signal": "wave + 40 * (150 <= time < 220)", "gamma": 0}]
    result = run(
        questions=questions, features=[{"channels": "flat"}], **{"learner.step_size": 0.005}
    )
    assert result.metrics["error.before.muffle"] < 0.5
    assert result.metrics["error.before.muffle.relative"] > 0.95
    assert result.budget("recovery.muffle").reason == recovery.UNLEARNED


def test_at_a_stated_level_a_worse_learner_gains_nothing():
    def recovered(floor, **settings):
        """The error jumps by 1 and decays to `floor`; the best constant's is 1."""
        times_s = np.arange(600.0)
        errors = floor + np.exp((100 - times_s) / 30) * (times_s >= 100)
        found = recovery.changes([Occurrence(name="e", do="e", start_s=100)])
        series = recovery.Errors(times_s, errors**2, 10, [(1.0, (-1) ** times_s)])
        recovery.measure(series, found, AdaptationSettings(**settings), 1.0)
        return found[0].reason or found[0].recovery_s

    assert recovered(0.4) < recovered(0.1)
    assert recovered(0.1, level=0.5) < recovered(0.4, level=0.5)
    assert recovered(0.6, level=0.5) == recovery.ABOVE_LEVEL


def test_an_event_too_brief_to_score_is_not_said_to_disturb_nothing(run):
    result = run({"duration": "1 s"}, **{"learner.freeze_at": "150 s"})
    assert result.metrics["recovery.muffle"] == pytest.approx(1)
    assert result.budget("recovery.muffle").reason == ""
    assert result.budget("disturbed.muffle").reason == "too brief to score"


def test_an_alarm_with_no_event_is_false(run):
    assert failed(run(**{"surprise.threshold": 0.01})) == {"surprise.false_alarms"}


def test_an_alarm_that_never_stops_counts_every_minute(run):
    result = run(events=[], budgets={}, **{"surprise.threshold": 1e-9})
    assert result.metrics["surprise.false_alarms"] == pytest.approx(60, rel=0.01)


def test_the_worst_of_repeats_is_given(run):
    mild = {"do": "muffle", "at": "100 s", "duration": "20 s", "severity": 0}
    result = run(events=[mild, {"do": "muffle", "at": "150 s", "duration": "70 s"}])
    assert result.metrics["recovery.muffle"] > 10
    assert result.budget("detection.muffle").reason == "surprise never flagged it"


def test_noisy_questions_do_not_hide_a_disturbed_one(run):
    noise = [{"name": f"n{i}", "signal": f"sin({1000 + i} * slope)", "gamma": 0} for i in range(20)]
    result = run(questions=[{"name": "soon", "signal": "wave", "gamma": 0.8}, *noise])
    assert result.metrics["recovery.muffle"] > 10


def test_default_questions_are_followed_and_unnamed_ones_refused(run):
    assert run(questions=None).metrics["recovery.muffle"] > 0
    with pytest.raises(hil.InputError, match="needs a question that has a `name`"):
        run(questions=[{"signal": "wave"}])
    with pytest.raises(hil.InputError, match="did you mean 'soon'"):
        run(**{"adaptation.questions": "son"})


def test_a_replay_gives_the_same_metrics(tmp_path):
    from hil.tools.replay.replaying import replay

    events = [{"do": "noisy", "target": "wave", "at": "100 s", "duration": "30 s"}]
    first = hil.run(toy.write(tmp_path), overrides={"events": events}, out=tmp_path / "run")
    again = replay(tmp_path / "run")
    names = [name for name in first.metrics if "noisy" in name]
    assert len(names) > 5
    assert [again.metrics[name] for name in names] == [first.metrics[name] for name in names]
