"""The tracks and features of clips, and people's corrections to them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sqlite_utils import Database

from surgiskill.archive.versions import METHOD
from surgiskill.errors import InputError
from surgiskill.features.motion import ALL_FEATURES, compute_features, features_as_dict
from surgiskill.features.quality import Quality, measure_quality
from surgiskill.features.trajectories import make_signal
from surgiskill.signals import Signal
from surgiskill.study.clips import PRESENT_ANALYSIS, Only, get_clip, list_clips, where_clips
from surgiskill.study.detection.detectors import get_detector
from surgiskill.study.people import Person, get_owner
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study
from surgiskill.track.carry import match_tracks
from surgiskill.track.paths import LINKED_COLUMNS, add_paths
from surgiskill.track.poses import CAMERA_COLUMNS
from surgiskill.words import plain_name

if TYPE_CHECKING:
    from surgiskill.pipeline import Analysis

MAX_LABEL = 40


def store_analysis(study: Study, clip_id: int, analysis: Analysis) -> bool:
    """Keep an analysis of a clip. Says False if it has one by the same maker, at the same rate."""
    key = [analysis.made_by, analysis.rate_hz, clip_id]
    with study.write() as db:
        # Meanwhile the clip may have been removed, or analysed by another process.
        sql = f"select {PRESENT_ANALYSIS} from clips where id = ?"
        earlier = db.execute(sql, [clip_id]).fetchone()
        # One by an earlier method makes room, but stays: models and labels need it.
        db.execute(
            "update analyses set detector = detector || "
            "iif(quality is null, ' (earlier tracking)', ' (method ' || method || ')') "
            f"where detector = ? and rate_hz = ? and clip_id = ? and not ({_is_current()})",
            key,
        )
        added = db.execute(
            "insert or ignore into analyses "
            "(method, width, height, quality, detector, rate_hz, clip_id) "
            f"select {METHOD}, ?, ?, ?, ?, ?, id from clips where id = ? returning id",
            [analysis.video.width, analysis.video.height, _as_json(analysis.quality), *key],
        ).fetchall()
        for (analysis_id,) in added:
            _insert(db, "boxes", analysis_id, analysis.tracks[LINKED_COLUMNS])
            if analysis.camera is not None:
                _insert(db, "camera", analysis_id, analysis.camera)
            if earlier[0] is not None and _carry_labels(db, earlier[0], analysis_id):
                _measure_again(db, analysis_id)
            else:
                _store_features(db, analysis_id, analysis.features)
    return bool(added)


def _is_current() -> str:
    """An analysis from before the camera was followed has no quality."""
    return f"quality is not null and method = {METHOD}"


def _insert(db: Database, table: str, analysis_id: int, rows: pd.DataFrame) -> None:
    db.conn.executemany(
        f"insert into {table} (analysis_id, {', '.join(rows.columns)}) "
        f"values ({analysis_id}{', ?' * rows.shape[1]})",
        rows.itertuples(index=False),
    )


def _as_json(quality: Quality) -> str:
    return json.dumps(asdict(quality))


def _carry_labels(db: Database, earlier: int, analysis_id: int) -> bool:
    """Says whether any track of the new analysis was given a person's label."""
    sql = "select track_id, label, person_id from relabels where analysis_id = ? order by id"
    if not (edits := {row[0]: row[1:] for row in db.execute(sql, [earlier])}):
        return False
    matches = match_tracks(_read_tracks(db, analysis_id), _read_tracks(db, earlier))
    carried = [(analysis_id, new, *edits[old]) for new, old in matches.items() if old in edits]
    db.conn.executemany(
        "insert into relabels (edit_id, analysis_id, track_id, label, person_id) "
        "values (hex(randomblob(16)), ?, ?, ?, ?)",
        carried,
    )
    return bool(carried)


