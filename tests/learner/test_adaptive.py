"""The adaptive method: its equations, and what it promises of any method's interface."""

import numpy as np
import pytest

from learner import FeatureIndexError, Horde, LearnerError, Question
from learner.adaptive.settings import EXPERTS
from support.plain_adaptive import PlainAdaptive

CONTINUATION, OUTCOME, RATIO = 2, 3, 4
N_FEATURES = 40
ON_POLICY = (
    Question(0, 0),
    Question(1, 0.8),
    Question(3, 0.8),
    Question(0, 0.9875),
    Question(0, 0.9, outcome=OUTCOME),
    Question(0, 1, CONTINUATION),
    Question(1, 0.95, CONTINUATION, OUTCOME),
)
QUESTIONS = (*ON_POLICY, Question(0, 0.8, ratio=RATIO), Question(1, 1, CONTINUATION, ratio=RATIO))


def make(questions=QUESTIONS, n_features=N_FEATURES, **options):
    return Horde(n_features, questions, 0.3 / n_features, 0.9, method="adaptive", **options)


def stream(ticks, n_features=N_FEATURES, flips=0.2, seed=0):
    random = np.random.default_rng(seed)
    on, slow, made = random.random(n_features) < 0.3, 0.0, []
    for _ in range(ticks):
        on = np.where(random.random(n_features) < flips, random.random(n_features) < 0.3, on)
        slow = 0.9 * slow + random.normal()
        signals = [on[0] + random.normal(2, 0.3), slow, random.choice([1, 1, 1, 0.5, 0])]
        signals += [random.normal(3), random.choice([0, 1, 1.5])]
        made.append((np.flatnonzero(on), np.array(signals)))
    return made


def run(horde, ticks, learn=True):
    return np.array([horde.step(*tick, learn) for tick in ticks])


@pytest.mark.parametrize(
    ("n_features", "flips", "trouble", "length"),
    [(40, 0.2, 0, 600), (40, 0.2, 0.03, 400), (700, 0.01, 0.01, 400), (3, 1, 0.03, 400)],
)
def test_it_agrees_with_a_plain_transcription(n_features, flips, trouble, length):
    random = np.random.default_rng(1)
    ours = make(n_features=n_features)
    plain = PlainAdaptive(ours.settings, QUESTIONS)
    answers = []
    for tick, (active, signals) in enumerate(stream(length, n_features, flips)):
        if tick > 0.9 * length:  # a shock, after which persistence is right
            signals[:2] = 30
        signals[random.random(len(signals)) < trouble] = random.choice([np.nan, np.inf])
        if random.random() < trouble:
            ours.reset()
            plain.reset()
        learn = random.random() >= trouble
        answers.append([each.step(active, signals, learn) for each in (ours, plain)])
    own, exact = np.swapaxes(answers, 0, 1)
    assert (np.abs(own - exact).max(axis=0) <= 1e-3 * np.ptp(exact, axis=0)).all()
    weights = plain.weights()
    assert (np.abs(ours.weights() - weights).max(axis=1) <= 1e-3 * np.ptp(weights, axis=1)).all()


def test_answers_do_not_depend_on_threads():
    ticks = stream(200)
    assert np.array_equal(*(run(make(QUESTIONS * 70, threads=n), ticks) for n in (1, 2)))


def test_with_no_pooling_a_question_is_answered_alike_wherever_it_stands():
    ticks = stream(200)
    many, few = (run(make(QUESTIONS * n, pooling=0), ticks) for n in (70, 1))
    np.testing.assert_allclose(many, np.tile(few, 70), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("scale", "offset", "span"), [(2.0**-20, 0, 0), (2.0**20, 0, 0), (1, 1e4, 0), (1, 1e4, 1)]
)
def test_an_offset_does_not_matter_and_with_no_span_nor_do_units(scale, offset, span):
    asked, ticks = ON_POLICY[:4], stream(500)
    plain = run(make(asked, span=span), ticks)
    moved = run(make(asked, span=span), [(on, scale * signals + offset) for on, signals in ticks])
    back = (moved - offset / (1 - np.array([q.gamma for q in asked]))) / scale
    assert (np.abs(back - plain).max(axis=0) < 0.01 * np.ptp(plain, axis=0)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300, 1e29])
@pytest.mark.parametrize("rls_signals", [0, 64])
def test_a_bad_signal_leaves_answers_finite_and_other_questions_as_good(bad, rls_signals):
    options = {"rls_signals": rls_signals, "pooling": 0}
    clean, ticks = run(make(**options), stream(300)), stream(300)
    for tick in (0, 1, 100, 101, 200):
        ticks[tick][1][1] = bad
    answers = run(make(**options), ticks)
    assert np.isfinite(answers).all()
    others = [question.signal != 1 and question.ratio is None for question in QUESTIONS]
    allowed = 0.15 * np.ptp(clean, axis=0) * bool(rls_signals)
    assert (np.abs(answers - clean).mean(axis=0) <= allowed)[others].all()


CONSTANTS = {"span": 0, "margin": 0, "memory": 20, "spacing": 2, "ridge": 3, "rls_signals": 1}
CONSTANTS |= {"novelty": 5, "window": 2, "sharpness": 5, "pooling": 0.2, "without": ["td", "mean"]}


