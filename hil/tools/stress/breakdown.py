"""Which of a campaign's drawn values go with its failures."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from hil.exhibits import Table
from hil.tools.stress.record import Run
from hil.tools.stress.space import quantity

GROUPS = 4  # into which a range's runs are sorted
MOST_APART = 8  # distinct numbers that each get a row


def table(runs: Sequence[Run]) -> Table:
    ran = [run for run in runs if run.outcome.status != "refused"]
    grouped = {key: _groups(ran, key) for key in ran[0].values if key != "seed"}
    grouped = {key: groups for key, groups in grouped.items() if len(groups) > 1}
    rows = []
    for key, groups in sorted(grouped.items(), key=lambda item: -_explained(item[1])):
        for number, (label, group) in enumerate(groups.items()):
            failed = _failed(group)
            kinds = Counter(name for run in group for name in run.outcome.failures)
            counts = [str(len(group)), str(failed), f"{failed / len(group):.0%}"]
            commonest = kinds.most_common(1)[0][0] if kinds else ""
            rows.append(["" if number else key, label, *counts, commonest])
    return Table(
        title="Failures by the drawn values",
        header=["key", "drawn", "runs", "failed", "share", "commonest failure"],
        rows=rows,
        caption="The key that best tells failing runs from passing ones comes first. Searched runs "
        "are counted too, so the shares show where failures lie, and not how often they happen.",
    )


def _groups(runs: Sequence[Run], key: str) -> dict[str, list[Run]]:
    """Group runs by each value of a key, or if there are many numbers, by their quarters."""
    sizes = {str(run.values[key]): quantity(run.values[key]) for run in runs}
    ordered = sorted(runs, key=lambda run: sizes[str(run.values[key])] or (0.0, ""))
    labels = [str(run.values[key]) for run in ordered]
    if all(sizes.values()) and len(sizes) > min(MOST_APART, max(GROUPS, len(runs) // 2)):
        cuts = [len(runs) * part // GROUPS for part in range(GROUPS + 1)]
        cuts = [0, *(labels.index(labels[cut]) for cut in cuts[1:-1]), len(runs)]  # not in a tie
        for start, stop in pairwise(sorted(set(cuts))):
            ends = dict.fromkeys((labels[start], labels[stop - 1]))
            labels[start:stop] = [" to ".join(ends)] * (stop - start)
    groups: dict[str, list[Run]] = {}
    for label, run in zip(labels, ordered, strict=True):
        groups.setdefault(label, []).append(run)
    return groups


def _failed(runs: Sequence[Run]) -> int:
    return sum(bool(run.outcome.failures) for run in runs)


def _explained(groups: dict[str, list[Run]]) -> float:
    """Give the variance in failure between the groups, less what as many get by chance."""
    everyone = [run for group in groups.values() for run in group]
    share = _failed(everyone) / len(everyone)
    between = sum(len(each) * (_failed(each) / len(each) - share) ** 2 for each in groups.values())
    return between - (len(groups) - 1) * share * (1 - share)