def list_outdated(study: Study) -> list[int]:
    """The clips whose tracks are by another detector than the one in use, or an earlier method."""
    sql = (
        f"select clips.id from clips join analyses on analyses.id = {PRESENT_ANALYSIS} "
        "where recording_id in (select recording_id from videos)"
    )
    if not study.row(f"{sql} limit 1"):  # so that the detector is not loaded for nothing
        return []
    sql += f" and not (detector = ? and {_is_current()}) order by folded_name"
    return [row["id"] for row in study.rows(sql, [get_detector(study).version])]


def find_analysis(study: Study, clip: int | str) -> int | None:
    sql = f"select {PRESENT_ANALYSIS} as id from clips where id = ?"
    return study.rows(sql, [get_clip(study, clip).id])[0]["id"]


def get_tracks(study: Study, clip: int | str) -> pd.DataFrame:
    """The clip's tracks as in tracks.csv, with people's labels in place of the detector's."""
    analysis_id = _need_analysis(study, clip)
    with study.read() as db:
        return _read_tracks(db, analysis_id)


def get_camera(study: Study, clip: int | str) -> pd.DataFrame | None:
    """The camera's moves as in camera.csv, or None if the clip's pictures were not looked at."""
    analysis_id = _need_analysis(study, clip)
    with study.read() as db:
        return _read_camera(db, analysis_id)


def get_trajectories(
    study: Study, clip: int | str, instruments: Sequence[str] | None = None
) -> Signal:
    """The clip's paths as a signal, whose first frame is at the clip's start."""
    duration_s = list_clips(study, only=get_clip(study, clip).id)["duration_s"].item()
    return make_signal(get_tracks(study, clip), duration_s, get_rate(study, clip), instruments)


def get_rate(study: Study, clip: int | str) -> float:
    """The samples a second of the clip's tracks."""
    sql = "select rate_hz from analyses where id = ?"
    return study.rows(sql, [_need_analysis(study, clip)])[0]["rate_hz"]


def get_qualities(
    study: Study, task: str | None = None, *, only: Only = None
) -> dict[int, Quality]:
    """The quality of each analysed clip, by its id. An outdated analysis may have none."""
    rows = study.rows(
        f"""
        select clips.id, quality from clips join analyses on analyses.id = {PRESENT_ANALYSIS}
        where {where_clips(only)} and quality is not null
        """,
        [task and plain_name(task)],
    )
    return {row["id"]: Quality(**json.loads(row["quality"])) for row in rows}


@until_changed
def get_features(study: Study, task: str | None = None, *, only: Only = None) -> pd.DataFrame:
    """A row for each analysed clip and instrument: `clip_id, clip, label`, features, `reason`."""
    rows = study.table(
        f"""
        select clips.id as clip_id, name as clip, label, measured
        from clips join features on analysis_id = {PRESENT_ANALYSIS}
        where {where_clips(only)}
        order by folded_name, label
        """,
        [task and plain_name(task)],
    )
    measured = json.loads(f"[{','.join(rows.pop('measured').tolist())}]")
    numbers = np.array([list(map(each.get, ALL_FEATURES)) for each in measured], float)
    values = pd.DataFrame(numbers.reshape(-1, len(ALL_FEATURES)), columns=list(ALL_FEATURES))
    return rows.join(values).assign(reason=pd.array([m.get("reason") for m in measured], "str"))


@until_changed
def get_counts(study: Study, task: str) -> pd.DataFrame:
    """`clip_id, label, count` of `get_features`, which takes far longer to read."""
    return study.table(
        "select clips.id as clip_id, label, json_extract(measured, '$.count') as count "
        f"from clips join features on analysis_id = {PRESENT_ANALYSIS} where task = ?",
        [task],
    )


def list_labels(study: Study) -> list[str]:
    return [row["label"] for row in study.rows("select distinct label from features order by 1")]


