"""Commands that work on a study."""

import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import SIMULATED, exit_if_any, progress_bar, show_table
from surgiskill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Folder = Annotated[Path, Option("--study", help="The study's folder.")]
Task = Annotated[str | None, Option(help="Can be left out where the study has one task.")]
Model = Annotated[str, Option(help="best, paper, constant, duration, or any of smt+dct+dft+apen.")]
Target = Annotated[str | None, Option(help="The rated item. [default: the overall score]")]
Scheme = Annotated[Literal["monte-carlo", "louo", "loso"], Option(help="How clips are held out.")]
Source = Annotated[
    Literal["kinematics", "video"] | None,
    Option(help="[default: kinematics, if the task has them]"),
]
Instruments = Annotated[
    list[str] | None, Option("--instrument", help="An instrument whose motion counts. Repeatable.")
]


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


def evaluate(
    folder: Folder,
    out: Annotated[Path, Option(help="The CSV file for the held-out predictions.")],
    task: Task = None,
    model: Model = "best",
    target: Target = None,
    scheme: Scheme = "monte-carlo",
    source: Source = None,
    instruments: Instruments = None,
    split_clips: Annotated[
        bool, Option("--split-clips", help="Split single clips, as the paper did. It flatters.")
    ] = False,
) -> None:
    """Validate a skill model beside the baselines."""
    study = surgiskill.Study(folder)
    with progress_bar("Validating") as progress:
        result = surgiskill.evaluate(
            study,
            task,
            model=model,
            target=target,
            scheme=scheme,
            source=source,
            instruments=instruments,
            split_clips=split_clips,
            progress=progress,
        )
    write_marked(study, result.predictions, out)
    print(f"{result.task}, {result.target} from {result.source}: {result.validation}.\n")
    _show_validation(study, result.metrics, result.correlations.set_index("feature"))


def fit(
    folder: Folder,
    task: Task = None,
    model: Model = "best",
    target: Target = None,
    scheme: Scheme = "monte-carlo",
    source: Source = None,
    instruments: Instruments = None,
) -> None:
    """Fit a skill model on a task's rated clips, and store it."""
    study = surgiskill.Study(folder)
    with progress_bar("Fitting") as progress:
        stored = surgiskill.fit_model(
            study,
            task,
            model=model,
            target=target,
            scheme=scheme,
            source=source,
            instruments=instruments,
            progress=progress,
        )
    print(f"Stored model {stored.id} for {stored.task}, {stored.target}: {stored.validation}.\n")
    _show_validation(study, stored.metrics, stored.features)


def write_marked(study: "surgiskill.Study", table: "pd.DataFrame", out: Path) -> None:
    from surgiskill.formats.tables import write_csv

    write_csv(study.mark(table), out)


def _show_validation(
    study: "surgiskill.Study", metrics: "pd.DataFrame", features: "pd.DataFrame"
) -> None:
    from surgiskill.skill.report import HOW_TO_READ, describe_metrics, errs_less

    show_table(describe_metrics(metrics))
    print(textwrap.fill(HOW_TO_READ, 90), end="\n\n")
    if not features.empty:
        show_table(features)
    if not errs_less(metrics):
        print("In this validation the model did no better than always giving the same answer.")
    if study.simulated:
        print(SIMULATED)
