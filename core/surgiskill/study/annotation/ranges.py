"""Phases, events and gestures: labelled ranges of a recording, in its video's time.

Gestures that came with a signal are stored by its clock (`on_signal`), and so follow its offset.
"""

import time
from collections.abc import Sequence

import pandas as pd
from sqlite_utils import Database

from surgiskill.study.annotation.labels import store_labels
from surgiskill.study.annotation.layers import LAYER_NAME
from surgiskill.study.recordings import where_recordings
from surgiskill.study.store import Study

COLUMNS = ["recording_id", "kind", "label", "start_s", "end_s", "made_by"]
SLACK_S = 0.002  # times are rounded, so ranges that overlap by less only touch
# Ranges with their labels, and with times by the video's clock.
TIMED = """
    select key, layer_id, recording_id, label_id, kind, name as label, made_by, changed,
        start_s + on_signal * coalesce(offset_s, 0) as start_s,
        end_s + on_signal * coalesce(offset_s, 0) as end_s
    from ranges join labels on labels.id = label_id left join signals using (recording_id)
"""


def get_ranges(
    study: Study, recordings: Sequence[int] | None = None, *, approved: bool = False
) -> pd.DataFrame:
    """`recording_id, kind, label, start_s, end_s, made_by, layer`, in order of time.

    Ranges of one kind from two layers never overlap: approved work comes first, then a person's
    over a file's, then the layer changed last. Work that was sent back does not count.
    """
    ranges = study.table(
        f"""
        select *, {LAYER_NAME} as layer, (
            select state from sheets join batches on batches.id = batch_id
            where (recording_id, layer_id, batches.kind)
                    = (timed.recording_id, timed.layer_id, 'ranges')
                and timed.start_s < sheets.end_s and timed.end_s > sheets.start_s
                and state in ('approved', 'returned') order by state limit 1
        ) as state, max(changed) over (partition by recording_id, layer_id) as newest
        from ({TIMED}) as timed join layers on layers.id = layer_id
        where {where_recordings(recordings)}
            and state is not 'returned' and (state is 'approved' or not ?)
        order by state is 'approved' desc, person_id is null, newest desc, layer_id, start_s
        """,
        [approved],
    ).astype({"start_s": float, "end_s": float})
    ranges = ranges[~_is_covered(ranges)]
    return ranges.sort_values(["recording_id", "start_s"], ignore_index=True)[[*COLUMNS, "layer"]]


def _is_covered(ranges: pd.DataFrame) -> pd.Series:
    """Whether a range overlaps an earlier row of another layer that counts."""
    covered = pd.Series(False, ranges.index)
    if ranges["layer_id"].nunique() < 2:
        return covered
    lanes = ranges.groupby(["recording_id", "kind"])
    for _, lane in ranges[lanes["layer_id"].transform("nunique") > 1].groupby(lanes.ngroup()):
        kept: list = []
        for row in lane.itertuples():
            covered[row.Index] = any(
                other.layer_id != row.layer_id
                and min(other.end_s, row.end_s) - max(other.start_s, row.start_s) > SLACK_S
                for other in kept
            )
            kept += [] if covered[row.Index] else [row]
    return covered


def store_ranges(
    db: Database, layer_id: int, ranges: pd.DataFrame, *, on_signal: bool = False
) -> int:
    """Import ranges, with `COLUMNS`, in place of those that the layer had for their recordings.

    A recording whose ranges a person has edited in this layer is left as it is. Gives the number
    of ranges stored: none, for the same import again.
    """
    ids = {kind: store_labels(db, kind, own) for kind, own in ranges.groupby("kind")["label"]}
    stored, where = 0, "where recording_id = ? and layer_id = ?"
    for recording_id, own in ranges.groupby("recording_id"):
        place = [int(recording_id), layer_id]
        rows = [(ids[r.kind][r.label], r.start_s, r.end_s, r.made_by) for r in own.itertuples()]
        old = db.execute(f"select label_id, start_s, end_s from ranges {where}", place).fetchall()
        is_edited = db.execute(f"select 1 from edits {where} and has_ranges", place).fetchone()
        if is_edited or sorted(old) == sorted(row[:3] for row in rows):
            continue
        db.execute(f"delete from ranges {where}", place)
        db.conn.executemany(
            "insert into ranges (key, recording_id, layer_id, label_id, start_s, end_s, made_by, "
            "on_signal, changed) values (hex(randomblob(8)), ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*place, *row, on_signal, time.time()) for row in rows],
        )
        stored += len(rows)
    return stored
