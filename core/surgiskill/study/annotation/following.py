"""Propagate a layer's tracks between their keyframes. Each gap is worked out once."""

import json

import numpy as np
import pandas as pd

from surgiskill.boxes import PROPAGATED, XYXY
from surgiskill.propagation import Gap, follow_gaps
from surgiskill.study.recordings import Recording, get_recording
from surgiskill.study.store import Study

MAX_GAP_S = 60


def follow_tracks(
    study: Study, recording_id: int, layer_id: int, boxes: pd.DataFrame, frames: np.ndarray
) -> pd.DataFrame:
    """Rows like `boxes`, with a `doubt`, for the whole of each gap that holds one of the `frames`.

    `boxes` are the layer's, in order. A track is not followed past a checked frame that lacks it,
    and gets no row where it has a box. Stills have no tracks to follow.
    """
    rows, nothing = [], boxes[:0].assign(doubt=0.0)
    if not study.row("select 1 from videos where recording_id = ?", [int(recording_id)]):
        return nothing
    recording = get_recording(study, recording_id)
    sql = "select frame from seen_frames where recording_id = ? and layer_id = ? and is_checked"
    checked = np.sort(study.table(sql, [recording.id, int(layer_id)])["frame"].to_numpy(int))
    starts, gaps = _find_gaps(boxes, checked, np.sort(frames), recording.timeline.times)
    for start, gap, found in zip(starts, gaps, _follow(study, recording, gaps), strict=True):
        rows.append(np.column_stack([[start] * len(found), range(gap.start + 1, gap.end), found]))
    if not rows:
        return nothing
    values = np.vstack(rows)
    followed = boxes.loc[values[:, 0].astype(int)].reset_index(drop=True)
    followed["frame"] = values[:, 1].astype(int)
    followed[[*XYXY, "doubt"]] = values[:, 2:]
    taken = pd.MultiIndex.from_frame(boxes[["track_id", "frame"]].dropna())
    return followed[~pd.MultiIndex.from_frame(followed[["track_id", "frame"]]).isin(taken)]


def _find_gaps(
    boxes: pd.DataFrame, checked: np.ndarray, wanted: np.ndarray, times: np.ndarray
) -> tuple[list[int], list[Gap]]:
    """The gaps, and the row of `boxes` at which each starts."""
    tracked = boxes.dropna(subset="track_id").drop_duplicates(["track_id", "frame"])
    tracked = tracked.sort_values(["track_id", "frame"])
    # Checked frames before this one that lack the track. Within a track, it must not go up.
    on_checked = tracked["frame"].isin(checked)
    absences = checked.searchsorted(tracked["frame"]) - (on_checked.cumsum() - on_checked)
    keys = tracked.assign(absences=absences)[tracked["origin"] != PROPAGATED]
    first, last = keys[:-1], keys[1:]
    start, end = first["frame"].to_numpy(), last["frame"].to_numpy()
    marks = ["track_id", "absences"]
    is_gap = (first[marks].to_numpy(int) == last[marks].to_numpy(int)).all(axis=1)
    is_gap &= times[end] - times[start] <= MAX_GAP_S
    is_gap &= wanted.searchsorted(end) > wanted.searchsorted(start, side="right")
    ends = (each[is_gap][["frame", *XYXY]].itertuples(False, None) for each in (first, last))
    gaps = [Gap(a[0], b[0], a[1:], b[1:]) for a, b in zip(*ends, strict=True)]
    return first.index[is_gap].tolist(), gaps


def _follow(study: Study, recording: Recording, gaps: list[Gap]) -> list[np.ndarray]:
    keys = {gap: json.dumps(gap) for gap in gaps}
    rows = study.rows(
        "select gap, boxes from followed "
        "where recording_id = ? and gap in (select value from json_each(?))",
        [recording.id, json.dumps(list(keys.values()))],
    )
    known = {row["gap"]: row["boxes"] for row in rows}
    if new := [gap for gap, key in keys.items() if key not in known]:
        recording.check_file()
        found = follow_gaps(recording.video, recording.timeline, new)
        made = {keys[g]: each.astype("<f4").tobytes() for g, each in zip(new, found, strict=True)}
        with study.write() as db:
            sql = f"replace into followed values ({recording.id}, ?, ?)"
            db.conn.executemany(sql, made.items())
        known |= made
    return [np.frombuffer(known[keys[gap]], "<f4").reshape(-1, 5) for gap in gaps]
