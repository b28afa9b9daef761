"""The gate: is any budgeted metric worse than in a baseline, by more than a tolerance and noise?"""

from hil.errors import InputError
from hil.results.budgets import Judged
from hil.results.result import Result
from hil.scenario.schema import Scenario
from hil.scenario.seeds import Gate, show_seeds
from hil.tools.seeds import changes
from hil.tools.seeds.baseline import Baseline

CHECK = "baseline.regressions"
FEWEST_SEEDS = 5


def require_comparable(scenario: Scenario, baseline: Baseline) -> None:
    """Refuse a baseline that cannot be compared with a scenario seed by seed."""
    has = f"the baseline of {baseline.scenario} has {show_seeds(baseline.seeds)}"
    if len(baseline.seeds) < FEWEST_SEEDS:
        raise InputError(
            f"{has}, too few to tell a change from noise. Make it again with at least "
            f"{FEWEST_SEEDS} seeds; 10 are better"
        )
    if scenario.seeds and sorted(scenario.all_seeds) != sorted(baseline.seeds):
        raise InputError(
            f"{has}, and this run has {show_seeds(scenario.all_seeds)}. Runs are compared seed by "
            "seed, so use the same seeds for both"
        )


def gated(before: Baseline, after: Baseline, settings: Gate) -> list[changes.Change]:
    """Compare each metric that has a budget in either run, so that dropping one hides nothing."""
    names = [
        name
        for name in dict.fromkeys([*after.budgeted, *before.budgeted])
        if name in before.metrics
        and name in after.metrics
        and (settings.timing or not after.metrics[name].timing)
    ]
    return changes.changes(before, after, names)


def judge(result: Result, before: Baseline, after: Baseline, settings: Gate) -> None:
    """Add the gate to a result, as one more budget."""
    found = gated(before, after, settings)
    worse, better = (
        [str(each) for each in found if each.finding(settings.tolerance) == finding]
        for finding in ("worse", "better")
    )
    reason = f"worse than the baseline: {'; '.join(worse)}" if worse else ""
    if not found:
        reason = "no budgeted metric is in the baseline too, compute times aside"
    result.budgets.append(
        Judged(
            name=CHECK,
            value=len(worse) if found else None,
            limit=0,
            bound="max",
            unit="",
            status="fail" if reason else "pass",
            reason=reason,
        )
    )
    if reason:
        result.verdict = "fail"
    if better:
        result.notes.append(f"Better than the baseline: {'; '.join(better)}.")
    if common := [each.name for each in found if each.common]:
        result.notes.append(changes.at_common_level(common))
    if new := [name for name in after.budgeted if name not in before.metrics]:
        result.notes.append(f"Not in the baseline, and so not compared: {', '.join(new)}.")
    if gone := [name for name in before.budgeted if name not in after.metrics]:
        result.notes.append(f"No longer measured, and so not compared: {', '.join(gone)}.")
    if before.scenario != after.scenario:
        result.notes.append(f"The baseline is that of {before.scenario}, taken to be its old name.")
    if (before.bench, before.duration_s) != (after.bench, after.duration_s):
        result.notes.append(f"The baseline ran on {before.bench} for {before.duration_s:g} s.")
    if found:
        title = f"Against the baseline, with a tolerance of {100 * settings.tolerance:g}%"
        table = changes.table(title, ("baseline", "now"), found, settings.tolerance)
        result.exhibits.insert(0, table)
