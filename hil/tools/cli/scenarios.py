"""The commands that take a scenario."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hil.tools.cli.shared import (
    EXIT_STATUS,
    BenchName,
    Folder,
    Jobs,
    ScenarioName,
    Scheduler,
    Seed,
    Seeds,
    Settings,
    conclude,
    importing,
)


def list_scenarios() -> None:
    """List the built-in scenarios."""
    from hil.results import console
    from hil.scenario import catalog

    table = console.table("scenario", "robot", "duration", "description")
    for name, about in catalog.descriptions().items():
        table.add_row(name, *about.values())
    console.console().print(table)


def run(
    scenario: ScenarioName,
    bench: BenchName = "sim",
    seed: Seed = None,
    seeds: Seeds = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="RUNS", help="Fail if worse than this earlier run over seeds."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    duration: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 30min.")] = None,
    settings: Settings = None,
    out: Folder = None,
    gui: Annotated[bool, typer.Option("--gui", help="Show the simulation live.")] = False,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an animation: .gif, .webp or .mp4.")
    ] = None,
) -> None:
    """Run a scenario and judge its budgets."""
    with importing():
        from hil.recording import folders
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.seeds import running

    overrides = keys.parse(settings or ())
    loaded = running.loaded_with(scenario, overrides, seed, seeds, duration)
    with console.progress_bar(
        scenario, "runs" if loaded.seeds or baseline else "ticks"
    ) as progress:
        result = running.run(
            scenario,
            bench=bench,
            seed=seed,
            seeds=seeds,
            duration=duration,
            overrides=overrides,
            baseline=baseline,
            jobs=jobs,
            scheduler=scheduler,
            out=out or folders.Under(),
            progress=progress,
            gui=gui,
            video=video,
            live=sys.stderr,
        )
    for table in running.tables(result):
        console.show_table(table)
    conclude(result)


def budgets(
    scenario: ScenarioName,
    seeds: Annotated[
        str | None, typer.Option(metavar="N|A-B", help="By default the scenario's, or 10.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    settings: Settings = None,
    out: Folder = None,
) -> None:
    """Check that the budgets are steady, and fail broken learners. Suggest limits."""
    with importing():
        from hil.recording import folders
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.budgets import checking, summary

    with console.progress_bar(scenario, "runs") as progress:
        found = checking.check_budgets(
            scenario,
            seeds=seeds,
            jobs=jobs,
            scheduler=scheduler,
            overrides=keys.parse(settings or ()),
            out=out or folders.Under(),
            progress=progress,
        )
    summary.show(found)
    raise typer.Exit(EXIT_STATUS[found.verdict])


def stress(
    scenario: ScenarioName,
    runs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default `stress.runs`, or 40.")
    ] = None,
    jobs: Jobs = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of the campaign's draws.")] = 0,
    bench: BenchName = "sim",
    scheduler: Scheduler = None,
    settings: Settings = None,
    out: Folder = None,
) -> None:
    """Search a scenario's ranges for failures, and shrink each. Run it again to resume."""
    with importing():
        from hil.results import console
        from hil.scenario import keys
        from hil.tools.stress import campaign, summary

    with console.progress_bar(scenario, "runs") as progress:
        found = campaign.stress(
            scenario,
            runs=runs,
            jobs=jobs,
            seed=seed,
            bench=bench,
            scheduler=scheduler,
            overrides=keys.parse(settings or ()),
            out=out,
            progress=progress,
        )
    summary.show_campaign(found)
    raise typer.Exit(EXIT_STATUS[found.verdict])
