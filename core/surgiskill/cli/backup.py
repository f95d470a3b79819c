"""Commands that keep a study safe."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import exit_if_any, progress_bar
from surgiskill.cli.study import Folder

commands = typer.Typer()


@commands.command()
def backup(
    folder: Folder,
    out: Annotated[Path, Option(help="A new .zip, or a folder for one named by the time.")],
) -> None:
    """Back up a study, which may be in use. Videos outside its folder are not included."""
    from surgiskill.study.safekeeping.backups import backup_study

    with progress_bar("Backing up") as progress:
        result = backup_study(surgiskill.Study(folder), out, progress=progress)
    print(result)
    exit_if_any(result.problems)


@commands.command()
def restore(
    path: Annotated[Path, Argument(help="The backup's .zip.")],
    folder: Folder,
    replace: Annotated[
        bool,
        Option("--replace", help="Take the study in the folder back, after backing it up."),
    ] = False,
    links: Annotated[
        bool,
        Option("--links", help="In a new folder, let the backup's links work, revoked or not."),
    ] = False,
) -> None:
    """Restore a backup into a new folder, or in place of its study, which may be in use."""
    from surgiskill.study.safekeeping.restoring import restore_study

    with progress_bar("Restoring") as progress:
        result = restore_study(path, folder, replace=replace, links=links, progress=progress)
    print(result)
    exit_if_any(result.problems)


@commands.command()
def check(
    folder: Folder,
    search: Annotated[
        list[Path] | None, Option(help="A folder to look for moved files in. Can be repeated.")
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Trust videos whose size and date are unchanged.")
    ] = False,
) -> None:
    """Verify a study's database and files, and relink source files that have moved."""
    from surgiskill.study.safekeeping.checking import check_study

    with progress_bar("Checking") as progress:
        result = check_study(surgiskill.Study(folder), search or [], quick=quick, progress=progress)
    print(result)
    exit_if_any(result.problems)
