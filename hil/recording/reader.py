"""Reads a recording, as far as it is whole. Nothing in the file is run or imported."""

import json
import mmap
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from mcap import records

from hil.driver import Channel
from hil.errors import InputError
from hil.files import checked, folded, one_of
from hil.meter import Incident
from hil.recording import format as stored
from hil.recording.log import Log
from hil.recording.mcap_file import MAGIC, whole_records
from hil.results.provenance import Device
from hil.results.result import Result
from hil.robot import LogFormat, Motors, Robot
from hil.robots import ROBOTS, robot_named
from hil.scenario import expression, robot_key
from hil.scenario.events import Occurrence
from hil.scenario.schema import MAX_TICKS, Scenario
from hil.units import show

MAX_UNPACKED_BYTES = 2**34
MAX_COLUMNS = 100_000
_NO_RECORDING = "not a recording of a run; for a table, use `hil learn`"
_DEVICES: dict[str, Device] = {"sim": "simulator", "emulated": "emulator"}


@dataclass(frozen=True)
class Recording:
    header: stored.Header
    scenario: Scenario  # as recorded: it may name anything, so vet it before use
    log: Log
    result: Result | None  # None if the run was killed

    @property
    def complete(self) -> bool:
        ended = self.result is not None and self.result.verdict in ("pass", "fail")
        return ended and not self.lost_ticks

    @property
    def lost_ticks(self) -> int:
        """How many the run had that are in damaged chunks, if that is known."""
        return self.result.ticks - len(self.log.slots) if self.result else 0

    @property
    def unfinished(self) -> str:
        """Say how the run ended early, or nothing if it did not."""
        if self.complete:
            return ""
        if self.result and self.lost_ticks:
            lost, ticks = self.lost_ticks, self.result.ticks
            return f"the recording is damaged: {lost:,} of its {ticks:,} ticks are lost"
        how = f"ended early ({self.result.error})" if self.result else "was cut off"
        if self.log.ticks >= self.scenario.ticks:
            return f"the recorded run {how}, after its last tick and before its verdict"
        held = show(self.log.ticks / self.log.rate_hz, "s")
        return f"the recorded run {how}: it holds {held} of {show(self.scenario.duration, 's')}"

    @property
    def ticks(self) -> int:
        """A whole run on a wall clock may still have dropped its last few."""
        return self.scenario.ticks if self.complete else self.log.ticks


@dataclass(frozen=True)
class ForeignLog:
    """A log that a built-in robot's own software wrote."""

    path: Path
    robot: Robot
    format: LogFormat
    units: str | None = None

    @property
    def named(self) -> Any:
        """The robot, as a scenario's `robot` key."""
        settings = self.format.settings
        return {"use": self.robot.name, **settings} if settings else self.robot.name

    def is_of(self, robot: Any) -> bool:
        """Say whether a scenario's `robot` is this one, with the settings that the log implies."""
        table, own = robot_key.as_table(robot), robot_key.as_table(self.named)
        return all(folded(str(table.get(key))) == folded(value) for key, value in own.items())

    def read(self, rate_hz: float | None) -> Log:
        readings = self.format.read(self.path, rate_hz, self.units)
        robot = robot_named(self.named)
        robot = _with_only(readings.channels, robot) if readings.channels else robot
        return Log(name=str(self.path), robot=robot, **vars(readings))


def foreign(path: Path, units: str | None = None) -> ForeignLog | None:
    """Give the path as a robot's own log, if it is one. `units` are for a log that states none."""
    if not path.exists():
        raise InputError(f"{path}: no such recording")
    logs = (
        ForeignLog(path, robot, log) for robot in map(robot_named, ROBOTS) for log in robot.logs
    )
    found = next((each for each in logs if each.format.matches(path)), None)
    if found and units and found.format.units:
        return replace(found, units=one_of("--units", units, found.format.units))
    return found


def is_recording(path: Path) -> bool:
    """Say whether a path that exists is a run's folder, a recording or a robot's own log."""
    return path.is_dir() or path.suffix.lower() == ".mcap" or foreign(path) is not None


def locate(run: Path) -> Path:
    """Give the recording in a run's folder, or the file itself."""
    path = run / stored.RECORDING_FILE if run.is_dir() else run
    if not path.is_file():
        inner = sorted(each.parent for each in run.glob(f"*/{stored.RECORDING_FILE}"))
        hint = f"; name one of the runs in that folder, such as {inner[0]}" if inner else ""
        raise InputError(f"{path}: no such recording{hint}")
    return path


def read_result(run: Path) -> Result:
    """Give the result that a recording ends with, and its exhibits, without unpacking a tick."""
    path, outcome = locate(run), None
    with _opened(path, unpack=False) as (_, rest):
        for record in rest:
            outcome = _outcome(record) or outcome
    if outcome is None:
        raise InputError(f"{path}: cut off before its result; `hil replay` judges what it holds")
    return outcome.result.model_copy(update={"exhibits": outcome.exhibits})


