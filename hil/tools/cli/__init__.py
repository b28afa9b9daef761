"""The `hil` command. Each command imports what it needs, so that `--help` stays quick."""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import typer
import typer.core

from hil.engine.interrupts import Interrupted
from hil.errors import HilError, printable
from hil.scenario import packages
from hil.tools.cli import benches, recordings, scenarios

COMMANDS: dict[str, Callable[..., None]] = {
    "list": scenarios.list_scenarios,
    "run": scenarios.run,
    "budgets": scenarios.budgets,
    "stress": scenarios.stress,
    "report": recordings.report,
    "compare": recordings.compare,
    "replay": recordings.replay,
    "learn": recordings.learn,
    "fit": recordings.fit,
    "doctor": benches.doctor,
    "emulate": benches.emulate,
}


class _Commands(typer.core.TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Interrupted as interrupt:  # Typer would give 130, whatever the signal
            with suppress(OSError):  # after SIGHUP there may be no terminal
                print(f"hil: {interrupt}", file=sys.stderr)
            sys.exit(interrupt.exit_status)


app = typer.Typer(
    cls=_Commands,
    help="Run scenarios on robots that learn, simulated or real, and hold them to budgets.",
    epilog="Exit status: 0 all budgets held, 1 a budget failed, 2 bad usage or file, "
    "3 the bench failed, 128+N on signal N.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    packages.prefer_ours()
    try:
        if sys.argv[1:] == ["list"]:  # Typer's parser loads pydantic, which would double the time
            scenarios.list_scenarios()
            sys.exit(0)
        app(prog_name="hil")
    except HilError as error:
        print(f"hil: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception:  # Python's own status, 1, would say that a budget had failed
        print(printable(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(HilError.exit_status)
