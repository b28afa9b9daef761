"""The emulators that run on this machine, each with its port and a socket for requests.

A bench file names only a port. By this list, no result passes an emulator off as hardware, and a
run can have the emulator carry out its events.
"""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

FOLDER = Path("/tmp")  # not TMPDIR, which differs between users
PREFIX = "nexting-hil-emulator-"
SOCKET_SUFFIX = ".socket"


@contextlib.contextmanager
def registered(port: str) -> Iterator[socket.socket]:
    """List a port as this process's emulator until the block ends, and listen for requests."""
    with (
        tempfile.NamedTemporaryFile(dir=FOLDER, prefix=f"{PREFIX}{os.getpid()}-") as entry,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        address = Path(entry.name + SOCKET_SUFFIX)
        listener.bind(str(address))
        try:
            address.chmod(0o600)  # a request can make the emulator read its owner's files
            listener.listen()
            listener.setblocking(False)
            entry.write(os.fsencode(port))
            entry.flush()
            Path(entry.name).chmod(0o644)
            yield listener
        finally:
            address.unlink(missing_ok=True)


def running() -> dict[str, Path]:
    """Give the socket of each emulator that is running, by its port."""
    found = {}
    for entry in FOLDER.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError, ValueError):  # it has just ended, or is not ours
            pid = int(entry.name.removeprefix(PREFIX).partition("-")[0])
            if entry.suffix != SOCKET_SUFFIX and psutil.pid_exists(pid):
                found[os.fsdecode(entry.read_bytes())] = entry.with_suffix(SOCKET_SUFFIX)
    return found


def is_entry(path: Path) -> bool:
    """Say whether a file belongs to this list, and so comes and goes with an emulator."""
    return path.parent == FOLDER and path.name.startswith(PREFIX)
