"""What a check of budgets comes to, on the command line and as a page."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from rich.text import Text

from hil.driver import Vector
from hil.errors import BenchError
from hil.exhibits import Exhibit, Plot, Table, series
from hil.files import spelling, write_whole
from hil.results import console
from hil.results.budgets import Limit
from hil.results.result import Result
from hil.scenario.schema import Scenario
from hil.scenario.seeds import show_seeds
from hil.tools.budgets.controls import BrokenControl
from hil.tools.budgets.limits import Suggestion, passes
from hil.tools.seeds.exhibits import MOST_PLOTTED, shown_spread
from hil.tools.seeds.tally import Tally
from hil.units import show as shown

CHECK_FILE, SUGGESTED_FILE = "budgets.json", "budgets.toml"


class Fate(BaseModel):
    """How a broken control fared against the present budgets."""

    status: Literal["fails", "passes", "error", "does not apply"]
    reason: str
    seeds: list[int] = []
    spreads: dict[str, list[float | None]] = {}  # of the budgeted and the suggested metrics


class BudgetCheck(BaseModel):
    """The content of `budgets.json`. The verdict is "fail" if there is any problem."""

    format: Literal[1] = 1
    verdict: Literal["pass", "fail"]
    problems: list[str]
    notes: list[str]
    result: Result  # of the scenario itself, over the seeds
    controls: dict[str, Fate]
    suggested: str  # a `[budgets]` table
    exhibits: list[Exhibit] = Field(default=[], exclude=True, repr=False)
    folder: Path | None = Field(default=None, exclude=True)


def conclude(
    scenario: Scenario,
    sound: Tally,
    controls: Sequence[BrokenControl],
    suggestions: Sequence[Suggestion],
    together: bool,
) -> BudgetCheck:
    """With `together`, the scenario has `seeds`, so a control is judged on all of its at once."""
    result, tried = sound.result(), [each for each in controls if not each.unfit]
    names = [each.limit.metric.name for each in suggestions]
    fates = {each.name: _fate(each, names, together) for each in controls}
    problems = [f"Not steady: {each}." for each in result.checks if each.status == "fail"]
    for each in controls:
        if (fate := fates[each.name]).status in ("passes", "error"):
            problems.append(f"The control '{each.name}' ({each.meaning}) {fate.reason}.")
    loose = [each.name for each in tried if passes(each, suggestions)]
    notes = []
    if loose:
        notes.append(
            f"The suggested limits pass these controls: {', '.join(loose)}. Their values overlap "
            "the learner's. Lengthen the run, strengthen the events or improve the learner."
        )
    rows = [[each.name, each.meaning, fates[each.name].reason] for each in controls]
    return BudgetCheck(
        verdict="fail" if problems else "pass",
        problems=problems,
        notes=notes,
        result=result,
        controls=fates,
        suggested=_toml(scenario, suggestions),
        exhibits=[
            _spreads(sound, suggestions),
            Table(
                title="The controls",
                header=["control", "what is broken", "outcome"],
                rows=rows,
                caption="A control is a run that is broken on purpose. Each should fail a budget.",
            ),
            _beside_controls(sound, tried, suggestions),
            *[_plot(sound, tried, each) for each in suggestions if _varies(sound, tried, each)][
                :MOST_PLOTTED
            ],
        ],
    )


def _fate(control: BrokenControl, names: Sequence[str], together: bool) -> Fate:
    if control.unfit:
        return Fate(status="does not apply", reason=f"does not apply: {control.unfit}")
    tally, passed = control.tally, control.passed_on
    seeds = [seed for seed in tally.seeds if seed in tally.passed]
    fate = Fate(status="fails", reason="", seeds=seeds)
    fate.spreads = {n: [None if math.isnan(v) else v for v in tally.of(n).tolist()] for n in names}
    if passed and (not together or not any(map(tally.breaks, tally.budgets))):
        fate.status = "passes"
        fate.reason = f"passes every budget on {len(passed)} of {len(seeds)}: {show_seeds(passed)}"
    elif tally.errors:
        seed, trial = min(tally.errors.items())
        fate.status, fate.reason = "error", f"could not be tried on seed {seed}: {trial.error}"
    else:
        count = len(control.caught_by)
        fate.reason = f"fails {count} budget{'s' * (count != 1)}, on {len(seeds)} seeds"
    return fate


def _bounds(limit: Limit, separator: str, form: str) -> str:
    sides = (("min", limit.low), ("max", limit.high))
    return separator.join(
        form.format(side, shown(value, limit.metric.unit))
        for side, value in sides
        if math.isfinite(value)
    )


def _spreads(sound: Tally, suggestions: Sequence[Suggestion]) -> Table:
    rows = []
    for each in suggestions:
        name, unit = each.limit.metric.name, each.limit.metric.unit
        present = sound.budgets.get(name)
        limits = [_bounds(x, ", ", "{} {}") if x else "" for x in (present, each.limit)]
        rows.append([name, *shown_spread(sound.of(name), unit), *limits])
    header = ["metric", "least", "median", "greatest", "budget", "suggested"]
    return Table(title=f"The learner, on {show_seeds(sound.seeds)}", header=header, rows=rows)


def _beside_controls(
    sound: Tally, controls: Sequence[BrokenControl], suggestions: Sequence[Suggestion]
) -> Table:
    rows = []
    for each in suggestions:
        name, unit = each.limit.metric.name, each.limit.metric.unit
        cells = [
            _brief(_best(control.tally.of(name), each.limit), unit)
            + "*" * (len(control.tally.broken.get(name, ())) == len(control.tally.passed))
            for control in controls
        ]
        rows.append([name, *cells])
    return Table(
        title="Each control's best value (* fails the budget on every seed)",
        header=["metric", *(each.name for each in controls)],
        rows=rows,
    )


def _best(values: Vector, limit: Limit) -> float:
    known = values[~np.isnan(values)]
    beyond = np.maximum(known - limit.high, limit.low - known)
    return float(known[beyond.argmin()]) if len(known) else math.nan


def _brief(value: float, unit: str) -> str:
    return "none" if math.isnan(value) else shown(float(f"{value:.2g}"), unit).replace(" ", "")


def _varies(sound: Tally, controls: Sequence[BrokenControl], suggestion: Suggestion) -> bool:
    tallies, name = (sound, *(each.tally for each in controls)), suggestion.limit.metric.name
    values = np.concatenate([each.of(name) for each in tallies])
    return len(np.unique(values[~np.isnan(values)])) > 1


def _plot(sound: Tally, controls: Sequence[BrokenControl], suggestion: Suggestion) -> Plot:
    metric = suggestion.limit.metric
    scale, unit = (100, "%") if metric.unit == "fraction" else (1, metric.unit)
    tallies = {"learner": sound} | {each.name: each.tally for each in controls}
    values = {label: scale * tally.of(metric.name) for label, tally in tallies.items()}
    columns = [  # the seeds stand side by side, so that equal values do not hide each other
        np.array([at + np.linspace(-0.3, 0.3, len(own) + 2)[1:-1], own])
        for at, own in enumerate(values.values())
    ]
    groups = {"the learner, on each seed": columns[:1], "broken controls": columns[1:]}
    points = {label: np.hstack(group) for label, group in groups.items() if group}
    lines = [series(label, xs, ys, "points") for label, (xs, ys) in points.items()]
    ends, present = [-0.5, len(values) - 0.5], sound.budgets.get(metric.name)
    for label, limit in (("budget", present), ("suggested", suggestion.limit)):
        for bound in filter(math.isfinite, (limit.low, limit.high) if limit else ()):
            lines.append(
                series(label, ends, [scale * bound] * 2, "line" if limit is present else "dashed")
            )
    drawn = [y for line in lines for y in line.y if y is not None]
    absent = [label for label, own in values.items() if np.isnan(own).all()]
    return Plot(
        title=metric.name,
        x_label="",
        x_names=list(values),
        y_label=unit,
        series=lines,
        log_y=0 < 20 * min(drawn) < max(drawn),
        caption=f"No value: {', '.join(absent)}." if absent else "",
    )


def _toml(scenario: Scenario, suggestions: Sequence[Suggestion]) -> str:
    """Give the whole table. Budgets that were not looked at stay as they are."""
    tables = {name: each.model_dump(exclude_none=True) for name, each in scenario.budgets.items()}
    remarks = dict.fromkeys(tables, "as it was")
    for each in suggestions:
        metric = each.limit.metric
        name = spelling(metric.name, tables) or metric.name
        sides = (("min", each.limit.low), ("max", each.limit.high))
        limits = {side: _written(v, metric.unit) for side, v in sides if math.isfinite(v)}
        tables[name], remarks[name] = tables.get(name, {}) | limits, each.remark
    lines = ["[budgets]"]
    for name, table in tables.items():
        inline = ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items())
        remark = f"  # {remarks[name]}" if remarks[name] else ""
        lines.append(f"{json.dumps(name, ensure_ascii=False)} = {{ {inline} }}{remark}")
    lines += [f"{json.dumps(name)} = false" for name in scenario.unchecked]
    return "\n".join(lines) + "\n"


def _written(value: float, unit: str) -> str | float:
    if unit in ("fraction", "s", "Hz"):
        return f"{100 * value + 0:.12g} %" if unit == "fraction" else f"{value + 0:.12g} {unit}"
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _line(check: BudgetCheck) -> str:
    result = check.result
    statuses = [each.status for each in check.controls.values() if each.seeds]
    steady = "steady" if result.passed else "not steady"
    return (
        f"{result.scenario}, {result.shown_seeds}: the budgets are {steady}, and fail "
        f"{statuses.count('fails')} of {len(statuses)} broken controls"
    )


def show(check: BudgetCheck) -> None:
    out = console.console()
    for table in check.exhibits:
        if isinstance(table, Table) and table.rows:
            console.show_table(table)
    out.print(f"Suggested limits:\n\n{check.suggested}", soft_wrap=True)
    for line in (*check.notes, *check.problems):
        out.print(line)
    verdict = (check.verdict.upper(), f"bold {console.COLOURS[check.verdict]}")
    out.print(Text.assemble(verdict, " ", _line(check)), soft_wrap=True)
    if check.folder:
        out.print(f"Saved in {check.folder}", soft_wrap=True)


def write(check: BudgetCheck, folder: Path) -> None:
    from hil.results.report import REPORT_FILE, write_page

    check.folder = folder
    try:
        write_whole(folder / CHECK_FILE, check.model_dump_json(indent=2) + "\n")
        write_whole(folder / SUGGESTED_FILE, check.suggested)
    except OSError as error:
        raise BenchError(f"cannot write to {folder}: {error.strerror}") from None
    write_page(
        folder / REPORT_FILE,
        f"The budgets of {check.result.scenario}",
        check.verdict,
        {**(tested.summary if (tested := check.result.tested) else {}), "finding": _line(check)},
        check.exhibits,
        [*check.problems, *check.notes],
        appendix={"Suggested limits, to paste": check.suggested},
    )
