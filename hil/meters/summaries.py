"""Summaries of many questions' scores, and how many of the questions each one covers."""

from collections.abc import Iterator

import numpy as np

from hil.driver import Vector
from hil.meter import Findings, Metric


def metrics_of(stem: str) -> Iterator[Metric]:
    yield Metric(f"{stem}.median", better="lower", accuracy=True)
    yield Metric(f"{stem}.below_one", "fraction", better="higher", accuracy=True)
    yield Metric(f"{stem}.covered", "fraction", better="higher")
    yield Metric(f"{stem}.questions")


def summarise(found: Findings, stem: str, scores: Vector, diverged: bool, why_none: str) -> None:
    """Add the metrics of `metrics_of`. A score is NaN if the question has none by its nature.

    It is infinite if lost readings cost it its score: left out, it could improve the summary.
    """
    counted, covered = scores[~np.isnan(scores)], int(np.isfinite(scores).sum())
    found.metrics |= {f"{stem}.questions": covered, f"{stem}.covered": covered / len(scores)}
    told = f"covers {covered:,} of {len(scores):,} questions" if covered < len(scores) else ""
    if (lost := len(counted) - covered) and not diverged:
        told += f"; {lost:,} that lost too many readings count as the worst"
    found.reasons[f"{stem}.covered"] = found.reasons[f"{stem}.questions"] = told
    median = below_one = np.nan
    if diverged or not len(counted):
        told = "a question diverged" if diverged else why_none
    else:
        median, below_one = float(np.median(counted)), float(np.mean(counted < 1))
    for name, value in (("median", median), ("below_one", below_one)):
        found.metrics[f"{stem}.{name}"], found.reasons[f"{stem}.{name}"] = value, told