def relabel_track(
    study: Study,
    clip: int | str,
    track_id: int,
    label: str,
    *,
    person: Person | None = None,
    edit_id: str | None = None,
) -> None:
    """Give a track another label and measure the clip again. The detector's label is kept.

    An edit that is sent twice with one `edit_id` counts once.
    """
    if not 0 < len(label := label.strip().lower()) <= MAX_LABEL:
        raise InputError(f"A label needs 1 to {MAX_LABEL} characters.")
    analysis_id, person = _need_analysis(study, clip), person or get_owner(study)
    with study.write() as db:
        exists = "select 1 from boxes where analysis_id = ? and track_id = ?"
        if not db.execute(exists, [analysis_id, int(track_id)]).fetchone():
            raise InputError(f"The clip has no track {track_id}.")
        db.execute(
            "insert or ignore into relabels (edit_id, analysis_id, track_id, label, person_id) "
            "values (coalesce(?, hex(randomblob(16))), ?, ?, ?, ?)",
            [edit_id, analysis_id, int(track_id), label, person.id],
        )
        _measure_again(db, analysis_id)


def tracks_version(study: Study, clip: int | str) -> str:
    """Text that changes whenever the clip's tracks do."""
    analysis_id = _need_analysis(study, clip)
    edits = study.rows("select count(*) as n from relabels where analysis_id = ?", [analysis_id])
    return f"{analysis_id}.{edits[0]['n']}"


def _need_analysis(study: Study, clip: int | str) -> int:
    if (analysis_id := find_analysis(study, clip)) is None:
        raise InputError(f"{get_clip(study, clip).name} has not been analysed yet.")
    return analysis_id


def _read_tracks(db: Database, analysis_id: int) -> pd.DataFrame:
    width, height, detector = db.execute(
        "select width, height, detector from analyses where id = ?",
        [analysis_id],
    ).fetchone()
    edits = db.execute(
        "select track_id, label, name from relabels join people on people.id = person_id "
        "where analysis_id = ? order by relabels.id",
        [analysis_id],
    ).fetchall()
    boxes = pd.read_sql_query(
        "select * from boxes where analysis_id = ?", db.conn, params=[analysis_id]
    )
    labels = boxes["track_id"].map({track_id: label for track_id, label, _ in edits})
    boxes = boxes.assign(label=labels.astype("str").fillna(boxes["label"]))
    tracks = add_paths(
        boxes.astype({"entry_deg": float}), width, height, _read_camera(db, analysis_id)
    )
    people = tracks["track_id"].map({track_id: name for track_id, _, name in edits})
    return tracks.assign(made_by=detector, labelled_by=people.astype("str").fillna(detector))


def _read_camera(db: Database, analysis_id: int) -> pd.DataFrame | None:
    sql = f"select {', '.join(CAMERA_COLUMNS)} from camera where analysis_id = ? order by frame"
    numbers = dict.fromkeys(["pan_x", "pan_y", "zoom", "roll_deg"], float)
    camera = pd.read_sql_query(sql, db.conn, params=[analysis_id]).astype(numbers)
    return None if camera.empty else camera


def _measure_again(db: Database, analysis_id: int) -> None:
    tracks = _read_tracks(db, analysis_id)
    _store_features(db, analysis_id, compute_features(tracks))
    sql = "select quality from analyses where id = ? and quality is not null"
    for (stored,) in db.execute(sql, [analysis_id]).fetchall():
        camera, samples = _read_camera(db, analysis_id), json.loads(stored)["samples"]
        quality = _as_json(measure_quality(tracks, camera, samples))
        db.execute("update analyses set quality = ? where id = ?", [quality, analysis_id])


def _store_features(db: Database, analysis_id: int, features: pd.DataFrame) -> None:
    db.execute("delete from features where analysis_id = ?", [analysis_id])
    db.conn.executemany(
        "insert into features values (?, ?, ?)",
        [
            (analysis_id, label, json.dumps(row))
            for label, row in features_as_dict(features).items()
        ],
    )
