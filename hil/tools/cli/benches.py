"""The commands that check a bench, or stand in for one."""

from pathlib import Path
from typing import Annotated

import typer


def doctor(
    bench: Annotated[Path, typer.Option(metavar="FILE", help="The bench file.")],
    rate: Annotated[
        str | None,
        typer.Option(metavar="HZ", help="The tick to check against; by default the usual one."),
    ] = None,
    robots: Annotated[
        list[str] | None,
        typer.Option("--robot", metavar="R", help="Your own: MODULE:NAME, a URDF or a scenario."),
    ] = None,
) -> None:
    """Check a bench without moving anything, and name each fix."""
    from hil.tools.doctor import report

    raise typer.Exit(report(bench, rate, robots or ()))


def emulate(
    robot: Annotated[
        str,
        typer.Argument(
            metavar="ROBOT", help="A built-in robot, MODULE:NAME, a URDF or a scenario file."
        ),
    ],
    tcp: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Serve on loopback; 0 picks a port."),
    ] = None,
    servo: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The servos of a robot that is made of them."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Wire the robot as this bench file says.")
    ] = None,
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="KEY=VALUE", help="Such as flip=0.01; repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of noise and faults.")] = 0,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a bench file for this emulator.")
    ] = None,
) -> None:
    """Serve a robot's model over its real wire protocol. The first line printed is the port."""
    from hil.tools import emulate as command

    command.emulate(
        robot, tcp=tcp, like=like, servo=servo, faults=faults or (), seed=seed, save=save
    )
