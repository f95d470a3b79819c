"""Apply the Annotate page's edits. Each is stored whole, once, and never over unseen work.

An edit is a list of changes: `{"type", "key", "before", "after"}`, where None is absence. A change
whose `before` is not what is stored has crossed another tab's, and then both versions are kept.

    box    {"frame", "label", "track", "box": [x1, y1, x2, y2], "occluded", "origin"}
    range  {"label", "start_s", "end_s"}
    check  True, with the frame as its key

A change of the type `hand_in` has nothing else, and hands the sheet in.
"""

import json
import math
import secrets
import time
from dataclasses import dataclass

from sqlite_utils import Database

from surgiskill.boxes import ORIGINS, PROPAGATED, PROPOSED, XYXY
from surgiskill.errors import InputError
from surgiskill.labels import INSTRUMENT, RANGE_KINDS
from surgiskill.study import audit
from surgiskill.study.annotation.ranges import SLACK_S, TIMED
from surgiskill.study.annotation.sheets import (
    APPROVED,
    BOXES,
    OPEN,
    RANGES,
    SUBMITTED,
    Sheet,
    get_timeline,
)
from surgiskill.study.people import RESEARCHER, Person
from surgiskill.study.store import Study

MAX_CHANGES = 50_000  # two minutes of every frame at 60 fps, with five boxes on each
_MAX_KEY, _MAX_PIXELS, _SAME = 64, 1e5, 1e-4
_TABLES = {"box": "drawn_boxes", "range": "ranges"}


@dataclass(frozen=True)
class _Editor:
    db: Database
    sheet: Sheet
    person: Person
    kinds: dict[int, str]  # of the labels
    span_s: tuple[float, float]


def apply_edit(
    study: Study, sheet: Sheet, person: Person, changes: list[dict], edit_id: str
) -> str:
    """Gives any notice, such as of a conflict. An edit that is sent again gets the same one."""
    if len(changes) > MAX_CHANGES:
        raise InputError(f"One edit can change {MAX_CHANGES:,} things at most.")
    has_ranges, span_s = any(change["type"] == "range" for change in changes), (0.0, 0.0)
    if sheet.is_signal and any(change["type"] in ("box", "check") for change in changes):
        raise InputError("A signal has no pictures to draw on.")
    if has_ranges:
        timeline = get_timeline(study, sheet)
        span_s = timeline.time_at(sheet.frames.start), timeline.time_at(sheet.frames.stop)
    with study.write() as db:
        if known := db.execute("select notice from edits where id = ?", [edit_id]).fetchone():
            return known[0]
        audit.about(recording=sheet.recording_id)
        kinds = dict(db.execute("select id, kind from labels").fetchall())
        editor = _Editor(db, sheet, person, kinds, span_s)
        lines = [_apply(editor, change) for change in changes]
        if has_ranges:
            lines.append(
                _check_overlaps(editor, [c["key"] for c in changes if c["type"] == "range"])
            )
        if person.role != RESEARCHER and any(change["type"] != "hand_in" for change in changes):
            lines.append(_reopen(editor, RANGES if has_ranges else BOXES))
        notice = " ".join(dict.fromkeys(filter(None, lines)))
        db.execute(
            "insert into edits (id, person_id, recording_id, layer_id, changes, has_ranges, "
            "notice) values (?, ?, ?, ?, ?, ?, ?)",
            [edit_id, person.id, *sheet.place, json.dumps(changes), has_ranges, notice],
        )
    return notice


def _reopen(editor: _Editor, kind: str) -> str:
    """What was approved is no longer what is there."""
    sheet = editor.sheet
    reopened = editor.db.execute(
        "update sheets set state = ? where recording_id = ? and layer_id = ? and state = ? "
        "and start_frame < ? and end_frame > ? "
        "and batch_id in (select id from batches where kind = ?)",
        [OPEN, *sheet.place, APPROVED, sheet.frames.stop, sheet.frames.start, kind],
    ).rowcount
    return "This work had been approved. Hand it in again when you are done." if reopened else ""


def _check_overlaps(editor: _Editor, keys: list[str]) -> str:
    is_overlapping = editor.db.execute(
        f"""
        with own as materialized (select * from ({TIMED}) where recording_id = ? and layer_id = ?)
        select 1 from own as new join own as other using (kind)
        where new.key in (select value from json_each(?)) and other.key != new.key
            and min(new.end_s, other.end_s) - max(new.start_s, other.start_s) > ?
        """,
        [*editor.sheet.place, json.dumps(keys), SLACK_S],
    ).fetchone()
    return "That overlaps a range marked elsewhere. Both are kept: move one." * bool(is_overlapping)


