"""Bring videos, manifests, ratings and annotations into a study. Doing it twice adds nothing."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError, InputWarning, describe
from surgiskill.formats.annotations import find_format, read_dataset
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.boxes import BoxTable, is_box_table, read_box_tables
from surgiskill.formats.cells import Table
from surgiskill.formats.folders import find_files
from surgiskill.formats.jigsaws import find_tasks, read_task
from surgiskill.formats.ratings import take_ratings
from surgiskill.formats.tables import TABLE_SUFFIXES, read_table
from surgiskill.progress import Progress, each_with_progress, no_progress, part_of
from surgiskill.study.clips import DETAILS, free_name, list_clips, store_clip
from surgiskill.study.exchange.boxes import import_boxes
from surgiskill.study.exchange.importing import import_annotations, is_annotations
from surgiskill.study.exchange.manifests import Imported, import_manifest
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.motion.detections import store_detections
from surgiskill.study.rating.items import Scale
from surgiskill.study.rating.ratings import store_ratings
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.study.recordings import (
    UPLOADS,
    Recording,
    inspect_file,
    inspect_files,
    store_recording,
)
from surgiskill.study.store import Study
from surgiskill.video.joints import run_on
from surgiskill.video.parts import group_parts, name_parts, one_recording
from surgiskill.video.probe import VIDEO_SUFFIXES
from surgiskill.video.timeline import Timeline
from surgiskill.words import fold


@dataclass(frozen=True)
class _Options:
    details: dict
    scale: Scale | None
    replace: bool
    video: str | None
    join: bool | None
    size: Sequence[int] | None
    fps: float | None


def import_path(
    study: Study,
    path: Path | str | Sequence[Path | str],
    *,
    task: str | None = None,
    surgeon: str | None = None,
    scale: Scale | None = None,
    replace: bool = False,
    video: str | None = None,
    join: bool | None = None,
    size: Sequence[int] | None = None,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """Import videos, a JIGSAWS folder, a manifest, ratings, annotations, stills or boxes.

    A mistake in a table or in annotations raises, and nothing of them is stored. A broken file in
    a folder, manifest or list is listed in `problems`, and the others go on. `task` and `surgeon`
    are for clips that have none; `scale` and `replace` are for ratings; `video` is the one that
    annotations belong to, where they do not say.

    Videos that are named as the parts of one recording are joined, unless `join` is False. If it
    is True, so are the videos of a list, of each folder, and of each operation in a manifest.
    With its video's `size` (width, height) and `fps`, a table of boxes is a recording by itself.
    """
    if isinstance(path, pd.DataFrame):
        raise InputError(
            "A table is imported from a file. Save it with `to_csv`, and give the path."
        )
    if (size is None) != (fps is None):
        raise InputError("Boxes with no video need both the video's size and its frame rate.")
    options = _Options({"task": task, "surgeon": surgeon}, scale, replace, video, join, size, fps)
    if isinstance(path, Path | str):
        result = _import_one(study, Path(path), options, progress)
    else:
        result = _import_list(study, [Path(each) for each in path], options, progress)
    if result.box_tables:  # with no detector to wait for, this takes a moment
        waiting = list_clips(study).query("has_boxes and analysis_id.isna()").index
        result.problems += analyze_clips(study, waiting.tolist(), progress=progress).problems
    return result


def _import_one(study: Study, path: Path, options: _Options, progress: Progress) -> Imported:
    result = Imported()
    manifest = partial(import_manifest, study, defaults=options.details, replace=options.replace)
    if path.is_dir() and (tasks := find_tasks(path)):
        for meta, part in each_with_progress(tasks, progress):
            table, notes = read_task(meta)
            for note in notes:
                warnings.warn(note, InputWarning, stacklevel=2)
            if not table.cells.empty:
                result += manifest(table, meta.parent, part, join=False, is_aligned=True)
    elif options.size and options.fps is not None and is_box_table(path):
        _add_boxes(study, path, read_box_tables(path, options.size, options.fps), options, result)
    elif path.is_dir() and (videos := find_files(path, VIDEO_SUFFIXES)):
        result = _import_folder(study, path, videos, options, progress)
    elif options.size and (tables := list(filter(is_box_table, find_files(path, TABLE_SUFFIXES)))):
        result = _import_list(study, tables, options, progress)
    elif is_annotations(path):
        result = import_annotations(study, path, options.video, progress)
    elif path.suffix.lower() not in TABLE_SUFFIXES:
        _add_video(study, inspect_file(study, path, progress), options, result)
    elif _is_ratings(study, table := read_table(path, ["file", "clip"])):
        ratings = take_ratings(table, all_rubrics(study))
        with study.write() as db:
            result.ratings = store_ratings(
                study, db, ratings, path.name, options.scale, replace=options.replace
            )
    elif _is_upload(study, path):
        raise InputError(
            f"{path.name}: a manifest names files beside it, so give its path on this "
            "computer in place of uploading it."
        )
    else:
        result = manifest(table, path.parent, progress, scale=options.scale, join=options.join)
    return result


def _import_list(
    study: Study, paths: list[Path], options: _Options, progress: Progress
) -> Imported:
    """The videos first, since the other files may refer to them."""
    videos = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()]
    others, result = [path for path in paths if path not in videos], Imported()
    named = {_as_known(study, path): path for path in videos}
    named = named if len(named) == len(videos) else {path: path for path in videos}
    groups = [[named[name] for name in own] for own in _group(list(named), options.join)]
    middle = len(videos) / max(1, len(paths))
    _add_videos(study, groups, options, result, part_of(progress, 0, middle))
    for path, part in each_with_progress(others, part_of(progress, middle, 1)):
        try:
            result += _import_one(study, path, options, part)
        except (InputError, OSError) as error:
            result.problems.append(describe(error))
    return result


def _is_ratings(study: Study, table: Table) -> bool:
    """Ratings may have a column of file names too. A manifest brings clips or their details."""
    if "file" not in table:
        return True
    if (
        "rater" not in table
        or "clip" not in table
        or {*DETAILS, "signals", "gestures"} & set(table.cells)
    ):
        return False
    known = {row["folded_name"] for row in study.rows("select folded_name from clips")}
    return set(table.text("clip").fillna("").map(fold)) <= known


def _import_folder(
    study: Study, folder: Path, paths: list[Path], options: _Options, progress: Progress
) -> Imported:
    """And then a data set that lies beside them. Loose tables and pictures are not one."""
    result, dataset, groups = Imported(), Dataset(folder), []
    format = find_format(dataset, tables=False)
    found = read_dataset(dataset, format) if format else None
    by_folder: dict[Path, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(path.parent if options.join else folder, []).append(path)
    for own in by_folder.values():
        try:
            groups += _group(own, options.join, listed=False)
        except InputError as error:
            result.problems.append(describe(error))
    _add_videos(study, groups, options, result, progress, name_by_folder=bool(options.join))
    try:
        if found:
            result += import_boxes(study, dataset, found, options.video, no_progress)
    except InputError as error:
        result.problems.append(describe(error))
    return result


def _group(paths: list[Path], join: bool | None, *, listed: bool = True) -> list[list[Path]]:
    """The files of each recording, in order."""
    if join is None:
        return group_parts(paths)
    return [one_recording(paths, listed=listed)] if join and paths else [[path] for path in paths]


def _add_videos(
    study: Study,
    groups: list[list[Path]],
    options: _Options,
    result: Imported,
    progress: Progress,
    *,
    name_by_folder: bool = False,
) -> None:
    for paths, part in each_with_progress(groups, progress):
        name = name_parts([_as_known(study, path) for path in paths]).stem
        name = paths[0].parent.resolve().name if name_by_folder else name
        try:
            recording = inspect_files(study, paths, part, name)
        except (InputError, OSError) as error:
            advice = " No part was imported; --no-join takes each by itself." * (len(paths) > 1)
            result.problems.append(describe(error) + advice)
            continue
        stay_apart = options.join is None and _stay_apart(study, recording)
        for each in recording.parts if stay_apart else [recording]:
            _add_video(study, each, options, result)


def _stay_apart(study: Study, recording: Recording) -> bool:
    """Unless the study has the whole: if it has a part by itself, or the parts do not run on."""

    def is_stored(each: Recording) -> bool:
        return bool(study.row("select 1 from recordings where sha256 = ?", [each.sha256]))

    apart = [part.video.path.name for part in recording.parts if is_stored(part)]
    if is_stored(recording):
        return False
    if not apart:
        return not run_on([part.video.path for part in recording.parts])
    message = "is a recording of its own already, so the parts stay apart. --join joins them"
    warnings.warn(f"{apart[0]}: {message}.", InputWarning, stacklevel=2)
    return True


def _add_video(study: Study, recording: Recording, options: _Options, result: Imported) -> None:
    """A new video becomes a recording, and a clip that spans it."""
    with study.write() as db:
        recording_id, is_new = store_recording(study, db, recording)
        if is_new:
            _add_clip(study, db, recording.video.path, recording_id, recording.timeline, options)
            result.count_video(recording)
            result.clips += 1


def _add_boxes(
    study: Study, path: Path, tables: list[BoxTable], options: _Options, result: Imported
) -> None:
    with study.write() as db:
        for table in tables:
            recording_id, is_new = store_detections(db, table, replace=options.replace)
            if is_new:
                named = path.with_name(table.name)
                _add_clip(study, db, named, recording_id, table.timeline, options)
                result.box_tables += 1
                result.clips += 1


def _add_clip(
    study: Study, db: Database, path: Path, recording_id: int, timeline: Timeline, options: _Options
) -> None:
    path = path.resolve()
    wishes = [path.stem, *[f"{path.parent.name}_{path.stem}"] * (not _is_upload(study, path))]
    frames = range(len(timeline.times))
    store_clip(db, free_name(db, wishes), recording_id, timeline, frames, options.details)


def _as_known(study: Study, path: Path) -> Path:
    """Each upload lies in a folder of its own, which says nothing about it."""
    return Path(path.name) if _is_upload(study, path) else path


def _is_upload(study: Study, path: Path) -> bool:
    return path.resolve().is_relative_to(study.folder / UPLOADS)
