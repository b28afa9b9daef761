"""How a campaign lists a file: which files count, the name that each has, and its hash."""

import hashlib
import os
import sysconfig
from pathlib import Path

from hil.benches.lock import is_lock
from hil.emulators import registry
from hil.scenario.packages import ROOT

SITE_PACKAGES = sysconfig.get_path("purelib") + os.sep
# A file in one of these is named from there, since they differ between a cluster's machines.
_HOMES = {"<site-packages>": SITE_PACKAGES, "<nexting-hil>": f"{ROOT}{os.sep}"}
_SYSTEM = (sysconfig.get_path("stdlib") + os.sep, "/proc/", "/sys/", "/dev/", "/etc/")
_CACHES = (".pyc", ".nbi", ".nbc")  # Python's and numba's


def listed_name(file: str) -> str | None:
    """Give the name for an absolute path, or None if the file cannot change a run's outcome."""
    if file.endswith(_CACHES) or is_lock(Path(file)) or registry.is_entry(Path(file)):
        return None
    for label, home in _HOMES.items():
        if file.startswith(home):
            return label + os.sep + file.removeprefix(home)
    return None if file.startswith(_SYSTEM) else file


def hash_of(name: str) -> str:
    """Give the hash of a listed file as it is now, or nothing if it cannot be read."""
    home, _, rest = name.partition(os.sep)
    try:
        with Path(_HOMES[home] + rest if home in _HOMES else name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""
