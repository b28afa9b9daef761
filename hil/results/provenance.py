"""What was tested: the robot, the learner, and the software around them."""

import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hil.driver import Part
from hil.scenario.schema import LearnerSettings

LIBRARIES = ("nexting-hil", "numpy", "numba", "pybullet")
GIT_S = 10.0
_SOURCES = (".py", ".toml", ".urdf")  # an untracked file of another kind is taken for output

Device = Literal["simulator", "emulator", "hardware", "log"]
"""What made the readings. A `log` comes from other software, and does not say."""


class Tested(BaseModel):
    """Part of every result. For a replay, `device`, `hardware` and `notes` are the recording's."""

    date: str  # when the run began, in ISO 8601 with the local offset
    robot: str
    device: Device
    replayed: bool = False
    hardware: list[Part] = []
    learner: str
    versions: dict[str, str]
    commit: str | None = None  # of the project that holds the scenario; None outside git
    dirty: bool | None = None
    notes: str = ""  # from the bench file

    @property
    def shown_robot(self) -> str:
        return f"{self.robot} ({self.device}{', replayed' if self.replayed else ''})"

    @property
    def shown_commit(self) -> str:
        if self.commit is None:
            return "not in git"
        return self.commit[:10] + (", with uncommitted changes" if self.dirty else "")

    @property
    def shown_date(self) -> str:
        return self.date[:16].replace("T", " ")

    @property
    def summary(self) -> dict[str, str]:
        """What the top of a page says."""
        shown = (self.shown_date, self.shown_robot, self.learner, self.shown_commit)
        return dict(zip(("date", "robot", "learner", "commit"), shown, strict=True))


def learner_named(settings: LearnerSettings) -> str:
    """Give the learner and what was set for it, in one line."""
    own = {} if settings.use else {"step_size": settings.step_size, "lam": settings.lam}
    parts = [settings.use or settings.method]
    parts += [f"{key} = {value}" for key, value in (own | settings.options).items()]
    if settings.broken:
        parts.append(f"broken on purpose: {settings.broken}")
    if settings.load:
        parts.append(f"from {settings.load}")
    if not settings.learning:
        parts.append("learning off")
    elif settings.freeze_at is not None:
        parts.append(f"frozen at {settings.freeze_at:g} s")
    return ", ".join(parts)


@cache
def versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version

    found = {}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):  # only a model needs PyBullet
            found[name] = version(name)
    machine = f"{sys.platform} {platform.machine()}"
    return found | {"python": platform.python_version(), "machine": machine}


def commit_of(folder: Path) -> tuple[str | None, bool | None]:
    """Give the commit that a folder's repository is at, and whether it has changes since."""
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return None, None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uall", "-z"]
    try:
        told = subprocess.run(command, cwd=folder, capture_output=True, timeout=GIT_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return None, None
    lines = told.stdout.decode(errors="replace").split("\0")
    commit = lines[0].removeprefix("# branch.oid ")
    if not commit.isalnum():  # there is no commit yet
        return None, None
    untracked = [line[2:] for line in lines if line.startswith("? ")]
    return commit, any(line.startswith(("1 ", "2 ", "u ")) for line in lines) or any(
        name.endswith(_SOURCES) and "/failures/" not in name for name in untracked
    )
