"""A campaign as a page, and on the command line."""

import math
import statistics
from pathlib import Path

import numpy as np

from hil.exhibits import Plot, Table, series
from hil.files import write_whole
from hil.results import console
from hil.results.budgets import Judged
from hil.scenario.catalog import SUFFIX
from hil.tools.stress import breakdown
from hil.tools.stress.ledger import CAMPAIGN_FILE
from hil.tools.stress.record import CONFIDENCE, Campaign, Run
from hil.units import show

SEVERITY_BINS = 5
LISTED_RUNS = 1000


def write(campaign: Campaign, folder: Path) -> None:
    from hil.results.report import REPORT_FILE, write_page

    summary = {
        **(campaign.tested.summary if campaign.tested else {}),
        "bench": campaign.bench,
        "seed": str(campaign.seed),
        "runs": f"{len(campaign.runs):,}",
        "pass rate": _pass_rate(campaign),
        "distinct failures": str(len(campaign.failures)),
    }
    exhibits: list[Plot | Table] = [_failures(campaign)] if campaign.failures else []
    if campaign.failures and (by_value := breakdown.table(campaign.runs)).rows:
        exhibits.append(by_value)
    exhibits.append(_margins(campaign))
    for name, points in _recoveries(campaign).items():
        exhibits += [_recovery_plot(name, points), recovery_table(name, points)]
    appendix: dict[str, Table | str] = {"The runs": _runs(campaign)}
    for failure in campaign.failures:
        if detail := campaign.runs[failure.runs[0] - 1].outcome.detail:
            appendix[failure.name] = detail
    write_page(
        folder / REPORT_FILE,
        f"Stress campaign on {campaign.scenario}",
        campaign.verdict,
        summary,
        exhibits,
        campaign.notes,
        budgets=_worst_budgets(campaign),
        budgets_title="Budgets, each on its worst run",
        links={
            f"The report of failure {number}": Path(each.file.removesuffix(SUFFIX), REPORT_FILE)
            for number, each in enumerate(campaign.failures, 1)
        },
        appendix=appendix,
    )
    # Last, since it marks the campaign finished.
    write_whole(folder / CAMPAIGN_FILE, campaign.model_dump_json(indent=2) + "\n")


def show_campaign(campaign: Campaign) -> None:
    out = console.console()
    rows = [[b.name, b.shown_value, b.shown_limit, b.status] for b in _worst_budgets(campaign)]
    tables = [Table(title="", header=["budget", "worst value", "limit", "status"], rows=rows)]
    tables += [recovery_table(*each) for each in _recoveries(campaign).items()]
    for each in tables:
        grid = console.table(*each.header)
        for row in each.rows:
            grid.add_row(*row)
        if each.rows:
            out.print(grid, "")
    lines = list(campaign.notes)
    if campaign.resumed:
        lines.append(f"Resumed: {campaign.resumed} runs were on record.")
    for failure in campaign.failures:
        lines.append(f"Failed in {len(failure.runs)} of the runs: {failure.shrunk}")
        once = " (it did not fail the same way again)" * (failure.repeats is False)
        lines.append(f"  pytest {campaign.folder / failure.file}{once}")
    lines.append(
        f"{campaign.verdict.upper()} {campaign.scenario} on {campaign.bench}, "
        f"{len(campaign.runs)} runs: pass rate {_pass_rate(campaign)}"
    )
    for line in (*lines, f"Saved in {campaign.folder}"):
        out.print(line, soft_wrap=True)


def _pass_rate(campaign: Campaign) -> str:
    if campaign.pass_rate is None:
        return "unknown"
    low, high = campaign.interval
    return (
        f"{campaign.pass_rate:.1%} of {campaign.random_runs} random runs "
        f"({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})"
    )


def _thinness(budget: Judged) -> tuple[bool, float]:
    margin = -math.inf if budget.margin is None else budget.margin
    return budget.status == "skip", margin


def _worst_budgets(campaign: Campaign) -> list[Judged]:
    by_name: dict[str, list[Judged]] = {}
    for run in campaign.runs:
        for budget in run.outcome.budgets:
            by_name.setdefault(budget.name, []).append(budget)
    return [min(budgets, key=_thinness) for budgets in by_name.values()]


