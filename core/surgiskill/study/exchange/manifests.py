"""Import a manifest: its videos, signals, gestures, clips and ratings, all or nothing."""

from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError, describe
from surgiskill.formats.boxes import BoxTable, read_box_tables
from surgiskill.formats.cells import Table
from surgiskill.formats.gestures import read_gestures
from surgiskill.formats.manifest import read_manifest
from surgiskill.progress import Progress, each_with_progress
from surgiskill.study import signals
from surgiskill.study.clips import DETAILS, frames_between, store_clip
from surgiskill.study.motion.detections import store_detections
from surgiskill.study.rating.items import Scale
from surgiskill.study.rating.ratings import store_ratings
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.study.recordings import Recording, inspect_files, store_recording, stored_path
from surgiskill.study.store import Study
from surgiskill.threads import map_in_order
from surgiskill.video.joints import run_on
from surgiskill.video.timeline import Timeline
from surgiskill.words import count


class _Key(NamedTuple):
    """What the rows of one recording share. Any but `path` may be None."""

    path: Path
    video: tuple[Path, ...]
    signals: Path
    gestures: Path
    hz: float
    offset_s: float
    boxes: Path
    width: float
    height: float
    fps: float


@dataclass
class Imported:
    """What an import added, and a message for each file that it could not use."""

    recordings: int = 0  # videos
    signals: int = 0
    box_tables: int = 0  # recordings with no video
    clips: int = 0
    ratings: int = 0
    stills: int = 0
    frames: int = 0  # annotated ones that are new or changed
    ranges: int = 0
    problems: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)  # a sentence for each new one of several files

    def count_video(self, recording: Recording) -> None:
        self.recordings += 1
        if names := [part.video.path.name for part in recording.parts]:
            self.joined.append(f"{recording.video.path.stem} is {' + '.join(names)}.")

    def __add__(self, other: Imported) -> Imported:
        return Imported(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        usual = {"video": self.recordings, "signal": self.signals, "box table": self.box_tables}
        usual |= {"clip": self.clips, "rating": self.ratings}
        others = {"still": self.stills, "annotated frame": self.frames, "range": self.ranges}
        shown = {"video", "clip", "rating"} if any(usual.values()) else set()
        added = [count(n, noun) for noun, n in (usual | others).items() if n or noun in shown]
        *first, last = added or ["nothing new"]
        return " ".join([f"Added {', '.join(first)}{' and ' * bool(first)}{last}.", *self.joined])


@dataclass(frozen=True)
class _Files:
    video: Recording | None
    signal: signals.Kept | None
    gestures: pd.DataFrame | None
    timeline: Timeline  # the video's, if there is one
    boxes: BoxTable | None = None


def import_manifest(
    study: Study,
    table: Table,
    folder: Path,
    progress: Progress,
    *,
    defaults: dict,
    scale: Scale | None = None,
    replace: bool = False,
    join: bool | None = None,
    is_aligned: bool = False,
) -> Imported:
    """A row with a broken file is left out and listed. `is_aligned` skips the check for lag."""

    def is_in(table: str, path: Path) -> bool:
        return bool(study.row(f"select 1 from {table} where path = ?", [stored_path(study, path)]))

    def stay_apart(paths: list[Path]) -> bool:
        if all(is_in("recordings", path) for path in paths):
            return True
        return not (all(is_in("parts", path) for path in paths) or run_on(paths))

    clips, ratings = read_manifest(
        table, folder, all_rubrics(study), join=join, stay_apart=stay_apart
    )
    clips = clips.fillna({key: value for key, value in defaults.items() if value})
    rows = {
        line: {k: None if pd.isna(v) else v for k, v in row.items()}
        for line, row in clips.to_dict("index").items()
    }
    keys = {line: _Key._make(map(row.get, _Key._fields)) for line, row in rows.items()}
    wanted, kept, result = list(dict.fromkeys(keys.values())), [], Imported()

    def read(key: _Key) -> signals.Kept | Exception | None:
        try:
            signal = signals.keep_signal(study, key.signals, key.hz) if key.signals else None
            kept.append(signal)
        except (InputError, OSError) as error:
            return error
        return signal

    try:
        found = {}
        steps = each_with_progress(wanted, progress)
        for (key, part), signal in zip(steps, map_in_order(read, wanted), strict=True):
            try:
                if isinstance(signal, Exception):
                    raise signal
                found[key] = _inspect(study, key, signal, part, is_aligned=is_aligned)
            except (InputError, OSError) as error:
                result.problems.append(describe(error))
        rows = {line: row for line, row in rows.items() if keys[line] in found}
        with study.write() as db:
            ids: dict[_Key, int] = {}
            for line, row in rows.items():
                files = found[keys[line]]
                try:
                    if keys[line] not in ids:
                        ids[keys[line]] = _store_files(study, db, files, row, result, replace)
                    timeline = files.timeline
                    frames = frames_between(timeline, row["start_s"], row["end_s"])
                    details = {key: row[key] for key in DETAILS}
                    result.clips += store_clip(
                        db, str(row["name"]), ids[keys[line]], timeline, frames, details
                    )
                except InputError as error:
                    raise InputError(f"{table.name}, line {line}: {error}") from error
            ratings = ratings[ratings["line"].isin(rows)]
            result.ratings = store_ratings(study, db, ratings, table.name, scale, replace=replace)
    finally:
        for signal in filter(None, kept):
            signals.drop_if_unused(study, signal)
    return result


def _inspect(
    study: Study, key: _Key, signal: signals.Kept | None, progress: Progress, *, is_aligned: bool
) -> _Files:
    video = inspect_files(study, key.video, progress, key.path.stem) if key.video else None
    boxes = _read_boxes(key) if key.boxes else None
    pair = (
        "select 1 from signals join recordings on id = recording_id where digest = ? and sha256 = ?"
    )
    is_open = key.offset_s is None
    if video and signal and is_open and not study.row(pair, [signal.digest, video.sha256]):
        signals.check_alignment(study, video, signal, key.signals.name, lag=not is_aligned)
    timelines = [each.timeline for each in (video, boxes, signal) if each]
    if (gestures_path := key.gestures) is None:
        return _Files(video, signal, None, timelines[0], boxes)
    timeline = timelines[-1]
    gestures = read_gestures(
        gestures_path, signal.hz if signal else len(timeline.times) / timeline.duration_s
    )
    if (gestures["start_s"] >= timeline.duration_s).any():
        raise InputError(
            f"{gestures_path.name}: has gestures after the end, at {timeline.duration_s:.1f} s."
        )
    return _Files(video, signal, gestures, timelines[0], boxes)


def _read_boxes(key: _Key) -> BoxTable:
    first, *others = read_box_tables(key.boxes, (key.width, key.height), key.fps)
    if others:
        raise InputError(f"{key.boxes.name}: has several sources; give each a file of its own.")
    return first


def _store_files(
    study: Study, db: Database, files: _Files, row: dict, result: Imported, replace: bool
) -> int:
    recording_id = 0
    if files.boxes:
        recording_id, is_new = store_detections(db, files.boxes, replace=replace)
        result.box_tables += is_new
    if files.video:
        lone = signals.find_lone_signal(db, files.signal) if files.signal else None
        recording_id, is_new = store_recording(study, db, files.video, into=lone)
        if is_new:
            result.count_video(files.video)
    if files.signal:
        recording_id, is_new = signals.store_signal(db, recording_id, files.signal, row["signals"])
        result.signals += is_new
        if files.video and row["offset_s"] is not None:
            db.table("signals").update(recording_id, {"offset_s": row["offset_s"]})
    if files.gestures is not None:
        signals.store_gestures(db, recording_id, files.gestures, row["gestures"].name)
    return recording_id
