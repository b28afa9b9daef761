"""A scenario with all its names resolved.

Making a plan checks everything that can be checked before the robot moves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hil.behaviour import Behaviour, Signalling
from hil.benches.playback import Playback
from hil.engine.timeline import Timeline, timeline_of
from hil.errors import InputError
from hil.files import checked
from hil.meter import Meter, Metric
from hil.meters import standard_meters
from hil.meters.adaptation import with_watched
from hil.meters.control import Control
from hil.prediction.predictor import Predictor
from hil.prediction.scoring import Scoring
from hil.prediction.true_readings import truth_name
from hil.results import budgets
from hil.robot import Robot
from hil.robots import robot_named
from hil.scenario import references
from hil.scenario.loading import load
from hil.scenario.schema import Scenario
from hil.setup import Setup


@dataclass(frozen=True)
class Plan:
    """The parts of one run. They keep state, so a plan is used once."""

    setup: Setup
    behaviour: Behaviour
    timeline: Timeline
    predictor: Predictor
    scoring: Scoring
    struck: Sequence[int]  # the channels whose true readings are recorded, last among the truth
    meters: Sequence[Meter]
    controls: Sequence[Control]  # paired runs, which follow this one
    metrics: Mapping[str, Metric]
    limits: Sequence[budgets.Limit]

    @property
    def robot(self) -> Robot:
        return self.setup.robot

    def warm_up(self) -> None:
        """Load or compile every kernel, so that no tick has to."""
        with checked(self.setup.scenario.label):
            self.predictor.warm_up()
        self.scoring.warm_up()


def make_plan(
    scenario: Scenario, playback: Playback | None = None, meters: Sequence[Meter] = ()
) -> Plan:
    """With `playback`, the robot, the behaviour and the events are those of its log.

    `meters` come before the scenario's own.
    """
    with checked(scenario.label):
        robot = playback.log.robot if playback else find_robot(scenario)
        scenario = with_watched(scenario, robot)
        behaviour = playback or _behaviour(scenario, robot)
        signals = behaviour.signals if isinstance(behaviour, Signalling) else ()
        setup = Setup.of(scenario, robot, tuple(signals))
        if playback:
            timeline = Timeline(setup, occurrences=playback.log.events_within(scenario.duration))
            names = enumerate(truth_name(each.name) for each in robot.channels)
            struck = [position for position, name in names if name in playback.truth_names]
        else:
            make = partial(_behaviour, scenario, robot, setup.watched)
            if setup.watched != Setup(scenario, robot, robot.channels).watched:
                behaviour = make()  # a pattern among the questions matched its own signals
            timeline = timeline_of(setup, behaviour, make)
            struck = timeline.struck
        predictor = Predictor(setup)
        with checked("learner"):
            scoring = Scoring(predictor, struck)
        own = [_meter(setup, number) for number in range(len(scenario.meters))]
        controls = [each for each in own if isinstance(each, Control)]
        meters = [*meters, *(each for each in own if not isinstance(each, Control))]
        meters += standard_meters(setup, predictor.questions)
        metrics = _by_name([metric for meter in meters for metric in meter.metrics])
        paired: list[Metric] = []
        for control in controls:
            with checked(f"meters.{own.index(control)}"):
                # A replay makes no paired run, and so must not make the code that one names.
                offered = (
                    None if playback else make_plan(variant(scenario, control.changes)).metrics
                )
                paired += control.declare(offered or metrics, strict=not playback)
        metrics = _by_name([*metrics.values(), *paired])
        limits = budgets.limits(scenario.budgets, metrics, scenario.unchecked)
    return Plan(
        setup, behaviour, timeline, predictor, scoring, struck, meters, controls, metrics, limits
    )


def variant(scenario: Scenario, changes: Mapping[str, Any]) -> Scenario:
    """Give the scenario of a paired run: the same seed and meters, and no run paired with it."""
    meters = [
        table
        for table in scenario.meters
        if not Control.is_kind(references.resolve(table["use"], scenario.folders))
    ]
    return load(scenario, {"budgets": {}, "meters": meters, "learner.save": False, **changes})


def find_robot(scenario: Scenario) -> Robot:
    with checked("robot"):
        return robot_named(scenario.robot, scenario.folders)


def _behaviour(
    scenario: Scenario, robot: Robot, watched: tuple[str, ...] | None = None
) -> Behaviour:
    with checked("behaviour", ""):
        setup = Setup(scenario, robot, robot.channels, all_watched=watched)
        made = references.make(scenario.behaviour, setup, scenario.folders)
        if not isinstance(made, Behaviour):
            raise InputError(f"{scenario.behaviour['use']} has no `decide`")
    return made


def _meter(setup: Setup, number: int) -> Meter | Control:
    table = setup.scenario.meters[number]
    with checked(f"meters.{number}"):
        made = references.make(table, setup, setup.scenario.folders)
        if isinstance(made, Control):
            return made
        if not isinstance(made, Meter):
            raise InputError(f"{table['use']} needs `metrics` and `measure`")
        if not all(isinstance(metric, Metric) for metric in made.metrics):
            raise InputError(f"the `metrics` of {table['use']} must be hil.meter.Metric")
    return made


def _by_name(metrics: Sequence[Metric]) -> dict[str, Metric]:
    named: dict[str, Metric] = {}
    for metric in metrics:
        if named.setdefault(metric.name, metric) is not metric:
            raise InputError(f"two metrics would be called {metric.name!r}; rename one")
    return named
