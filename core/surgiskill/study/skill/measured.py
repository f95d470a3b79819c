"""A task's clips with what was measured of them: the tables that skill models learn from."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.features.sets import CHANNELS
from surgiskill.progress import Progress, each_with_progress, no_progress, part_of
from surgiskill.skill.data import (
    BOTH,
    KINEMATICS,
    LEVEL,
    SOURCES,
    VIDEO,
    Rated,
    check_model,
    default_source,
    feature_sets,
    instruments_in,
    widen,
)
from surgiskill.study.clips import Only, find_task, get_instruments, list_clips
from surgiskill.study.detection.detectors import get_detector
from surgiskill.study.motion.analyses import get_counts, get_features, get_qualities
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.motion.box_measures import box_table
from surgiskill.study.motion.kinematics import signal_table, usable_clips
from surgiskill.study.rating.items import find_item
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name


def measured_table(
    study: Study,
    task: str,
    source: str,
    sets: Sequence[str] = (),
    *,
    hz: float | None = None,
    only: Only = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """The task's clips, or `only` some, with a column for each feature of a source."""
    if source == VIDEO:
        clips = list_clips(study, task, only=only)
    else:
        step = progress if source == KINEMATICS else part_of(progress, 0, 0.5)
        clips = signal_table(study, task, sets, hz=hz, only=only, progress=step)
        progress = part_of(progress, 0.5, 1)
    if source == KINEMATICS:
        return clips
    qualities = pd.Series(get_qualities(study, task, only=only), dtype=object, name="quality")
    clips = clips.join(qualities).join(widen(get_features(study, task, only=only)))
    return clips.join(box_table(study, clips, progress)) if CHANNELS in sets else clips


def clip_table(study: Study, task: str, target: str) -> pd.DataFrame:
    """The task's clips with their consensus rating as `truth`, and each instrument's `count`."""
    counts = widen(get_counts(study, task))
    return list_clips(study, task).join(counts).join(get_truth(study, target))


def get_rated(
    study: Study,
    task: str | None,
    model: str,
    target: str | None,
    source: str | None,
    instruments: Sequence[str] | None = None,
    progress: Progress = no_progress,
) -> Rated:
    """Measures the rated clips that still need it. Unrated ones have no part in the result."""
    task, listed, scale = find_task(study, task), list_clips(study), None
    if target and plain_name(target) == LEVEL:
        target, levels = LEVEL, listed["level"].dropna()
        truth = levels.groupby(levels.map(fold)).transform("first").to_frame("truth")
    else:
        item = find_item(study, task, target)
        target, scale, truth = item.name, item.scale, get_truth(study, item.name)
    listed = listed[listed.index.isin(truth.index)]
    own = listed[listed["task"] == task]
    source = _find_source(own, task, source or (VIDEO if instruments else None))
    model = check_model(model, source)
    listed, detector = listed if model == "best" else own, None
    if source != KINEMATICS:
        detector = _analyze(study, own, listed, part_of(progress, 0, 0.9))
        progress = part_of(progress, 0.9, 1)
    tasks = [task, *sorted(set(listed["task"]) - {task})]

    def measure(name: str, step: Progress, hz: float | None = None) -> pd.DataFrame:
        sets = feature_sets(model)
        table = measured_table(study, name, source, sets, hz=hz, only=truth.index, progress=step)
        return (table[table["detector"] == detector] if detector else table).join(truth)

    steps = each_with_progress(tasks, progress)
    clips = measure(*next(steps))
    clips = clips if source == VIDEO else usable_clips(clips)
    named = [] if source == KINEMATICS else _name_instruments(study, task, clips, instruments)
    rated = Rated(task, target, scale, source, model, named, clips)
    if len(tasks) == 1 or clips.empty:
        return rated
    hz = None if source == VIDEO else clips["hz"].iloc[0]
    others = pd.concat([measure(*each, hz).reindex(columns=clips.columns) for each in steps])
    return replace(rated, others=others[others["problem"].isna()] if hz else others)


def _find_source(rated: pd.DataFrame, task: str, source: str | None) -> str:
    if source not in (None, *SOURCES, BOTH):
        raise InputError(f"There is no source {source!r}; choose {', '.join(SOURCES)} or {BOTH}.")
    if source in (KINEMATICS, BOTH) and not rated["has_signals"].any():
        raise InputError(f"No rated clip of the task {task} has kinematics.")
    if source in (VIDEO, BOTH) and not (rated["has_video"] | rated["has_boxes"]).any():
        raise InputError(f"No rated clip of the task {task} has a video.")
    return source or default_source(rated)


def _analyze(study: Study, own: pd.DataFrame, rated: pd.DataFrame, progress: Progress) -> str:
    """Track the rated clips, and name what made the boxes of most. A model learns from those."""
    if own["has_boxes"].mean() > 0.5:
        return own["detector"][own["has_boxes"]].mode().iloc[0]
    for problem in analyze_clips(study, rated.index.tolist(), progress=progress).problems:
        warnings.warn(f"{problem} Its clip is left out.", InputWarning, stacklevel=2)
    return get_detector(study).version


def _name_instruments(
    study: Study, task: str, clips: pd.DataFrame, instruments: Sequence[str] | None
) -> list[str]:
    named = get_instruments(study, task) if instruments is None else instruments
    named = list(dict.fromkeys(label.strip().lower() for label in named))
    if unseen := sorted(set(named) - set(seen := instruments_in(clips))):
        raise InputError(
            f"No rated clip shows a {unseen[0]}; found {', '.join(seen) or 'nothing'}."
        )
    return named
