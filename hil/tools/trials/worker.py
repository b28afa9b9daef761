"""One run, inside a worker process."""

from pathlib import Path
from typing import Any

from hil.engine import runner
from hil.engine.cooling import wait_to_cool
from hil.engine.plan import find_robot
from hil.errors import BenchError
from hil.scenario.schema import Scenario
from hil.setup import Setup
from hil.tools.trials import used_files
from hil.tools.trials.trial import Job, Status, Trial
from hil.tools.workers.calls import PATIENCE_S, caller


def carry_out(job: dict[str, Any]) -> dict[str, Any]:
    """Take a `Job` and give a `Trial`, both as JSON."""
    try:
        trial = _run(Job.model_validate(job))
    except BenchError as error:
        trial = Trial(status="bench", error=str(error))
    if trial.status not in ("pass", "fail"):
        caller.retire()
    return trial.model_dump(mode="json")


def _run(job: Job) -> Trial:
    def progress(done: int, planned: int) -> None:
        caller.alive(job.timeout_s if done < planned else max(PATIENCE_S, job.timeout_s))

    scenario = Scenario.model_validate(job.table | {"source": job.source})
    if job.list_files:
        used_files.watch(scenario, caller.tell)
    if job.cool:
        robot = find_robot(scenario)
        setup = Setup(scenario, robot, robot.channels)
        wait_to_cool(job.bench, setup, job.cool, job.cool_within_s, caller.alive)
    out = Path(job.out) if job.out else None
    result = runner.run(scenario, bench=job.bench, out=out, progress=progress)
    used_files.tell_missing()
    status: Status = "crashed" if result.verdict == "aborted" else result.verdict
    if result.bench_failed and result.bench != "sim":
        status = "bench"
    return Trial(
        status=status, error=result.error or "", detail=result.traceback or "", result=result
    )
