import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hil
from hil.driver import Channel
from hil.recording.log import Log
from hil.robot import Robot
from hil.tools import cli
from hil.tools.compare.comparison import Comparison
from hil.tools.compare.gaps import channel_gaps
from support import toy


def log_of(values, rate_hz=10.0):
    robot, count = Robot("one", (Channel("x", "", -1, 1),), ()), len(values)
    flags = np.zeros((count, 1), bool)
    return Log(
        name="log",
        robot=robot,
        rate_hz=rate_hz,
        slots=np.arange(count),
        values=values[:, None],
        stale=flags,
        actions=np.empty((count, 0)),
    )


def test_the_gaps_have_their_stated_units():
    noise = np.random.default_rng(0).normal(size=20_000)
    (shifted,) = channel_gaps(log_of(noise), log_of(noise + 0.5))
    assert shifted.distribution == pytest.approx(0.5, rel=0.02)
    assert shifted.spectrum == pytest.approx(0, abs=1e-6)
    (doubled,) = channel_gaps(log_of(noise), log_of(2 * noise))
    assert doubled.spectrum == pytest.approx(20 * math.log10(2), rel=0.01)
    (ordered,) = channel_gaps(log_of(noise), log_of(np.sort(noise)))
    assert (ordered.distribution, ordered.spectrum > 20) == (0, True)


def test_runs_at_different_rates_are_compared_in_hertz():
    def wave(rate_hz):
        return log_of(np.sin(2 * np.pi * 0.73 * np.arange(0, 600, 1 / rate_hz)), rate_hz)

    assert channel_gaps(wave(10), wave(50))[0].spectrum < 0.5
    assert channel_gaps(wave(10), replace(wave(10), rate_hz=50))[0].spectrum > 10


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    changes = {"a": {}, "b": {"seed": 1}, "c": {"behaviour.drive": 0.9, "world.period_s": 0.71}}
    for name, settings in changes.items():
        hil.run(toy.write(folder), duration="2 min", overrides=settings, out=folder / name)
    return folder


def test_limits_hold_for_another_seed_and_fail_for_another_robot(runs, tmp_path):
    limits = {"distribution.*": 0.1, "spectrum.*": "3 dB", "timing.*": 1e6}
    assert hil.compare(runs / "a", runs / "b", limits=limits).verdict == "pass"
    found = hil.compare(runs / "a", runs / "c" / "run.mcap", limits=limits, out=tmp_path)
    failed = {limit.name for limit in found.limits if limit.status == "fail"}
    assert {"distribution.motor", "spectrum.wave"} <= failed
    assert "distribution.wave" not in failed
    assert found.exhibits[0].rows[0][0] == "motor"
    assert json.loads((tmp_path / "comparison.json").read_text())["verdict"] == "fail"
    assert "motor: distribution" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "limit", ["change.nmsre.median=1%", "timing.compute.p50=0.001", "spectrum.wave=3"]
)
def test_the_command_exits_1_on_each_kind_of_limit(runs, tmp_path, limit):
    arguments = ["compare", str(runs / "a"), str(runs / "c"), "--out", str(tmp_path)]
    done = CliRunner().invoke(cli.app, [*arguments, "--limit", limit])
    assert (done.exit_code, "FAIL 0 of 1 limits held" in done.output) == (1, True)


def test_a_limit_on_a_change_passes_an_improvement(runs, tmp_path):
    slow = {"learner.step_size": 0.02}
    hil.run(toy.write(tmp_path), duration="2 min", overrides=slow, out=tmp_path / "slow")
    limits = {"change.nmsre.soon": "10 %"}
    assert hil.compare(runs / "a", tmp_path / "slow", limits=limits).verdict == "fail"
    assert hil.compare(tmp_path / "slow", runs / "a", limits=limits).verdict == "pass"


def test_a_comparison_of_format_1_still_opens_and_is_made_again_with_the_same_gaps():
    folder = Path(__file__).parents[2] / "format-1"
    stored = Comparison.model_validate_json((folder / "comparison/comparison.json").read_bytes())
    again = hil.compare(folder / "td", folder / "adaptive")
    assert {name: again.gaps[name] for name in stored.gaps} == pytest.approx(stored.gaps)


def test_a_limit_on_nothing_is_refused(runs):
    with pytest.raises(hil.InputError, match=r"did you mean 'spectrum\.wave'"):
        hil.compare(runs / "a", runs / "b", limits={"spectrum.wav": 1})


def test_a_metric_that_one_run_lacks_fails_its_limit(runs, tmp_path):
    hil.run(toy.write(tmp_path), duration="1 s", out=tmp_path / "short")
    found = hil.compare(runs / "a", tmp_path / "short", limits={"change.nmsre.soon": "100 %"})
    assert (found.verdict, found.limits[0].reason) == ("fail", "not measured in both")


def test_a_less_accurate_learner_is_not_credited_with_a_quicker_recovery(tmp_path):
    path = toy.write(tmp_path, '[[events]]\ndo = "muffle"\nat = "150 s"\nseverity = 0.7\n')
    good, coarse = (
        hil.run(path, overrides=settings, out=tmp_path / name).metrics
        for name, settings in (("good", {}), ("coarse", {"features.0.bins": 2}))
    )
    assert coarse["error.before.muffle"] > 1.5 * good["error.before.muffle"]
    assert coarse["recovery.muffle"] < good["recovery.muffle"]
    limits = {"change.recovery.*": "10%"}
    found = hil.compare(tmp_path / "coarse", tmp_path / "good", limits=limits)
    assert found.verdict == "pass"
    assert "best constant: recovery.muffle" in "".join(found.notes)
    assert not any("level." in name for name in found.gaps)