def read(run: Path) -> Recording:
    path = locate(run)
    # Ticks are unpacked into a temporary file, so that a long run need not fit in memory.
    with _opened(path, unpack=True) as (header, rest), tempfile.TemporaryFile() as unpacked:
        scenario = Scenario.model_validate(header.scenario | {"source": None})
        names = header.columns
        if len(names) > MAX_COLUMNS:
            raise InputError(f"more than the limit of {MAX_COLUMNS:,} columns")
        kind = stored.message_type(header)
        events, link, incidents, outcome = _unpack(rest, unpacked, kind.itemsize)
        if unpacked.tell() < 2 * kind.itemsize:
            raise InputError("the run ended before its second tick, or all its ticks are damaged")
        unpacked.flush()
        ticks = np.asarray(np.memmap(unpacked, kind, "r"))
        columns = dict(zip(names, ticks["row"].T, strict=True))
        slots = columns["tick.slot"]
        if not (slots[0] >= 0 and slots[-1] < MAX_TICKS and np.all(np.diff(slots) >= 1)):
            raise InputError("damaged: its ticks are out of order")
    # A killed run may have told of an event, and not yet of the ticks around it.
    last_s = np.inf if outcome else slots[-1] / scenario.rate
    tested = outcome.result.tested if outcome else None
    first_action = len(header.groups["value"])
    log = Log(
        name=str(path),
        robot=_robot(header),
        rate_hz=scenario.rate,
        slots=slots.astype(np.int64),
        values=ticks["row"][:, : len(header.channels) + len(header.signals)],
        stale=ticks["stale"],
        actions=ticks["row"][:, first_action : first_action + len(header.actions)],
        signals=header.signals,
        truth_names=header.truth,
        truth=ticks["row"][:, len(names) - len(header.truth) :],
        columns=columns,
        events=[event for event in events if event.start_s <= last_s],
        link=link,
        device=tested.device if tested else _DEVICES.get(header.bench, "log"),
        hardware=tested.hardware if tested else (),
        remarks=tested.notes if tested else "",
        incidents=incidents,
    )
    return Recording(header, scenario, log, outcome.result if outcome else None)


def _unpack(
    rest: Iterator[records.McapRecord], ticks: IO[bytes], tick_bytes: int
) -> tuple[list[Occurrence], dict[str, int], list[Incident], stored.Outcome | None]:
    # The first chunk names the topics. If it is lost, they are as the writer numbers them.
    topics = dict(enumerate((stored.TICK_TOPIC, *stored.JSON_FIELDS), 1))
    events: dict[int, Occurrence] = {}
    link: dict[str, int] = {}
    incidents: list[Incident] = []
    outcome = None
    for record in rest:
        outcome = _outcome(record) or outcome
        if isinstance(record, records.Channel):
            topics[record.id] = record.topic
        elif not isinstance(record, records.Message):
            continue
        elif (topic := topics.get(record.channel_id)) == stored.TICK_TOPIC:
            if len(record.data) != tick_bytes:
                raise InputError("damaged: a tick does not fit the header")
            ticks.write(record.data)
        elif topic == stored.EVENT_TOPIC:
            event = _json(record.data)
            events[int(event["number"])] = Occurrence.model_validate(event)
        elif topic == stored.LINK_TOPIC:
            link = {name: int(count) for name, count in dict(_json(record.data)).items()}
        elif topic == stored.INCIDENT_TOPIC:
            incidents.append(Incident.model_validate(_json(record.data)))
        if ticks.tell() > MAX_UNPACKED_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
    return outcome.result.events if outcome else list(events.values()), link, incidents, outcome


@contextmanager
def _opened(
    path: Path, unpack: bool
) -> Iterator[tuple[stored.Header, Iterator[records.McapRecord]]]:
    """Give the header and the records after it, and put whatever goes wrong into words."""
    with checked(path):
        try:
            with path.open("rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise InputError(_NO_RECORDING)
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with data:
                rest = whole_records(data, unpack)
                first = next(rest, None)
                if not isinstance(first, records.Attachment) or first.name != stored.HEADER:
                    ours = data.find(stored.HEADER.encode(), 0, 1000) >= 0
                    raise InputError("damaged: its header is not whole" if ours else _NO_RECORDING)
                header = _json(first.data)
                if header["format"] not in range(1, stored.FORMAT + 1):
                    raise InputError(
                        f"its format is {header['format']!r:.20}, and this version of nexting-hil "
                        f"reads formats up to {stored.FORMAT}; upgrade it"
                    )
                yield stored.Header.model_validate(header), rest
        except OSError as error:
            raise InputError(str(error.strerror)) from None
        except (KeyError, TypeError, MemoryError) as error:
            raise InputError(f"damaged: {error or type(error).__name__}") from None


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise InputError("damaged: a part of it is not JSON") from None


def _outcome(record: records.McapRecord) -> stored.Outcome | None:
    if isinstance(record, records.Attachment) and record.name == stored.OUTCOME:
        return stored.Outcome.model_validate(_json(record.data))
    return None


def _with_only(channels: Sequence[Channel], robot: Robot) -> Robot:
    """Give the robot as a log shows it, without the checks that need a channel which it lacks."""
    lacking = {each.name for each in robot.channels} - {each.name for each in channels}
    responds = {
        name: tests
        for name, tests in robot.responds.items()
        if all(lacking.isdisjoint(expression.names(test)) for test in tests)
    }
    return replace(robot, channels=tuple(channels), responds=responds)


def _robot(header: stored.Header) -> Robot:
    robot = Robot(header.robot, header.channels, header.actions, outline=header.outline)
    robot = replace(robot, never_still=header.never_still or (), motors=header.motors or Motors())
    robot = replace(robot, responds=header.responds or {})
    if header.robot not in ROBOTS:
        return robot
    known = robot_named(header.robot)
    if known.channels == robot.channels:  # a format-1 checkpoint tells a range of 255 from 255.0
        robot = replace(robot, channels=known.channels, motors=header.motors or known.motors)
        if header.never_still is None:
            robot = replace(robot, never_still=known.never_still, responds=known.responds)
    return replace(robot, events=known.events)
