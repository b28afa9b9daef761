"""The options that several commands take, and how a command ends."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from hil.results.result import Result

EXIT_STATUS = {"pass": 0, "fail": 1, "error": 3, "aborted": 128 + signal.SIGINT}

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A built-in name, or a *.scenario.toml file.")
]
BenchName = Annotated[
    str, typer.Option("--bench", metavar="sim|emulated|FILE", help="A bench file, or a recording.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="In place of the scenario's seed.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the scenario; repeatable."),
]
Units = Annotated[
    str | None,
    typer.Option(metavar="U", help="Of a LeRobot dataset: degrees, percent or old-degrees."),
]
Seeds = Annotated[
    str | None, typer.Option(metavar="N|A-B", help="Run on this many seeds, or on this range.")
]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Runs at once; by default one a core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the runs to a Dask cluster.")
]
Folder = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="By default, a new folder in runs/.")
]


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off the libraries that the block loads, now and at exit.

    They are never garbage, and walking through them takes a fifth of a short run's time.
    """
    if "numba" in sys.modules:  # a longer program is calling the command, and has its own garbage
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def conclude(result: "Result") -> NoReturn:
    from hil.results import console

    console.show_result(result)
    raise typer.Exit(EXIT_STATUS[result.verdict])
