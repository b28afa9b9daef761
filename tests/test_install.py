"""The README's commands on a fresh clone, and the package installed outside the checkout."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    ran = subprocess.run([str(part) for part in command], cwd=cwd, text=True, capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_the_readmes_commands_and_ci_pass_in_a_fresh_clone_with_no_outside_data(tmp_path):
    run("git", "clone", ROOT, "clone", cwd=tmp_path)
    commands = (ROOT / "README.md").read_text().split("```sh setup\n")[1].split("```")[0]
    first, second = commands.splitlines()
    assert "PASS" in run("bash", "-c", first, cwd=tmp_path / "clone")
    assert second.split()[0] in (ROOT / ".ci" / "run").read_text().splitlines()
    assert " passed" in run(".ci/run", cwd=tmp_path / "clone")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_beside_a_scenarios_folder(tmp_path, source):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv" / "bin"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(programs / "pip", "install", package, cwd=tmp_path)
    own = tmp_path / "project" / "scenarios"
    own.mkdir(parents=True)
    (own / "own.scenario.toml").write_text('extends = "nexting"\n')
    for name in ("arm-stall", "lekiwi-stall", "so-101-jam"):  # each has files of its own
        assert "PASS" in run(programs / "hil", "run", name, cwd=own.parent)
    assert " passed" in run(programs / "python", "-m", "pytest", cwd=own.parent)


def test_the_lowest_versions_that_we_allow_work(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # PyBullet's lowest is conda-forge's build, which pip cannot fetch.
    pins = [each.replace(">=", "==") for each in project["dependencies"] if "pybullet" not in each]
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv" / "bin"
    run(programs / "pip", "install", ROOT, "hypothesis", "mcap-ros2-support", *pins, cwd=tmp_path)
    assert "SCENARIO" in run(programs / "hil", "run", "--help", cwd=tmp_path)
    assert "PASS" in run(programs / "hil", "run", "stall", cwd=tmp_path)
    for part in ("tests", "examples", "pyproject.toml"):
        run("cp", "-r", ROOT / part, tmp_path, cwd=tmp_path)
    folders = (f"tests/hil/{name}" for name in ("plugin", "prediction", "recording", "tables"))
    more = ("tests/hil/tools/test_cli.py", "tests/hil/tools/test_learn.py")
    run(
        programs / "pytest",
        "-n2",
        *filter(lambda f: (ROOT / f).exists(), folders),
        *more,
        cwd=tmp_path,
    )
