"""Work through tasks, largest first, and keep each result as it arrives."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from surgiskill.archive.address import Cluster
from surgiskill.archive.tasks import Outcome, Runner, Running, Task
from surgiskill.errors import InputError, InputWarning, describe
from surgiskill.progress import Progress, no_progress, part_of

if TYPE_CHECKING:
    from surgiskill.detect.detector import Detector

_POLL_S = 0.2


def run_tasks(
    tasks: Sequence[Task],
    detector: Detector | None,
    *,
    cluster: Cluster | None = None,
    processes: int | None = None,
    progress: Progress = no_progress,
) -> dict[Task, str]:
    """Run them on the cluster, or else on this computer. Gives the problem of each that failed.

    An error from `progress` stops them all, and so does a result that cannot be written.
    """
    if not tasks:
        return {}
    waiting, problems = sorted(tasks, key=lambda task: task.size), {}
    running: dict[Task, Running] = {}
    total = left = sum(task.size for task in tasks) or 1

    def end(task: Task, outcome: Outcome) -> None:
        for message in outcome.warnings:
            warnings.warn(_name(task, message), InputWarning, stacklevel=3)
        if outcome.problem:
            problems[task] = _name(task, outcome.problem)
            return
        try:
            task.keep(outcome.result)
        except InputError as error:
            problems[task] = _name(task, describe(error))

    with closing(_open_runner(detector, cluster, processes)) as runner:
        while waiting or running:
            ended = {task: each.outcome for task, each in running.items() if each.outcome}
            running = {task: each for task, each in running.items() if not each.outcome}
            left -= sum(task.size for task in ended)
            try:  # the next ones start first, so that they run while results are kept
                while waiting and len(running) < runner.room():
                    task = waiting.pop()
                    try:
                        work = task.prepare()
                    except (InputError, OSError) as error:
                        ended[task], left = Outcome(problem=describe(error)), left - task.size
                    else:
                        running[task] = runner.start(work, task.size / max(left, 1e-9))
            finally:
                for task, outcome in ended.items():
                    end(task, outcome)
            under_way = sum(task.size * each.share for task, each in running.items())
            progress(min(1, (total - left + under_way) / total))
            if waiting or running:
                runner.wait(_POLL_S)
    return {task: problems[task] for task in tasks if task in problems}


def run_here(
    tasks: Sequence[Task], detector: Detector | None, progress: Progress = no_progress
) -> dict[Task, str]:
    """As `run_tasks`, one after another in this process, for too little work to start others."""
    problems, total, done = {}, sum(task.size for task in tasks) or 1, 0.0
    for task in tasks:
        part, done = part_of(progress, done / total, (done + task.size) / total), done + task.size
        try:
            result = task.prepare().call(detector=detector, progress=part)
        except (InputError, OSError) as error:
            problems[task] = _name(task, describe(error))
        else:
            task.keep(result)
    return problems


def _open_runner(
    detector: Detector | None, cluster: Cluster | None, processes: int | None
) -> Runner:
    path = detector.path if detector else None
    if cluster is None:
        from surgiskill.archive.local import LocalRunner  # the pages never load ONNX Runtime

        return LocalRunner(path, processes)
    cluster.check()
    from surgiskill.archive.cluster import ClusterRunner

    return ClusterRunner(path, cluster)


def _name(task: Task, message: str) -> str:
    """The message, starting with the task's name unless its file's name says as much."""
    named, _, cause = message.partition(": ")
    if cause and task.name.endswith(f"/{named}"):
        return f"{task.name}: {cause}"
    is_named = cause and task.name in (named, named.rpartition(".")[0])
    return message if is_named else f"{task.name}: {message}"
