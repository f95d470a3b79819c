"""Commands for a paper: its export, and getting its numbers again."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import surgiskill
from surgiskill.cli.models import Model, Source
from surgiskill.cli.output import SIMULATED, exit_if_any, progress_bar
from surgiskill.cli.study import Folder, Names


def paper(
    folder: Folder,
    out: Annotated[Path, Option(help="A new folder, or a .zip.")],
    tasks: Annotated[
        list[str] | None, Option("--task", help="Repeatable. [default: all with enough ratings]")
    ] = None,
    model: Model = "best",
    targets: Annotated[
        list[str] | None,
        Option("--target", help="An item, or level. Repeatable. [default: the overall score]"),
    ] = None,
    source: Source = None,
    schemes: Annotated[
        list[str] | None, Option("--scheme", help="Repeatable. [default: louo and loso]")
    ] = None,
    names: Names = False,
) -> None:
    """Export tidy tables, a data dictionary, figures and a methods text."""
    from surgiskill.study.skill.publishing import export_paper

    study = surgiskill.Study(folder)
    with progress_bar("Exporting") as progress:
        export_paper(
            study,
            out,
            tasks or (),
            model=model,
            targets=targets or (),
            source=source,
            schemes=schemes or (),
            names=names,
            progress=progress,
        )
    print(f"Wrote {out}. Start with its methods.md; `surgiskill reproduce` checks its numbers.")
    if study.simulated:
        print(SIMULATED)


def reproduce(
    path: Annotated[Path, Argument(help="A folder or .zip that `paper` wrote.")],
) -> None:
    """Work out an export's results again from its own tables, and compare them."""
    from surgiskill.publication import package

    with progress_bar("Reproducing") as progress:
        found = package.reproduce(path, progress)
    print(found)
    exit_if_any([f"{path.name}: {each}" for each in found.differences])
