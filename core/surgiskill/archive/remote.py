"""Run work on a Dask cluster: the side that takes it. It reads files, and writes no result."""

import pickle
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from distributed import get_client, get_worker

from surgiskill.archive.local import count_threads
from surgiskill.archive.processes import Processes, Stopped
from surgiskill.archive.tasks import Outcome, Source, Work
from surgiskill.archive.versions import compare_versions
from surgiskill.files import replacing

TOPIC = "surgiskill"
_REPORT_S = 1
_processes, _fetching = Processes(), threading.Lock()


@dataclass(frozen=True)
class Refusal:
    """Why a worker cannot take some work. One that `is_lasting` holds for all work."""

    worker: str
    cause: str
    is_lasting: bool = False

    def __str__(self) -> str:
        return f"the worker at {self.worker} {self.cause}"


def run_on_worker(
    versions: dict[str, str], work: bytes, detector: list[str] | None, wanted_cores: float
) -> bytes:
    """An Outcome or a Refusal, pickled so that it travels as it does between local processes."""
    if difference := compare_versions(versions):
        return pickle.dumps(Refusal(get_worker().address, difference, is_lasting=True))
    return pickle.dumps(_run(pickle.loads(work), detector, wanted_cores))


def _run(work: Work, detector: list[str] | None, wanted_cores: float) -> Outcome | Refusal:
    worker, reported = get_worker(), time.monotonic()
    key = worker.get_current_task()
    for source in work.sources:
        try:
            if Source.read(source.path) != source:
                return Refusal(worker.address, f"has another file at {source.path}")
        except OSError as error:
            return Refusal(worker.address, f"cannot read {source.path} ({error.strerror})")

    def progress(share: float) -> None:
        nonlocal reported
        if worker.state.tasks[key].state == "cancelled" or worker.status.name.startswith("clos"):
            raise Stopped
        if time.monotonic() - reported > _REPORT_S:
            reported = time.monotonic()
            worker.log_event(TOPIC, {"key": key, "share": share})

    threads = count_threads(worker.state.nthreads, wanted_cores)
    try:
        return _processes.run(work.call, _fetch(detector) if detector else None, threads, progress)
    except Stopped:
        return Refusal(worker.address, "was stopped")


def _fetch(key: list[str]) -> Path:
    """The detector's file, under its own name: that is a part of its version."""
    path = Path(get_worker().local_directory, *key)
    with _fetching:
        if not path.exists():
            with replacing(path) as partial:
                partial.write_bytes(get_client().get_metadata(key))
    return path
