"""The command that writes a study's ratings or annotations."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import surgiskill
from surgiskill.cli.output import progress_bar
from surgiskill.cli.study import Folder, Names
from surgiskill.errors import InputError
from surgiskill.words import count

_FORMATS = "coco, voc, yolo, darknet, cvat, cvat-tracks, mot or csv for boxes; ranges or jigsaws."


def export(
    folder: Folder,
    out: Annotated[Path, Option(help="A .csv or .xlsx file; for annotations, a folder or .zip.")],
    table: Annotated[
        Literal["ratings", "ratings-wide", "consensus", "answers", "comments"] | None,
        Option(help="The table to write. [default: ratings]"),
    ] = None,
    format_: Annotated[str | None, Option("--format", help=f"Annotations: {_FORMATS}")] = None,
    videos: Annotated[
        list[str] | None,
        Option("--video", metavar="NAME", help="Only this video or folder of stills. Repeatable."),
    ] = None,
    approved: Annotated[bool, Option("--approved", help="Only approved annotations.")] = False,
    pictures: Annotated[bool, Option(help="Write the annotated pictures too.")] = True,
    names: Names = False,
) -> None:
    """Write a study's ratings as CSV or Excel, or its annotations for other tools.

    People, clips and files go by pseudonyms, which `key` explains.
    """
    study = surgiskill.Study(folder)
    if format_ is None:
        if videos or approved or not pictures or out.suffix.lower() in (".zip", ".json", ".xml"):
            raise InputError(f"For annotations, give --format: {_FORMATS}")
        rows = surgiskill.export_table(study, out, table or "ratings", names=names)
        print(f"Wrote {count(rows, 'row')} to {out}.")
        return
    if table:
        raise InputError("Give --table for ratings or --format for annotations, not both.")
    with progress_bar("Exporting") as progress:
        written = surgiskill.export_annotations(
            study,
            out,
            format_,
            recordings=videos,
            approved=approved,
            pictures=pictures,
            names=names,
            progress=progress,
        )
    print(f"Wrote {written} to {out}.")
