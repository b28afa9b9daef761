"""How soon the command line answers, and what the plugin costs a project with no scenario."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ci.benchmarks.figure import Figure

PROGRAMS = Path(sys.executable).parent
FIRST_TICK = """
import os, hil.tools.cli, hil.recording.journal
hil.recording.journal.Journal.add = lambda *_: os._exit(0)
hil.tools.cli.main()
"""


def compile_sources() -> None:
    """Give our modules the bytecode that pip does, even where Python is told to write none."""
    for package in ("hil", "learner", "scenarios", "sim_models"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)


def wall_s(*command: str | Path, cwd: str, **environment: str) -> float:
    """Time a command whose budgets may fail, as they do in a short run."""
    began = time.perf_counter()
    ran = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True)
    if ran.returncode not in (0, 1) or b"Traceback" in ran.stderr:
        raise RuntimeError((ran.stdout + ran.stderr).decode())
    return time.perf_counter() - began


def measure() -> Iterator[Figure]:
    compile_sources()
    with tempfile.TemporaryDirectory() as folder:
        for argument in ("--help", "list"):
            times_s = [wall_s(PROGRAMS / "hil", argument, cwd=folder) for _ in range(7)]
            yield Figure(f"hil {argument}", statistics.median(times_s), "s", at_most=0.3)

        Path(folder, "test_nothing.py").write_text("def test_sum(): assert 1 + 1 == 2")
        pytest = PROGRAMS / "pytest"
        pairs = [
            (wall_s(pytest, cwd=folder), wall_s(pytest, "-p", "no:hil", cwd=folder))
            for _ in range(11)
        ]
        with_s, without_s = map(statistics.median, zip(*pairs, strict=True))
        detail = f"{1e3 * with_s:.0f} ms against {1e3 * without_s:.0f} ms"
        added_ms = 1e3 * (with_s - without_s)
        yield Figure("what the plugin adds to pytest", added_ms, "ms", at_most=50, detail=detail)

        first_tick = (sys.executable, "-c", FIRST_TICK, "run", "nexting")
        cold_s, *warm_s = (
            wall_s(*first_tick, cwd=folder, NUMBA_CACHE_DIR=f"{folder}/cache") for _ in range(4)
        )
        yield Figure("hil run nexting to its first tick, compiling", cold_s, "s")
        yield Figure("the same, compiled", statistics.median(warm_s), "s", at_most=2)
