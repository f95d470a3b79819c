"""The scores of recordings from outside a study, by its model or by a starter."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

import pandas as pd

from surgiskill.archive.results import Scorer
from surgiskill.signals import Signal
from surgiskill.skill.data import KINEMATICS, VIDEO
from surgiskill.skill.model import SkillModel
from surgiskill.skill.report import Score, make_score
from surgiskill.skill.scoring import score_video, tabulate_signal
from surgiskill.skill.starters import need_starter
from surgiskill.study.recordings import hash_file
from surgiskill.study.skill.models import (
    NO_FOLD,
    UNSEEN,
    StoredModel,
    find_folds,
    get_fold,
    get_model,
)
from surgiskill.study.skill.scores import REFIT, describe_scores, no_model, note_seen
from surgiskill.study.store import Study
from surgiskill.words import plain_name

if TYPE_CHECKING:
    from surgiskill.pipeline import Analysis

IN_STUDY = "The study has this recording, so the score is from the fit without its surgeon."


# An upload's hash has more after it.
_CLIPS_OF_FILES = """
    select surgeon, operation, recording_id from clips where recording_id in (
        select id from (
            select id, substr(sha256, 1, 64) as digest from recordings
            union all select recording_id, sha256 from parts
            union all select recording_id, digest from signals
        ) where digest in (select value from json_each(?))
    )
"""


def score_signal(
    signal: Signal, task: str | None = None, study: Study | None = None
) -> list[Score]:
    """A new trial's score from a study's newest model of kinematics, or each from the starters."""
    if study is None:
        starter = need_starter(task, KINEMATICS)
        table = tabulate_signal(next(iter(starter.models.values())), signal)
        scores = [
            make_score(model, model.score(table).iloc[0], plain_name(task or ""), target, "starter")
            for target, model in starter.models.items()
        ]
        return note_seen(scores, is_seen=starter.knows(signal.digest()))
    stored = get_model(study, task, source=KINEMATICS)
    table = tabulate_signal(stored.model, signal)
    return [_score_file(study, stored, [signal.digest()], lambda m: m.score(table).iloc[0])]


def score_video_file(
    analysis: Analysis, task: str | None = None, study: Study | None = None
) -> list[Score]:
    """A video's score from a study's newest model of video, or each from the starters."""
    stored = get_model(study, task, source=VIDEO) if study else None
    digests = [hash_file(each.path) for each in analysis.video.parts or [analysis.video]]
    if study and stored:
        score = partial(score_video, detectors=stored.detectors, analysis=analysis)
        return [_score_file(study, stored, digests, score)]
    starter = need_starter(task, VIDEO)
    scores = [
        make_score(
            model,
            score_video(model, starter.detectors, analysis),
            plain_name(task or ""),
            target,
            "starter",
        )
        for target, model in starter.models.items()
    ]
    return note_seen(scores, is_seen=any(map(starter.knows, digests)))


def score_analysis(study: Study | None, analysis: "Analysis", task: str | None = None) -> Score:  # noqa: UP037
    """The overall score of a video file. With no study, it is a starter's."""
    return score_video_file(analysis, task, study)[0]


def get_scorer(study: Study | None, task: str | None = None) -> Scorer:
    """For `analyze_folder`: a study's newest model of video, or else the task's starter."""
    if study:
        name = f"model {get_model(study, task, source=VIDEO).id} of study {study.id}"
    else:
        need_starter(task, VIDEO)
        name = f"starter for {task}, {version('surgiskill')}"
    return Scorer(name, partial(score_analysis, study, task=task))


def _score_file(
    study: Study, stored: StoredModel, digests: list[str], score: Callable[[SkillModel], pd.Series]
) -> Score:
    """A file that the study has is scored as its clips are: by the fit without their surgeon."""
    clips = study.table(_CLIPS_OF_FILES, [json.dumps(digests)])
    if not (folds := set(find_folds(study, stored, clips)) - {UNSEEN}):
        row, note = score(stored.model), None
    elif len(folds) > 1 or NO_FOLD in folds:
        return no_model(study, stored.task, stored.target, REFIT)
    else:
        row, note = score(get_fold(study, folds.pop())), IN_STUDY
    return replace(
        describe_scores(study, stored.task, stored.chosen, row.to_frame(0).T)[0], note=note
    )
