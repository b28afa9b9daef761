"""One user at a time on a bench, across processes. The system frees a dead holder's lock."""

import contextlib
import hashlib
import os
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from hil.errors import BenchError, printable

# Not TMPDIR, which differs between users and between CI jobs on one machine.
FOLDER = Path("/tmp" if os.name == "posix" else tempfile.gettempdir())
_FILE_NAME = "nexting-hil-{}.lock"


def identity(name: str) -> str:
    """Give one spelling for all the names of a file, a device or a network port."""
    try:
        if "://" not in name:
            return os.path.realpath(os.path.expanduser(name))  # noqa: PTH111
        address = urlsplit(name)
        host, number = address.hostname, address.port
    except ValueError:  # opening it will say what is wrong
        return name
    if not host:
        return name
    with contextlib.suppress(OSError, ValueError):
        host = socket.gethostbyname(host)
    return f"{host}:{number}"


def is_lock(path: Path) -> bool:
    """Say whether a file is the lock of a bench, which comes and goes with each run."""
    return path.parent == FOLDER and path.match(_FILE_NAME.format("*"))


@contextlib.contextmanager
def locked(name: str, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock of a bench file or a port. If it is taken, wait or raise `BenchError`."""
    digest = hashlib.sha256(os.fsencode(identity(name))).hexdigest()[:16]
    path = FOLDER / _FILE_NAME.format(digest)
    try:
        if (release := _acquire(path, wait=False)) is None:
            if not wait:
                raise BenchError(f"another run is using {name}", "wait for it, or end it")
            print(
                f"waiting for another run to finish with {printable(name)}",
                file=sys.stderr,
                flush=True,
            )
        while release is None:
            release = _acquire(path, wait=True)
    except OSError as error:
        cause = f"cannot lock {name} with {path}: {error.strerror}"
        raise BenchError(cause, "have that file's owner delete it") from error
    try:
        yield
    finally:
        release()


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    def _acquire(path: Path, *, wait: bool) -> Callable[[], None] | None:
        lock = FileLock(path)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            return None
        return lock.release

else:
    import fcntl

    def _acquire(path: Path, *, wait: bool) -> Callable[[], None] | None:
        """Give the way to release the lock, or None if it was not got."""
        with contextlib.ExitStack() as stack:
            descriptor = _open_shared(path)
            stack.callback(os.close, descriptor)
            # While we waited, the file may have been deleted, and another made in its place.
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
                if os.path.samestat(os.fstat(descriptor), path.lstat()):
                    stack.callback(_remove, path, descriptor)  # first, while it is still held
                    return stack.pop_all().close
        return None

    def _remove(path: Path, descriptor: int) -> None:
        with contextlib.suppress(OSError):  # it may be another account's, left by a killed run
            if os.path.samestat(os.fstat(descriptor), path.lstat()):
                path.unlink()

    def _open_shared(path: Path) -> int:
        """Open a file that any account may have made, in a folder such as /tmp.

        There, nobody may delete another's file or change its mode, and Linux refuses to open it
        with O_CREAT. So it is only read, and it appears with its final mode in one step.
        """
        while True:
            with contextlib.suppress(FileNotFoundError):
                return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=path.name) as new:
                os.fchmod(new.fileno(), 0o666)
                with contextlib.suppress(FileExistsError):
                    os.link(new.name, path)
