"""One run, from a scenario's name to its result and its folder."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from hil.benches import opening, viewing
from hil.benches.bench import Bench
from hil.benches.playback import Playback, playback_for
from hil.driver import ReportsHardware
from hil.engine.interrupts import Interrupts
from hil.engine.live import shown_live
from hil.engine.loop import RunEngine
from hil.engine.plan import Plan, make_plan, variant
from hil.errors import BenchError, InputError, describe
from hil.meter import Evidence, Findings, Meter
from hil.meters.control import Control
from hil.meters.diagnosis import diagnosis
from hil.meters.endings import withdraw_false_ends
from hil.prediction import checkpoints
from hil.recording import folders
from hil.results import Progress, provenance, verdict
from hil.results.result import Result
from hil.scenario import catalog
from hil.scenario.loading import load
from hil.scenario.schema import Scenario

Out = Path | str | folders.Under | None
"""A run's folder, or None to write nothing."""


def run(
    scenario: str | Path | Scenario,
    *,
    bench: str | Path = "sim",
    seed: int | None = None,
    duration: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Out = None,
    progress: Progress | None = None,
    gui: bool = False,
    video: str | Path | None = None,
    live: TextIO | None = None,
) -> Result:
    """Run a built-in scenario, a scenario file or a `Scenario`, and judge its budgets.

    Bad input raises `InputError`, and a bench that cannot be had `BenchError`, before anything
    moves. What goes wrong later gives the verdict "error". On SIGINT, SIGTERM or SIGHUP the robot
    is stopped, the result is saved as "aborted", and `Interrupted` is raised.

    On `sim`, `gui` shows the run in a window at its true pace, and `video` names an animation.
    On a wall clock, a live view is written to the stream `live`, in place of `progress`.
    """
    given = {"seed": seed, "duration": duration}
    settings = {**(overrides or {}), **{k: v for k, v in given.items() if v is not None}}
    loaded = load(scenario, settings)
    name = opening.check_name(str(bench))
    if (gui or video) and name != "sim":
        raise InputError(f"--gui and --video show the simulator, and the bench is {name}")
    if opening.is_recording(name):
        return play(*playback_for(Path(name), loaded), out=out, progress=progress)
    plan = make_plan(loaded)
    _prepare(plan, out)
    with Interrupts() as interrupts, ExitStack() as stack:
        with interrupts.allowed():
            opened = stack.enter_context(opening.open_bench(name, plan.robot, loaded, gui))
        if gui:
            opened = replace(opened, driver=viewing.ViewedDriver(opened.driver, viewing.Pace()))
        if video and opened.simulation:
            film = viewing.Film(Path(video), opened.simulation, loaded.duration)
            stack.callback(film.save)
            opened = replace(opened, driver=viewing.ViewedDriver(opened.driver, film))
        return execute(plan, opened, interrupts, out, progress, live)


def play(
    scenario: Scenario,
    playback: Playback,
    meters: Sequence[Meter] = (),
    out: Out = None,
    progress: Progress | None = None,
) -> Result:
    """Learn a scenario's questions from a log. `meters` come before the scenario's own."""
    plan = make_plan(scenario, playback, meters)
    _prepare(plan, out)
    with Interrupts() as interrupts:
        return execute(plan, playback.bench(scenario), interrupts, out, progress)


def _prepare(plan: Plan, out: Out) -> None:
    if isinstance(out, Path | str):
        folders.refuse_used(Path(out))
    plan.warm_up()


def execute(
    plan: Plan,
    bench: Bench,
    interrupts: Interrupts,
    out: Out = None,
    progress: Progress | None = None,
    live: TextIO | None = None,
) -> Result:
    """Run a warmed-up plan on a bench, and write the run's folder."""
    scenario = plan.setup.scenario
    plan.timeline.check(bench)
    folder = None if out is None else folders.claim(out, scenario.name)
    live = live if bench.wall_clock else None
    engine, tested = RunEngine(plan, bench, None if live else progress), _tested(plan, bench)
    if folder:
        from hil.recording.writer import Recorder, header_of

        header = header_of(plan.setup, engine.layout, bench.name, bench.wall_clock)
        recorder = Recorder(
            folder, header, plan.timeline.occurrences, engine.link, engine.incidents.found
        )
        engine.journal.sinks.append(recorder)
    began, failure = time.perf_counter(), None
    try:
        with shown_live(plan, engine, bench.name, live) if live else nullcontext():
            engine.run(interrupts)
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        failure = error
    try:
        if folder and scenario.learner.save:
            own = plan.predictor
            path = folder / checkpoints.FILE_NAME
            checkpoints.save(own.learner, own.setup, own.questions, own.alarm, path)
    except Exception as error:  # a learner of the user's own may raise anything
        failure = failure or error
    result = judge(plan, bench, engine, interrupts, failure)
    if isinstance(bench.driver, ReportsHardware):
        tested.hardware = list(bench.driver.hardware())
    result.tested = tested
    result.wall_s, result.folder = time.perf_counter() - began, folder
    if folder:
        from hil.results.report import REPORT_FILE, write_report

        try:
            result.save(folder)
        except OSError as error:
            raise BenchError(f"cannot write to {folder}: {error.strerror}") from None
        finally:
            recorder.finish(result)
        write_report(result, folder / REPORT_FILE)
    if isinstance(failure, KeyboardInterrupt):
        raise failure
    return result


