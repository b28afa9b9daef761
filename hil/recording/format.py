"""What an MCAP recording holds.

Each tick is one CDR message on /tick, with a ros2msg schema. All its fields have a fixed size, so
a block of ticks is one numpy array. Events, incidents and the link's counts are JSON messages. The
header comes first, and the outcome last, as attachments.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from hil.driver import Channel
from hil.exhibits import Exhibit
from hil.meter import Incident
from hil.results.result import Result
from hil.robot import Motors
from hil.scenario.events import Occurrence

FORMAT = 2
RECORDING_FILE = "run.mcap"
HEADER, OUTCOME = "header.json", "outcome.json"
TICK_TOPIC, EVENT_TOPIC, LINK_TOPIC, INCIDENT_TOPIC = "/tick", "/event", "/link", "/incident"
CDR_LITTLE_ENDIAN = b"\0\1\0\0"
JSON_FIELDS = {
    EVENT_TOPIC: {
        **{
            name: "number" if "float" in str(field.annotation) else "string"
            for name, field in Occurrence.model_fields.items()
        },
        "number": "number",
        "in_force": "boolean",
    },
    LINK_TOPIC: dict.fromkeys(("retries", "damaged", "reconnects"), "number"),
    INCIDENT_TOPIC: dict.fromkeys(Incident.model_fields, "string") | {"at_s": "number"},
}


class Header(BaseModel):
    """All that is known before the first tick."""

    model_config = ConfigDict(ser_json_inf_nan="constants")  # a range may be infinite

    format: int = FORMAT
    scenario: dict[str, Any]  # resolved, with the seed
    bench: str
    wall_clock: bool
    started_ns: int  # Unix time
    versions: dict[str, str]
    robot: str
    channels: tuple[Channel, ...]
    signals: tuple[Channel, ...]  # the behaviour's
    derived: tuple[Channel, ...]  # the scenario's
    actions: tuple[Channel, ...]
    outline: tuple[tuple[float, float], ...]
    watched: tuple[str, ...]
    timings: tuple[str, ...]
    truth: tuple[str, ...]
    never_still: dict[str, str] | None = None  # files of 0.1.0 do not say
    motors: Motors | None = None  # nor this
    responds: dict[str, tuple[str, str]] | None = None  # nor this
    surprises: tuple[str, ...] = ()

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The numbers of a tick, in order."""
        channels = (*self.channels, *self.signals, *self.derived)
        return {
            "value": (*(channel.name for channel in channels), "time"),
            "action": tuple(action.name for action in self.actions),
            "prediction": self.watched,
            "surprise": self.surprises,
            "tick": self.timings,
            "truth": self.truth,
        }

    @property
    def columns(self) -> list[str]:
        """The same, named as in a trace."""
        return [
            name if group == "value" else f"{group}.{name}"
            for group, names in self.groups.items()
            for name in names
        ]


class Outcome(BaseModel):
    """All that is known after the last tick. A killed run has none."""

    result: Result
    exhibits: list[Exhibit]


def message_type(header: Header) -> np.dtype[np.void]:
    # CDR aligns fields from the end of its four-byte prefix, so there is no padding.
    row, stale = ("<f8", (len(header.columns),)), ("?", (len(header.channels),))
    return np.dtype([("prefix", "S4"), ("row", *row), ("stale", *stale)])


def message_schema(header: Header) -> str:
    """Give the ros2msg definition of `message_type`."""
    groups = header.groups | {"stale": tuple(channel.name for channel in header.channels)}
    top, nested = "", ""
    for group, names in groups.items():
        kind = "bool" if group == "stale" else "float64"
        if names:
            top += f"nexting_hil/{group.title()} {group}\n"
            nested += f"{'=' * 80}\nMSG: nexting_hil/{group.title()}\n"
            nested += "".join(f"{kind} {field}\n" for field in _fields(names))
    return top + nested


def _fields(names: Iterable[str]) -> list[str]:
    """Spell names as ROS requires, and all differently: `IRDistance0` is `ir_distance0`."""
    fields: dict[str, None] = {}
    for position, name in enumerate(names):
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
        field = "_".join(re.findall(r"[a-z0-9]+", words))
        if not field[:1].isalpha():
            field = f"c{field}"
        while field in fields:
            field += f"_{position}"
        fields[field] = None
    return list(fields)