def _thinnest(run: Run) -> float:
    """Give the least margin, no lower than -100%, which is also that of a run with no value."""
    judged = [each for each in run.outcome.budgets if each.status == "fail" or each.shown_margin]
    least = min((_thinness(each)[1] for each in judged), default=math.nan)
    return -1.0 if run.outcome.failures and not least > -1 else least


def _margins(campaign: Campaign) -> Plot:
    def drawn(searched: bool) -> tuple[list[int], list[float]]:
        runs = [run for run in campaign.runs if bool(run.aim) == searched]
        return [run.number for run in runs], [100 * _thinnest(run) for run in runs]

    return Plot(
        title="The thinnest margin of each run",
        x_label="run",
        y_label="margin (%)",
        series=[
            series("drawn at random", *drawn(False), "points"),
            series("searched", *drawn(True), "points"),
            series("limit", [1, len(campaign.runs)], [0, 0], "dashed"),
        ],
        caption="A margin is the room that a budget has left, as a share of its limit; below 0 it "
        "fails. A margin below -100%, a budget with no value and a crash are drawn at -100%.",
    )


def _recoveries(campaign: Campaign) -> dict[str, list[tuple[float, float]]]:
    """Give severity and recovery, which is infinite if it never came, for each varied event."""
    points: dict[str, list[tuple[float, float]]] = {}
    for run in campaign.runs:
        for event in run.outcome.events:
            if event.name in run.outcome.recovery:
                took_s = run.outcome.recovery[event.name]
                point = (event.severity, math.inf if took_s is None else took_s)
                points.setdefault(event.name, []).append(point)
    return {name: each for name, each in points.items() if len({s for s, _ in each}) > 1}


def _recovery_plot(name: str, points: list[tuple[float, float]]) -> Plot:
    severity, took_s = np.array(points).T
    never = np.isinf(took_s)
    top_s = 1.1 * took_s[~never].max(initial=1.0)
    kinds = (
        ("recovered", ~never & (took_s > 0)),
        ("disturbed nothing", took_s == 0),
        ("never recovered", never),
    )
    return Plot(
        title=f"Recovery from {name} against its severity",
        x_label="severity",
        y_label="recovery (s)",
        series=[
            series(label, severity[these], np.minimum(took_s[these], top_s), "points")
            for label, these in kinds
            if these.any()
        ],
        caption="Runs that never recovered are drawn along the top." * bool(never.any()),
    )


def recovery_table(name: str, points: list[tuple[float, float]]) -> Table:
    severity, took_s = np.array(points).T
    edges = np.linspace(severity.min(), severity.max(), SEVERITY_BINS + 1)
    few = len(set(severity)) <= SEVERITY_BINS
    bins = severity if few else np.digitize(severity, edges[1:-1])
    rows = []
    for number in np.unique(bins):
        times_s = took_s[bins == number].tolist()
        shown = [
            "never" if math.isinf(each) else show(each, "s")
            for each in (statistics.median(times_s), max(times_s))
        ]
        span = f"{number:g}" if few else f"{edges[number]:.2f} to {edges[number + 1]:.2f}"
        rows.append([span, str(len(times_s)), str(times_s.count(0)), *shown])
    header = [f"severity of {name}", "runs", "disturbed nothing", "median recovery", "worst"]
    return Table(title=f"Recovery from {name}", header=header, rows=rows)


def _failures(campaign: Campaign) -> Table:
    again = {True: "yes", False: "no", None: "not tried"}
    rows = [
        [f"{number}. {f.shrunk}", str(len(f.runs)), str(f.events), again[f.repeats], f.file]
        for number, f in enumerate(campaign.failures, 1)
    ]
    return Table(
        title="Distinct failures",
        header=["failure", "runs with it", "events kept", "repeats", "scenario file"],
        rows=rows,
        caption="On the simulator each failure is shrunk: made as simple as it can be while it "
        "still fails, and then run again to see that it repeats. Give its file to pytest.",
    )


def _runs(campaign: Campaign) -> Table:
    keys = list(campaign.runs[0].values)
    failed_first = sorted(campaign.runs, key=lambda run: not run.outcome.failures)[:LISTED_RUNS]
    rows = [
        [
            str(run.number),
            run.aim or "",
            run.outcome.status,
            run.outcome.error or ", ".join(run.outcome.failures),
            *(str(run.values[key]) for key in keys),
        ]
        for run in failed_first
    ]
    return Table(title="", header=["run", "aimed at", "status", "failed", *keys], rows=rows)
