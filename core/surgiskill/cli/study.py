"""Commands that work on a study."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import exit_if_any, progress_bar
from surgiskill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Folder = Annotated[Path, Option("--study", help="The study's folder.")]
Task = Annotated[str | None, Option(help="Can be left out where the study has one task.")]
Names = Annotated[bool, Option("--names", help="Write real names, in place of pseudonyms.")]
Target = Annotated[str | None, Option(help="The rated item. [default: the overall score]")]


def import_(
    paths: Annotated[
        list[Path],
        Argument(help="Videos, JIGSAWS, a manifest, ratings, annotations, stills or boxes."),
    ],
    folder: Folder,
    task: Annotated[str | None, Option(help="The task of new clips that name none.")] = None,
    surgeon: Annotated[str | None, Option(help="The surgeon of new clips that name none.")] = None,
    scale: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="The ratings' scale.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite ratings, or the size of boxes, that differ.")
    ] = False,
    video: Annotated[
        str | None, Option(metavar="NAME", help="The video that the annotations belong to.")
    ] = None,
    join: Annotated[
        bool | None,
        Option(
            "--join/--no-join",
            help="The videos given, or those of each folder, are one recording; or none are. "
            "[default: those named part1, part2 and so on]",
        ),
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WIDTHxHEIGHT", help="For boxes with no video: its size.")
    ] = None,
    fps: Annotated[
        float | None, Option(help="For boxes with no video: the rate that its frames count at.")
    ] = None,
) -> None:
    """Add videos, clips, ratings or annotations to a study, making it if needed."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path.name}: there is no such file or folder.")
    if size is not None and not re.fullmatch(r"\d+ ?[xX×] ?\d+", size):
        raise InputError(f"--size is a width and a height such as 854x480, not {size!r}.")
    study = surgiskill.Study(folder, create=True)
    with progress_bar("Importing") as progress:
        result = surgiskill.import_path(
            study,
            paths if len(paths) > 1 else paths[0],
            task=task,
            surgeon=surgeon,
            scale=scale,
            replace=replace,
            video=video,
            join=join,
            size=[int(side) for side in re.findall(r"\d+", size)] if size else None,
            fps=fps,
            progress=progress,
        )
    print(result)
    exit_if_any(result.problems)


def write_export(
    study: surgiskill.Study, table: pd.DataFrame, out: Path, what: str, *, names: bool
) -> None:
    from surgiskill.formats.tables import write_csv
    from surgiskill.study.exchange.tables import for_export

    write_csv(for_export(study, table, what, names=names), out)