def _tested(plan: Plan, bench: Bench) -> provenance.Tested:
    """A built-in scenario belongs to no project, so the working folder stands for the project."""
    scenario = plan.setup.scenario
    own = scenario.file and scenario.file.parent != catalog.FOLDER.resolve()
    commit, dirty = provenance.commit_of(scenario.folders[0] if own else Path.cwd())
    return provenance.Tested(
        date=datetime.now().astimezone().isoformat(timespec="seconds"),
        robot=plan.robot.name,
        device=bench.device,
        replayed=bench.slots is not None,
        learner=provenance.learner_named(scenario.learner),
        versions=provenance.versions(),
        commit=commit,
        dirty=dirty,
        notes=bench.remarks,
    )


def judge(
    plan: Plan,
    bench: Bench,
    engine: RunEngine,
    interrupts: Interrupts,
    failure: BaseException | None,
) -> Result:
    """Measure a run that has ended, make the runs that are paired with it, and give its result."""
    scenario = plan.setup.scenario
    unfinished = "the run was cut short" if failure else bench.recorded.unfinished
    evidence = replace(_evidence(plan, bench, engine, interrupts), unfinished=unfinished)
    found = Findings(notes=list(bench.notes))
    if len(evidence.trace):
        measures = [partial(withdraw_false_ends, evidence)]
        measures += [partial(meter.measure, evidence) for meter in plan.meters]
        if bench.simulation:
            measures += [
                partial(_compare, each, scenario, found, interrupts) for each in plan.controls
            ]
        unmeasured = verdict.measure(found, measures)
    else:
        unmeasured = BenchError("no tick could start in time")
    result = verdict.judge(
        evidence, found, plan.metrics, plan.limits, failure or unmeasured, bench.recorded
    )
    if len(evidence.trace):
        failed = [(plan.metrics[b.name], b.reason) for b in result.checks if b.status == "fail"]
        drawn = Findings()
        if fault := verdict.measure(drawn, [partial(diagnosis, evidence, failed)]):
            result.notes.append(f"The predictions could not be drawn: {describe(fault)}")
        result.exhibits[:0] = drawn.exhibits
    return result


def _evidence(plan: Plan, bench: Bench, engine: RunEngine, interrupts: Interrupts) -> Evidence:
    def rerun(changes: Mapping[str, Any]) -> Evidence:
        return _paired_run(plan.setup.scenario, {"meters": [], **changes}, interrupts)[1]

    return Evidence(
        setup=plan.setup,
        trace=engine.journal.trace,
        events=tuple(plan.timeline.occurrences),
        answers=plan.scoring.answers(engine.journal.trace),
        bench=bench.name,
        wall_clock=bench.wall_clock,
        link=dict(engine.link),
        digest=engine.journal.digest,
        rerun=rerun if bench.simulation else None,
        incidents=tuple(engine.incidents.found),
        foreign=bench.device == "log",
    )


def _paired_run(
    scenario: Scenario, changes: Mapping[str, Any], interrupts: Interrupts
) -> tuple[Plan, Evidence]:
    plan = make_plan(variant(scenario, changes))
    bench = opening.simulated_bench(plan.robot, plan.setup.scenario)
    engine = RunEngine(plan, bench)
    engine.run(interrupts)
    return plan, _evidence(plan, bench, engine, interrupts)


def _compare(
    control: Control, scenario: Scenario, ours: Findings, interrupts: Interrupts
) -> Findings:
    plan, evidence = _paired_run(scenario, control.changes, interrupts)
    needed = [meter for meter in plan.meters if any(map(control.needs, meter.metrics))]
    theirs = Findings()
    if failure := verdict.measure(theirs, [partial(meter.measure, evidence) for meter in needed]):
        raise failure
    return control.compare(ours, theirs)
