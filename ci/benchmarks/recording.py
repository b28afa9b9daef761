"""What recordings and reports cost, and how `hil learn` grows with its table."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import hil
from ci.benchmarks.figure import Figure
from hil.benches import opening
from hil.engine import runner
from hil.engine.interrupts import Interrupts
from hil.engine.loop import RunEngine
from hil.engine.plan import make_plan
from hil.recording.writer import Recorder, header_of

PAIRS, PAIRED_RUN = 4, {"rate": "100 Hz", "duration": "2 s", "meters": [], "budgets": {}}
TABLE_ROWS, TABLE_COLUMNS = 5000, 8


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        yield from long_run(Path(name))
        yield wall_clock(Path(name))
        yield from tables(Path(name))


def prepared(settings, wall_clock=False):
    plan = make_plan(hil.load("nexting", settings | {"seed": 100}))
    plan.warm_up()
    bench = replace(opening.simulated_bench(plan.robot, plan.setup.scenario), wall_clock=wall_clock)
    return plan, bench, RunEngine(plan, bench)


def recorder_of(folder, plan, bench, engine):
    header = header_of(plan.setup, engine.layout, bench.name, bench.wall_clock)
    return Recorder(folder, header, plan.timeline.occurrences, engine.link)


def long_run(folder: Path) -> Iterator[Figure]:
    """The recorder is timed inside the run that it records, so that both see the same machine."""
    plan, bench, engine = prepared({"duration": "200 min"})
    recording_s = 0.0

    def timed(function, *arguments):
        nonlocal recording_s
        began = time.thread_time()
        made = function(*arguments)
        recording_s += time.thread_time() - began
        return made

    began = time.process_time()
    recorder = timed(recorder_of, folder, plan, bench, engine)
    engine.journal.sinks.append(lambda block: timed(recorder, block))
    with Interrupts() as interrupts:
        engine.run(interrupts)
    run_s = time.process_time() - began - recording_s

    began = time.process_time()
    result = runner.judge(plan, bench, engine, interrupts, None)
    assert result.error is None, result.error
    meters_s = time.process_time() - began
    from hil.results.report import write_report

    write_report(result, folder / "report.html")
    report_s = time.process_time() - began
    timed(recorder.finish, result)

    detail = f"{recording_s:.2f} s beside {run_s:.1f} s"
    yield Figure("recording, added to nexting", 100 * recording_s / run_s, "%", None, 10, detail)
    for what, name, most in (("recording", "run.mcap", 40), ("report", "report.html", 3)):
        size_mb = (folder / name).stat().st_size / 1e6
        yield Figure(f"size of the {what} of 200 min of nexting", size_mb, "MB", at_most=most)
    detail = f"of which all meters {meters_s:.2f} s"
    yield Figure("time to make that report", report_s, "s", at_most=5, detail=detail)


def wall_clock(folder: Path) -> Figure:
    """From when a tick is due to when it has acted. The 10% allows for a percentile's noise."""
    finishes_s = {False: [], True: []}
    for pair in range(PAIRS):
        for recorded in (pair % 2 == 0, pair % 2 == 1):
            plan, bench, engine = prepared(PAIRED_RUN, wall_clock=True)
            if recorded:
                recorder = recorder_of(Path(tempfile.mkdtemp(dir=folder)), plan, bench, engine)
                engine.journal.sinks.append(recorder)
            with Interrupts() as interrupts:
                engine.run(interrupts)
            finishes_s[recorded].append(np.percentile(engine.journal.trace["tick.finish"], 99))
    bare_ms, recorded_ms = (1e3 * np.median(each) for each in finishes_s.values())
    return Figure(
        "p99 tick on a wall clock, recorded against not",
        recorded_ms / bare_ms,
        at_most=1.1,
        detail=f"{recorded_ms:.2f} ms against {bare_ms:.2f} ms",
    )


def tables(folder: Path) -> Iterator[Figure]:
    rng, took_s = np.random.default_rng(100), []
    header = ",".join(["time", *(f"sensor{number}" for number in range(TABLE_COLUMNS))])
    for number, rows in enumerate((100, TABLE_ROWS, 10 * TABLE_ROWS)):  # the first warms up
        times_s = np.arange(rows)[:, None] / 50
        values = np.sin(times_s * rng.uniform(1, 5, TABLE_COLUMNS))
        values += rng.normal(0, 0.05, values.shape)
        path = folder / f"table{number}.csv"
        np.savetxt(path, np.hstack([times_s, values]), "%.4f", ",", header=header, comments="")
        began = time.process_time()
        hil.learn(path, out=folder / f"table{number}")
        took_s.append(time.process_time() - began)
    _, short_s, long_s = took_s
    detail = f"{long_s:.2f} s against {short_s:.2f} s"
    yield Figure(
        "hil learn, a table ten times as long", long_s / short_s, at_most=12, detail=detail
    )
    yield Figure(f"hil learn, a row of {TABLE_COLUMNS} columns", 1e5 * long_s / TABLE_ROWS, "us")
