"""Each recording's mask. It is searched for piece by piece, when its pictures are first needed."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from sqlite_utils import Database
from sqlite_utils.db import Table

from surgiskill.boxes import XYXY, iou
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study import audit
from surgiskill.study.pictures import read_frames
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.threads import map_in_order
from surgiskill.video.covers import COVER_COLUMNS, Covers, cover_rgb, make_mask

PIECE_S = 20
EVERY_FRAME = range(2**62)
_STILLS_AT_ONCE = 50
_GLANCES = 16  # pictures that tell whether a recording is ever inside a body
_SAME_IOU = 0.6
_OVERLAPPING = "recording_id = ?1 and start_frame < ?3 and end_frame > ?2"
_COVERS = f"""
    select max(start_frame, ?2), min(end_frame, ?3), x1, y1, x2, y2, reason
    from mask_covers where {_OVERLAPPING} order by 1, 2, 3, 4, 5, 6
"""
_SEARCHED = (
    f"select total(min(end_frame, ?3) - max(start_frame, ?2)) from mask_searches "
    f"where {_OVERLAPPING}"
)


def read_mask(study: Study, recording_id: int, frames: range = EVERY_FRAME) -> pd.DataFrame:
    """The covers that are known so far, cut to the frames."""
    with study.read() as db:
        return make_mask(list_covers(db, recording_id, frames))


def list_covers(db: Database, recording_id: int, frames: range = EVERY_FRAME) -> list[tuple]:
    return db.execute(_COVERS, [int(recording_id), frames.start, frames.stop]).fetchall()


def find_covers(db: Database, recording_id: int, frames: range) -> list[tuple] | None:
    """The covers of the frames, or None while any of them has not been searched."""
    is_searched = _count_searched(db, recording_id, frames) == len(frames)
    return list_covers(db, recording_id, frames) if is_searched else None


def name_covers(covers: Sequence[tuple]) -> str:
    """A name that changes whenever what they hide does."""
    return hashlib.sha256(repr([cover[:-1] for cover in covers]).encode()).hexdigest()[:16]


def count_frames(study: Study, recording_id: int) -> tuple[int, bool]:
    """The number of pictures, and whether they are stills."""
    sql = (
        "select (select frames from videos where recording_id = ?1) as moving, "
        "(select max(frame) + 1 from pictures where recording_id = ?1) as stills"
    )
    row = study.rows(sql, [int(recording_id)])[0]
    return row["moving"] or row["stills"] or 0, bool(row["stills"])


def read_masked_frames(
    study: Study, recording_id: int, frames: Sequence[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """As `read_frames`, for pictures that go to a rater or leave the study."""
    find_mask(study, recording_id, frames)
    covers = Covers(read_mask(study, recording_id))
    for frame, picture in read_frames(study, recording_id, frames):
        yield frame, cover_rgb(picture, covers.on(frame))


def find_mask(
    study: Study,
    recording_id: int,
    frames: Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> None:
    """Search the pieces that hold these frames, or all, unless that has been done."""
    recording_id = int(recording_id)
    count, are_stills = count_frames(study, recording_id)
    is_wanted = np.zeros(count, bool)
    wanted = np.arange(count) if frames is None else np.asarray(frames, int)
    is_wanted[wanted[(wanted >= 0) & (wanted < count)]] = True
    for row in study.rows("select * from mask_searches where recording_id = ?", [recording_id]):
        is_wanted[row["start_frame"] : row["end_frame"]] = False
    if is_wanted.any():
        search = _search_stills if are_stills else _search_video
        search(study, recording_id, np.flatnonzero(is_wanted), progress)


def _search_video(study: Study, recording_id: int, frames: np.ndarray, progress: Progress) -> None:
    from surgiskill.hiding import search_video  # slow to import

    recording = get_recording(study, recording_id)
    recording.check_file()
    video, timeline = recording.video, recording.timeline
    numbers = (timeline.times // PIECE_S).astype(int)
    has_inside = partial(_has_inside, study, recording_id)
    for number, part in each_with_progress(np.unique(numbers[frames]).tolist(), progress):
        piece = range(*numbers.searchsorted([number, number + 1]).tolist())
        mask = search_video(video, timeline, piece, has_inside, part)
        _store(study, recording_id, [(piece, mask)], continues=True)


def _search_stills(study: Study, recording_id: int, frames: np.ndarray, progress: Progress) -> None:
    from surgiskill.hiding import search_still

    has_inside = cache(partial(_has_inside, study, recording_id))

    def search(still: tuple[int, np.ndarray]) -> tuple[range, pd.DataFrame]:
        frame, picture = still
        return range(frame, frame + 1), search_still(picture, frame, has_inside)

    found = map_in_order(search, read_frames(study, recording_id, frames.tolist()))
    for _ in each_with_progress(frames[::_STILLS_AT_ONCE].tolist(), progress):
        _store(study, recording_id, list(itertools.islice(found, _STILLS_AT_ONCE)))


def _has_inside(study: Study, recording_id: int) -> bool:
    from surgiskill.hiding import measure_tissue, shows_inside

    sql = "select has_inside from masks where recording_id = ? and has_inside is not null"
    if row := study.row(sql, [recording_id]):
        return bool(row["has_inside"])
    count, _ = count_frames(study, recording_id)
    frames = np.unique(np.linspace(0, count - 1, _GLANCES).astype(int)).tolist()
    pictures = read_frames(study, recording_id, frames)
    has_inside = shows_inside([measure_tissue(picture) for _, picture in pictures])
    with study.write() as db:
        open_mask(db, recording_id).update(recording_id, {"has_inside": has_inside})
    return has_inside


def open_mask(db: Database, recording_id: int) -> Table:
    """The table of masks, with a row for the recording."""
    audit.about(recording=recording_id)
    db.execute("insert or ignore into masks (recording_id) values (?)", [recording_id])
    return db.table("masks")


def add_covers(db: Database, recording_id: int, mask: pd.DataFrame) -> None:
    rows = [(recording_id, *row) for row in mask[COVER_COLUMNS].itertuples(index=False)]
    db.conn.executemany("insert into mask_covers values (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _store(
    study: Study,
    recording_id: int,
    found: Sequence[tuple[range, pd.DataFrame]],
    *,
    continues: bool = False,
) -> None:
    """A search changes nothing outside its own piece, so no finished copy is outdated by it."""
    with study.write() as db:
        masks = open_mask(db, recording_id)
        for piece, mask in found:
            if _count_searched(db, recording_id, piece):  # by another job meanwhile
                continue
            place = [recording_id, piece.start, piece.stop]
            db.execute("insert into mask_searches values (?, ?, ?)", place)
            add_covers(db, recording_id, _prolong(db, recording_id, mask) if continues else mask)
            masks.update(recording_id, {"confirmed": None, "person_id": None})


def _prolong(db: Database, recording_id: int, mask: pd.DataFrame) -> pd.DataFrame:
    """Let covers run on from the piece before, so that an hour's caption is not 180 rows.

    Gives those that are new.
    """
    sql = "select rowid, * from mask_covers where (recording_id, end_frame, reason) = (?, ?, ?)"
    new = []
    for cover in mask.itertuples():
        box = mask.loc[cover.Index, XYXY].to_numpy(float)
        for row in db.query(sql, [recording_id, cover.start_frame, cover.reason]):
            if _can_stand_for(np.array([row[name] for name in XYXY], float), box):
                db.table("mask_covers").update(row["rowid"], {"end_frame": cover.end_frame})
                break
        else:
            new.append(cover.Index)
    return mask.loc[new]


def _can_stand_for(known: np.ndarray, box: np.ndarray) -> bool:
    """Both are the whole picture, or the known box lacks no more of the other than its margin."""
    if np.isnan([known, box]).any():
        return bool(np.isnan([known, box]).all())
    lacking = np.append(known[:2] - box[:2], box[2:] - known[2:])
    return bool(iou(known, box) > _SAME_IOU and lacking.max() <= 0.15 * (box[2:] - box[:2]).min())


def _count_searched(db: Database, recording_id: int, frames: range) -> int:
    return int(db.execute(_SEARCHED, [int(recording_id), frames.start, frames.stop]).fetchone()[0])
