"""Every built-in scenario through the library, and what the command line and pytest add to it."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import hil
from ci.benchmarks.figure import Figure
from ci.benchmarks.startup import PROGRAMS, compile_sources, wall_s
from hil.scenario import catalog

SEED = 100
THROUGH_ALL = ("nexting", "arm-switching")


def measure() -> Iterator[Figure]:
    compile_sources()
    for name, path in catalog.built_in().items():
        bare = {"events": [], "budgets": {}, "meters": [], "stress": {}}
        hil.run(name, duration="2 s", overrides=bare)  # loads the kernels
        began = time.perf_counter()
        result = hil.run(name, seed=SEED)
        library_s = time.perf_counter() - began
        detail = f"{result.simulated_s / 60:.0f} min in {library_s:.1f} s, {result.verdict}"
        yield Figure(f"{name}, against real time", result.simulated_s / library_s, detail=detail)
        if name not in THROUGH_ALL:
            continue
        commands = {
            "hil run": (PROGRAMS / "hil", "run", name, f"--seed={SEED}", "--out=runs/one"),
            "pytest": (PROGRAMS / "pytest", path, f"--hil-seed={SEED}", "--hil-out=runs"),
        }
        for label, command in commands.items():
            with tempfile.TemporaryDirectory() as folder:
                whole_s = wall_s(*command, cwd=folder)
                (saved,) = Path(folder).glob("runs/*/result.json")
                run_s = hil.Result.model_validate_json(saved.read_bytes()).wall_s
            # Two runs of a minute differ by seconds, so the command is set against its own run.
            detail = f"its run, recorded, took {run_s:.1f} s; the library's {result.wall_s:.1f} s"
            name_shown = f"  what {label} adds to its run: start-up and report"
            yield Figure(name_shown, whole_s - run_s, "s", detail=detail)
