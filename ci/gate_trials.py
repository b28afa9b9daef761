"""How well the gate and the suggested limits of `hil budgets` do what they promise.

    python -m ci.gate_trials FOLDER

Runs are kept in FOLDER and are not repeated. The gate's trials of 10 seeds are drawn from one pool
of runs, so they are not independent of each other.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np

import hil
from hil.engine.plan import make_plan
from hil.prediction.tile_learner import TileLearner
from hil.scenario.seeds import Gate
from hil.tools.budgets.summary import SUGGESTED_FILE
from hil.tools.seeds import baseline, gate

SUGGESTING, FRESH, POOL = "200-219", range(300, 400), range(400, 420)
TRIALS, SEEDS_IN_A_TRIAL, RISE = 200, 10, 1.15
# Each scenario's budgeted error, its mass made 0.1% greater, and a step size that is too small by
# enough to raise that error by about 15%. The step sizes were found on seeds 0 to 3.
GATED = {
    "suspension": ("error.before.suspend", {"world.mass_kg": 4.004}, 0.095),
    "arm-stall": ("error.before.stall", {"world.mass": 1.001}, 0.021),
    "so-101-jam": ("error.before.jam.relative", {"world.mass": 1.001}, 0.165),
}
LIMITED = ("suspension", "lekiwi-stall", "lekiwi-suspension")


class OtherTiles(TileLearner):
    """The scenario's own learner, with the tile offsets of another seed."""

    def __init__(self, setup, questions):
        own = hil.load(setup.scenario.name).learner
        scenario = setup.scenario.model_copy(update={"learner": own})
        setup = hil.Setup(scenario, setup.robot, setup.channels)
        super().__init__(setup.for_learner(scenario.seed + 1_000_000), questions)


def runs(folder, name, seeds, overrides=None):
    if not baseline.files_in(folder):
        hil.run(name, seeds=seeds, overrides=overrides, out=folder)
    return baseline.read(folder)


def part(whole, seeds, risen=None):
    metrics = {
        name: spread.model_copy(
            update={"values": (whole.on(seeds, name) * (RISE if name == risen else 1)).tolist()}
        )
        for name, spread in whole.metrics.items()
        if spread.budgeted
    }
    return whole.model_copy(update={"seeds": seeds, "metrics": metrics})


def failures(before, after, metric=None, risen=None):
    """Give how often in 100 the gate finds `metric`, or any, to be worse.

    The metric `risen` is first made 15% greater.
    """
    rng, count, settings = np.random.default_rng(0), 0, Gate()
    for _ in range(TRIALS):
        seeds = rng.choice(POOL, SEEDS_IN_A_TRIAL, replace=False).tolist()
        found = gate.gated(part(before, seeds), part(after, seeds, risen), settings)
        worse = {each.name for each in found if each.finding(settings.tolerance) == "worse"}
        count += metric in worse if metric else bool(worse)
    return 100 * count / TRIALS


def held(folder, name, fresh):
    """Count the fresh seeds on which all the suggested limits hold, compute times aside."""
    if not (folder / SUGGESTED_FILE).exists():
        hil.check_budgets(name, seeds=SUGGESTING, out=folder)
    suggested = tomllib.loads((folder / SUGGESTED_FILE).read_text())
    holds = np.ones(len(fresh.seeds), bool)
    for limit in make_plan(hil.load(name, suggested)).limits:
        if not limit.metric.timing and not limit.metric.default:
            values = fresh.metrics[limit.metric.name].array
            holds &= (limit.low <= values) & (values <= limit.high)
    return holds.sum()


def moved(before, after, error):
    """Give the mean and the deviation, over the seeds, of the change in an error."""
    logs = np.log(after.on([*POOL], error) / before.on([*POOL], error))
    return f"moves {error} by {np.expm1(logs.mean()):+.1%}, give or take {logs.std(ddof=1):.1%}"


def try_the_gate(folder, name):
    error, heavier, step_size = GATED[name]
    before = runs(folder / f"{name}-before", name, POOL)
    after = runs(folder / f"{name}-worse", name, POOL, {"learner.step_size": step_size})
    caught = failures(before, after, error)
    print(f"{name}: a smaller step size {moved(before, after, error)}; caught {caught:.1f} in 100")
    harmless = {"mass": heavier, "tiles": {"learner.use": "ci.gate_trials:OtherTiles"}}
    for label, overrides in harmless.items():
        after = runs(folder / f"{name}-{label}", name, POOL, overrides)
        print(
            f"  other {label} {moved(before, after, error)}; "
            f"{failures(before, after):.1f} false alarms in 100; "
            f"with 15% more on top, caught {failures(before, after, error, error):.1f} in 100",
            flush=True,
        )


def main(folder):
    for name in GATED:
        try_the_gate(folder, name)
    for name in LIMITED:
        count = held(folder / name, name, runs(folder / f"{name}-fresh", name, FRESH))
        print(f"{name}: limits from seeds {SUGGESTING} hold on {count} of {len(FRESH)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
