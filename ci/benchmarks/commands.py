"""Each command through the library, the command line and pytest, on a small and a large input.

The figure is the library's time when warm: in this process, once the same call has loaded what it
needs. Beside it stand the cold times, each of a new process that finds the compiled kernels on
disk. `startup` has the time that compiling them takes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import hil
from ci.benchmarks.figure import Figure
from ci.benchmarks.startup import PROGRAMS, compile_sources, wall_s
from hil.emulators.process import Emulator
from hil.engine.plan import find_robot
from hil.results.report import write_overview
from hil.tools.seeds import baseline

SCENARIO = """
robot = {robot}
rate = "10 Hz"
duration = "{seconds} s"
behaviour = "scenarios:Sweep"
features = [{{ channels = ["*_angle", "action.*"] }}]
questions = [{{ name = "*_load", gamma = 0.8 }}]
learner.save = true
budgets."nmsre.median".max = 100
"""
ARM, BASE = '{ use = "so-101", control = "position" }', '{ use = "lekiwi", arm = false }'
SIZES = {"small": 1, "large": 10}
FILE, SHORT = "arm.scenario.toml", "short.toml"


@dataclass(frozen=True)
class Job:
    name: str
    call: Callable[[], object]
    command: str = ""  # the arguments of `hil`, or with none, `program` is run
    pytest: str = ""
    program: str = ""
    warm_up: bool = False  # nothing before it has loaded what it needs


def write_inputs(size: int) -> None:
    """Write into the working folder. The size multiplies the ticks, rows or runs."""
    Path(FILE).write_text(SCENARIO.format(robot=ARM, seconds=10 * size))
    Path(SHORT).write_text(SCENARIO.format(robot=ARM, seconds=10))
    Path("base.toml").write_text(SCENARIO.format(robot=BASE, seconds=3 * size))
    hil.run(FILE, out="one")
    hil.run("base.toml", out="driven", overrides={"budgets.nmsre.median": False})
    for number in range(10 * size**2):
        Path(f"day/{number}").mkdir(parents=True)
        shutil.copy("one/result.json", f"day/{number}")
    times_s = np.arange(2000 * size) / 50
    waves = {f"joint{n}": np.sin(times_s * (1 + n / 3)) for n in range(6)}
    pl.DataFrame({"time_s": times_s, **waves}).write_parquet("log.parquet")

    hil.run(FILE, seeds=5, out="base")
    made, rng = baseline.read(Path("base")), np.random.default_rng(0)
    made.seeds = list(range(10 * size**2))
    for side in "ab":
        for spread in made.metrics.values():
            spread.values = rng.lognormal(size=len(made.seeds)).tolist()
        Path(side).mkdir()
        made.save(Path(side))


def emulate() -> None:
    with Emulator(find_robot(hil.load(FILE))):
        pass


def jobs(size: int) -> Iterator[Job]:
    yield Job(f"run, {100 * size} ticks", partial(hil.run, FILE), f"run {FILE}", FILE)
    yield Job(
        "run --seeds 5",
        partial(hil.run, FILE, seeds=5),
        f"run {FILE} --seeds=5",
        f"{FILE} --hil-seeds=5",
    )
    yield Job(
        "run --baseline",
        partial(hil.run, FILE, baseline="base"),
        f"run {FILE} --baseline=base",
        f"{FILE} --hil-baseline=base",
    )
    seeds = 3 + size
    yield Job(
        f"budgets, {seeds} seeds",
        partial(hil.check_budgets, SHORT, seeds=seeds),
        f"budgets {SHORT} --seeds={seeds}",
    )
    count = 10 * size**2
    yield Job(
        f"compare, {count} seeds", partial(hil.compare, "a", "b"), "compare a b", warm_up=True
    )
    yield Job(f"report, {count} runs", partial(write_overview, Path("day")), "report day")
    yield Job(
        f"learn, {2000 * size} rows of Parquet",
        partial(hil.learn, "log.parquet"),
        "learn log.parquet",
        warm_up=True,
    )
    yield Job(f"fit, {3 * size} s of LeKiwi's base", partial(hil.fit, "driven"), "fit driven")
    if size == 1:
        program = "import hil; hil.load_learner('one')"
        yield Job("load_learner", partial(hil.load_learner, "one"), program=program, warm_up=True)
        yield Job("emulate, until it serves", emulate, f"emulate {FILE}")


def until_first_line(*command: str | Path) -> None:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline(), "it printed no port"
        process.terminate()


def cold_calls(job: Job) -> Iterator[tuple[str, Callable[[], object]]]:
    if job.command:
        run = until_first_line if job.call is emulate else partial(wall_s, cwd=".")
        yield "command line", partial(run, PROGRAMS / "hil", *job.command.split())
    if job.pytest:
        yield "pytest", partial(wall_s, PROGRAMS / "pytest", *job.pytest.split(), cwd=".")
    if job.program:
        yield "a program", partial(wall_s, sys.executable, "-c", job.program, cwd=".")


def timed(call: Callable[[], object]) -> tuple[float, float]:
    """Give the wall time, and the processor time of this process and all that it waited for."""
    wall_before_s, used_before_s = time.perf_counter(), sum(os.times()[:4])
    call()
    return time.perf_counter() - wall_before_s, sum(os.times()[:4]) - used_before_s


def measure() -> Iterator[Figure]:
    compile_sources()
    for label, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(size)
            for job in jobs(size):
                if job.warm_up and size == 1:
                    job.call()
                library_s, used_s = timed(job.call)
                cold = [
                    "{} {:.2f} s (CPU {:.2f})".format(name, *timed(call))
                    for name, call in cold_calls(job)
                ]
                detail = f"(CPU {used_s:.2f}); cold: {', '.join(cold)}"
                yield Figure(f"{label}: {job.name}", library_s, "s", detail=detail)
