"""Work through many pictures or files, on every core, with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from typing import TypeVar, cast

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


def read_ahead(items: Generator[Item, None, None], count: int = 6) -> Iterator[Item]:
    """Another thread makes the next few items, none of which may be None."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        take = partial(pool.submit, next, items, None)
        pending = deque(take() for _ in range(count))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(take())
                yield cast(Item, item)
        finally:
            pool.shutdown(cancel_futures=True)
