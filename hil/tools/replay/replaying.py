"""`hil replay`: the learner again, on what a robot once sent."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hil.benches.playback import RECORDED_KEYS, Playback, made_by, refuse_longer, repeat
from hil.engine import runner
from hil.errors import InputError
from hil.files import folded
from hil.meter import Meter
from hil.meters.timing import Timing
from hil.recording import reader
from hil.recording.log import Log
from hil.results import Progress
from hil.results.result import Result
from hil.scenario import keys, robot_key
from hil.scenario.events import Event
from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.tools.replay import vetting
from hil.tools.replay.fidelity import Fidelity
from hil.units import show

_DIVERGED = {"questions.diverged": {"max": 0}}


def replay(
    recording: str | Path,
    *,
    scenario: str | Path | Scenario | None = None,
    overrides: Mapping[str, Any] | None = None,
    units: str | None = None,
    out: runner.Out = None,
    progress: Progress | None = None,
) -> Result:
    """Learn again from a run's folder, its `run.mcap` or a robot's own log, and judge the budgets.

    `scenario` takes the place of the recorded one's features, questions, learner, meters and
    budgets. The seed and the duration are the recording's, unless overridden. `units` are those
    of a log that does not state them.
    """
    path, overrides = Path(recording), dict(overrides or {})
    for key in overrides:
        if (head := keys.head(key)) in RECORDED_KEYS:
            raise InputError(f"--set {key}: a replay repeats what happened; its {head} is fixed")
    if foreign := reader.foreign(path, units):
        return runner.play(*_from_foreign(foreign, scenario, overrides), (), out, progress)
    return runner.play(*_from_recording(reader.read(path), scenario, overrides), out, progress)


def _from_recording(
    recording: reader.Recording, given: str | Path | Scenario | None, overrides: dict[str, Any]
) -> tuple[Scenario, Playback, list[Meter]]:
    recorded, log, notes = recording.scenario, recording.log, []
    asked = recorded if given is None else load(given)
    if given is None:
        _refuse_unvetted(asked, overrides, log)
    elif made_by(asked, "robot") != made_by(recorded, "robot"):
        raise InputError(f"{log.name} is of {recorded.robot}, not of {asked.robot}")
    elif any(made_by(asked, key) != made_by(recorded, key) for key in RECORDED_KEYS):
        notes.append(f"The behaviour, world and events are those of {recorded.name}.")
    if recording.complete and asked.ticks != recording.ticks and "duration" not in overrides:
        notes.append(_instead(recording.ticks, log, asked))
    table = recorded.table()
    kept = {key: table[key] for key in (*RECORDED_KEYS, "seed", "duration")}
    kept["events"] = [*kept["events"], *_lacking(asked, recorded.events)]
    scenario = load(asked, kept | overrides)
    if scenario.rate != log.rate_hz:
        raise InputError(f"{log.name} was recorded at {log.rate_hz:g} Hz, not {scenario.rate:g} Hz")
    scenario, playback = repeat(recording, scenario, notes)
    return scenario, playback, [Fidelity(recording)] if scenario.ticks == recording.ticks else []


def _lacking(asked: Scenario, recorded: Sequence[Event]) -> list[dict[str, Any]]:
    """Give the events that the recording lacks. A replay carries none out, so they are missed."""
    had = {(event.label, event.do) for event in recorded}
    stated = zip(asked.events, asked.table()["events"], strict=True)
    return [table for event, table in stated if (event.label, event.do) not in had]


def _refuse_unvetted(recorded: Scenario, overrides: dict[str, Any], log: Log) -> None:
    """What the user overrides is the user's own choice."""
    remaining = set(vetting.unvetted(load(recorded, overrides)))
    for kind, text in vetting.unvetted(recorded):
        if (kind, text) in remaining and text not in overrides.values():
            raise InputError(
                f"{log.name}: its scenario names the {kind} {text!r:.200}. A recording may choose "
                "only built-in code, and no files; give the scenario with --scenario"
            )


def _from_foreign(
    foreign: reader.ForeignLog, given: str | Path | Scenario | None, overrides: dict[str, Any]
) -> tuple[Scenario, Playback]:
    asked, notes = load(given or foreign.format.scenario), []
    if folded(name := robot_key.label(asked.robot)) != folded(foreign.robot.name):
        raise InputError(f"{foreign.path} is {foreign.format.name}, not of {name}")
    log = foreign.read(load(asked, overrides).rate)
    kept: dict[str, Any] = {"robot": foreign.named, "duration": f"{log.ticks / log.rate_hz!r} s"}
    if given is None:
        kept["events"] = []
        budgets = asked.table()["budgets"]
        timed = {each.name for each in Timing.metrics if each.timing and not each.needs}
        kept["budgets"] = _DIVERGED | {name: budgets[name] for name in budgets if name in timed}
        why = (
            f": the budgets of {asked.name} are for {show(asked.duration, 's')} of its own "
            f"behaviour, and this log holds {_time(log.ticks, log)}"
        )
        notes.append(
            f"Accuracy is measured but not judged{why if budgets else ''}. Give budgets with --set "
            "or --scenario."
        )
    elif "duration" not in overrides:
        notes.append(_instead(log.ticks, log, asked))
    scenario = load(asked, kept | overrides)
    refuse_longer(scenario, log, log.ticks)
    return scenario, Playback(log, notes)


def _time(ticks: int, log: Log) -> str:
    return show(ticks / log.rate_hz, "s")


def _instead(ticks: int, log: Log, asked: Scenario) -> str:
    return (
        f"The recording's {_time(ticks, log)} are judged, "
        f"not the {show(asked.duration, 's')} that {asked.name} asks for."
    )
