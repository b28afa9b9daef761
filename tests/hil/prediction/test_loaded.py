"""A learner after its test, and checkpoints of every format."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import hil
import learner
from hil.recording import reader
from hil.scenario import references
from support import toy

ROOT = Path(__file__).parents[3]
FORMAT_1 = ROOT / "tests" / "format-1"
NETWORK = ROOT / "examples" / "own_learner"
GENERAL = {
    "behaviour": {"use": "hil.choosing:RandomChoices", "learn": "4 s", "test": "1.2 s"},
    "choices.actions": {"up": [1], "down": [0]},
    "policies.follow": {"up": "wave > 0", "down": "wave <= 0"},
    "signals.size": {"value": "abs(wave)", "range": [0, 10]},
    "features": [{"channels": ["size", "action.drive"], "joint": "slope"}],
    "questions": [
        {"name": "soon", "signal": "motor", "gamma": 0.5, "policy": "follow"},
        {
            "name": "then",
            "outcome": "slope",
            "continuation": "size < 7",
            "policy": "up",
            "gamma": 1,
        },
    ],
    "learner.pause_when": "testing",
    "learner.lam": 0.2,
}
KINDS = {
    "td": {},
    "adaptive": {"learner.method": "adaptive"},
    "bits": {"questions.1.feature_bits": 20},
    "tdrc": GENERAL | {"learner.method": "tdrc"},
    "gq": GENERAL | {"learner.method": "gq"},
    "network": {"learner.use": "network:Network"},
}


def fed(model, run, learn):
    """Give the model's predictions for a recording's readings, and those that were recorded."""
    columns = reader.read(run).log.columns
    needed = model.channels_to_learn if learn else model.channels
    rows = [
        np.append(0.0, columns[name][:-1]) if name.startswith("action.") else columns[name]
        for name in needed
    ]
    made = [model.step(dict(zip(needed, row, strict=True)), learn) for row in np.transpose(rows)]
    own = {name: [each[name] for each in made] for name in made[0]}
    return own, {name: columns[f"prediction.{name}"].tolist() for name in own}


@pytest.fixture
def trained(tmp_path):
    def train(**settings):
        shutil.copy(NETWORK / "network.py", tmp_path)
        settings |= {"duration": "40 s", "learner.save": True}
        hil.run(toy.write(tmp_path), seed=3, overrides=settings, out=tmp_path / "trained")
        return tmp_path / "trained"

    return train


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_the_predictions_of_a_run_exactly(trained, tmp_path, kind, learn):
    folder, path = trained(**KINDS[kind]), tmp_path / "toy.scenario.toml"
    again = {"learner.load": str(folder), "learner.learning": learn, "duration": "40 s"}
    hil.run(path, seed=4, overrides=KINDS[kind] | again, out=tmp_path / "again")
    use = references.resolve("network:Network", [tmp_path]) if kind == "network" else None
    alone = shutil.move(folder / "learner.ckpt", tmp_path / "alone.ckpt")
    path.unlink()
    own, recorded = fed(hil.load_learner(alone, use), tmp_path / "again", learn)
    assert own == recorded
    assert all(np.ptp(values) > 0.1 for values in own.values())


def test_it_needs_only_the_channels_that_it_uses(trained):
    model = hil.load_learner(trained())
    assert (model.channels, model.channels_to_learn) == (
        ("wave", "slope"),
        ("wave", "slope", "flat"),
    )
    first = model.step({"WAVE": 3, "slope": 7.0, "other": "text"}, learn=False)
    assert first == model.step({"wave": 3, "slope": 7.0, "flat": 0.5}, learn=False)
    for readings, learn, said in (
        ({"wave": 3}, False, "lack slope, which the learner uses"),
        ({"wave": 3, "slope": 7}, True, "lack flat, which learning needs"),
        ({"wave": "high", "slope": 7, "flat": 0}, True, "to a number"),
        ([3, 7, 0], True, "to a number"),
    ):
        with pytest.raises(hil.InputError, match=said):
            model.step(readings, learn)


def test_what_it_goes_on_to_learn_can_be_saved(trained, tmp_path):
    model, readings = hil.load_learner(trained()), {"wave": 9, "slope": 0, "flat": 0.5}
    before = model.step(readings)["soon"]
    after = [model.step(readings)["soon"] for _ in range(300)][-1]
    assert before < 40
    assert after == pytest.approx(45, abs=0.1)
    model.save(tmp_path / "more.ckpt")
    assert hil.load_learner(tmp_path / "more.ckpt").step(readings)["soon"] == pytest.approx(after)


def test_a_checkpoint_chooses_no_code(trained, tmp_path):
    folder = trained(**KINDS["network"])
    with pytest.raises(hil.InputError, match=r"'network:Network'.*use=Class"):
        hil.load_learner(folder)
    with zipfile.ZipFile(folder / "learner.ckpt") as archive:
        header = json.loads(archive.read("learner.json"))
    for key, value in (("features", "network:Network"), ("learner", {"method": "network:Network"})):
        changed = header | {"scenario": header["scenario"] | {"learner": {}, key: value}}
        with zipfile.ZipFile(tmp_path / "forged", "w") as archive:
            archive.writestr("learner.json", json.dumps(changed))
        with pytest.raises(hil.InputError, match="names code"):
            hil.load_learner(tmp_path / "forged")


def test_a_damaged_checkpoint_is_refused(trained):
    path = trained() / "learner.ckpt"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    for damaged in (data, data[:100], b""):
        path.write_bytes(damaged)
        with pytest.raises(hil.InputError, match="damaged"):
            hil.load_learner(path)


def test_horde_load_names_the_right_way_to_open_a_runs_checkpoint(trained):
    with pytest.raises(learner.LearnerError, match=r"hil\.load_learner"):
        learner.Horde.load(trained() / "learner.ckpt")


def test_a_checkpoint_fits_the_recording_of_the_run_that_saved_it(trained, tmp_path):
    folder = trained()
    settings = {"learner.load": str(folder), "duration": "40 s"}
    result = hil.run(tmp_path / "toy.scenario.toml", bench=folder / "run.mcap", overrides=settings)
    assert result.metrics["nmsre.soon"] < 0.1


def test_format_1_predicts_as_it_did(tmp_path):
    own, recorded = fed(hil.load_learner(FORMAT_1 / "td"), FORMAT_1 / "td-frozen", learn=False)
    assert own == recorded
    frozen = {"learner.load": str(FORMAT_1 / "td"), "learner.learning": False, "seed": 1}
    bench, scenario = FORMAT_1 / "td-frozen", FORMAT_1 / "small.toml"
    result = hil.run(scenario, bench=bench, overrides=frozen, out=tmp_path / "converted")
    then = json.loads((bench / "result.json").read_text())
    assert result.metrics["nmsre.front"] == then["metrics"]["nmsre.front"]
    assert fed(hil.load_learner(tmp_path / "converted"), bench, learn=False)[0] == recorded
    with pytest.raises(hil.InputError, match="To convert it"):
        hil.load_learner(shutil.copy(FORMAT_1 / "td" / "learner.ckpt", tmp_path))


def test_the_adaptive_method_needs_its_signals_to_predict(trained, tmp_path):
    settings = {"learner.method": "adaptive", "features": [{"channels": "slope"}]}
    folder = trained(**settings)
    settings |= {"learner.load": str(folder), "learner.learning": False, "duration": "10 s"}
    hil.run(tmp_path / "toy.scenario.toml", overrides=settings, out=tmp_path / "again")
    model = hil.load_learner(folder)
    own, recorded = fed(model, tmp_path / "again", learn=False)
    assert own == recorded
    model.save(tmp_path / "again")
    assert hil.load_learner(tmp_path / "again").channels == ("wave", "slope", "flat")


def test_a_newcomers_mistakes_are_told_the_fix(trained, tmp_path):
    run = trained(**KINDS["network"])
    with pytest.raises(hil.InputError, match="the class itself"):
        hil.load_learner(run, use="network:Network")
    with pytest.raises(hil.InputError, match="got list"):
        hil.load_learner(run, references.resolve("network:Network", [tmp_path])).step([0.0])
    shutil.copytree(run, tmp_path / "set" / "seed-3")
    with pytest.raises(hil.InputError, match=r"over seeds; name one, such as .*seed-3"):
        hil.load_learner(tmp_path / "set")


@pytest.mark.parametrize("lost", [None, np.nan, np.inf])
def test_a_reading_that_is_no_number_repeats_the_last_good_one(trained, lost):
    folder, good = trained(), {"wave": 3, "slope": 7.0, "flat": 0.5}
    model, twin = hil.load_learner(folder), hil.load_learner(folder)
    with pytest.raises(hil.InputError, match="uses wave, and no reading so far"):
        model.step(good | {"wave": lost})
    for readings, stale in ((good, ()), (good | {"wave": lost}, ("wave",)), (good, ())):
        assert model.step(readings) == twin.step(good)
        assert model.stale == stale
    held = [model.step(dict.fromkeys(good, lost)) for _ in range(20)]
    assert held[0] == pytest.approx(held[-1], rel=1e-5)  # nothing is learned from a silent robot


def test_a_learner_of_a_table_needs_only_the_columns(tmp_path):
    times = np.arange(200) / 10 + 5 * (np.arange(200) > 120)
    rows = np.column_stack([times, np.sin(times), np.cos(3 * times)])
    np.savetxt(table := tmp_path / "log.csv", rows, delimiter=",", header="time,a,b c", comments="")
    settings = {"learner.method": "td", "gamma": 0.8}
    hil.learn(table, overrides=settings | {"learner.save": True}, out=tmp_path / "first")
    settings["learner.load"] = str(tmp_path / "first")
    hil.learn(table, overrides=settings, out=tmp_path / "again")
    model, made = hil.load_learner(tmp_path / "first"), []
    assert model.channels == model.channels_to_learn == ("a", "b c")
    for number, (_, a, b) in enumerate(rows):
        if number == 121:
            model.reset()
        made.append(model.step({"a": a, "b c": b})["a.gamma_0.8"])
    recorded = reader.read(tmp_path / "again").log.columns["prediction.a.gamma_0.8"]
    assert made == pytest.approx(recorded, rel=1e-4, abs=1e-4)
