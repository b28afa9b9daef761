"""The commands that take what a run or a robot has recorded."""

from pathlib import Path
from typing import Annotated

import typer

from hil.errors import printable
from hil.tools.cli.shared import EXIT_STATUS, Folder, Jobs, Settings, Units, conclude, importing


def replay(
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A run's folder, or a robot's own log.")
    ],
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="In place of the recorded one.")
    ] = None,
    settings: Settings = None,
    units: Units = None,
    out: Folder = None,
) -> None:
    """Learn again from a recording, with the same learner or another."""
    with importing():
        from hil.recording import folders
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.replay.replaying import replay

    with console.progress_bar(recording.name) as progress:
        result = replay(
            recording,
            scenario=scenario,
            units=units,
            overrides=keys.parse(settings or ()),
            out=out or folders.Under(),
            progress=progress,
        )
    conclude(result)


def learn(
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="CSV, JSON Lines, Parquet, a ROS bag or LeRobot."),
    ],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a choice: time, time_unit, rate, gap, columns, ignore, topics, split, "
            "ranges.NAME, timescales, gamma, bins, tilings, trends, separator, decimal, "
            "learner.*, budgets.*",
        ),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the predictions as CSV.")
    ] = None,
    out: Folder = None,
) -> None:
    """Learn to predict every numeric column of any robot's log."""
    with importing():
        from hil import exhibits
        from hil.meters.channels import TITLE
        from hil.recording import folders
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.learn.learning import learn

    with console.progress_bar(table.name) as progress:
        result = learn(
            table,
            overrides=keys.parse(settings or ()),
            export=export,
            out=out or folders.Under(),
            progress=progress,
        )
    for exhibit in result.exhibits:
        if isinstance(exhibit, exhibits.Table) and exhibit.title == TITLE:
            console.show_table(exhibit)
    conclude(result)


def fit(
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A run's folder, or a robot's own log.")
    ],
    robot: Annotated[
        str | None,
        typer.Option(
            metavar="R", help="A robot's name, its URDF or its scenario file; else the recording's."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="world.KEY, keep, ignore or longest."),
    ] = None,
    units: Units = None,
    jobs: Jobs = None,
    out: Folder = None,
) -> None:
    """Fit the model's uncertain parameters to what a real robot did."""
    with importing():
        from hil.recording import folders
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.fit import fitting, outcome

    with console.progress_bar(recording.name, "%") as progress:
        found = fitting.fit(
            recording,
            robot=robot,
            overrides=keys.parse(settings or ()),
            units=units,
            jobs=jobs,
            out=out or folders.Under(),
            progress=progress,
        )
    outcome.show(found)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A run's folder, or a robot's own log.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    limits: Annotated[
        list[str] | None,
        typer.Option(
            "--limit", metavar="GAP=MAX", help="Such as 'distribution.*=0.5'; repeatable."
        ),
    ] = None,
    units: Units = None,
    out: Folder = None,
) -> None:
    """Compare two runs, or two runs over seeds. The worst gap comes first."""
    from hil.recording import folders
    from hil.scenario import keys
    from hil.tools.compare import comparing, comparison

    found = comparing.compare(
        a, b, limits=keys.parse(limits or (), "--limit"), units=units, out=out or folders.Under()
    )
    comparison.show(found)
    raise typer.Exit(EXIT_STATUS[found.verdict])


def report(
    run: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="A run's folder or run.mcap, or a folder of runs."),
    ],
) -> None:
    """Write one page for a folder of runs. Given one run, draw its report again."""
    from hil.recording.format import RECORDING_FILE
    from hil.recording.reader import read_result
    from hil.results.report import REPORT_FILE, write_overview, write_report

    if run.is_dir() and not (run / RECORDING_FILE).exists():
        path = write_overview(run)
    else:
        path = run / REPORT_FILE if run.is_dir() else run.with_suffix(".html")
        write_report(read_result(run), path)
    print(printable(str(path)))
