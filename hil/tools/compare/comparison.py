"""What a comparison comes to: its limits, its folder and what is printed."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from hil.errors import BenchError, InputError, unknown
from hil.exhibits import Exhibit, Table
from hil.files import checked, matches, spelling
from hil.meter import Findings, Metric
from hil.recording import folders
from hil.results import budgets
from hil.results.report import REPORT_FILE, write_page
from hil.scenario import keys
from hil.scenario.schema import Budget

COMPARISON_FILE = "comparison.json"

ROWS_PRINTED = 10
_UNITS = {"distribution": "", "spectrum": "dB", "timing": "", "change": "fraction"}


class Comparison(BaseModel):
    """The content of `comparison.json`. `gaps` has those with a finite value."""

    format: Literal[1] = 1
    a: str
    b: str
    verdict: Literal["pass", "fail"]
    limits: list[budgets.Judged]
    gaps: dict[str, float]
    # Between runs over seeds: each metric's signed change, and the ends of its interval.
    changes: dict[str, tuple[float, float, float]] = {}
    notes: list[str]
    exhibits: list[Exhibit] = Field(default=[], exclude=True, repr=False)
    folder: Path | None = Field(default=None, exclude=True)


def judge(gaps: Mapping[str, float], limits: Mapping[str, float | str]) -> list[budgets.Judged]:
    """Give each limit, the thinnest margin first. Of two limits on a gap, the later holds."""
    stated: dict[str, Budget] = {}
    with checked("--limit"):
        for pattern, most in limits.items():
            exact = spelling(pattern, gaps)
            names = [exact] if exact else [name for name in gaps if matches(name, pattern)]
            if not names:
                raise InputError(unknown("gap", pattern, gaps))
            stated |= dict.fromkeys(names, Budget(max=str(most)))
        metrics = {name: Metric(name, _UNITS[keys.head(name)]) for name in stated}
        tied = budgets.limits(stated, metrics)
    reasons = {name: "not measured in both" for name, gap in gaps.items() if math.isnan(gap)}
    found = Findings(dict(gaps), reasons)
    judged = (limit.judge(found, {}, "") for limit in tied)
    return sorted(judged, key=lambda limit: -math.inf if limit.margin is None else limit.margin)


def save(found: Comparison, title: str, folder: Path) -> None:
    found.folder = folder
    try:
        with folders.create(folder / COMPARISON_FILE) as file:
            file.write(f"{found.model_dump_json(indent=2)}\n".encode())
    except OSError as error:
        raise BenchError(f"cannot write to {folder}: {error.strerror}") from None
    write_page(
        folder / REPORT_FILE,
        title,
        found.verdict if found.limits else None,
        {"A": found.a, "B": found.b},
        found.exhibits,
        found.notes,
        budgets=found.limits,
        budgets_title="Limits on the gaps",
    )


def show(found: Comparison) -> None:
    """Print the worst of each table, and the verdict."""
    from rich.text import Text

    from hil.results import console

    out = console.console()
    out.print(f"A: {found.a}\nB: {found.b}\n", soft_wrap=True)
    for table in (each for each in found.exhibits if isinstance(each, Table)):
        title = table.title
        if len(table.rows) > ROWS_PRINTED:
            title += f", the first {ROWS_PRINTED} of {len(table.rows)}"
        console.show_table(Table(title=title, header=table.header, rows=table.rows[:ROWS_PRINTED]))
    broken = [limit for limit in found.limits if limit.status != "pass"]
    for line in (*found.notes, *broken[:ROWS_PRINTED]):
        out.print(str(line), soft_wrap=True)
    if found.limits:
        verdict = (found.verdict.upper(), f"bold {console.COLOURS[found.verdict]}")
        held = len(found.limits) - len(broken)
        out.print(Text.assemble(verdict, f" {held} of {len(found.limits)} limits held"))
    if found.folder:
        out.print(f"Saved in {found.folder}", soft_wrap=True)
