"""A meter that sorts the questions of `nexting` that end at an NMSRE of 1 or more, by cause."""

import numpy as np

from ci.varying_bits import RARE, shares_on
from hil.meter import Findings, Metric

CHANNELS = {
    "noise": ("IRDistance2", "IRDistance7", "MagY"),
    "vibration": ("AccelX", "AccelY", "AccelZ"),
}
KINDS = (*CHANNELS, "other_channels", "rare_bits", "other_bits")


class Misses:
    metrics = (Metric("varying"), *(Metric(f"missed.{kind}") for kind in KINDS))

    def __init__(self, setup):
        pass

    def measure(self, evidence):
        answers, on = evidence.answers, shares_on(evidence)
        counts, others = dict.fromkeys(KINDS, 0), set()
        for asked, nmsre in zip(answers.questions, answers.scores.nmsre, strict=True):
            if nmsre >= 1 and asked.feature is not None:
                counts["rare_bits" if on[asked.feature] < RARE else "other_bits"] += 1
            elif nmsre >= 1:
                kind = next((k for k, names in CHANNELS.items() if asked.signal in names), None)
                counts[kind or "other_channels"] += 1
                others |= set() if kind else {asked.signal}
        metrics = {f"missed.{kind}": count for kind, count in counts.items()}
        metrics["varying"] = np.count_nonzero(~np.isnan(answers.scores.nmsre))
        return Findings(metrics, notes=[f"Other channels that miss: {', '.join(sorted(others))}."])
