"""Boxes that people drew, accepted or imported, and the frames that they looked at.

A frame is annotated in a layer if it was checked there, or a person gave it a box. Where several
layers have it, one counts: approved work first, then a checked frame, then a person's over a
file's, then the newest. Work that was sent back does not count.
"""

import time
from collections.abc import Sequence

import pandas as pd
from sqlite_utils import Database

from surgiskill.boxes import PROPAGATED, XYXY
from surgiskill.labels import INSTRUMENT
from surgiskill.study.annotation.following import follow_tracks
from surgiskill.study.annotation.labels import store_labels
from surgiskill.study.annotation.layers import LAYER_NAME
from surgiskill.study.recordings import where_recordings
from surgiskill.study.store import Study

PLACE = ["recording_id", "frame"]
_STORED = [*PLACE, "label_id", "track_id", *XYXY, "occluded", "origin", "made_by"]
_RANDOM_TRACKS = 2**20  # the page numbers its tracks at random, from here up

_FRAMES = f"""
    with seen as (
        select *, (
            select state from sheets join batches on batches.id = batch_id
            where (recording_id, layer_id, kind) = (seen.recording_id, seen.layer_id, 'boxes')
                and seen.frame between start_frame and end_frame - 1
                and (picked is null or seen.frame in (select value from json_each(picked)))
                and state in ('approved', 'returned') order by state limit 1
        ) as state
        from seen_frames as seen
        where {{recordings}}
            and (is_checked or is_edited and exists (
                select 1 from drawn_boxes where (recording_id, layer_id, frame)
                    = (seen.recording_id, seen.layer_id, seen.frame)
            ))
    ), ranked as (
        select *, row_number() over (
            partition by recording_id, frame
            order by state is 'approved' desc, is_checked desc, is_edited desc, changed desc
        ) as rank from seen where state is not 'returned' and (state is 'approved' or not ?)
    )
    select recording_id, frame, layer_id, {LAYER_NAME} as layer, is_checked,
        state is 'approved' as is_approved
    from ranked join layers on layers.id = layer_id where rank = 1 order by 1, 2
"""


def get_boxes(
    study: Study, recordings: Sequence[int] | None = None, *, approved: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The annotated frames, and their boxes. This is what exports and training hold.

    Frames: `recording_id, frame, layer_id, layer, is_checked, is_approved`. One with no box is
    checked and empty. Boxes: `recording_id, frame, label, track_id, x1, y1, x2, y2, occluded,
    origin, made_by`. A keyframe of one track that was not checked gets the propagated boxes of the
    other tracks that pass through it, as the page showed it, so that they do not count as absent.
    """
    frames = get_frames(study, recordings, approved=approved)
    stored = _read_boxes(study, where_recordings(recordings))
    parts = [stored.merge(frames[[*PLACE, "layer_id"]])]
    layers = stored.groupby(["recording_id", "layer_id"])
    unchecked = frames[~frames["is_checked"]].groupby(["recording_id", "layer_id"])["frame"]
    for (recording_id, layer_id), own in unchecked:
        layer = layers.get_group((recording_id, layer_id))
        passing = follow_tracks(study, recording_id, layer_id, layer, own.to_numpy())
        passing = passing[passing["frame"].isin(own)]
        parts.append(passing.assign(origin=PROPAGATED, made_by="propagation"))
    boxes = pd.concat(parts).sort_values(PLACE, kind="stable", ignore_index=True)
    columns = [*PLACE, "label", "track_id", *XYXY, "occluded", "origin", "made_by"]
    return frames, boxes.assign(track_id=_number_tracks(boxes))[columns]


def get_frames(
    study: Study, recordings: Sequence[int] | None = None, *, approved: bool = False
) -> pd.DataFrame:
    sql = _FRAMES.format(recordings=where_recordings(recordings))
    types = dict.fromkeys([*PLACE, "layer_id"], int) | {"is_checked": bool, "is_approved": bool}
    return study.table(sql, [approved]).astype(types)


def read_layer(
    study: Study, recording_id: int, layer_id: int, frames: range = range(2**62)
) -> pd.DataFrame:
    """One layer's boxes as they are stored, in order of frames, with their `label`."""
    where = "recording_id = ? and layer_id = ? and frame >= ? and frame < ?"
    return _read_boxes(study, where, [int(recording_id), int(layer_id), frames.start, frames.stop])


def _read_boxes(study: Study, where: str, values: Sequence = ()) -> pd.DataFrame:
    boxes = study.table(
        "select drawn_boxes.*, name as label from drawn_boxes join labels on id = label_id "
        f"where {where} order by recording_id, layer_id, frame, drawn_boxes.rowid",
        values,
    )
    types = dict.fromkeys([*PLACE, "layer_id", "label_id"], int) | dict.fromkeys(XYXY, float)
    texts = dict.fromkeys(["key", "label", "origin", "made_by"], "str")
    return boxes.astype(types | texts | {"track_id": "Int64", "occluded": bool})


def _number_tracks(boxes: pd.DataFrame) -> pd.Series:
    """A file's own numbers where a recording has no others, and else from 1 as they appear."""
    numbers, tracked = boxes["track_id"].copy(), boxes.dropna(subset="track_id")
    own = tracked.groupby("recording_id")
    is_mixed = own["layer_id"].transform("nunique") > 1
    tracked = tracked[is_mixed | (own["track_id"].transform("max") >= _RANDOM_TRACKS)]
    order = tracked.groupby(["recording_id", "layer_id", "track_id"], sort=False).ngroup()
    numbers[tracked.index] = order.groupby(tracked["recording_id"]).rank("dense").astype(int)
    return numbers


def store_boxes(
    db: Database,
    layer_id: int,
    frames: pd.DataFrame,
    boxes: pd.DataFrame,
    *,
    is_checked: bool = True,
) -> int:
    """Import `frames` (`recording_id, frame`) with their boxes, as `get_boxes` has them.

    They take the place of what the layer had on those frames, except on a frame that a person has
    edited there. Gives the number of frames that changed: none, for the same import again.
    """
    label_ids = boxes["label"].map(store_labels(db, INSTRUMENT, boxes["label"].unique()))
    rows = boxes.assign(label_id=label_ids)[_STORED].astype(object)
    new: dict[tuple, list] = {place: [] for place in frames[PLACE].itertuples(False, None)}
    for row in rows.where(rows.notna(), None).itertuples(False, None):
        new[row[:2]].append(row)
    sql = "select recording_id, frame, is_edited from seen_frames where layer_id = ?"
    is_edited = {row[:2]: row[2] for row in db.execute(sql, [layer_id])}
    old: dict[tuple, list] = {place: [] for place in is_edited}
    sql = f"select {', '.join(_STORED)} from drawn_boxes where layer_id = ? order by rowid"
    for row in db.execute(sql, [layer_id]):
        old[row[:2]].append(row)
    changed = [place for place in new if new[place] != old.get(place) and not is_edited.get(place)]
    places = [(*place, layer_id) for place in changed]
    db.conn.executemany(
        "delete from drawn_boxes where recording_id = ? and frame = ? and layer_id = ?", places
    )
    seen = [(*place, is_checked, time.time()) for place in places]
    db.conn.executemany("replace into seen_frames values (?, ?, ?, ?, 0, ?)", seen)
    db.conn.executemany(
        f"insert into drawn_boxes (key, layer_id, {', '.join(_STORED)}) "
        f"values (hex(randomblob(8)), ?{', ?' * len(_STORED)})",
        [(layer_id, *row) for place in changed for row in new[place]],
    )
    return len(changed)
