"""What commands show in the terminal."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from surgiskill.errors import InputError
from surgiskill.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

SIMULATED = "Simulated study: these figures say nothing about real surgery."
_LOG_EVERY_S = 10


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar in a terminal; in a log, a line now and then."""
    if sys.stderr.isatty():
        import rich.console
        import rich.progress

        with rich.progress.Progress(
            console=rich.console.Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task(title, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    logged = time.monotonic()

    def log(share: float) -> None:
        nonlocal logged
        if time.monotonic() - logged > _LOG_EVERY_S:
            logged = time.monotonic()
            print(f"{title}: {share:.0%}", file=sys.stderr)

    yield log


def show_warning(message: Warning | str, *_: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def show_table(table: pd.DataFrame) -> None:
    text = table.rename_axis(index=None).to_string(na_rep="-", float_format="{:.3f}".format)
    print(text, end="\n\n")


def refuse_overwriting(source: Path, out: Path) -> None:
    if out.resolve() == source.resolve():
        raise InputError(f"{out.name}: is the input; choose another file to write.")


def exit_if_any(problems: Sequence[str]) -> None:
    """End a batch with a line for each file that failed."""
    if problems:
        print(*problems, sep="\n", file=sys.stderr)
        raise typer.Exit(1)
