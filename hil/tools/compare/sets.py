"""Two runs over the same seeds: which is better on each metric, and how sure is that?"""

from collections.abc import Mapping
from pathlib import Path

from hil.errors import InputError
from hil.files import has_suffix
from hil.results.result import RESULT_FILE
from hil.scenario.seeds import show_seeds
from hil.tools.compare.comparison import Comparison, judge
from hil.tools.seeds import baseline, changes
from hil.tools.seeds.gate import FEWEST_SEEDS


def is_set(path: Path) -> bool:
    if path.is_file() and path.name != RESULT_FILE and has_suffix(path, ".json"):
        return True
    return any((path.parent if path.name == RESULT_FILE else path).glob(f"*{baseline.SUFFIX}"))


def compare_sets(a: Path, b: Path, limits: Mapping[str, float | str]) -> Comparison:
    """A limit on `change.METRIC` fails if B is worse by more than the limit, and than noise."""
    one, other = baseline.read(a), baseline.read(b)
    seeds = {*one.seeds} & {*other.seeds}
    if len(seeds) < FEWEST_SEEDS:
        raise InputError(
            f"{a} has {show_seeds(one.seeds)}, and {b} has {show_seeds(other.seeds)}. Runs are "
            f"compared seed by seed, so at least {FEWEST_SEEDS} seeds must be in both"
        )
    groups: dict[str, list[str]] = {"Budgeted metrics": [], "Other metrics": []}
    for name, spread in other.metrics.items():
        if name in one.metrics and (spread.budgeted or not changes.is_auxiliary(name)):
            budgeted = (spread.budgeted or one.metrics[name].budgeted) and not spread.timing
            groups["Budgeted metrics" if budgeted else "Other metrics"].append(name)
    found = {title: changes.changes(one, other, names) for title, names in groups.items() if names}
    every = {f"change.{each.name}": each for group in found.values() for each in group}
    judged = judge({name: each.worsening for name, each in every.items()}, limits)
    for limit in judged:
        if limit.status == "fail" and not every[limit.name].sure:
            limit.status, limit.reason = "pass", "within noise"
    notes = []
    if seeds != {*one.seeds, *other.seeds}:
        notes.append(f"Compared on the seeds that both have: {show_seeds(seeds)}.")
    if common := [each.name for each in every.values() if each.common]:
        notes.append(changes.at_common_level(common))
    for title, group in list(found.items())[:1]:
        better, worse = (sum(c.finding(0) == word for c in group) for word in ("better", "worse"))
        counted = title.lower().removeprefix("other ").removesuffix("s" if len(group) == 1 else "")
        notes.append(
            f"Of {len(group)} {counted}, B is better on {better} and "
            f"worse on {worse}, with {changes.CONFIDENCE:.0%} confidence."
        )
    about = [
        f"{path}, {each.scenario} on {each.bench}, {show_seeds(each.seeds)}"
        + (f"; learner: {each.learner}" if each.learner else "")
        for path, each in ((a, one), (b, other))
    ]
    return Comparison(
        a=about[0],
        b=about[1],
        verdict="fail" if any(limit.status != "pass" for limit in judged) else "pass",
        limits=judged,
        gaps={name: abs(each.change) for name, each in every.items()},
        changes={each.name: (each.change, each.low, each.high) for each in every.values()},
        notes=notes,
        exhibits=[changes.table(title, "AB", group, 0) for title, group in found.items()],
    )
