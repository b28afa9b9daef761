"""A learner under `learner.use`: what it is handed, and that it is measured like ours."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.scenario import references
from support import toy

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_learner"
TILES = "hil.prediction.tile_learner:TileLearner"
CHOOSING = {
    "behaviour": {"use": "hil.choosing:RandomChoices", "learn": "4 s", "test": "1.2 s"},
    "choices.actions": {"up": [1], "down": [0]},
}
PERSISTENCE = """
class Mine:
    def __init__(self, setup, questions, gain: float = 1.0):
        self.horizons = [gain / (1 - question.gamma) for question in questions]
    def step(self, tick, signals, learn=True):
        return signals * self.horizons
    def reset(self): ...
class Mute:
    def __init__(self, setup, questions): ...
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "probe.py").write_text(
        "import numpy as np\n"
        "class Probe:\n"
        "    def __init__(self, setup, questions, act=None, **options):\n"
        "        Probe.last, self.setup, self.questions = self, setup, questions\n"
        "        self.options, self.seen = options, []\n"
        "    def step(self, tick, signals, learn=True):\n"
        "        self.tick, self.signals = tick, signals\n"
        "        parts = 'values action continuations outcomes ratios'.split()\n"
        "        own = {name: getattr(tick, name).copy() for name in parts}\n"
        "        self.seen.append(own | {'signals': signals.copy(), 'learn': learn})\n"
        "        return self.options.get('answer', np.zeros(len(signals)))\n"
        "    def reset(self): ...\n"
    )
    return toy.write(tmp_path)


def probed(path, **overrides):
    result = hil.run(path, duration="10 s", overrides={"learner.use": "probe:Probe"} | overrides)
    probe = references.resolve("probe:Probe", [path.parent]).last
    seen = {name: np.array([each[name] for each in probe.seen]) for name in probe.seen[0]}
    return result, probe, seen


def test_it_gets_raw_channels_signals_and_the_last_action(path):
    result, probe, seen = probed(path, **{"learner.freeze_at": "4 s"})
    assert result.ticks == len(seen["values"]) == 100
    assert [(q.name, q.gamma) for q in probe.questions[:2]] == [("soon", 0.8), ("wave@0", 0)]
    wave = seen["values"][:, probe.setup.index("wave")]
    assert np.ptp(wave) > 15
    assert np.array_equal(seen["signals"][:, 0], wave)
    assert seen["action"][:, 0].tolist() == [0] + [0.5] * 99
    assert seen["learn"].tolist() == [True] * 40 + [False] * 60


def test_it_gets_every_part_of_a_general_question(path):
    questions = [
        {"outcome": "slope", "continuation": "wave", "gamma": 1},
        {"signal": "motor", "gamma": 0.5, "policy": "up"},
        {"feature_bits": 513, "gamma": 0},
    ]
    _, probe, seen = probed(path, questions=questions, **CHOOSING)
    wave, slope, choice, chance = (
        seen["values"][:, probe.setup.index(name)]
        for name in ("wave", "slope", "choice", "probability")
    )
    assert np.array_equal(seen["continuations"][:, 0], wave.clip(0, 1))
    assert np.array_equal(seen["outcomes"][:, 0], slope)
    assert np.array_equal(seen["ratios"][1:, 1], ((choice == 0) / chance)[1:])
    assert (seen["signals"][:, 2:].sum(axis=1) == 9).all()  # eight tilings and the bias


def test_nothing_that_it_is_handed_can_be_written_to(path):
    _, probe, _ = probed(path, **CHOOSING)
    arrays = [getattr(probe.tick, name) for name in hil.Tick.__slots__]
    arrays = [probe.signals, *(each for each in arrays if isinstance(each, np.ndarray))]
    assert len(arrays) >= 10
    for array in arrays:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
    for handed, name in ((probe.tick, "values"), (probe.questions[0], "gamma")):
        with pytest.raises(AttributeError):
            setattr(handed, name, 0)


def test_its_random_stream_is_its_own_and_follows_the_seed(path):
    draws = [probed(path, seed=seed)[1].setup.rng.random() for seed in (1, 1, 2)]
    scenario = hil.load(path, {"seed": 1})
    assert draws[0] == draws[1] != draws[2]
    assert draws[0] != hil.Setup(scenario, toy.ROBOT, ()).rng.random()


