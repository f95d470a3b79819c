"""How long work reports its progress."""

from collections.abc import Callable, Iterator, Sequence

# Called with the share done, from 0 to 1. It may raise to stop the work.
type Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """Ignore progress."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """Report a step that covers `start` to `end` of the whole."""
    return lambda share: progress(start + (end - start) * share)


def each_with_progress[Item](
    items: Sequence[Item], progress: Progress
) -> Iterator[tuple[Item, Progress]]:
    """Each item, with the way to report its equal share of the whole."""
    for i, item in enumerate(items):
        progress(i / len(items))
        yield item, part_of(progress, i / len(items), (i + 1) / len(items))
