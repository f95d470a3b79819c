"""Commands that validate and fit skill models."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import surgiskill
from surgiskill.cli.gestures import report_evaluation
from surgiskill.cli.output import SIMULATED, progress_bar, show_table
from surgiskill.cli.study import Folder, Target, Task, write_export
from surgiskill.errors import InputError
from surgiskill.words import plain_name

if TYPE_CHECKING:
    import pandas as pd

Model = Annotated[str, Option(help="best, paper, constant, duration, or any of smt+dct+dft+apen.")]
Scheme = Annotated[
    Literal["monte-carlo", "louo", "loso"] | None,
    Option(help="How clips are held out. [default: monte-carlo; for gestures, louo]"),
]
Source = Annotated[
    Literal["kinematics", "video", "both"] | None,
    Option(help="[default: kinematics, if the task has them]"),
]
Instruments = Annotated[
    list[str] | None, Option("--instrument", help="An instrument whose motion counts. Repeatable.")
]


def evaluate(
    folder: Folder,
    out: Annotated[Path, Option(help="The CSV file for the held-out predictions.")],
    task: Task = None,
    model: Model = "best",
    target: Annotated[
        str | None, Option(help="A rated item, level or gestures. [default: the overall score]")
    ] = None,
    scheme: Scheme = None,
    source: Source = None,
    instruments: Instruments = None,
    split_clips: Annotated[
        bool, Option("--split-clips", help="Split single clips, as the paper did. It flatters.")
    ] = False,
) -> None:
    """Validate a skill model beside the baselines, or the recognition of gestures."""
    study = surgiskill.Study(folder)
    if target and plain_name(target) == "gestures":
        if model != "best" or source not in (None, "kinematics") or instruments or split_clips:
            raise InputError("Gestures have one model, of kinematics: give only --scheme.")
        report_evaluation(study, task, scheme, out)
        return
    with progress_bar("Validating") as progress:
        result = surgiskill.evaluate(
            study,
            task,
            model=model,
            target=target,
            scheme=scheme or "monte-carlo",
            source=source,
            instruments=instruments,
            split_clips=split_clips,
            progress=progress,
        )
    write_export(study, result.predictions, out, "predictions", names=True)
    print(f"{result.task}, {result.target} from {result.source}: {result.validation}.\n")
    _show_validation(study, result.metrics, result.correlations.set_index("feature"))
    if len(reasons := result.predictions["withheld"].dropna()):
        share = f"{len(reasons)} of these {len(result.predictions)} predictions"
        _say(f"The app would withhold {share}. The commonest reason: {reasons.mode().iloc[0]}.")


def fit(
    folder: Folder,
    task: Task = None,
    model: Model = "best",
    target: Target = None,
    scheme: Scheme = None,
    source: Source = None,
    instruments: Instruments = None,
) -> None:
    """Fit a skill model on a task's rated clips, and store it."""
    from surgiskill.skill.report import describe_model

    study = surgiskill.Study(folder)
    with progress_bar("Fitting") as progress:
        stored = surgiskill.fit_model(
            study,
            task,
            model=model,
            target=target,
            scheme=scheme or "monte-carlo",
            source=source,
            instruments=instruments,
            progress=progress,
        )
    print(f"Stored model {stored.id} for {stored.task}, {stored.target}: {stored.validation}.\n")
    _show_validation(study, stored.metrics, stored.features)
    _say(describe_model(stored.model))


def _show_validation(
    study: surgiskill.Study, metrics: pd.DataFrame, features: pd.DataFrame
) -> None:
    from surgiskill.skill.report import HOW_TO_READ, describe_baselines, describe_metrics

    show_table(describe_metrics(metrics))
    _say(HOW_TO_READ)
    print()
    if not features.empty:
        show_table(features)
    if warning := describe_baselines(metrics):
        _say(warning)
    if study.simulated:
        print(SIMULATED)


def _say(text: str) -> None:
    print(textwrap.fill(text, 90))
