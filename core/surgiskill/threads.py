"""Work through many pictures or files, on every core, with only a few in memory."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from itertools import repeat, takewhile
from typing import Any

MAX_THREADS = 8  # decoding cannot feed more
_limit = 0


def limit_threads(threads: int) -> None:
    """For a process that shares the cores with others like it."""
    global _limit
    _limit = min(threads, MAX_THREADS)


def thread_limit() -> int:
    """0 where there is none, as FFmpeg has it."""
    return _limit


def map_in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Each item is worked on in a copy of the caller's context."""
    threads, context = _limit or min(os.process_cpu_count() or 1, MAX_THREADS), copy_context()
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda x: context.copy().run(work, x), items, buffersize=2 * threads)


def read_ahead[Item](items: Generator[Item], count: int = 6) -> Iterator[Item]:
    """Another thread makes the next few items, none of which may be None."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        made: Any = pool.map(next, repeat(items), repeat(None), buffersize=count)
        with closing(made):  # which drops those that have not begun
            yield from takewhile(lambda item: item is not None, made)
