"""`python -m ci.alarms [SEEDS [SCENARIO...]]`: the alarm against thresholds that learn no model.

For each robot and behaviour, it makes one run for each event, severity and seed, and some hours of
runs with no event. The alarm is judged by the runs' own metrics. A rival is a threshold on a fading
mean of each effort, speed or their sums, above and below, set with hindsight on those same
undisturbed runs so that it has no more false alarms than the alarm had. Each row shows the best
single rival for that robot and behaviour, and all rivals at once.
"""

import sys
from collections import defaultdict
from itertools import product

import numpy as np
from scipy.signal import lfilter

import hil
from hil.meter import Findings

FIRST_SEED = 5000  # tuning used lower ones
SEVERITIES = (0.5, 0.75, 1.0)
WITHIN_S = {0.5: 10.0, 0.75: 10.0, 1.0: 2.0}
MEANS_S = (0.3, 1.0, 5.0)
ARMED_S, LONGEST_ALARM_S, SETTLING_S = 60.0, 60.0, 15.0
CRITTERBOT = {"trap": [None], "suspend": [None], "stall": ["wheel0", "wheel1", "wheel2"]}
# The scenario, its events and their targets, when they come, and the undisturbed runs' minutes.
# Many are short, since false alarms are likeliest while the model is young.
WORK = {
    "stall": (CRITTERBOT, (90, 300), (120, 60, *[5] * 16)),
    "suspension": (CRITTERBOT, (75, 120), (20, 20)),
    "arm-stall": ({"block": ["shoulder", "elbow"]}, (75, 120), (15, 15)),
    "so-101-jam": ({"block": ["elbow_flex", "shoulder_lift", "wrist_flex"]}, (75, 100), (10, 10)),
}


class Means:
    """A meter that keeps the rivals' signals; NaN where the alarm would not judge either."""

    metrics = ()

    def __init__(self, setup):
        pass

    def measure(self, evidence):
        watch, trace = evidence.answers.alarm, evidence.trace
        times_s, period_s = trace["time"], evidence.setup.period_s
        sizes, groups = {}, defaultdict(list)
        for at in (*watch.efforts, *watch.speeds):
            name = evidence.setup.channels[at].name
            sizes[name] = np.abs(trace[at])
            groups[f"summed {name.rpartition('_')[2].rstrip('012')}"].append(sizes[name])
        sizes |= {name: sum(group) for name, group in groups.items() if len(group) > 1}
        rested_s = np.where(0 if watch.resting is None else trace[watch.resting], times_s, -np.inf)
        judged = (times_s >= ARMED_S) & (times_s > np.maximum.accumulate(rested_s) + SETTLING_S)
        Means.times_s, Means.of = times_s[judged], {}
        for (name, size), span_s in product(sizes.items(), MEANS_S):
            rate = 1 - np.exp(-period_s / span_s)
            Means.of[name, span_s] = lfilter([rate], [1, rate - 1], size)[judged].astype("f4")
        return Findings()


def run(scenario, seed, seconds, events):
    settings = {"events": events, "budgets": {}, "stress": {}, "meters": [f"{__name__}:Means"]}
    settings |= {"questions": [], "adaptation": {}}  # the alarm needs none, and runs are quicker
    result = hil.run(scenario, seed=seed, duration=f"{seconds:.0f} s", overrides=settings)
    assert not result.error, result.error
    return result, Means.times_s, Means.of


def limits(calm, key, allowed):
    """Give the tightest lower and upper thresholds that each give `allowed` false alarms."""
    found = []
    for sign in (-1, 1):
        runs = [(times_s, sign * means[key]) for _, times_s, means in calm]
        for _ in range(allowed):  # take out the loudest alarm
            times_s, values = max(runs, key=lambda each: each[1].max())
            values[np.abs(times_s - times_s[values.argmax()]) <= LONGEST_ALARM_S / 2] = -np.inf
        found.append(sign * max(values.max() for _, values in runs))
    return found


def compare(scenario, seeds):
    kinds, span_s, minutes = WORK[scenario]
    calm = [run(scenario, FIRST_SEED + 500 + n, 60 * each, []) for n, each in enumerate(minutes)]
    hours = [(60 * each - ARMED_S) / 3600 for each in minutes]
    false = round(np.dot([each[0].metrics["surprise.false_alarms"] for each in calm], hours))
    best = {key: limits(calm, key, false) for key in calm[0][2]}
    never = {key: limits(calm, key, 0) for key in best}
    rows, named = defaultdict(list), []
    for number, (do, severity, turn) in enumerate(product(kinds, SEVERITIES, range(seeds))):
        seed, target = FIRST_SEED + number, kinds[do][turn % len(kinds[do])]
        at_s = np.random.default_rng(seed).uniform(*span_s)
        event = {"do": do, "severity": severity, "at": f"{at_s:.1f} s", "target": target}
        if do == "block":  # a joint that is not driven cannot show it
            event["when"] = f"abs({target}_speed) > 0.2"
        result, times_s, means = run(scenario, seed, at_s + 12 + 18 * (do == "block"), [event])
        since_s = times_s - result.events[0].start_s
        soon = (since_s >= 0) & (since_s <= WITHIN_S[severity])

        def flags(bounds, means=means, soon=soon):
            return [
                ((means[key][soon] < low) | (means[key][soon] > high)).any()
                for key, (low, high) in bounds.items()
            ]

        delay_s = result.metrics.get(f"detection.{do}", np.nan)
        rows[do, severity].append([delay_s, any(flags(never)), *flags(best)])
        named += [result.metrics[f"named.{do}"]] if target else []
    winner = int(np.vstack(list(rows.values()))[:, 2:].sum(axis=0).argmax())
    name, mean_s = list(best)[winner]
    print(f"\n{scenario}: {false} false alarms in {sum(hours):.1f} h", end="; ")
    print(f"target named in {sum(named):.0f} of {len(named)}; best rival: {name}, {mean_s:g} s")
    for (do, severity), row in rows.items():
        table = np.array(row, float)
        print(
            f"  {do:8}{severity:<5} alarm {np.sum(table[:, 0] <= WITHIN_S[severity])}/{seeds}",
            f"(median {np.median(np.nan_to_num(table[:, 0], nan=np.inf, posinf=np.inf)):.1f} s)",
            f"best rival {table[:, 2 + winner].sum():.0f}, all rivals {table[:, 1].sum():.0f}",
            flush=True,
        )


if __name__ == "__main__":
    for each in sys.argv[2:] or WORK:
        compare(each, int(sys.argv[1]) if sys.argv[1:] else 10)
