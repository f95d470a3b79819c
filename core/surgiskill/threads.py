"""Work through many pictures or files, on every core, with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # decoding cannot feed more
_limit = 0


def limit_threads(threads: int) -> None:
    """For a process that shares the cores with others like it."""
    global _limit
    _limit = min(threads, MAX_THREADS)


def thread_limit() -> int:
    """0 where there is none, as FFmpeg has it."""
    return _limit


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `Executor.map`, which would take every item before it gives a result."""
    threads = _limit or min(os.cpu_count() or 1, MAX_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
