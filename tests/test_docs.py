"""Runs the manual: every fenced block of a page, in order, in one empty folder.

- A block that starts with a comment holding only a file name is saved as that file.
- `python` is run. `sh` is run line by line; a line exits 0, or N if it ends in `# exit N`.
- `sh slow` runs from the checkout under the slow marker.
- `sh figures` remakes a table from many long runs, so its `hil` options are only parsed.
- `sh hardware` needs a robot or a display, so its `hil` options are only parsed.
- `sh setup` installs or tests the project itself; test_install.py runs those.
"""

import inspect
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main

import hil
from hil.tools import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")
KINDS = {
    "python",
    "toml",
    "text",
    "json",
    "yaml",
    "csv",
    "sh",
    "sh slow",
    "sh figures",
    "sh hardware",
    "sh setup",
}


def named(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    return FENCE.findall(page.read_text())


def commands(body):
    lines = body.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def run(command, folder, script=None):
    expected = re.search(r"# exit (\d+)", command)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-c", command],
        input=script or "",
        cwd=folder,
        env=environment,
        text=True,
        capture_output=True,
    )
    told = f"{script or command}\n{ran.stdout[-3000:]}\n{ran.stderr[-3000:]}"
    assert ran.returncode == (int(expected[1]) if expected else 0), told


def parse(command):
    program, *arguments = shlex.split(command, comments=True)
    if program == "hil":
        name, *options = arguments
        typer.main.get_command(cli.app).commands[name].make_context(name, options)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_examples_run(page, tmp_path):
    for kind, body in blocks(page):
        assert kind in KINDS
        if kind == "toml":
            tomllib.loads(body)
        if name := FILE_NAME.match(body):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(body[name.end() :])
        elif kind == "python":
            run("python -", tmp_path, body)
        elif kind.startswith("sh"):
            for command in commands(body):
                run(command, tmp_path) if kind == "sh" else parse(command)


SLOW = sorted(
    {
        c
        for page in PAGES
        for kind, body in blocks(page)
        if kind == "sh slow"
        for c in commands(body)
    }
)


@pytest.mark.slow
@pytest.mark.parametrize("command", SLOW)
def test_long_command_runs(command, tmp_path):
    if "../shared" in command and not (ROOT.parent / "shared").exists():
        pytest.skip("needs outside data from ../shared")
    command = command.replace(" runs/", f" {tmp_path}/")  # hil overwrites no earlier output
    # The slow tests that a page names are run in their own right, so only collect them here.
    only_collect = re.search(r"(pytest|ci/test)\b.*-m slow", command)
    run(command.replace("-m slow", "-m slow --collect-only") if only_collect else command, ROOT)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [named(page) for page in PAGES[1:] if f"({named(page)})" not in readme] == []


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in hil.__all__ if not re.search(rf"`{name}[`(]", page)] == []
    for function in filter(inspect.isfunction, (getattr(hil, name) for name in hil.__all__)):
        listed = re.search(rf"`{function.__name__}\((.*?)\)`", page)[1]
        assert re.findall(r"\w+", listed) == list(inspect.signature(function).parameters)


@pytest.mark.slow
def test_the_workflow_fails_a_pull_request_that_learns_worse_and_passes_one_that_does_not(tmp_path):
    workflow = (ROOT / "docs" / "ci.md").read_text()
    on_main, on_change = re.findall(r"\.venv/bin/(pytest -m scenario .*)", workflow)
    changes = {"main": "", "harmless": "world.mass = 1.001", "worse": "learner.step_size = 0.02"}
    for branch, change in changes.items():
        (tmp_path / branch).mkdir()
        (tmp_path / branch / "brake.scenario.toml").write_text(
            f'extends = "lekiwi-stall"\nbudgets."tick.compute.p99" = false\n{change}\n'
        )
    run(on_main, tmp_path / "main")
    run(on_change, tmp_path / "harmless")
    run(f"{on_change} -k baseline  # exit 1", tmp_path / "worse")
