"""Run work in a process of its own, so that a crash or a hang takes nothing else with it.

The pools of `multiprocessing` cannot tell which work crashed, stop one that runs, or end with a
parent that is killed. Here pickles go both ways over the child's input and output.
"""

import functools
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from surgiskill.archive.tasks import Outcome
from surgiskill.errors import InputError, InputWarning, describe
from surgiskill.progress import Progress
from surgiskill.threads import limit_threads

STALL_MINUTES = 60
_REPORT_S = 0.2
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"
)


class Stopped(Exception):
    """For `progress` to raise when the result is no longer wanted."""


class Processes:
    """Processes that are started when needed and kept, since each takes seconds to load."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[_Process] = SimpleQueue()

    def run(
        self, call: Callable[..., Any], detector: Path | None, threads: int, progress: Progress
    ) -> Outcome:
        """Safe to call from several threads. If `progress` raises, the process is killed."""
        for attempt in range(2):  # it may have been killed for another's use of memory
            try:
                process = _Process() if attempt else self._idle.get_nowait()
            except Empty:
                process = _Process()
            try:
                outcome = process.run((call, detector, threads), progress)
            except EOFError, BrokenPipeError:
                process.close()
            except TimeoutError:
                process.close()
                return Outcome(problem=f"its analysis stood still for {STALL_MINUTES} minutes.")
            except BaseException:
                process.close()
                raise
            else:
                self._idle.put(process)
                return outcome
        return Outcome(problem="its analysis crashed, or ran out of memory, twice.")

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


class _Process:
    def __init__(self) -> None:
        child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            process_group=0,  # Ctrl+C is the parent's business
        )
        self._child, self._replies = child, _listen(child.stdout, lambda: None)

    def run(self, request: tuple, progress: Progress) -> Outcome:
        _send(self._child.stdin, request)
        share, heard = 0.0, time.monotonic()
        while time.monotonic() - heard < STALL_MINUTES * 60:
            progress(share)
            with suppress(Empty):
                if (reply := self._replies.get(timeout=_REPORT_S)) is None:
                    raise EOFError
                if isinstance(reply, Outcome):
                    return reply
                share, heard = reply, time.monotonic()
        raise TimeoutError

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        with suppress(BrokenPipeError):
            self._child.stdin.close()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _listen(pipe: IO[bytes], at_end: Callable[[], object]) -> SimpleQueue:
    """The messages on a pipe, and None when it has closed."""
    messages: SimpleQueue = SimpleQueue()

    def read() -> None:
        try:
            with pipe, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    messages.put(pickle.load(pipe))
        finally:
            at_end()
            messages.put(None)

    threading.Thread(target=read, daemon=True).start()
    return messages


def _attempt(call: Callable[..., Any], detector: Any, progress: Progress) -> Outcome:
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
        result = problem = None
        try:
            result = call(detector=detector, progress=progress)
        except (InputError, OSError) as error:
            problem = describe(error)
        except Exception:
            logging.exception("An analysis failed")
            problem = "a fault in surgiskill stopped its analysis; the terminal has details."
    notes = [str(each.message) for each in caught if each.category is InputWarning]
    return Outcome(result, problem, notes)


@functools.lru_cache(1)
def _load(path: Path) -> Any:
    from surgiskill.detect.detector import Detector

    return Detector(path)


def _serve() -> None:
    if sys.platform != "win32":
        os.nice(5)  # a server on this computer comes first, and so does storing the results
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    # Its input closes when the parent ends, however that happens.
    requests = _listen(sys.stdin.buffer, lambda: os._exit(0))
    reported = 0.0

    def progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_S:
            reported = time.monotonic()
            _send(replies, float(share))

    try:
        while True:
            call, detector, threads = requests.get()
            limit_threads(threads)
            _send(replies, _attempt(call, detector and _load(detector), progress))
    except Exception:
        logging.exception("An analysis could not start")
    finally:
        os._exit(1)  # without waiting for the thread that reads


if __name__ == "__main__":
    _serve()
