"""The command that gives scores."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import (
    SIMULATED,
    exit_if_any,
    progress_bar,
    refuse_overwriting,
    show_table,
)
from surgiskill.cli.study import Names, Task, write_export
from surgiskill.errors import InputError


def score(
    path: Annotated[
        Path | None, Argument(help="One new trial: a sensor table, or a video.")
    ] = None,
    folder: Annotated[Path | None, Option("--study", help="The study whose model to use.")] = None,
    task: Task = None,
    hz: Annotated[float | None, Option(help="The rate of a table with no time column.")] = None,
    out: Annotated[Path | None, Option(help="Also write the scores to this CSV file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a trial's scores as JSON.")] = False,
    names: Names = False,
) -> None:
    """Score a new trial, or a task's clips, each with a 90% interval.

    Without a study, the starter models score a video or kinematics of JIGSAWS's three tasks.
    """
    study = surgiskill.Study(folder) if folder else None
    if path:
        _score_file(path, study, task, hz, out, as_json=as_json)
    elif study:
        _score_study(study, task, out, names=names)
    else:
        raise InputError("Give a file to score, or --study.")


def _score_file(
    path: Path,
    study: surgiskill.Study | None,
    task: str | None,
    hz: float | None,
    out: Path | None,
    *,
    as_json: bool,
) -> None:
    import pandas as pd

    from surgiskill.formats.tables import write_csv
    from surgiskill.skill.data import VIDEO
    from surgiskill.skill.starters import need_starter
    from surgiskill.study.skill.file_scores import score_video_file
    from surgiskill.video.probe import VIDEO_SUFFIXES

    if out:
        refuse_overwriting(path, out)
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        scores = surgiskill.score_signal(surgiskill.read_signal(path, hz), task, study)
    else:
        if study:  # a missing model is said before the long part
            surgiskill.get_model(study, task, source=VIDEO)
        else:
            need_starter(task, VIDEO)
        with progress_bar("Analysing") as progress:
            detector = surgiskill.get_detector(study) if study else None
            analysis = surgiskill.analyze(path, detector=detector, progress=progress)
        scores = score_video_file(analysis, task, study)
    if all(each.withheld for each in scores):
        raise InputError(f"{path.name}: no score: {scores[0].withheld}.")
    if out:
        write_csv(pd.DataFrame(map(asdict, scores)), out)
    if as_json:
        print(json.dumps({each.target: asdict(each) for each in scores}, indent=2))
        return
    for each in scores:
        print(f"{each.target}: {replace(each, note=None)}")
    if scores[0].note:
        print(scores[0].note)


def _score_study(
    study: surgiskill.Study, task: str | None, out: Path | None, *, names: bool
) -> None:
    from surgiskill.skill.report import NO_SCORES, OUTDATED

    stored = surgiskill.get_model(study, task)
    with progress_bar("Analysing clips") as progress:
        clips = surgiskill.list_clips(study, stored.task).index.tolist() * bool(stored.detectors)
        analysed = surgiskill.analyze_clips(study, clips, progress=progress)
    scores = surgiskill.score_clips(study, task)
    show_table(scores.set_index("clip").fillna({"surgeon": "", "withheld": ""}))
    notes = {
        NO_SCORES: not stored.model.beats_constant,
        OUTDATED: scores.attrs["outdated"],
        SIMULATED: study.simulated,
    }
    for note in filter(notes.get, notes):
        print(note)
    if out:
        write_export(study, scores, out, "scores", names=names)
    exit_if_any(analysed.problems)
