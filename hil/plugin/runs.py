"""Running a scenario for a test case, and turning what goes wrong into pytest's outcomes."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn, TextIO

import pytest
from filelock import FileLock

from hil.benches import opening
from hil.benches.bench import NAMED
from hil.engine.cooling import wait_to_cool
from hil.engine.interrupts import Interrupted
from hil.engine.plan import find_robot
from hil.errors import BenchError, HilError, InputError, RobotMissingError, printable
from hil.files import has_suffix, spelling
from hil.plugin.baselines import BASELINES, Baselines
from hil.plugin.tally import BENCH_PROPERTY, SUMMARY_PROPERTY, runs_folder
from hil.plugin.workers import ended_with_controller, shared_folder
from hil.recording import folders
from hil.results.result import Result
from hil.scenario import keys, loading
from hil.scenario.schema import Scenario
from hil.setup import Setup
from hil.tools.seeds import running
from hil.tools.trials.trial import Waits

_LIVE = pytest.StashKey[TextIO]()


def check_options(config: pytest.Config) -> None:
    try:
        if opening.check_name(config.getoption("hil_bench")) != "sim":
            # A case's own output is captured, so keep the real stream for the live view.
            config.stash[_LIVE] = os.fdopen(os.dup(2), "w", errors="replace")
            config.add_cleanup(config.stash[_LIVE].close)
        overrides(config)
        if name := config.getoption("hil_baseline"):
            here = config.invocation_params.dir
            config.stash[BASELINES] = Baselines(here / name, here)
    except HilError as error:
        raise pytest.UsageError(str(error)) from None


def overrides(config: pytest.Config) -> dict[str, Any]:
    given = {key: config.getoption(f"hil_{key}") for key in ("seed", "seeds", "duration")}
    settings = keys.parse(config.getoption("hil_set"))
    return settings | {key: value for key, value in given.items() if value is not None}


def mark(item: pytest.Item) -> None:
    if BENCH_PROPERTY not in dict(item.user_properties):
        item.user_properties.append((BENCH_PROPERTY, item.config.getoption("hil_bench")))


def run_for(
    item: pytest.Item, scenario: str | Path | Scenario, options: Mapping[str, Any]
) -> Result:
    """Run a scenario, and put its metrics among the case's properties for the JUnit XML."""
    __tracebackhide__ = True
    config = item.config
    mark(item)
    try:
        with ended_with_controller(config):
            result = _run(config, loading.load(scenario, overrides(config)), dict(options))
    except RobotMissingError as error:
        raise pytest.skip.Exception(str(error), _use_item_location=True) from None
    except HilError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    except Interrupted as interrupt:
        if hasattr(config, "workerinput"):
            raise  # the one way that xdist knows to end the whole job
        pytest.exit(str(interrupt), interrupt.exit_status)
    item.user_properties += result.metrics.items()
    lines = [f"{result.verdict.upper()} {result.summary}", *result.remarks]
    item.user_properties.append((SUMMARY_PROPERTY, printable("\n  ".join(lines))))
    if result.verdict == "error":
        fail(result.traceback or str(result.error), result)
    return result


def require_health(result: Result) -> None:
    __tracebackhide__ = True
    if failed := [str(each) for each in result.health if each.status in ("fail", "error")]:
        fail("\n".join(failed), result)


def _run(config: pytest.Config, scenario: Scenario, options: dict[str, Any]) -> Result:
    bench = str(options.setdefault("bench", _bench(config)))
    options.setdefault("out", folders.Under(runs_folder(config)))
    if bench == "sim":
        if hasattr(config, "workerinput"):  # the other cores have scenarios of their own
            options.setdefault(
                "jobs", max(1, (os.cpu_count() or 1) // config.workerinput["workercount"])
            )
        return running.run(scenario, **options)
    if not hasattr(config, "workerinput") or has_suffix(bench, ".toml"):  # one run at a time
        options.setdefault("live", config.stash.get(_LIVE, None))
    failed = shared_folder(config) / f"bench-{fingerprint(bench)}"
    # Taking turns here, before the bench's own lock, lets a waiting worker see a failure.
    with FileLock(f"{failed}.lock") if has_suffix(bench, ".toml") else nullcontext():
        if failed.exists():
            raise BenchError(f"the bench failed earlier: {failed.read_text('utf-8')}")
        try:
            _cool_after_another(failed.with_suffix(".used"), bench, scenario)
            result = running.run(scenario, **options)
        except (InputError, RobotMissingError):
            raise
        except BenchError as error:
            failed.write_text(str(error), "utf-8")
            raise
        if result.bench_failed:
            failed.write_text(str(result.error), "utf-8")
    return result


def _cool_after_another(used: Path, bench: str, scenario: Scenario) -> None:
    """On a real bench, start each run but the first as cool as its scenario or robot asks."""
    if has_suffix(bench, ".toml") and used.exists():
        robot, waits = find_robot(scenario), Waits.of(scenario)
        if cool := waits.cool or robot.cool:
            wait_to_cool(bench, Setup(scenario, robot, robot.channels), cool, waits.cool_within)
    used.touch()


def _bench(config: pytest.Config) -> str:
    """Give `--bench` in a form that holds even if a test has changed the working folder."""
    name = str(config.getoption("hil_bench"))
    moved = Path.cwd() != config.invocation_params.dir and not spelling(name, NAMED)
    return str(config.invocation_params.dir / name) if moved else name


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def fail(why: str, result: Result) -> NoReturn:
    __tracebackhide__ = True
    where = f"; saved in {result.folder}" if result.folder else ""
    run = f"{result.scenario} on {result.bench}, {result.shown_seeds}"
    pytest.fail(printable(f"{why}\n{run}{where}"), pytrace=False)
