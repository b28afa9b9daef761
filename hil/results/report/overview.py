"""One page for a folder of runs: what passed, on which robot and commit, failures first."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hil.errors import InputError
from hil.results.budgets import Judged
from hil.results.provenance import Tested
from hil.results.report.page import REPORT_FILE, address_of, write_page
from hil.results.result import RESULT_FILE, Result

OVERVIEW_FILE = "index.html"
MAX_RUNS = 10_000
CAUSES_SHOWN = 3
_WORST_FIRST = ("error", "aborted", "fail", "pass", "done")  # "done": there was nothing to judge
_MARK = b"<title>Runs in "


@dataclass(frozen=True)
class Entry:
    """A row of the page. `link` is relative to the page, or empty if there is nothing to open."""

    verdict: str
    name: str
    causes: Sequence[str] = ()
    bench: str = ""
    robot: str = ""
    learner: str = ""
    commit: str = ""
    date: str = ""
    folder: str = ""
    link: str = ""


def write_overview(folder: Path) -> Path:
    """Write the page into `folder`, from all that any command has left beneath it."""
    entries = sorted(_entries(folder), key=lambda each: each.date, reverse=True)
    entries.sort(key=lambda each: _WORST_FIRST.index(each.verdict))
    if not entries:
        raise InputError(f"{folder}: there is no run in this folder")
    path = folder / OVERVIEW_FILE
    if path.is_file() and _MARK not in path.read_bytes():
        raise InputError(f"{path} exists and is not a page of runs, so it is not overwritten")
    verdicts = Counter(each.verdict for each in entries)
    days = sorted({each.date[:10] for each in entries if each.date})
    summary = {
        "runs": ", ".join(f"{verdicts[each]} {each}" for each in _WORST_FIRST if verdicts[each]),
        "date": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "robots": "; ".join(sorted({each.robot for each in entries} - {""})),
        "commits": "; ".join(sorted({each.commit for each in entries} - {""})),
    }
    judged = verdicts.keys() - {"done"}
    verdict = None if not judged else "pass" if judged == {"pass"} else "fail"
    summary = {name: text for name, text in summary.items() if text}
    write_page(path, f"Runs in {folder.resolve().name}/", verdict, summary, (), runs=entries)
    return path


def _entries(folder: Path) -> Iterator[Entry]:
    count = 0
    for place, deeper, files in os.walk(folder):
        file = next((name for name in _READERS if name in files), None)
        # What a run or a campaign keeps inside itself is on its own page.
        deeper[:] = [] if file in _WHOLE else sorted(n for n in deeper if not n.startswith("."))
        if file is None:
            continue
        if (count := count + 1) > MAX_RUNS:
            raise InputError(f"{folder} holds more than the limit of {MAX_RUNS:,} runs")
        within = Path(place).relative_to(folder)
        try:
            entry = _READERS[file](Path(place, file))
        except (OSError, ValueError, LookupError, TypeError):
            entry = Entry("error", "", [f"its {file} cannot be read"])
        name, causes = within.as_posix(), list(entry.causes[:CAUSES_SHOWN])
        if len(entry.causes) > CAUSES_SHOWN:
            causes.append(f"and {len(entry.causes) - CAUSES_SHOWN} more")
        link = address_of(within / REPORT_FILE) if REPORT_FILE in files else ""
        yield replace(entry, name=entry.name or name, causes=causes, folder=name, link=link)


def _with(entry: Entry, tested: Tested | None) -> Entry:
    if tested is None:
        return entry
    return replace(
        entry,
        robot=tested.shown_robot,
        learner=tested.learner,
        commit=tested.shown_commit,
        date=tested.shown_date,
    )


def _bench_of(result: Result) -> str:
    seeds = f"{len(result.seeds)} seeds" if result.seeds else f"seed {result.seed}"
    return f"{result.bench}, {seeds}"


def _verdict_in(content: Any) -> str:
    return "pass" if content["verdict"] == "pass" else "fail"


def _of_run(path: Path) -> Entry:
    result = Result.model_validate_json(path.read_bytes())
    causes = [result.error] if result.error else []
    causes += [str(each) for each in result.checks if each.status == "fail"]
    if not causes:
        skipped = sum(each.status == "skip" for each in result.budgets)
        causes = [f"{skipped} of {len(result.budgets)} budgets were skipped"] if skipped else []
        causes += [result.shown_unchecked] if result.shown_unchecked else []
        causes += ["accuracy was not judged"] if result.accuracy_judged is False else []
    return _with(Entry(result.verdict, result.scenario, causes, _bench_of(result)), result.tested)


def _of_campaign(path: Path) -> Entry:
    campaign = json.loads(path.read_bytes())
    count, tested = len(campaign["runs"]), campaign.get("tested")
    entry = Entry(
        _verdict_in(campaign),
        f"{campaign['scenario']}, stress campaign",
        [f"{f['name']}, in {len(f['runs'])} of {count} runs" for f in campaign["failures"]],
        f"{campaign['bench']}, {count} runs",
    )
    return _with(entry, Tested.model_validate(tested) if tested else None)


def _of_budget_check(path: Path) -> Entry:
    check = json.loads(path.read_bytes())
    result, problems = Result.model_validate(check["result"]), [*map(str, check["problems"])]
    name = f"{result.scenario}, check of its budgets"
    return _with(Entry(_verdict_in(check), name, problems, _bench_of(result)), result.tested)


def _of_comparison(path: Path) -> Entry:
    found = json.loads(path.read_bytes())
    limits = [Judged.model_validate(each) for each in found["limits"]]
    broken = [str(each) for each in limits if each.status != "pass"]
    verdict = _verdict_in(found) if limits else "done"
    return Entry(verdict, "comparison", broken or [f"A: {found['a']}", f"B: {found['b']}"])


def _of_fit(path: Path) -> Entry:
    fit = json.loads(path.read_bytes())
    before, after = fit["metrics"]["fit.before"], fit["metrics"]["fit.after"]
    said = f"the model's error on {fit['recording']} went from {before:.3g} to {after:.3g}"
    return Entry("done", f"fit of {fit['robot']}", [said])


def _unfinished(path: Path) -> Entry:
    return Entry("error", "", ["it was killed, or is still running"])


# The first of these files that a folder has says what the folder is.
_READERS: dict[str, Callable[[Path], Entry]] = {
    RESULT_FILE: _of_run,
    "campaign.json": _of_campaign,
    "run.mcap": _unfinished,
    "runs.jsonl": _unfinished,
    "budgets.json": _of_budget_check,
    "comparison.json": _of_comparison,
    "fit.json": _of_fit,
}
_WHOLE = (RESULT_FILE, "campaign.json", "run.mcap", "runs.jsonl")
