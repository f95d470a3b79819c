"""Commands for what is hidden from raters."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from surgiskill.cli.output import exit_if_any, progress_bar, show_table
from surgiskill.cli.study import Folder
from surgiskill.errors import InputError

commands = typer.Typer(
    help="Burned-in text and stretches outside the body, which raters are not shown.",
    no_args_is_help=True,
)
Name = Annotated[str, Argument(help="The name of a video, of a clip of it, or of a stills folder.")]


@commands.command("list")
def list_(
    folder: Folder,
    search: Annotated[bool, Option("--search", help="First search all that is left.")] = False,
) -> None:
    """List the recordings, and the state of each one's mask."""
    from surgiskill.study.privacy.mask_review import list_masks, search_masks
    from surgiskill.study.store import Study

    study = Study(folder)
    with progress_bar("Searching") as progress:
        problems = search_masks(study, progress) if search else []
    if (listed := list_masks(study)).empty:
        print("The study has no video or stills.")
    else:
        show_table(listed.fillna("-"))
    exit_if_any(problems)


@commands.command()
def show(
    recording: Name,
    folder: Folder,
    out: Annotated[Path | None, Option(help="A CSV file to correct and then confirm.")] = None,
    again: Annotated[bool, Option("--again", help="Search it afresh.")] = False,
) -> None:
    """Search a recording if needed, and list what is hidden."""
    from surgiskill.formats.tables import write_csv
    from surgiskill.study.privacy.mask_review import get_mask, reset_mask
    from surgiskill.study.store import Study

    study = Study(folder)
    if again:
        reset_mask(study, recording)
    with progress_bar("Searching") as progress:
        mask = get_mask(study, recording, progress)
    if out:
        write_csv(mask, out)
    if mask.empty:
        print("Nothing is hidden.")
    else:
        show_table(mask)


@commands.command()
def confirm(
    recording: Name,
    folder: Folder,
    mask: Annotated[Path | None, Option(help="A corrected table, in the mask's place.")] = None,
    clear: Annotated[bool, Option("--clear", help="It has nothing to hide: show it all.")] = False,
) -> None:
    """Confirm a recording's mask, as found or as corrected."""
    from surgiskill.study.privacy.mask_review import clear_mask, confirm_mask, get_mask
    from surgiskill.study.store import Study

    if mask and clear:
        raise InputError("Give --mask or --clear, not both.")
    study = Study(folder)
    if clear:
        clear_mask(study, recording)
    else:
        with progress_bar("Searching") as progress:
            get_mask(study, recording, progress)
        confirm_mask(study, recording, mask)
    boxes = get_mask(study, recording)["x1"]
    print(f"Confirmed. Boxes: {boxes.count()}. Stretches hidden whole: {boxes.isna().sum()}.")
