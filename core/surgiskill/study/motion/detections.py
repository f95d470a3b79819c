"""Recordings that are a table of boxes, with no video."""

import hashlib
from dataclasses import dataclass

import pandas as pd
from sqlite_utils import Database

from surgiskill.boxes import XYXY
from surgiskill.errors import InputError
from surgiskill.formats.boxes import BoxTable
from surgiskill.study.clips import delete_clip
from surgiskill.study.store import Study
from surgiskill.video.timeline import DEFAULT_RATE_HZ

_COLUMNS = ["frame", "label", "score", *XYXY]


@dataclass(frozen=True)
class Detections:
    """`rate_hz` is the one to analyse them at: the usual, or the table's own if that is lower."""

    boxes: pd.DataFrame
    rate_hz: float
    made_by: str


def get_detections(study: Study, recording_id: int, frames: range) -> Detections | None:
    """The imported boxes on these frames. None for a recording that is not a table of boxes."""
    place = [int(recording_id), frames.start, frames.stop]
    if (row := study.row("select * from box_tables where recording_id = ?", place[:1])) is None:
        return None
    boxes = study.table(
        f"select {', '.join(_COLUMNS)} from detections "
        "where recording_id = ? and frame >= ? and frame < ? order by frame, rowid",
        place,
    ).astype(dict.fromkeys(_COLUMNS, float) | {"frame": int, "label": "str"})
    return Detections(boxes, row["rate_hz"], row["made_by"])


def store_detections(db: Database, table: BoxTable, *, replace: bool = False) -> tuple[int, bool]:
    """The recording's id, and whether it is new.

    The same boxes with another size or rate `replace` the stored recording and its clips.
    """
    boxes = table.boxes[_COLUMNS]
    sha256 = hashlib.sha256(boxes.to_csv(index=False).encode()).hexdigest()
    about = {"width": table.width, "height": table.height, "fps": table.fps}
    sql = "select * from recordings join box_tables on recording_id = id where sha256 = ?"
    for known in list(db.query(sql, [sha256])):
        if all(known[name] == value for name, value in about.items()):
            return known["id"], False
        if not replace:
            stored = f"{known['width']}x{known['height']} at {known['fps']:g} fps"
            raise InputError(f"{table.name}: is in the study as {stored}. --replace changes that.")
        for clip in list(db.query("select * from clips where recording_id = ?", [known["id"]])):
            delete_clip(db, clip["id"])
        db.execute("delete from recordings where id = ?", [known["id"]])
    row = {"name": table.name, "path": "", "sha256": sha256, "bytes": 0, "modified_ns": 0}
    recording_id = int(db.table("recordings").insert(row).last_pk or 0)
    # Features depend on the rate, so a model must take boxes at another for another detector's.
    rate_hz = table.rate_hz if table.rate_hz < 0.95 * DEFAULT_RATE_HZ else DEFAULT_RATE_HZ
    origin = {"rate_hz": rate_hz, "made_by": f"imported boxes at {rate_hz:.2g} Hz"}
    db.table("box_tables").insert(
        {"recording_id": recording_id, "frames": table.frames, **about, **origin}
    )
    db.conn.executemany(
        f"insert into detections values ({recording_id}{', ?' * len(_COLUMNS)})",
        boxes.itertuples(index=False),
    )
    return recording_id, True
