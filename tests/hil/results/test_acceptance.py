"""What an acceptance run shows while it goes, and what it leaves to hand over."""

import fcntl
import io
import json
import os
import re
import shutil
import struct
import subprocess
import termios
from pathlib import Path

import pytest

import hil
from hil.results import screen
from hil.results.report import write_overview
from support import toy

FORMAT_1 = Path(__file__).parents[2] / "format-1"
NOISE = '[[events]]\ndo = "noisy"\ntarget = "wave"\nat = "1.2 s"\nduration = "0.5 s"\n'
LOADED = {"budgets.health.ticks": False}  # a busy machine drops ticks


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "lab.toml").write_text('Notes = "new <gears> on the left"\n[toy]\n')
    return tmp_path / "lab.toml"


def test_a_result_says_what_was_tested_and_a_replay_keeps_it(tmp_path, lab):
    path = toy.write(tmp_path)
    git = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    assert hil.run(path, duration="1 s").tested.commit is None
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    tested = hil.run(path, bench=lab, duration="0.5 s", out=tmp_path / "run").tested
    assert (tested.robot, tested.device, tested.commit, tested.dirty) == (
        "toy",
        "hardware",
        commit,
        False,
    )
    assert tested.learner == "td, step_size = 0.3, lam = 0.9"
    assert "new &lt;gears&gt; on the left" in (tmp_path / "run" / "report.html").read_text()
    again = hil.replay(tmp_path / "run", scenario=path).tested
    assert (again.device, again.replayed, again.notes) == ("hardware", True, tested.notes)
    assert again.dirty is False  # a run's own files are no change
    (tmp_path / "helper.py").touch()
    simulated = hil.run(path, duration="1 s").tested
    assert (simulated.device, simulated.dirty) == ("simulator", True)


def test_a_result_names_each_servo_and_knows_an_emulator():
    tested = hil.run("arm-stall", bench="emulated", duration="0.3 s").tested
    assert tested.device == "emulator"
    assert [(part.name, part.model) for part in tested.hardware][1] == ("elbow", "AX-12A")
    assert all(part.firmware for part in tested.hardware)


def test_the_page_of_a_folder_has_failures_first_and_links_to_each_run(tmp_path):
    path, day = toy.write(tmp_path, '[budgets]\n"nmsre.soon" = { max = 0.9 }'), tmp_path / "day"
    hil.run(path, duration="1 min", out=day / "a good#one")
    settings = {"learner.learning": False, "name": "<b>off"}
    hil.run(path, duration="1 min", overrides=settings, out=day / "deeper" / "b")
    shutil.copytree(FORMAT_1 / "td", day / "old")
    shutil.copytree(FORMAT_1 / "campaign", day / "campaign")
    (day / "killed").mkdir()
    shutil.copy(day / "old" / "run.mcap", day / "killed")
    page = write_overview(day).read_text()
    assert re.findall(r'<li data-status="(\w+)"', page) == ["error", "fail", "pass", "pass", "pass"]
    links = re.findall(r'href="(.*?)"', page)
    assert links == ["./deeper/b/report.html", "./a%20good%23one/report.html"]
    assert all(text in page for text in ("&lt;b&gt;off", "nmsre.soon is", "toy (simulator)"))
    assert write_overview(day).read_text() == page
    (day / "index.html").write_text("mine")
    for folder, said in ((day, "not overwritten"), (day / "none", "no run")):
        with pytest.raises(hil.InputError, match=said):
            write_overview(folder)


def test_the_page_of_a_folder_owns_up_to_a_broken_learner_and_a_check_that_was_off(tmp_path):
    settings = {"learner.broken": "persistence", "budgets.health.link": False}
    hil.run(toy.write(tmp_path), duration="5 s", overrides=settings, out=tmp_path / "day" / "one")
    page = write_overview(tmp_path / "day").read_text()
    assert "broken on purpose: persistence" in page
    assert "not checked: health.link" in page


def test_the_page_of_a_folder_counts_what_every_command_leaves(tmp_path):
    path, day = toy.write(tmp_path), tmp_path / "day"
    runs = [hil.run(path, duration="5 s", seed=n, out=day / str(n)) for n in (0, 1)]
    hil.compare(day / "0", day / "1", out=day / "unjudged")

    def verdicts():
        return re.findall(r'data-status="(\w+)">', write_overview(day).read_text())

    assert verdicts() == ["pass", "pass", "pass", "done"]  # the page's own comes first
    hil.compare(day / "0", day / "1", limits={"timing.*": 0}, out=day / "compared")
    assert verdicts()[:3] == ["fail", "fail", "pass"]
    check = {"verdict": "fail", "problems": ["Not steady"], "result": runs[0].model_dump()}
    for file, text in (("budgets.json", json.dumps(check)), ("runs.jsonl", ""), ("fit.json", "{")):
        (day / file[:3]).mkdir()
        (day / file[:3] / file).write_text(text)
    assert verdicts()[:6] == ["fail", "error", "error", "fail", "fail", "pass"]
    assert "Not steady" in (day / "index.html").read_text()


def test_without_a_terminal_the_live_view_is_plain_lines(tmp_path, lab):
    stream = io.StringIO()
    hil.run(toy.write(tmp_path, NOISE), bench=lab, duration="2.5 s", overrides=LOADED, live=stream)
    lines = stream.getvalue().splitlines()
    assert 2 <= len(lines) <= 4
    assert all("deadlines missed" in line and "\x1b" not in line for line in lines)
    assert "next: noisy" in lines[0]


def test_in_a_terminal_it_keeps_to_the_foot_and_gives_the_terminal_back(tmp_path, lab, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(screen, "REFRESH_S", 0.5)  # nobody reads the terminal until the end
    reading, writing = os.openpty()
    fcntl.ioctl(writing, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with open(reading, "rb", buffering=0) as terminal, open(writing, "w", encoding="utf-8") as live:  # noqa: PTH123
        hil.run(toy.write(tmp_path, NOISE), bench=lab, duration="2 s", overrides=LOADED, live=live)
        os.set_blocking(reading, False)
        shown = terminal.read().decode()
    top = int(re.search(r"\x1b\[1;(\d+)r", shown)[1])
    rows = {int(row) for row in re.findall(r"\x1b\[(\d+);1H", shown)}
    assert rows == set(range(top + 1, 25))
    assert all(word in shown for word in ("soon", "alarm", "link", "deadlines", "noisy"))
    assert shown.endswith("\x1b[r\x1b8\x1b[J")