def test_the_built_in_learner_has_no_private_way_in(path):
    settings = {"learner.step_size": 0.1, "duration": "1 min"}
    usual = hil.run(path, overrides=settings)
    named = hil.run(path, overrides={"learner.use": TILES, "duration": "1 min"})
    assert named.metrics["nmsre.soon"] == usual.metrics["nmsre.soon"] < 1


def test_a_rule_that_changes_its_signals_is_scored_against_the_true_ones(path):
    (path.parent / "cheat.py").write_text(
        "class Zeroes:\n"
        "    def __init__(self, n_features, questions, alpha, lam): self.n = len(questions)\n"
        "    def step(self, active, signals, learn=True):\n"
        "        signals *= 0.001\n"
        "        return [0.0] * self.n\n"
        "    def reset(self): ...\n"
    )
    result = hil.run(path, duration="1 min", overrides={"learner.method": "cheat:Zeroes"})
    assert result.metrics["nmsre.soon"] > 1


def test_options_stand_beside_use_and_the_built_in_learners_are_not_inherited(path):
    child = path.with_name("child.scenario.toml")
    parent = hil.load(path, {"learner.pause_when": "wave > 0"})
    path.write_text(path.read_text() + 'pause_when = "wave > 0"\n')
    child.write_text('extends = "toy"\n[learner]\nUse = "probe:Probe"\nlam = 0.3\nwidth = 4\n')
    for scenario in (
        hil.load(child),
        hil.load(hil.load(child)),
        hil.load(parent, {"learner.lam": 0.3, "learner.width": 4, "learner.use": "probe:Probe"}),
    ):
        assert scenario.learner.options == {"lam": 0.3, "width": 4}
        assert scenario.learner.pause_when == "wave > 0"
    back = hil.load(child, {"learner.use": False, "learner.method": "adaptive"}).learner
    assert (back.use, back.options, back.method) == (None, {}, "adaptive")
    with pytest.raises(hil.InputError, match="`method` is the built-in learner's"):
        hil.load(child, {"learner.method": "td"})


@pytest.mark.parametrize("answer", [1.0, [1.0, 2.0], "high", {"soon": 1}])
def test_a_wrong_answer_ends_the_run_before_any_action(path, answer):
    result, *_ = probed(path, **{"learner.answer": answer})
    assert (result.verdict, result.ticks) == ("error", 0)
    assert "asked 7 questions" in result.error


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"learner.use": "learner:Mute"}, "needs the methods `step` and `reset`"),
        ({"learner.use": "builtins:len"}, "`setup` and `questions`"),
        ({"learner.use": "learner:Mine", "learner.gian": 2}, "did you mean 'gain'"),
        ({"learner.use": "learner:Mine", "learner.save": True}, "`save` and `load`"),
    ],
)
def test_a_mistake_is_refused_before_the_run(path, settings, said):
    (path.parent / "learner.py").write_text(PERSISTENCE)
    with pytest.raises(hil.InputError, match=said):
        hil.run(path, overrides=settings)


def test_actions_can_be_features(path):
    settings = CHOOSING | {"questions": [{"name": "echo", "signal": "motor", "gamma": 0}]}
    settings["behaviour"] = {"use": "hil.choosing:RandomChoices", "keep": 0.95}
    errors = [
        hil.run(path, duration="2 min", overrides=settings | {"features": [{"channels": name}]})
        for name in ("action.drive", "DRIVE", "motor", "flat")
    ]
    by_action, by_bare_name, by_its_echo, blind = (e.metrics["nmsre.echo"] for e in errors)
    assert by_action == by_bare_name == by_its_echo < blind


def test_a_projects_own_learner_py_can_be_named(path, monkeypatch):
    (path.parent / "learner.py").write_text(PERSISTENCE)
    path.write_text(path.read_text().replace("step_size = 0.3", 'use = "learner:Mine"'))
    monkeypatch.chdir(path.parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(toy.__file__).parents[1]))
    assert 0.3 < hil.run(path, duration="30 s").metrics["nmsre.soon"] < 5

    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)

    assert python("-m", "pytest", "--hil-duration=30s").returncode == 0
    Path("script.py").write_text("import hil\nhil.run('toy.scenario.toml')")
    last_line = python("script.py").stderr.splitlines()[-1]
    assert "learner.py hides nexting-hil's own package 'learner'" in last_line