@pytest.mark.parametrize("name", CONSTANTS)
def test_each_constant_does_what_is_stated_and_is_saved(name, tmp_path):
    asked = (Question(0, 0.5), Question(1, 0.5))
    ticks = [(on, signals / 30) for on, signals in stream(80)]
    horde = make(asked, **{name: CONSTANTS[name]})
    answers, exact = run(horde, ticks), run(PlainAdaptive(horde.settings, asked), ticks)
    gap = np.abs(answers - exact).max()
    assert gap < 1e-3 * np.ptp(exact)
    assert np.abs(answers - run(make(asked), ticks)).max() > 10 * gap
    horde.save(tmp_path / "saved")
    assert Horde.load(tmp_path / "saved").settings == horde.settings != make().settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sharpnes": 1}, "no option 'sharpnes'; did you mean sharpness"),
        ({"sharpness": 1.2}, "sharpness must be a multiple of 0.5"),
        ({"rls_signals": 1.5}, "rls_signals must be a whole number from 0 to 1024"),
        ({"ridge": 0}, "ridge must be a number from 0.0001"),
        ({"window": "long"}, "window must be a number"),
        ({"without": "lstd"}, "no expert 'lstd', only persistence, mean"),
        ({"without": EXPERTS[:5]}, "must be left"),
        ({"method": "td", "ridge": 1}, "ridge is an option of adaptive, not of td"),
    ],
)
def test_bad_constants_are_refused(options, message):
    with pytest.raises(LearnerError, match=message):
        Horde(4, [], 0.1, 0.9, **{"method": "adaptive"} | options)


def test_nothing_is_learned_across_a_gap():
    horde = make()
    run(horde, stream(100))
    weights = horde.weights()
    horde.reset()
    horde.step([1, 2], [1e3, -1e3, 1, 1e3, 1])
    np.testing.assert_allclose(horde.weights(), weights, atol=1e-5)


def test_a_frozen_horde_answers_the_same_whatever_it_has_been_through():
    spared, tried = make(ON_POLICY), make(ON_POLICY)
    for horde in (spared, tried):
        run(horde, stream(300))
    another_world = [(active, signals * [50, -9, 0, 7, 1]) for active, signals in stream(500)]
    run(tried, another_world, learn=False)
    answers = []
    for horde in (spared, tried):
        horde.reset()
        answers.append(run(horde, stream(100, seed=2), learn=False))
    np.testing.assert_allclose(*answers, rtol=1e-3, atol=1e-3)
    assert not tried.diverged.any()


def test_added_questions_learn_and_do_not_disturb_the_others():
    ticks, horde = stream(1500), make()
    answers = run(horde, ticks[:100])
    horde.add([Question(1, 0)] * 70)
    later = run(horde, ticks[100:])
    assert np.array_equal(np.vstack([answers, later[:, : len(QUESTIONS)]]), run(make(), ticks))
    slow = np.array([signals[1] for _, signals in ticks[101:]])
    assert np.mean((later[:-1, -1] - slow) ** 2) < 1.2  # the best possible is 1


@pytest.mark.parametrize("saved_at", [0, 127, 150])
def test_a_checkpoint_resumes_exactly(tmp_path, saved_at):
    ticks, horde = stream(300), make(QUESTIONS[:3])
    run(horde, ticks[: saved_at // 2])
    horde.add(QUESTIONS[3:])
    run(horde, ticks[saved_at // 2 : saved_at])
    horde.save(tmp_path / "saved.horde")
    loaded = Horde.load(tmp_path / "saved.horde")
    assert np.array_equal(run(loaded, ticks[saved_at:]), run(horde, ticks[saved_at:]))


def test_a_bad_index_changes_nothing():
    horde, answers = make(), []
    for tick in stream(40):
        with pytest.raises(FeatureIndexError):
            horde.step([3, N_FEATURES], tick[1])
        answers.append(horde.step(*tick))
    assert np.array_equal(answers, run(make(), stream(40)))


def test_no_step_size_makes_it_diverge_on_policy():
    horde = Horde(N_FEATURES, ON_POLICY, 1.0, 1.0, method="adaptive")
    assert np.abs(run(horde, stream(3000))).max() < 1000
    assert not horde.diverged.any()


def test_off_policy_it_stays_in_range_or_is_flagged():
    """The policy only ever goes from a state with one feature to a state with both."""
    asked = [Question(0, 0.99, ratio=1), Question(0, 0.99, continuation=2, ratio=1)]
    horde = Horde(2, asked, 0.1, 0.0, method="adaptive", without=EXPERTS[:3] + EXPERTS[4:])
    for _ in range(2000):
        for feature in (0, 1):
            horde.step([feature], [0, 0, 1])
            bounded, _ = horde.step([0, 1], [1, 1, 1])
    assert bounded <= 131
    assert horde.diverged.tolist() == [False, True]


def test_off_policy_it_learns_the_return_of_the_target_policy():
    """The signal is the action, which is 1 half of the time, and always under the target."""
    random, horde = np.random.default_rng(0), make([Question(0, 0.8, ratio=1)])
    actions = random.integers(2, size=3000)
    answers = run(horde, [([0], [action, 2 * action]) for action in actions])
    assert answers[-500:].mean() == pytest.approx(5, abs=0.25)


def test_it_cannot_start_from_weights_alone():
    with pytest.raises(LearnerError, match=r"Horde\.load"):
        make(weights=np.zeros((len(QUESTIONS), N_FEATURES)))
