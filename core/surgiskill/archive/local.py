"""Run work on this computer's cores."""

import math
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

import joblib
import onnxruntime
import psutil

from surgiskill.archive.processes import Processes, Stopped
from surgiskill.archive.tasks import Running, Work

PROCESS_BYTES = 10**9
_ON_A_GPU = 4  # each process holds its own CUDA context and copy of the network


def count_processes() -> int:
    """One for each core that this program may use, as far as the free memory goes."""
    most = min(joblib.cpu_count(), psutil.virtual_memory().available // PROCESS_BYTES)
    has_gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    return max(1, min(most, _ON_A_GPU) if has_gpu else most)


def count_threads(processes: int, wanted: float) -> int:
    """A process's share of the cores, or more where it is `wanted` to finish with the others."""
    cores = joblib.cpu_count()
    return min(cores, max(math.ceil(cores / processes), round(wanted)))


class LocalRunner:
    def __init__(self, detector: Path | None, processes: int | None = None) -> None:
        self._detector, self._room = detector, processes or count_processes()
        self._processes, self._closed = Processes(), threading.Event()
        self._threads = ThreadPoolExecutor(self._room)
        self._running: dict[Future, Running] = {}

    def room(self) -> int:
        return self._room

    def start(self, work: Work, weight: float) -> Running:
        running, threads = Running(), count_threads(self._room, weight * joblib.cpu_count())

        def progress(share: float) -> None:
            if self._closed.is_set():
                raise Stopped
            running.share = share

        request = work.call, self._detector, threads, progress
        self._running[self._threads.submit(self._processes.run, *request)] = running
        return running

    def wait(self, timeout_s: float) -> None:
        for future in wait(self._running, timeout_s, FIRST_COMPLETED).done:
            self._running.pop(future).outcome = future.result()

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown()
        self._processes.close()
