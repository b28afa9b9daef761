"""The code and the files that runs use, so that an outcome is never kept after one has changed.

Python's audit hook reports each module that is executed and each file that is opened. Native code
opens files unseen, so those that the scenario names are added, and the meshes of a URDF. A file
that a run looked for and did not find counts too, since the run might go otherwise once it exists.
"""

import hashlib
import os
import re
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from hil.benches.lock import is_lock
from hil.files import has_suffix
from hil.scenario.packages import ROOT
from hil.scenario.schema import Scenario

# A file in one of these is named from there, since they differ between a cluster's machines.
_HOMES = {
    "<site-packages>": sysconfig.get_path("purelib") + os.sep,
    "<nexting-hil>": f"{ROOT}{os.sep}",
}
_SYSTEM = (sysconfig.get_path("stdlib") + os.sep, "/proc/", "/sys/", "/dev/", "/etc/")
_CACHES = (".pyc", ".nbi", ".nbc")  # Python's and numba's
_WRITING = os.O_WRONLY | os.O_RDWR
_MESH = re.compile(r"""filename\s*=\s*["'](?:\w+://)?([^"']+)""")


def hash_of(name: str) -> str:
    """Give the hash of a listed file as it is now, or nothing if it cannot be read."""
    home, _, rest = name.partition(os.sep)
    try:
        with Path(_HOMES[home] + rest if home in _HOMES else name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""


def _portable(name: str) -> str:
    for label, home in _HOMES.items():
        if name.startswith(home):
            return label + os.sep + name.removeprefix(home)
    return name


class _Watcher(threading.local):
    """Each thread has its own, so that its reading of a file is not taken for the run's."""

    def __init__(
        self, tell: Callable[[tuple[str, str]], None], written: set[str], sought: set[str]
    ) -> None:
        self._tell, self._written, self._sought = tell, written, sought
        self._seen: set[tuple[str, int, int]] = set()
        self._hashing = False

    def hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "exec":
            self.note(getattr(details[0], "co_filename", ""))
        elif event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            if details[2] & _WRITING:
                self._written.add(os.path.abspath(os.fsdecode(details[0])))  # noqa: PTH100
            else:
                self.note(os.fsdecode(details[0]))

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        """Find no module, and keep each place where a file would give one of this name."""
        stem = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            self.seek(f"{folder or os.curdir}{os.sep}{stem}.py")
            self.seek(f"{folder or os.curdir}{os.sep}{stem}{os.sep}__init__.py")

    def seek(self, file: Any) -> None:
        with suppress(OSError, TypeError, ValueError):  # a descriptor, or no working folder
            name = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
            if not name.startswith((*_SYSTEM, _HOMES["<site-packages>"])):
                self._sought.add(name)

    def tell_missing(self) -> None:
        for name in self._sought.copy() - self._written:
            if not (os.path.lexists(name) or name.endswith(_CACHES) or is_lock(Path(name))):
                self._tell((_portable(name), ""))
        self._sought.clear()

    def note(self, file: str) -> None:
        if self._hashing:
            return
        self._hashing = True
        try:
            with suppress(OSError, ValueError):
                self._note(Path(os.path.abspath(file)))  # noqa: PTH100
        finally:
            self._hashing = False

    def _note(self, path: Path) -> None:
        name = str(path)
        if name in self._written or name.endswith(_CACHES) or is_lock(path) or not path.is_file():
            return
        status = path.stat()
        if (version := (name, status.st_size, status.st_mtime_ns)) in self._seen:
            return
        self._seen.add(version)
        if not (name := _portable(name)).startswith(_SYSTEM):
            self._tell((name, hash_of(name)))
        if has_suffix(path, ".urdf"):
            for mesh in _MESH.findall(path.read_text("utf-8", "replace")):
                for folder in path.parents:  # `package://` starts from one of them
                    self._note(folder / mesh)


_watchers: list[_Watcher] = []


def watch(scenario: Scenario, tell: Callable[[tuple[str, str]], None]) -> None:
    """From now on, `tell` the name and hash of each file when this process first uses it."""
    if not _watchers:
        _watchers.append(watcher := _Watcher(tell, set(), set()))
        for module in list(sys.modules.values()):
            watcher.note(getattr(module, "__dict__", {}).get("__file__") or "")
        sys.addaudithook(watcher.hear)
        sys.meta_path.insert(0, watcher)
        os.stat = _seeking(os.stat, watcher)  # the audit hook does not hear whether a file exists
    for text in _texts(scenario.model_dump(mode="json", exclude={"world", "origin"})):
        with suppress(OSError, ValueError, RuntimeError):  # no file could have such a name
            _watchers[0].note(str(scenario.locate(text)))


def tell_missing() -> None:
    """Tell, with no hash, each file that has been looked for and is still not there."""
    for watcher in _watchers:
        watcher.tell_missing()


def _seeking(stat: Callable[..., os.stat_result], watcher: _Watcher) -> Callable[..., Any]:
    @wraps(stat)
    def seeking(path: Any, **options: Any) -> os.stat_result:
        try:
            return stat(path, **options)
        except FileNotFoundError:
            watcher.seek(path)
            raise

    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if stat in able:  # shutil asks these sets
            able.add(seeking)
    return seeking


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
