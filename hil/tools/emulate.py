"""`hil emulate`: serve one robot in this process, until it is interrupted."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from hil.benchfile import read_bench_file
from hil.emulators.device import Emulation
from hil.emulators.server import Server
from hil.errors import InputError
from hil.files import checked, spelling
from hil.robots import robot_given
from hil.scenario import keys


def emulate(
    name: str,
    *,
    tcp: int | None,
    like: Path | None,
    servo: str | None,
    faults: Sequence[str],
    seed: int,
    save: Path | None,
) -> None:
    """`faults` are `dotted.key=value`. `save` gets a bench file for the emulator."""
    robot = robot_given(name, (), **({"servo": servo} if servo else {}))
    if robot.emulate is None:
        raise InputError(f"robot {robot.name!r} has no emulator")
    table = dict(read_bench_file(like).table(robot)) if like else {}
    if servo:
        table.pop(spelling("model", table) or "", None)
    with checked(robot.name):
        server = Server(robot.emulate, Emulation(seed=seed, like=table, tcp=tcp))
    try:
        with checked("--fault"):
            server.inject(**keys.nested(keys.parse(faults, "a fault")))
        if save:
            _save(save, {robot.name: server.settings()})
    except BaseException:
        server.close()
        raise
    server.serve(tied=False)


def _save(path: Path, tables: Mapping[str, Any]) -> None:
    """Replace only a file that is as this function left it, since people adapt them to robots."""
    try:
        if path.exists():
            saved = path.read_bytes()
            if saved != _signed(saved.partition(b"\n")[2]):
                raise InputError(
                    f"--save {path}: the file exists, and is not as an emulator saved it. "
                    "Delete it, or give another name"
                )
        path.write_bytes(_signed(tomli_w.dumps(tables).encode()))
    except OSError as error:
        raise InputError(f"--save {path}: {error.strerror}") from None


def _signed(tables: bytes) -> bytes:
    digest = hashlib.sha256(tables).hexdigest()[:8]
    heading = f"# `hil emulate --save` may overwrite this until it is edited. Checksum: {digest}\n"
    return heading.encode() + tables
