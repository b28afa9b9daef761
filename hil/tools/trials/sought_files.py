"""The files that a run looked for and did not find. It might go otherwise once one exists."""

import os
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

from hil.tools.trials.listed_files import SITE_PACKAGES, listed_name


class SoughtFiles:
    """From its creation on, it notes where this process looks for modules and for files."""

    def __init__(self) -> None:
        self._places: set[str] = set()
        sys.meta_path.insert(0, self)
        self._wrap_stat()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        """Find no module, and keep each place where a file would give one of this name."""
        stem = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            self._seek(f"{folder or os.curdir}{os.sep}{stem}.py")
            self._seek(f"{folder or os.curdir}{os.sep}{stem}{os.sep}__init__.py")

    def take_missing(self, written: Container[str]) -> Iterator[str]:
        """Give the name of each file that has been sought since the last call, and is not there."""
        places, self._places = self._places, set()
        for place in places.copy():  # another thread may be adding to it
            if place not in written and not os.path.lexists(place) and (name := listed_name(place)):
                yield name

    def _seek(self, file: Any) -> None:
        with suppress(OSError, TypeError, ValueError):  # a descriptor, or no working folder
            place = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
            if not place.startswith(SITE_PACKAGES):
                self._places.add(place)

    def _wrap_stat(self) -> None:
        """Python has no audit event for asking whether a file exists."""
        stat = os.stat

        @wraps(stat)
        def seeking(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                self._seek(path)
                raise

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if stat in able:  # shutil asks these sets
                able.add(seeking)
        os.stat = seeking
