"""Sheets: a range of a recording in one layer, which is what the Annotate page opens.

A batch hands them out, and a researcher opens others at will. A random key is all that names one.
"""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from surgiskill.study.people import RATER, RESEARCHER, Person
from surgiskill.study.pictures import list_folders
from surgiskill.study.rating.assignments import FLAGGED
from surgiskill.study.recordings import get_recording, list_recordings
from surgiskill.study.signals import whole_signal
from surgiskill.study.store import Study
from surgiskill.video.timeline import Timeline

BOXES, RANGES = SHEET_KINDS = ("boxes", "ranges")
OPEN, SUBMITTED, APPROVED, RETURNED = "open", "submitted", "approved", "returned"

_SHEETS = f"""
    select sheets.id, key, layer_id, person_id, recording_id, start_frame, end_frame, kind, rate_hz,
        state, note, picked,
        picked is null and recording_id in (select recording_id from videos) as has_video,
        recording_id in (select recording_id from signals)
            and recording_id not in (select recording_id from videos) as is_signal,
        exists (
            select 1 from ({FLAGGED}) as flagged where flagged.recording_id = sheets.recording_id
                and flagged.start_frame < sheets.end_frame
                and flagged.end_frame > sheets.start_frame
        ) as is_held
    from sheets join layers on layers.id = layer_id left join batches on batches.id = batch_id
"""


@dataclass(frozen=True)
class Sheet:
    """`kind` and `rate_hz` are its batch's, and None outside one. `person_id` is its layer's.

    One with frames `picked` from its range shows only those, as stills, and so has no video.
    One that `is_signal` has a signal and nothing else, and its frames are the signal's.
    """

    id: int
    key: str
    layer_id: int
    person_id: int | None
    recording_id: int
    frames: range
    kind: str | None
    rate_hz: float | None
    state: str
    note: str
    picked: list[int] | None
    has_video: bool
    is_signal: bool

    @property
    def shown(self) -> Sequence[int]:
        return self.picked or self.frames

    @property
    def place(self) -> list[int]:
        return [self.recording_id, self.layer_id]


def find_sheet(study: Study, person: Person, key: str, *, writing: bool = False) -> Sheet | None:
    """The sheet, if the person may open it. Work already done on a held clip can still be saved."""
    rows = study.rows(f"{_SHEETS} where key = ?", [key])
    return next((_sheet(row) for row in rows if _may_open(person, row, writing)), None)


def own_sheets(study: Study, person: Person) -> list[Sheet]:
    """What batches have given the person, in order."""
    sql = f"{_SHEETS} where person_id = ? and batch_id is not null order by sheets.id"
    return [_sheet(row) for row in study.rows(sql, [person.id]) if _may_open(person, row, False)]


def list_places(study: Study, kind: str) -> dict[str, tuple[int, range]]:
    """Where a sheet can be opened: each clip, and whole recordings that no clip spans."""
    clips = study.rows(
        "select name, recording_id, start_frame, end_frame from clips "
        "where recording_id in (select recording_id from videos) "
        "or (? and recording_id in (select recording_id from signals)) order by folded_name",
        [kind != BOXES],
    )
    places = {name: (i, range(start, end)) for name, i, start, end in map(dict.values, clips)}
    wholes, spanned = [("whole video", list_recordings(study))], set(places.values())
    for noun, table in wholes + [("pictures", list_folders(study))] * (kind == BOXES):
        for row in table.itertuples():
            if (place := (row.Index, range(row.frames))) not in spanned:
                places[f"{row.name} ({noun} {row.Index})"] = place
    return places


def open_sheet(study: Study, layer_id: int, recording_id: int, frames: range) -> str:
    """The key of a sheet outside any batch, which only researchers can open."""
    find = (
        "select key from sheets where batch_id is null "
        "and (layer_id, recording_id, start_frame, end_frame) = (?, ?, ?, ?)"
    )
    if row := study.row(find, [int(layer_id), int(recording_id), frames.start, frames.stop]):
        return row["key"]
    with study.write() as db:
        return add_sheet(db, layer_id, recording_id, frames)


def add_sheet(db: Database, layer_id: int, recording_id: int, frames: range, **more: object) -> str:
    """`more` is for a batch's sheet: the batch, and the name and times of its clip."""
    key, span = secrets.token_hex(16), {"start_frame": frames.start, "end_frame": frames.stop}
    place = {"key": key, "layer_id": int(layer_id), "recording_id": int(recording_id)}
    db.table("sheets").insert(place | span | more)
    return key


def get_timeline(study: Study, sheet: Sheet) -> Timeline:
    if sheet.is_signal and (kept := whole_signal(study, sheet.recording_id)):
        return kept.timeline
    return get_recording(study, sheet.recording_id).timeline


def frames_to_do(study: Study, sheet: Sheet, rate_hz: float) -> np.ndarray:
    """A video's samples, at the batch's rate if it has one; or every still."""
    if not sheet.has_video:
        return np.array(sheet.shown)
    timeline = get_recording(study, sheet.recording_id).timeline
    return timeline.samples(sheet.frames, sheet.rate_hz or rate_hz)


def _may_open(person: Person, row: dict, writing: bool) -> bool:
    is_given = row["kind"] is not None and row["person_id"] == person.id
    return person.role == RESEARCHER or (
        person.role == RATER and is_given and (writing or not row["is_held"])
    )


def _sheet(row: dict) -> Sheet:
    known = {name: row[name] for name in Sheet.__annotations__ if name in row}
    known["picked"] = json.loads(row["picked"] or "null")
    return Sheet(**known, frames=range(row["start_frame"], row["end_frame"]))