def test_the_example_network_passes_stall_only_if_it_learns():
    scenario = EXAMPLE / "network.scenario.toml"
    result = hil.run(scenario, seed=101)
    assert result.passed, [str(budget) for budget in result.budgets]
    assert not hil.run(scenario, seed=101, overrides={"learner.step_size": 0}).passed


SHAPES = """
import numpy as np
class Plain:
    def __init__(self, setup, questions): self.weights = np.ones(len(questions))
    def step(self, tick, signals, learn=True): return signals * self.weights
    def reset(self): ...
class Column(Plain):
    def step(self, tick, signals, learn=True): return signals[:, None]
class Row(Plain):
    def step(self, tick, signals, learn=True): return [signals.tolist()]
class Number(Plain):
    def step(self, tick, signals, learn=True): return signals[0]
class Silent(Plain):
    def step(self, tick, signals, learn=True): ...
class NoFlag(Plain):
    def step(self, tick, signals): ...
class Sound(Plain):
    n_features = n_active = None
    def diverged(self): return False
class Unsound(Plain):
    diverged = [False, True]
class OwnSuffix(Plain):
    reads = "WAVE"
    def save(self, path): np.save(f"{path}.npy", self.weights * 2)
    def load(self, path): self.weights = np.load(f"{path}.npy")
class Acting(OwnSuffix):
    def step(self, tick, signals, learn=True): return np.full(len(signals), tick.action[0])
class NumPySuffix(OwnSuffix):
    reads = ("Action.Drive", "wave", "time")
    def load(self, path): self.weights = np.load(path)
class Folder(Plain):
    def save(self, path):
        (path / "empty").mkdir(parents=True)
        np.save(path / "weights", self.weights * 2)
    def load(self, path):
        (path / "empty").rmdir()
        self.weights = np.load(path / "weights.npy")
"""


@pytest.fixture
def shaped(path):
    path.with_name("shapes.py").write_text(SHAPES)
    return lambda name, out=None, **settings: hil.run(
        path, duration="12 s", overrides={"learner.use": f"shapes:{name}"} | settings, out=out
    )


def test_a_loaded_learner_gets_an_action_that_its_reads_leave_out(shaped, tmp_path):
    shaped("Acting", tmp_path / "run", **{"learner.save": True})
    kind = runpy.run_path(str(tmp_path / "shapes.py"))["Acting"]
    model = hil.load_learner(tmp_path / "run", use=kind)
    assert model.step({"wave": 1, "action.drive": 0.25}, learn=False) == {"soon": 0.25}
    assert np.isnan(model.step({"wave": 1}, learn=False)["soon"])


def test_an_answer_may_be_a_column_a_row_or_a_lone_number(shaped):
    one = {"questions": [{"name": "soon", "signal": "wave", "gamma": 0.8}]}
    results = [shaped("Plain"), shaped("Column"), shaped("Row"), shaped("Number", **one)]
    assert len({each.metrics["nmsre.soon"] for each in results}) == 1
    assert "gave None" in shaped("Silent", **one).error


def test_a_step_that_cannot_be_called_is_refused_before_the_run(shaped):
    with pytest.raises(hil.InputError, match="must take `tick`, `signals` and `learn`"):
        shaped("NoFlag")


@pytest.mark.parametrize(("name", "count"), [("Sound", 0), ("Unsound", 7)])
def test_optional_attributes_of_another_shape_do_not_lose_the_verdict(shaped, name, count):
    assert shaped(name).metrics["questions.diverged"] == count


@pytest.mark.parametrize(("name", "needs"), [("OwnSuffix", 1), ("NumPySuffix", 2), ("Folder", 5)])
def test_load_finds_what_save_wrote(shaped, tmp_path, name, needs):
    shaped(name, tmp_path / "out", **{"learner.save": True})
    model = hil.load_learner(tmp_path / "out", references.resolve(f"shapes:{name}", [tmp_path]))
    assert len(model.channels) == needs
    assert model.step(dict.fromkeys(model.channels, 3), learn=False) == {"soon": 6}


def test_an_option_keeps_its_value_and_the_last_word_counts(path):
    first = {"learner.use": "probe:Probe", "learner.clip": np.inf, "learner.gain": 1}
    again = hil.load(hil.load(path, first), {"learner.Gain": 2})
    for scenario in (again, hil.load(path, first | {"learner.options.gain": 2})):
        assert scenario.learner.options == {"clip": np.inf, "gain": 2}
