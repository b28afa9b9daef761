"""The arm's 1.3 million features against a dense-trace loop, and its scenario against the clock."""

import time
from collections.abc import Iterator

import numpy as np

from ci.benchmarks.figure import Figure
from ci.benchmarks.plain import PlainHorde
from hil.benches import opening
from hil.engine.interrupts import Interrupts
from hil.engine.loop import RunEngine
from hil.engine.plan import make_plan
from hil.engine.runner import run
from hil.prediction.packing import Packer, pack
from hil.prediction.predictor import Predictor
from hil.scenario.loading import load

SCENARIO = "arm-switching"
ROUNDS = 10
PLAIN_TICKS = 30  # in each round; the dense loop's cost does not depend on the data


def recorded(duration: str) -> np.ndarray:
    """Give each tick's values from a real run of the scenario."""
    plan = make_plan(load(SCENARIO, {"duration": duration, "events": []}))
    engine = RunEngine(plan, opening.simulated_bench(plan.robot, plan.setup.scenario))
    with Interrupts() as interrupts:
        engine.run(interrupts)
    trace = engine.journal.trace
    return np.column_stack([trace[at] for at in range(len(plan.setup.channels) + 1)])


def learning() -> Iterator[Figure]:
    stream = recorded("5 min")
    plan = make_plan(load(SCENARIO))
    predictor, settings = plan.predictor, plan.setup.scenario.learner
    predictor.warm_up()
    encoder, packed = predictor.learner.encoder, pack(predictor.questions)
    packer, alpha = Packer(predictor.questions, packed), settings.step_size / encoder.coder.n_active
    plain = PlainHorde(encoder.coder.n_features, packed, alpha, settings.lam)
    inputs = make_plan(load(SCENARIO)).predictor

    def step(of: Predictor, values: np.ndarray, learn: bool) -> None:
        of.values[:] = values
        of.step(values[-1], learn)

    def plain_s(rows: np.ndarray) -> float:
        spent_s = 0.0
        for values in rows:
            step(inputs, values, False)
            active, signals = encoder.encode(values, None), packer(inputs.tick, inputs.signals)
            began = time.process_time()
            plain.step(active, signals)
            spent_s += time.process_time() - began
        return spent_s / len(rows)

    def own_s(rows: np.ndarray) -> float:
        began = time.process_time()
        for values in rows:
            step(predictor, values, True)
        return (time.process_time() - began) / len(rows)

    plain_s(stream[:2])
    rounds = [(own_s(rows), plain_s(rows[:PLAIN_TICKS])) for rows in np.split(stream, ROUNDS)]
    own, dense = np.median(rounds, axis=0)
    yield Figure(
        "encoding and learning, against the dense-trace loop",
        dense / own,
        at_least=100,
        detail=f"{own * 1e6:.1f} us against {dense * 1e3:.2f} ms",
    )


def whole_scenario() -> Iterator[Figure]:
    began = time.process_time()
    result = run(SCENARIO)
    spent_s = time.process_time() - began
    assert "switching.measured" in result.metrics, result.error
    yield Figure(
        "arm-switching with its paired run, against real time",
        result.simulated_s / spent_s,
        at_least=100,
        detail=f"{result.simulated_s / 60:.0f} min in {spent_s:.1f} s of CPU",
    )


def measure() -> Iterator[Figure]:
    yield from learning()
    yield from whole_scenario()
