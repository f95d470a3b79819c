"""Run work on a Dask cluster: the side that sends it."""

import hashlib
import pickle
import secrets
import ssl
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client, Future, KilledWorker

from surgiskill.archive.address import Cluster
from surgiskill.archive.remote import TOPIC, Refusal, run_on_worker
from surgiskill.archive.tasks import Outcome, Running, Work
from surgiskill.archive.versions import compare_versions, list_versions
from surgiskill.errors import InputError, InputWarning

CONNECT_S = 10
NO_WORKER_MINUTES = 10
_LOOK_S = 1


@dataclass
class _Sent:
    work: bytes  # pickled here, so that a worker of another version can refuse it unopened
    wanted_cores: float
    running: Running = field(default_factory=Running)
    refusals: list[Refusal] = field(default_factory=list)
    allowed: set[str] = field(default_factory=set)  # empty for any worker


class ClusterRunner:
    """Dask gives a lost worker's task to another. Work that one refuses is sent on from here."""

    def __init__(self, detector: Path | None, cluster: Cluster) -> None:
        self._cluster, self._ended = cluster, threading.Event()
        self._sent: dict[Future, _Sent] = {}
        self._workers: dict[str, int] = {}  # those that can be used, and how many each runs
        self._unfit: dict[str, Refusal] = {}
        self._told: set[str] = set()
        self._looked = self._had_workers = time.monotonic()
        self._client = connect(cluster)
        try:
            self._client.subscribe_topic(TOPIC, self._hear)
            self._detector = detector and self._publish(detector)
            self._look()
        except BaseException:
            self.close()
            raise

    def room(self) -> int:
        return sum(self._workers.values())

    def start(self, work: Work, weight: float) -> Running:
        self._submit(sent := _Sent(pickle.dumps(work), weight * self.room()))
        return sent.running

    def wait(self, timeout_s: float) -> None:
        self._ended.wait(timeout_s)
        self._ended.clear()
        for future in [each for each in self._sent if each.done()]:
            sent, result = self._sent.pop(future), self._fetch(future)
            if isinstance(result, Refusal):
                sent.refusals.append(result)
                self._unfit |= {result.worker: result} if result.is_lasting else {}
                self._look()
                self._submit(sent)
            else:
                sent.running.outcome = result
                for refusal in sent.refusals:
                    self._tell(refusal.worker, f"{refusal}. Other workers take its work.")
        if time.monotonic() - self._looked > _LOOK_S:
            self._look()

    def close(self) -> None:
        self._client.close()  # the scheduler then cancels this client's tasks

    def _publish(self, detector: Path) -> list[str]:
        """Leave the detector with the scheduler, since workers cannot read a study's folder."""
        content = detector.read_bytes()
        key = [TOPIC, hashlib.sha256(content).hexdigest(), detector.name]
        self._client.set_metadata(key, content)
        return key

    def _submit(self, sent: _Sent) -> None:
        others = set(self._workers) - {refusal.worker for refusal in sent.refusals}
        if sent.refusals and self._workers and not others:
            sent.running.outcome = Outcome(problem=f"no worker took it: {sent.refusals[-1]}.")
            return
        sent.allowed, sent.running.share = others if sent.refusals or self._unfit else set(), 0
        with self._needing_scheduler():
            future = self._client.submit(
                run_on_worker,
                *(list_versions(), sent.work, self._detector, sent.wanted_cores),
                key=f"analyze-{secrets.token_hex(8)}",  # Dask logs keys, so they name no file
                workers=list(sent.allowed) or None,
            )
        self._sent[future] = sent
        future.add_done_callback(lambda _: self._ended.set())

    def _fetch(self, future: Future) -> Outcome | Refusal:
        with self._needing_scheduler():
            if future.status != "error":
                return pickle.loads(future.result())
            error = future.exception()
        if isinstance(error, KilledWorker):
            return Outcome(problem="each worker that took it was lost.")
        return Outcome(problem=f"a worker could not run it: {error!r}.")

    def _look(self) -> None:
        """See which workers there are now."""
        with self._needing_scheduler():
            present = self._client.nthreads()
        self._workers = {name: room for name, room in present.items() if name not in self._unfit}
        self._looked = time.monotonic()
        if self._workers:
            self._had_workers = self._looked
        elif present:
            raise InputError(f"No worker can be used: {self._unfit[next(iter(present))]}.")
        elif self._looked - self._had_workers > NO_WORKER_MINUTES * 60:
            cause = f"has had no worker for {NO_WORKER_MINUTES} minutes"
            raise InputError(f"{self._cluster.scheduler}: {cause}. What is finished is kept.")
        else:
            self._tell("", f"{self._cluster.scheduler}: has no worker; waiting for one.")
        for future, sent in list(self._sent.items()):
            # Dask would wait for ever for the workers that a task is tied to.
            if sent.allowed and not sent.allowed & set(present) and not future.done():
                future.cancel()
                self._submit(self._sent.pop(future))

    def _hear(self, event: tuple[float, dict]) -> None:
        for future, sent in self._sent.copy().items():  # on a thread of Dask's
            if future.key == event[1]["key"]:
                sent.running.share = event[1]["share"]

    def _tell(self, about: str, message: str) -> None:
        if about not in self._told:
            self._told.add(about)
            warnings.warn(message[0].upper() + message[1:] if about else message, InputWarning, 2)

    @contextmanager
    def _needing_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has many ways to say so, and a plain Exception is one
            cause = "the connection to the scheduler was lost. What is finished is kept"
            raise InputError(f"{self._cluster.scheduler}: {cause}.") from error


def connect(cluster: Cluster) -> Client:
    try:
        return Client(
            cluster.scheduler,
            security=cluster.security(),
            timeout=CONNECT_S,
            set_as_default=False,
            direct_to_workers=False,  # so that this computer has to reach the scheduler only
        )
    except OSError as error:
        raise InputError(f"{cluster.scheduler}: {_why_unreachable(error)}.") from error


def _why_unreachable(error: BaseException | None) -> str:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if error:
        return "the scheduler has another key, or the key has expired"
    return "no scheduler answers there"


def list_workers(cluster: Cluster) -> dict[str, tuple[int, str | None]]:
    """By address: how many recordings each takes at once, and why it cannot be used, if so."""
    with connect(cluster) as client:
        rooms, faults = client.nthreads(), client.run(compare_versions, list_versions())
    return {name: (room, faults.get(name)) for name, room in rooms.items()}
