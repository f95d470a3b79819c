"""One recording's work, what comes of it, and what it takes to run it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from surgiskill.progress import Progress

_END_BYTES = 65536


class Source(NamedTuple):
    """A file, and enough of its content to tell it from another without reading it through."""

    path: Path
    bytes: int
    ends: str

    @classmethod
    def read(cls, path: Path) -> Source:
        with path.open("rb") as file:
            head, size = file.read(_END_BYTES), file.seek(0, 2)
            file.seek(max(0, size - _END_BYTES))
            return cls(path, size, hashlib.sha256(head + file.read()).hexdigest())


@dataclass(frozen=True)
class Work:
    """`call(detector=, progress=)` is pickled, and runs where the `sources` can be read."""

    call: Callable[..., Any]
    sources: Sequence[Source] = ()


def without_detector(call: Callable[..., Any], detector: object, progress: Progress) -> Any:
    """For work that has its boxes already."""
    return call(progress=progress)


@dataclass(frozen=True, eq=False)
class Task:
    """`prepare` and `keep` run in the calling thread, one at a time, before and after the work.

    `size` is in any unit that a run's tasks share.
    """

    name: str
    size: float
    prepare: Callable[[], Work]
    keep: Callable[[Any], object]


@dataclass(frozen=True)
class Outcome:
    """A result or a problem, and the warnings that came with it."""

    result: Any = None
    problem: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class Running:
    """Work that a runner has taken. `share` is how much of it is done."""

    outcome: Outcome | None = None
    share: float = 0.0


class Runner(Protocol):
    """This computer or a cluster. Both hand each piece of work to `Processes.run`."""

    def room(self) -> int:
        """How many can run at once, which may change."""

    def start(self, work: Work, weight: float) -> Running:
        """`weight` is its share of the work that is left."""

    def wait(self, timeout_s: float) -> None:
        """Until some work has ended, and has its `outcome`."""

    def close(self) -> None:
        """Stop whatever still runs."""