def _part_twins(editor: _Editor, box: dict) -> str:
    """Another tab may have accepted the same box, or put the same track on this frame."""
    where = "where recording_id = ? and layer_id = ? and frame = ?"
    db, place = editor.db, [*editor.sheet.place, box["frame"]]
    same = {name: value for name, value in box.items() if name != "track_id"}
    for other in list(db.query(f"select * from drawn_boxes {where}", place)):
        if box["origin"] in (PROPOSED, PROPAGATED) and _is_same(other, same):
            db.execute("delete from drawn_boxes where key = ?", [other["key"]])
            return "That box was accepted elsewhere too, and is kept once."
        if box["track_id"] is not None and other["track_id"] == box["track_id"]:
            db.execute("update drawn_boxes set track_id = null where key = ?", [other["key"]])
            return "That instrument was boxed elsewhere too. Both versions are kept."
    return ""


def _apply(editor: _Editor, change: dict) -> str:
    if change["type"] == "hand_in":
        sql = "update sheets set state = ? where id = ? and state != ?"
        editor.db.execute(sql, [SUBMITTED, editor.sheet.id, APPROVED])
        return ""
    kind, key = change["type"], change["key"]
    if kind == "check":
        _touch(editor, _frame(editor, key), bool(change["after"]))
        return ""
    if not (isinstance(key, str) and 0 < len(key) <= _MAX_KEY):
        raise ValueError(key)
    db, table, to_row = editor.db, _TABLES[kind], _box_row if kind == "box" else _range_row
    before, after = (
        None if change[side] is None else to_row(editor, change[side], side == "after")
        for side in ("before", "after")
    )
    source = table if kind == "box" else f"({TIMED})"
    stored = next(iter(list(db.query(f"select * from {source} where key = ?", [key]))), None)
    if stored and [stored["recording_id"], stored["layer_id"]] != editor.sheet.place:
        raise ValueError(key)
    conflict = ""
    if _is_same(stored, after):
        return ""
    if stored and not _is_same(stored, before):
        if after is None:
            return f"That {kind} was changed elsewhere, so it was not deleted."
        apart = ", track_id = null" if kind == "box" else ""
        db.execute(f"update {table} set key = ?{apart} where key = ?", [secrets.token_hex(8), key])
        conflict = f"That {kind} was changed elsewhere too. Both versions are kept."
    db.execute(f"delete from {table} where key = ?", [key])
    if after:
        conflict = (_part_twins(editor, after) if kind == "box" else "") or conflict
        row = after | dict(zip(["recording_id", "layer_id"], editor.sheet.place, strict=True))
        row |= {"key": key, "made_by": editor.person.name}
        row |= {"on_signal": 0, "changed": time.time()} if kind == "range" else {}
        sql = f"insert into {table} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
        db.execute(sql, list(row.values()))
    for each in (stored, after) if kind == "box" else ():
        if each:
            _touch(editor, _frame(editor, each["frame"]))
    return conflict


def _is_same(stored: dict | None, row: dict | None) -> bool:
    if stored is None or row is None:
        return stored is row
    return all(
        abs(value - stored[name]) < _SAME if isinstance(value, float) else value == stored[name]
        for name, value in row.items()
    )


def _touch(editor: _Editor, frame: int, is_checked: bool | None = None) -> None:
    editor.db.execute(
        "insert into seen_frames values (?1, ?3, ?2, coalesce(?4, 0), 1, ?5) on conflict "
        "do update set is_checked = coalesce(?4, is_checked), is_edited = 1, changed = ?5",
        [*editor.sheet.place, frame, is_checked, time.time()],
    )


def _frame(editor: _Editor, frame: int) -> int:
    if not isinstance(frame, int) or frame not in editor.sheet.shown:
        raise InputError(f"Frame {frame} is not part of this work.")
    return frame


def _box_row(editor: _Editor, box: dict, is_new: bool) -> dict:
    x1, y1, x2, y2 = corners = [float(side) for side in box["box"]]
    if is_new and not (x1 < x2 and y1 < y2 and max(map(abs, corners)) < _MAX_PIXELS):
        raise InputError("A box needs a width and a height.")
    if editor.kinds[box["label"]] != INSTRUMENT or box["origin"] not in ORIGINS:
        raise ValueError(box)
    return {
        "frame": _frame(editor, box["frame"]),
        "label_id": box["label"],
        "track_id": None if box["track"] is None else int(box["track"]),
        **dict(zip(XYXY, corners, strict=True)),
        "occluded": bool(box["occluded"]),
        "origin": box["origin"],
    }


def _range_row(editor: _Editor, marked: dict, is_new: bool) -> dict:
    start_s, end_s = float(marked["start_s"]), float(marked["end_s"])
    # It need only touch the sheet: it may have been marked in another, and be cut back here.
    is_inside = start_s < editor.span_s[1] + SLACK_S and end_s > editor.span_s[0] - SLACK_S
    if is_new and not (is_inside and start_s < end_s and math.isfinite(end_s - start_s)):
        raise InputError("A range needs a start, and an end after it, within the recording.")
    if editor.kinds[marked["label"]] not in RANGE_KINDS:
        raise ValueError(marked)
    return {"label_id": marked["label"], "start_s": start_s, "end_s": end_s}
