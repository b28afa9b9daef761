"""Under pytest, a scenario that has been renamed is held to the baseline of its old name."""

import contextlib
import shutil

import pytest

import hil
from support import toy

BUDGET = '[budgets]\n"nmsre.soon" = { max = 5 }\n'
WORSE = ["--hil-duration=30s", "--hil-set=learner.step_size=0.1", "-kregressions"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("main")):
        path = toy.write(folder, BUDGET, name="old")
        return hil.run(path, seeds="10-15", duration="30 s", jobs=1, out=folder / "out").folder


@pytest.fixture
def gate(made, pytester):
    shutil.copytree(made, pytester.path / "before" / "first")
    return lambda *more: pytester.runpytest(*WORSE, "--hil-baseline=before", *more)


@pytest.mark.parametrize("named", [[], ["new.scenario.toml"]], ids=["collected", "named"])
def test_a_renamed_file_is_gated(gate, pytester, named):
    toy.write(pytester.path, BUDGET, name="new")
    done = gate(*named)
    done.assert_outcomes(failed=1)
    done.stdout.fnmatch_lines(["*The baseline is that of old, taken to be its old name.*"])


def test_a_file_with_another_name_inside_is_gated(gate, pytester):
    toy.write(pytester.path, BUDGET, name="old")
    gate("--hil-set=name=new").assert_outcomes(failed=1)


def test_a_scenario_that_the_job_leaves_out_is_not_gone(gate, pytester):
    for name in ("old", "new"):
        toy.write(pytester.path, BUDGET, name=name)
    gate("--ignore=old.scenario.toml").assert_outcomes(skipped=1)


def test_another_behaviour_is_new_and_the_unused_baseline_is_named(gate, pytester):
    toy.write(pytester.path, BUDGET, name="new")
    done = gate("--hil-set=behaviour=support.planted:Brittle", "-rs")
    done.assert_outcomes(skipped=1)
    done.stdout.fnmatch_lines(["*no baseline of new; it is unlike old, which the project no*"])


def test_two_that_could_be_the_old_one_are_an_error(gate, pytester):
    for name in ("new", "twin"):
        toy.write(pytester.path, BUDGET, name=name)
    done = gate()
    done.assert_outcomes(errors=2)
    done.stdout.fnmatch_lines(["*New names: new, twin. Old names: old.*"])


def test_two_baselines_of_the_old_name_are_an_error(gate, pytester, made):
    toy.write(pytester.path, BUDGET, name="new")
    shutil.copytree(made, pytester.path / "before" / "second")
    done = gate()
    done.assert_outcomes(errors=1)
    done.stdout.fnmatch_lines(["*holds 2 baselines*"])
