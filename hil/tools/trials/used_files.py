"""The code and the files that runs use, so that an outcome is never kept after one has changed.

Python's audit hook reports each module that is executed and each file that is opened. Native code
opens files unseen, so those that the scenario names are added, and the meshes of a URDF.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hil.files import has_suffix
from hil.scenario.schema import Scenario
from hil.tools.trials.listed_files import hash_of, listed_name
from hil.tools.trials.sought_files import SoughtFiles

_WRITING = os.O_WRONLY | os.O_RDWR
_MESH = re.compile(r"""filename\s*=\s*["'](?:\w+://)?([^"']+)""")


class _Watcher(threading.local):
    """Each thread has its own, so that its reading of a file is not taken for the run's."""

    def __init__(
        self, tell: Callable[[tuple[str, str]], None], written: set[str], sought: SoughtFiles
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

    def tell_missing(self) -> None:
        for name in self._sought.take_missing(self._written):
            self._tell((name, ""))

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
        name = listed_name(str(path))
        if name is None or str(path) in self._written or not path.is_file():
            return
        status = path.stat()
        if (version := (name, status.st_size, status.st_mtime_ns)) in self._seen:
            return
        self._seen.add(version)
        self._tell((name, hash_of(name)))
        if has_suffix(path, ".urdf"):
            for mesh in _MESH.findall(path.read_text("utf-8", "replace")):
                for folder in path.parents:  # `package://` starts from one of them
                    self._note(folder / mesh)


_watchers: list[_Watcher] = []


def watch(scenario: Scenario, tell: Callable[[tuple[str, str]], None]) -> None:
    """From now on, `tell` the name and hash of each file when this process first uses it."""
    if not _watchers:
        _watchers.append(watcher := _Watcher(tell, set(), SoughtFiles()))
        for module in list(sys.modules.values()):
            watcher.note(getattr(module, "__dict__", {}).get("__file__") or "")
        sys.addaudithook(watcher.hear)
    for text in _texts(scenario.model_dump(mode="json", exclude={"world", "origin"})):
        with suppress(OSError, ValueError, RuntimeError):  # no file could have such a name
            _watchers[0].note(str(scenario.locate(text)))


def tell_missing() -> None:
    """Tell, with no hash, each file that has been looked for and is still not there."""
    for watcher in _watchers:
        watcher.tell_missing()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
