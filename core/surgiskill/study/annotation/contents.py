"""What is on a sheet, as plain rows, since there can be 100,000."""

from surgiskill.study.annotation.ranges import TIMED
from surgiskill.study.annotation.sheets import Sheet
from surgiskill.study.store import Study

_OWN = "where recording_id = ? and layer_id = ?"


def read_ranges(study: Study, sheet: Sheet) -> list[tuple]:
    """`key, label_id, start_s, end_s`, for the whole recording."""
    with study.read() as db:
        sql = f"select key, label_id, start_s, end_s from ({TIMED}) {_OWN}"
        return db.execute(sql, sheet.place).fetchall()


def read_boxes(study: Study, sheet: Sheet) -> list[tuple]:
    """`key, frame, label_id, track_id, occluded, origin, x1, y1, x2, y2`."""
    with study.read() as db:
        columns = "key, frame, label_id, track_id, occluded, origin, x1, y1, x2, y2"
        sql = f"select {columns} from drawn_boxes {_inside(sheet)}"
        return db.execute(sql, sheet.place).fetchall()


def read_checked(study: Study, sheet: Sheet) -> list[int]:
    with study.read() as db:
        sql = f"select frame from seen_frames {_inside(sheet)} and is_checked"
        return [frame for (frame,) in db.execute(sql, sheet.place)]


def _inside(sheet: Sheet) -> str:
    picked = f"and frame in ({', '.join(map(str, sheet.picked))})" if sheet.picked else ""
    return f"{_OWN} and frame between {sheet.frames.start} and {sheet.frames.stop - 1} {picked}"
