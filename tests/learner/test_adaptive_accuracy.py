"""The adaptive method beside TD and persistence, on made-up robots."""

import numpy as np
import pytest
from scipy.signal import lfilter

from learner import Horde, Question, TileCoder, Tiling, nmsre, returns
from learner.adaptive.settings import EXPERTS

METHODS = ("adaptive", "td")
GAMMAS = (0, 0.8, 0.95, 0.9875)
TICKS = 9000
LAST_THIRD = slice(2 * TICKS // 3, None)


def sensors():
    random, t = np.random.default_rng(100), np.arange(TICKS)

    def noise(size=1.0):
        return random.normal(0, size, TICKS)

    return {
        "drift": t / TICKS + noise(0.01),
        "walk": noise().cumsum(),
        "white": noise(),
        "oscillator": np.sin(t / 9) + noise(0.05),
        "resonance": lfilter([1], [1, -1.9, 0.93], noise()),
        "square": t // 37 % 2,
        "steps": np.repeat(random.normal(size=TICKS // 500), 500) + noise(0.03),
        "heavy tails": random.standard_t(2, TICKS),
        "offset": 1e4 + lfilter([1], [1, -0.98], noise()),
        "wakes": np.where(t > 6600, np.sin(t / 15), 0) + noise(0.001),
        "rests": np.where(t < 2000, np.sin(t / 15) + noise(0.3), noise(0.01).cumsum()),
    }


def answers(method, n_features, actives, signals, questions):
    horde = Horde(n_features, questions, 0.1 / len(actives[0]), 0.9, method=method)
    return np.array([horde.step(*tick) for tick in zip(actives, signals, strict=True)])


@pytest.fixture(scope="module", params=["many features", "few features"])
def errors(request):
    """NMSREs: adaptive, td and persistence, by whole run and last third, by discount, by sensor."""
    signals = np.column_stack(list(sensors().values()))
    n_sensors = signals.shape[1]
    tilings = [Tiling((i,), 8, 8) for i in range(n_sensors)]
    if request.param == "few features":
        tilings = [Tiling((2,), 4, 1)]
    coder = TileCoder(tilings, signals.min(axis=0), signals.max(axis=0), seed=0)
    actives = [coder.encode(row).copy() for row in signals]
    asked = [Question(i, gamma) for gamma in GAMMAS for i in range(n_sensors)]
    given = [answers(m, coder.n_features, actives, signals, asked) for m in METHODS]
    given.append(np.hstack([signals / (1 - gamma) for gamma in GAMMAS]))
    truth = [returns(signals[:, q.signal], q.gamma) for q in asked]
    found = [
        nmsre(each[part, i], truth[i][part])
        for each in given
        for part in (slice(None), LAST_THIRD)
        for i in range(len(asked))
    ]
    return np.reshape(found, (3, 2, len(GAMMAS), n_sensors))


def test_it_has_half_the_error_of_td(errors):
    own, td, _ = np.median(errors, axis=-1)
    assert (np.exp(np.log(own / td).mean(axis=-1)) <= 0.5).all()


def test_at_no_time_scale_is_it_behind_td_or_persistence(errors):
    own, *rivals = np.median(errors, axis=-1)
    assert (own <= 1.1 * np.min(rivals, axis=0)).all()


def test_on_no_sensor_is_it_far_behind_late_in_the_run(errors):
    own, *rivals = errors[:, 1]
    assert (own <= 2 * np.min(rivals, axis=0)).all()


def test_it_follows_a_change_in_half_the_laps_of_td():
    """A signal round a loop of 50 places is drawn afresh after 300 laps."""
    random = np.random.default_rng(100)
    laps = np.repeat(lfilter([1], [1, -0.8], random.normal(size=(2, 50))), 300, axis=0)
    signal = laps.ravel() + random.normal(0, 0.3, laps.size)
    actives, truth = np.arange(laps.size)[:, None] % 50, returns(signal, 0.8)
    taken = []
    for method in ("adaptive", "td"):
        given = answers(method, 50, actives, signal[:, None], [Question(0, 0.8)])[:, 0]
        by_lap = ((given - truth) ** 2).reshape(laps.shape).mean(axis=1)
        taken.append(np.argmax(by_lap[300:] < 2.25 * by_lap[250:299].mean()))
    assert 0 < taken[0] <= taken[1] / 2


def test_it_sees_that_a_signal_has_stuck_sooner_than_td():
    """A robot laps past a lamp, and is then caught beside it."""
    laps = np.arange(6000) % 300
    place = np.append(laps, np.zeros(600, int))
    signal = np.exp(-((np.minimum(place, 300 - place) / 20) ** 2))[:, None]
    taken = []
    for method in ("adaptive", "td"):
        given = answers(method, 30, place[:, None] // 10, signal, [Question(0, 0.9875)])
        taken.append(np.flatnonzero(np.abs(given[len(laps) :, 0] - 80) > 8)[-1])
    assert taken[0] < taken[1]


def late_errors(signal, gamma):
    """Mean squared errors over the last third: adaptive, td and persistence."""
    coder = TileCoder([Tiling((0,), 8, 8)], [0], [1], seed=0)
    actives, asked = [coder.encode([x]).copy() for x in signal], [Question(0, gamma)]
    given = [answers(m, coder.n_features, actives, signal[:, None], asked) for m in METHODS]
    truth, late = returns(signal, gamma), slice(2 * len(signal) // 3, None)
    guesses = [*(each[:, 0] for each in given), signal / (1 - gamma)]
    return np.array([np.nanmean((each - truth)[late] ** 2) for each in guesses])


def wave(ticks=2400):
    return (
        0.5 + 0.4 * np.sin(np.arange(ticks) / 20) + np.random.default_rng(1).normal(0, 0.02, ticks)
    )


@pytest.mark.parametrize("gamma", [0, 0.95])
@pytest.mark.parametrize(("at", "value"), [(0, 900), (0, -1e9), (1, 900), (2, 900), (700, 1e6)])
def test_a_wild_reading_does_no_lasting_harm(gamma, at, value):
    spoiled = wave()
    spoiled[at] = value
    assert late_errors(spoiled, gamma)[0] <= 2 * late_errors(wave(), gamma)[0]


@pytest.mark.parametrize("gamma", [0, 0.8, 0.95])
def test_chatter_does_no_lasting_harm(gamma):
    signal = wave()
    signal[500:1000] = np.arange(500) % 2
    own, *rivals = late_errors(signal, gamma)
    assert own <= min(rivals)


@pytest.mark.parametrize("gamma", GAMMAS)
def test_a_signal_that_falls_still_is_soon_predicted_as_still(gamma):
    signal = wave(4500)
    signal[1500:] = 0.7 + np.random.default_rng(2).normal(0, 1e-4, 3000)
    own, _, persistence = late_errors(signal, gamma)
    assert own <= 1.5 * persistence


def test_a_signal_is_predicted_from_another_that_leads_it():
    lead = np.random.default_rng(0).random(1501)
    signals, asked = np.column_stack([lead[:-1], lead[1:]]), [Question(0, 0), Question(1, 0)]
    found = []
    for rls_signals in (2, 0):
        horde = Horde(1, asked, 0.1, 0.9, method="adaptive", rls_signals=rls_signals)
        given = [horde.step([0], row)[0] for row in signals]
        found.append(nmsre(given, returns(signals[:, 0], 0)))
    assert found[0] < 0.05
    assert found[1] > 0.95


def test_it_follows_the_length_of_episodes_whose_states_share_features():
    """Episodes of 40 ticks become 10 long. Their first two ticks look alike, and a few are odd."""
    lengths = [40] * 40 + [10] * 20 + [25] + [10] * 10
    horde = Horde(100, [Question(0, 1, continuation=1)], 0.15 / 4, 0.95, method="adaptive")
    first = []
    for length in lengths:
        for _ in range(50):
            horde.step([96, 97, 98, 99], [0, 0])
        tiles = [(max(t - 1, 0) + np.arange(4)) // 4 + 24 * np.arange(4) for t in range(length + 1)]
        given = [horde.step(on, [t > 0, 0 < t < length]) for t, on in enumerate(tiles)]
        first.append(given[0][0])
    assert first[39] == pytest.approx(40, rel=0.1)
    assert first[55:61] == pytest.approx([10] * 6, rel=0.1)
    assert min(first[61:]) > 9


def test_a_joint_that_starts_to_move_is_not_extrapolated_from_its_noise():
    worst = []
    for seed in range(10):
        signal = np.random.default_rng(seed).normal(0, 1e-4, 300)
        signal[200:] += 0.5
        others = [name for name in EXPERTS if name != "autoregression"]
        horde = Horde(1, [Question(0, 0)], 0.1, 0.9, method="adaptive", without=others)
        worst.append(np.abs([horde.step([0], [x])[0] for x in signal][200] - 0.5))
    assert max(worst) < 0.05
