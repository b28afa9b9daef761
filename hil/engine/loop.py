"""The control loop: observe, learn, decide, act. It does not know which bench it has."""

import gc
from collections.abc import Iterable
from contextlib import ExitStack
from time import perf_counter
from typing import cast

import numpy as np

from hil.behaviour import Signalling
from hil.benches.bench import Bench
from hil.driver import ReportsShutdowns
from hil.engine.clock import Process, VirtualClock, WallClock
from hil.engine.incidents import Incidents
from hil.engine.interrupts import Interrupts
from hil.engine.plan import Plan
from hil.errors import InputError
from hil.prediction.true_readings import truth_name
from hil.recording.journal import Journal
from hil.results import Progress
from hil.trace import Layout

LATEST_START = 0.5
"""In periods. A later tick is dropped, so that the loop never bursts to catch up."""
PROGRESS_WALL_S = 0.1


def layout_of(plan: Plan, bench: Bench) -> Layout:
    truth = bench.simulation or bench.truth
    readings = (truth_name(plan.robot.channels[at].name) for at in plan.timeline.struck)
    return Layout(
        channels=tuple(channel.name for channel in plan.setup.channels),
        sensed=len(plan.robot.channels),
        actions=tuple(action.name for action in plan.robot.actions),
        watched=plan.setup.watched,
        truth=(*(truth.truth_names if truth else ()), *readings),
        surprises=plan.predictor.alarm.watch.names,
    )


class RunEngine:
    def __init__(self, plan: Plan, bench: Bench, progress: Progress | None = None) -> None:
        self._plan, self._bench, self._progress = plan, bench, progress
        layout = layout_of(plan, bench)
        self.journal = Journal(layout, bench.wall_clock)
        self.link: dict[str, int] = {}
        self.incidents = Incidents(plan.robot.actions, bench.recorded.incidents)
        driver = bench.simulation or bench.driver  # a viewer may stand in front of a model
        self._shutdowns = driver.shutdowns if isinstance(driver, ReportsShutdowns) else None
        self._clock = (WallClock if bench.wall_clock else VirtualClock)(plan.setup.scenario.rate)
        self._row = np.zeros(len(layout.names))
        self.layout, predictor = layout, plan.predictor
        # The timeline fills the true readings; in a replay, they come with the rest of the truth.
        last, truth = len(self._row), layout.span("truth").start
        self._known, self._timings, self._truth, _ = np.split(
            self._row, [layout.span("tick").start, truth, last - len(plan.timeline.struck)]
        )
        self._true_readings = self._row[last - len(plan.struck) :]
        self._sensed = predictor.values[: layout.sensed]
        self._said = predictor.values[layout.sensed :][: len(plan.setup.behaviour_signals)]
        self._learns_at = plan.setup.scenario.learner.learns_at
        self._follows = 0  # the slot whose readings would be one step on
        self._finished = self._clock.env.event()
        self._failure: BaseException | None = None

    def run(self, interrupts: Interrupts) -> None:
        """Run to the end, or raise what ended it. Either way the robot is stopped first."""
        driver = self._bench.driver
        with ExitStack() as clean_up:  # in reverse order, and each step whatever the others do
            clean_up.callback(self.journal.close)
            clean_up.callback(driver.close)
            clean_up.callback(self._bench.rig.release)
            clean_up.callback(lambda: self.link.update(driver.counts()))
            clean_up.callback(driver.stop)
            if self._bench.wall_clock:
                gc.freeze()  # a full collection of all that is imported would miss a deadline
                clean_up.callback(gc.unfreeze)
            with interrupts.allowed():
                driver.open()
                self._play(interrupts)

    def _play(self, interrupts: Interrupts) -> None:
        clock, slots = self._clock, self._bench.slots or range(self._plan.setup.scenario.ticks)
        for process in self._plan.timeline.processes(clock, self._bench, self._plan.predictor.tick):
            clock.env.process(self._guarded(process))
        clock.env.process(self._guarded(self._control(slots, interrupts)))
        clock.start()
        clock.env.run(self._finished)
        if self._failure:
            raise self._failure

    def _guarded(self, process: Process) -> Process:
        # SimPy would raise a copy of the exception, and not every exception can be copied.
        try:
            yield from process
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            self._failure = self._failure or error
            self._finish()

    def _finish(self) -> None:
        if not self._finished.triggered:
            self._finished.succeed()

    def _control(self, slots: Iterable[int], interrupts: Interrupts) -> Process:
        clock, env, planned = self._clock, self._clock.env, self._plan.setup.scenario.ticks
        report_at = 0.0
        for slot in slots:
            yield env.timeout(slot - env.now)
            if interrupts.received:  # a bare `except` or a `__del__` swallowed it
                raise interrupts.received
            lateness_s = clock.now_s() - slot / clock.rate_hz
            if lateness_s * clock.rate_hz > LATEST_START:
                continue
            self._step(slot, lateness_s)
            if perf_counter() > report_at:
                self.link.update(self._bench.driver.counts())
                if self._progress:
                    self._progress(slot + 1, planned)
                report_at = perf_counter() + PROGRESS_WALL_S
        if self._progress:
            self._progress(planned, planned)
        self._finish()

    def _step(self, slot: int, lateness_s: float) -> None:
        plan, bench, predictor, clock = self._plan, self._bench, self._plan.predictor, self._clock
        time_s = slot / clock.rate_hz
        observation = plan.timeline.sense(
            bench.driver.observe(time_s + lateness_s), self._true_readings
        )
        began = perf_counter()
        # Mostly stale readings are no step either, and nor is the jump that follows them.
        blind = 2 * np.count_nonzero(observation.stale) > len(self._sensed)
        if gap := blind or slot != self._follows:
            predictor.gap()
            plan.scoring.gap()
        self._follows = -1 if blind else slot + 1
        self._sensed[:], predictor.stale[:] = observation.values, observation.stale
        if len(self._said):
            self._said[:] = cast("Signalling", plan.behaviour).values
        predictor.step(time_s, self._learns_at(time_s))
        learned = perf_counter()
        action = np.asarray(plan.behaviour.decide(predictor.tick), dtype=np.float64)
        decided = perf_counter()
        if action.shape != predictor.action.shape:
            names = ", ".join(each.name for each in plan.robot.actions)
            raise InputError(f"behaviour: `decide` must give values for {names}; it gave {action}")
        predictor.action[:] = bench.driver.act(action)
        acted_s = clock.now_s()
        self.incidents.see_action(action, time_s)
        if self._shutdowns:
            self.incidents.see_shutdowns(self._shutdowns(), time_s)
        if source := bench.simulation or bench.truth:
            self._truth[:] = source.truth()
        plan.scoring.add(self._true_readings)
        self._known[:] = predictor.row
        self._timings[:] = (
            slot,
            gap,
            predictor.learned,
            learned - began,
            decided - began,
            acted_s - observation.time_s,
            lateness_s,
            acted_s - time_s,
        )
        self.journal.add(self._row, observation.stale)
