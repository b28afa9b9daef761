"""A recording as a bench."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hil.behaviour import Tick
from hil.benches.bench import NAMED, Bench
from hil.benches.rigs.physics import PhysicsRig
from hil.driver import Observation, Part, Vector
from hil.errors import InputError, RobotMissingError
from hil.meters.adaptation import with_watched
from hil.recording import reader
from hil.recording.log import Log
from hil.results.verdict import Recorded
from hil.scenario.schema import Scenario

RECORDED_KEYS = ("robot", "behaviour", "world", "events")
"""The keys of a scenario that made the data, and that a replay therefore cannot change."""
_TIMED_KEYS = ("signals", "choices", "policies", "features", "questions", "learner")
"""The other keys that decide how long a tick takes."""


class Playback:
    """Driver and behaviour at once: each observation moves on to the log's next row.

    `notes` are shown with the verdict. `recorded` is how the run that made the log went.
    """

    def __init__(
        self, log: Log, notes: Sequence[str] = (), recorded: Recorded | None = None
    ) -> None:
        self.log, self._notes, self._recorded = log, (*log.notes, *notes), recorded or Recorded()
        self.channels, self.actions = log.robot.channels, log.robot.actions
        self.signals, self.truth_names = log.signals, log.truth_names
        self._row, self._sensed = 0, len(log.robot.channels)

    def bench(self, scenario: Scenario) -> Bench:
        """The events have happened, and the values show them, so its rig has nothing to do."""
        log = self.log
        incidents = [each for each in log.incidents if each.at_s < scenario.duration]
        return Bench(
            name=log.name,
            driver=self,
            rig=PhysicsRig(lambda in_force: None),
            wall_clock=False,
            slots=log.slots[: np.searchsorted(log.slots, scenario.ticks)].tolist(),
            truth=self if log.truth_names else None,
            notes=self._notes,
            device=log.device,
            remarks=log.remarks,
            recorded=replace(self._recorded, incidents=incidents),
        )

    def open(self) -> None:
        self._row = -1

    def observe(self, now_s: float) -> Observation:
        self._row += 1
        log, row = self.log, self._row
        return Observation(now_s, log.values[row, : self._sensed], log.stale[row])

    @property
    def values(self) -> Vector:
        return self.log.values[self._row, self._sensed :]

    def decide(self, tick: Tick) -> Vector:
        action: Vector = self.log.actions[self._row]
        return action

    def act(self, action: Vector) -> Vector:
        return action

    def truth(self) -> Vector:
        truth: Vector = self.log.truth[self._row]
        return truth

    def stop(self) -> None:
        """Nothing moves."""

    def close(self) -> None:
        """Nothing is held."""

    def hardware(self) -> Sequence[Part]:
        return self.log.hardware

    def counts(self) -> Mapping[str, int]:
        return self.log.link


def playback_for(path: Path, scenario: Scenario) -> tuple[Scenario, Playback]:
    """Make a recording the bench of a scenario, if it is of a run that did the same.

    One that is not raises `RobotMissingError`, and one that is too short `InputError`. The
    scenario comes back shortened if the recorded run ended early, and with that run's seed if it
    states none.
    """
    if foreign := reader.foreign(path):
        if not foreign.is_of(scenario.robot) or scenario.events:
            raise RobotMissingError(f"{path} is {foreign.format.name}, with no events")
        log = foreign.read(scenario.rate)
        refuse_longer(scenario, log, log.ticks)
        return scenario, Playback(log)
    recording = reader.read(path)
    recorded = recording.scenario
    for key in ("rate", *RECORDED_KEYS):
        # A real robot's world is not the scenario's to say.
        matters = key != "world" or recording.header.bench in NAMED
        if matters and made_by(scenario, key) != made_by(recorded, key):
            raise RobotMissingError(
                f"{recording.log.name} is a run of {recorded.name}, and {scenario.name} differs "
                f"in its {key}"
            )
    if "seed" not in scenario.model_fields_set:
        scenario = scenario.model_copy(update={"seed": recorded.seed})
    return repeat(recording, scenario)


def repeat(
    recording: reader.Recording, scenario: Scenario, notes: Sequence[str] = ()
) -> tuple[Scenario, Playback]:
    """Make the playback of a recording, and shorten the scenario to what an unfinished one holds.

    Only a scenario that asks for less than was planned, and gets all of that, is a finished run.
    """
    log, recorded, result = recording.log, recording.scenario, recording.result
    whole = scenario.ticks <= recording.ticks and scenario.ticks < recorded.ticks
    whole = whole and not recording.lost_ticks
    if recording.ticks < scenario.ticks <= recorded.ticks:
        scenario = scenario.model_copy(update={"duration": recording.ticks / log.rate_hz})
    refuse_longer(scenario, log, recording.ticks)
    failed = [each.name for each in result.checks if each.status == "fail"] if result else []
    if failed and recording.complete:
        notes = [*notes, f"The recorded run failed on {', '.join(failed)}."]
    if whole and recording.unfinished:
        notes = [*notes, f"Only its start is judged, and {recording.unfinished}."]
    # The default questions of a run with events are recorded with the names that they were given.
    now, then = with_watched(scenario, log.robot).table(), recorded.table()

    def same(*keys: str) -> bool:
        return all(now.get(key) == then.get(key) for key in keys)

    metrics = dict.fromkeys(failed, math.nan) | result.metrics if result else {}
    how_it_went = Recorded(
        unfinished="" if whole else recording.unfinished,
        metrics=metrics if same(*_TIMED_KEYS) else {},
        machine_bound_only=not same("seed", "duration", "meters", "adaptation"),
    )
    return scenario, Playback(log, notes, how_it_went)


def made_by(scenario: Scenario, key: str) -> Any:
    """Give one of the `RECORDED_KEYS` in a form that two scenarios can be compared by."""
    value = scenario.table()[key]
    if key == "robot" and isinstance(value, dict) and "urdf" in value:
        return value | {"urdf": Path(value["urdf"]).name}  # its folder is told from the file's
    return value.lower() if isinstance(value, str) else value


def refuse_longer(scenario: Scenario, log: Log, ticks: int) -> None:
    if scenario.ticks > ticks:
        raise InputError(
            f"{log.name} holds {ticks / log.rate_hz:g} s, and {scenario.name} asks for "
            f"{scenario.duration:g} s; shorten its duration, or record a longer run"
        )
