import json
import subprocess
import sys

import pytest

from hil.tools import cli
from support import toy


@pytest.fixture
def hil_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy.write(tmp_path, '[budgets]\n"nmsre.soon" = { max = 0.5 }\n')

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hil", *arguments])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        ("list", 0, "nexting"),
        ("run toy.scenario.toml", 0, "at most 0.5"),
        ("run toy --set learner.learning=false", 1, "FAIL toy on sim"),
        ("run toy --set Learner.Step_Size=0", 1, "FAIL toy on sim"),
        ("run toy --set learner.lamb=0", 2, "did you mean 'lam'"),
        ("run toy --set nonsense", 2, "key=value"),
        ("run toy --duration 30", 2, "no unit"),
        ("run toy --seed -1", 2, "seed"),
        ("run toy --bench emulatd", 2, "did you mean 'emulated'"),
        ("run toy --bench lab.toml", 2, "no such bench file"),
        ("run toy --set world.fail_at=1", 2, "did you mean 'fail_at_s'"),
        ("run toy --set world.fail_at_s=1", 3, "the toy is unplugged"),
    ],
)
def test_exit_status_and_message(hil_command, arguments, status, shown):
    code, output = hil_command(*arguments.split())
    assert (code, shown in output, "Traceback" in output) == (status, True, False), output


def test_a_crash_does_not_pass_for_a_failed_budget(hil_command, monkeypatch):
    monkeypatch.setattr("hil.scenario.catalog.descriptions", None)
    code, output = hil_command("list")
    assert (code, "TypeError" in output) == (3, True)


def test_each_run_gets_a_folder_of_its_own(hil_command, tmp_path):
    for seed in "12":
        hil_command("run", "toy", "--seed", seed, "--duration", "20s")
    results = [json.loads(path.read_text()) for path in tmp_path.glob("runs/*/result.json")]
    assert sorted(result["seed"] for result in results) == [1, 2]


def test_reading_results_loads_no_compiler():
    script = (
        "import sys, hil.tools.compare.comparing, hil.results.report, hil.recording.reader;"
        "print(*{'numba', 'scipy', 'pybullet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_listing_and_the_plugin_import_nothing_heavy():
    script = (
        "import sys, hil.tools.cli, hil.plugin, hil.scenario.catalog, hil.results.console;"
        "print(*{'numpy', 'numba', 'pydantic', 'pybullet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
