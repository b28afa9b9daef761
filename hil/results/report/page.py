"""Fills the page's template. Whatever a user named stays text, by Jinja's autoescape."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote

import jinja2

from hil.errors import BenchError
from hil.exhibits import Plot, Table
from hil.results.budgets import Judged
from hil.results.report.chart import Chart
from hil.results.result import Result, seed_folder
from hil.units import show

REPORT_FILE = "report.html"
_WORST_FIRST = ("error", "fail", "pass", "skip")
HALF_PAGE_CHARACTERS, PHONE_CHARACTERS = 66, 44  # of the widest table that fits each


def write_page(
    path: Path,
    title: str,
    verdict: str | None,
    summary: Mapping[str, str],
    exhibits: Sequence[Plot | Table],
    notes: Sequence[str] = (),
    *,
    budgets: Sequence[Judged] = (),
    budgets_title: str = "Budgets",
    health: Sequence[Judged] = (),
    runs: Sequence[object] = (),
    caveat: str = "",
    links: Mapping[str, Path] | None = None,
    appendix: Mapping[str, Table | str] | None = None,
) -> None:
    """Write a page: verdict, summary, budgets, notes, exhibits, and an appendix that unfolds.

    The verdicts "pass", "fail", "error" and "aborted" have colours; any other word is grey.
    `links` has other pages by their labels, relative to this one. Those that exist are shown.
    """
    text = _template().render(
        title=title,
        verdict=verdict,
        summary=summary,
        budgets=sorted(budgets, key=_worst_first),
        budgets_title=budgets_title,
        health=sorted(health, key=lambda check: _WORST_FIRST.index(check.status)),
        runs=runs,
        caveat=caveat,
        links={
            label: address_of(page)
            for label, page in (links or {}).items()
            if (path.parent / page).is_file()
        },
        notes=notes,
        exhibits=exhibits,
        appendix=appendix or {},
    )
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise BenchError(f"cannot write {path}: {error.strerror}") from None


def address_of(page: Path) -> str:
    """Give a relative path as a link, which no name in it can turn into another kind of address."""
    return quote(os.fsencode(f"./{page.as_posix()}"))


def write_report(result: Result, path: Path) -> None:
    """Write a run's page, from its result alone."""
    tested = result.tested
    summary = {
        **(tested.summary if tested else {}),
        "bench": result.bench,
        **({"runs": result.shown_seeds} if result.seeds else {}),
        "worst seed" if result.seeds else "seed": str(result.seed),
        "duration": show(result.simulated_s, "s"),
        "ticks": f"{result.ticks:,}",
        "questions": f"{result.questions:,}",
        "features": f"{result.features:,}, {result.active_features:,} active",
        "wall time": show(result.wall_s, "s"),
        "digest": result.digest[:12],
    }
    if not result.features:
        del summary["features"]
    if tested and tested.notes:
        summary["notes on the bench"] = tested.notes
    exhibits = list(result.exhibits)
    if result.events:
        rows = [
            [e.name, e.do, e.target or "", f"{e.severity:g}", _when(e.start_s), _when(e.end_s)]
            for e in result.events
        ]
        header = ["event", "kind", "target", "severity", "began", "ended"]
        exhibits.append(Table(title="Events", header=header, rows=rows))
    if tested and tested.hardware:
        rows = [
            [p.name, p.model, "" if p.id is None else str(p.id), p.firmware]
            for p in tested.hardware
        ]
        exhibits.append(
            Table(title="Hardware", header=["part", "model", "id", "firmware"], rows=rows)
        )
    rows = [[name, show(v, result.units.get(name, ""))] for name, v in result.metrics.items()]
    appendix: dict[str, Table | str] = {
        f"All {len(rows)} metrics": Table(title="", header=["metric", "value"], rows=rows)
    }
    if tested:
        rows = [*map(list, tested.versions.items())]
        appendix["Versions"] = Table(title="", header=["software", "version"], rows=rows)
    if result.traceback:
        appendix["Traceback"] = result.traceback
    notes = [result.error, *result.notes] if result.error else result.notes
    worst = {"The report of the worst run": Path(seed_folder(result.seed), REPORT_FILE)}
    over_seeds = ", each on its worst seed unless its line says otherwise" if result.seeds else ""
    write_page(
        path,
        result.scenario,
        result.verdict,
        summary,
        exhibits,
        notes,
        budgets=result.budgets,
        budgets_title=f"Budgets{over_seeds}",
        health=result.health,
        links=worst if result.seeds else {},
        caveat="accuracy was not judged" if result.accuracy_judged is False else "",
        appendix=appendix,
    )


def _worst_first(budget: Judged) -> tuple[int, bool, float]:
    held_outright = budget.status == "pass" and budget.all_or_nothing
    return _WORST_FIRST.index(budget.status), held_outright, budget.margin or 0.0


def _width_of(table: Table) -> int:
    """Give the characters that a table needs across. Its headings can wrap, and its cells not."""
    words = [max(heading.split(), key=len, default="") for heading in table.header]
    columns = zip_longest(words, *table.rows, fillvalue="")
    return sum(max(map(len, column)) + 2 for column in columns)


def _when(time_s: float | None) -> str:
    return "" if time_s is None else show(time_s, "s")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        lay_out=Chart,
        width_of=_width_of,
        HALF_PAGE_CHARACTERS=HALF_PAGE_CHARACTERS,
        PHONE_CHARACTERS=PHONE_CHARACTERS,
    )
    return environment.get_template("page.html")
