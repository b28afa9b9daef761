"""Writes a run's recording, as a sink of the journal."""

import errno
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer

from hil.errors import BenchError, printable
from hil.meter import Incident
from hil.recording import folders
from hil.recording import format as stored
from hil.results.provenance import versions
from hil.results.result import Result
from hil.scenario.events import Occurrence
from hil.setup import Setup
from hil.trace import TICK_COLUMNS, Block, Layout

SYNC_EVERY_S = 0.85  # so that every third block of a run on a wall clock is synced


class Recorder:
    """Each block leaves the process as a whole chunk, so a kill loses none that was handed over.

    A run on a wall clock cannot be made again, so its file is also synced to the disk. That has a
    thread of its own, since a slow disk must not hold up the chunks that follow.

    A failure to write is raised once, as `BenchError`; the file then stays as a killed run's.
    """

    def __init__(
        self,
        folder: Path,
        header: stored.Header,
        occurrences: Sequence[Occurrence],
        link: Mapping[str, int],
        incidents: Sequence[Incident] = (),
    ) -> None:
        """The engine keeps `occurrences`, `link`'s counts of faults and `incidents` up to date."""
        self._path = folder / stored.RECORDING_FILE
        self._occurrences, self._started_ns = occurrences, header.started_ns
        self._link, self._type = link, stored.message_type(header)
        self._time = len(header.groups["value"]) - 1
        self._told: dict[int | None, str] = {}
        self._incidents, self._incidents_told = incidents, 0
        self._latest_s = 0.0
        self._failed = False
        self._syncer = ThreadPoolExecutor(1, "sync") if header.wall_clock else None
        self._syncing: Future[None] | None = None
        self._sync_due = 0.0
        with self._writing():
            self._file = folders.create(self._path)
            writer = self._writer = Writer(self._file)
            writer.start()
            self._attach(stored.HEADER, header.model_dump_json(indent=1))
            schema = stored.message_schema(header).encode()
            tick = writer.register_schema("nexting_hil/msg/Step", "ros2msg", schema)
            self._ticks = writer.register_channel(stored.TICK_TOPIC, "cdr", tick)
            self._topics = {}
            for topic, fields in stored.JSON_FIELDS.items():
                properties = {name: {"type": kind} for name, kind in fields.items()}
                schema = json.dumps({"type": "object", "properties": properties}).encode()
                number = writer.register_schema(f"nexting_hil{topic}", "jsonschema", schema)
                self._topics[topic] = writer.register_channel(topic, "json", number)
            writer.flush()

    def __call__(self, block: Block) -> None:
        if self._failed:
            return
        messages = np.empty(len(block.rows), self._type)
        messages["prefix"] = stored.CDR_LITTLE_ENDIAN
        messages["row"], messages["stale"] = block.rows, block.stale
        times_ns = self._started_ns + np.rint(block.rows[:, self._time] * 1e9).astype(np.int64)
        encoded = messages.view(f"V{self._type.itemsize}").tolist()
        self._latest_s = block.rows[-1, self._time]
        with self._writing():
            for time_ns, data in zip(times_ns.tolist(), encoded, strict=True):
                self._writer.add_message(self._ticks, time_ns, data, time_ns)
            self._tell_changes()
            self._writer.flush()
            self._keep_synced()

    def finish(self, result: Result) -> None:
        """Add the outcome and the index, and close the file."""
        if self._failed:
            return
        outcome = stored.Outcome(result=result, exhibits=result.exhibits)
        with self._writing():
            self._tell_changes()
            self._writer.flush()
            self._attach(stored.OUTCOME, outcome.model_dump_json())
            self._writer.finish()
            if self._syncer:
                self._syncer.shutdown()
                self._file.flush()
                self._sync()
            self._file.close()

    def _keep_synced(self) -> None:
        busy = self._syncing and not self._syncing.done()
        if self._syncer and not busy and time.monotonic() >= self._sync_due:
            if self._syncing:
                self._syncing.result()
            self._syncing = self._syncer.submit(self._sync, first=not self._syncing)
            self._sync_due = time.monotonic() + SYNC_EVERY_S

    def _sync(self, first: bool = False) -> None:
        """A new file is found after a power cut only if its folder is synced too."""
        try:
            os.fsync(self._file.fileno())
            for folder in self._path.resolve().parents[:2] if first else ():
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):  # it cannot be done
                raise

    def _tell_changes(self) -> None:
        """Write new incidents, and each occurrence and the link's counts if they have changed."""
        for incident in self._incidents[self._incidents_told :]:
            self._write(stored.INCIDENT_TOPIC, incident.model_dump_json(), incident.at_s)
            self._incidents_told += 1
        for number, live in enumerate(list(self._occurrences)):
            event = live.model_dump(mode="json", exclude_none=True)
            event |= {"number": number, "in_force": "end_s" not in event}
            self._tell(stored.EVENT_TOPIC, number, event, event.get("end_s", event["start_s"]))
        if counts := {name: int(count) for name, count in dict(self._link).items()}:
            self._tell(stored.LINK_TOPIC, None, counts, self._latest_s)

    def _tell(self, topic: str, key: int | None, message: dict[str, Any], time_s: float) -> None:
        if self._told.get(key) != (text := json.dumps(message)):
            self._told[key] = text
            self._write(topic, text, time_s)

    def _write(self, topic: str, text: str, time_s: float) -> None:
        time_ns = self._started_ns + round(time_s * 1e9)
        self._writer.add_message(self._topics[topic], time_ns, text.encode(), time_ns)

    def _attach(self, name: str, text: str) -> None:
        now_ns = time.time_ns()
        self._writer.add_attachment(now_ns, now_ns, name, "application/json", text.encode())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            with suppress(OSError, AttributeError):  # it may never have opened
                self._file.close()
            raise BenchError(f"cannot write {self._path}: {error.strerror}") from None


def header_of(setup: Setup, layout: Layout, bench: str, wall_clock: bool) -> stored.Header:
    robot, signals = setup.robot, setup.behaviour_signals
    return stored.Header(
        scenario=setup.scenario.table(),
        bench=printable(bench),
        wall_clock=wall_clock,
        started_ns=time.time_ns(),
        versions=versions(),
        robot=robot.name,
        channels=robot.channels,
        signals=signals,
        derived=setup.channels[layout.sensed + len(signals) :],
        actions=robot.actions,
        outline=robot.outline,
        watched=layout.watched,
        timings=TICK_COLUMNS,
        truth=layout.truth,
        never_still=setup.never_still,
        responds=dict(setup.robot.responds),
        motors=robot.motors,
        surprises=layout.surprises,
    )
