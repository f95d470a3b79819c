"""Annotation for a team: sample clips, hand them out, follow the progress, and review."""

import json
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.study.access import upload_ids
from surgiskill.study.annotation.layers import person_layer
from surgiskill.study.annotation.sheets import (
    APPROVED,
    BOXES,
    RETURNED,
    SHEET_KINDS,
    add_sheet,
)
from surgiskill.study.clips import MAX_TEXT, get_clip, list_clips
from surgiskill.study.people import TRAINEE, Person, get_person
from surgiskill.study.pictures import list_folders
from surgiskill.study.recordings import read_times
from surgiskill.study.store import Study
from surgiskill.video.timeline import DEFAULT_RATE_HZ, check_rate, sample_frames
from surgiskill.words import fold

SHARED = 0.1
STILLS_EACH = 50
MAX_NOTE = 2000
_SPAN = ["name", "recording_id", "start_frame", "end_frame", "start_s", "end_s"]


def create_batch(
    study: Study,
    name: str,
    people: Sequence[str],
    *,
    kind: str = BOXES,
    clips: Sequence[int | str] | None = None,
    folder: str | None = None,
    sample: int | None = None,
    rate_hz: float = DEFAULT_RATE_HZ,
    shared: float = SHARED,
    seed: int | None = None,
) -> None:
    """Share out clips, or a `folder` of stills in parts of 50, to be given `boxes` or `ranges`.

    `sample` takes that many at random. Boxes are asked for at `rate_hz`. A `shared` part of the
    work goes to two people, so that their agreement can be measured.
    """
    team = list({person.id: person for person in (get_person(study, p) for p in people)}.values())
    _check(name := name.strip(), team, kind, shared, folder)
    check_rate(rate_hz)
    parts = _folder_parts(study, folder) if folder else _clip_parts(study, clips, kind)
    if not 0 < (sample := len(parts) if sample is None else sample) <= len(parts):
        raise InputError(f"Cannot take {sample} of {len(parts)} clips or parts with pictures.")
    seed = secrets.randbelow(2**31) if seed is None else seed
    rng, size = np.random.default_rng(seed), len(team)
    given = [(part, i % size) for i, part in enumerate(rng.permutation(len(parts))[:sample])]
    twice = int(np.ceil(round(shared * sample, 6))) if size > 1 else 0
    # The second person moves on with each turn of the team, so that all pairs meet.
    given += [(given[i][0], (i + 1 + i // size % (size - 1)) % size) for i in range(twice)]
    with study.write() as db:
        if db.execute("select 1 from batches where folded_name = ?", [fold(name)]).fetchone():
            raise InputError(f"Another batch is already named {name!r}.")
        batch_id = add_batch(db, name, kind, rate_hz, seed)
        for turn in rng.permutation(len(given)):
            part, layer_id = dict(parts[given[turn][0]]), person_layer(db, team[given[turn][1]])
            frames = range(part.pop("start_frame"), part.pop("end_frame"))
            add_sheet(db, layer_id, frames=frames, batch_id=batch_id, **part)


def add_batch(db: Database, name: str, kind: str, rate_hz: float, seed: int) -> int:
    about = {"name": name, "folded_name": fold(name), "kind": kind, "rate_hz": rate_hz}
    return int(db.table("batches").insert(about | {"seed": seed}).last_pk or 0)


def _check(name: str, team: list[Person], kind: str, shared: float, folder: str | None) -> None:
    if not 0 < len(name) <= MAX_TEXT:
        raise InputError(f"A batch needs a name of 1 to {MAX_TEXT} characters.")
    if not team or any(person.role == TRAINEE for person in team):
        raise InputError("A batch needs one person or more, all raters or researchers.")
    if kind not in SHEET_KINDS or (folder and kind != BOXES):
        raise InputError("A batch asks for boxes, or for ranges of clips.")
    if not 0 <= shared <= 1:
        raise InputError("The shared part is from 0 to 1.")


def _clip_parts(study: Study, clips: Sequence[int | str] | None, kind: str) -> list[dict]:
    """Ranges can also be marked on a signal alone."""
    ids = set(
        list_clips(study).query("has_video" if kind == BOXES else "has_video or has_signals").index
    )
    if clips is not None:
        ids &= {clip if clip in ids else get_clip(study, clip).id for clip in clips}
    else:
        ids -= upload_ids(study)
    rows = study.rows(f"select id, {', '.join(_SPAN)} from clips order by id")
    return [{name: row[name] for name in _SPAN} for row in rows if row["id"] in ids]


def _folder_parts(study: Study, folder: str) -> list[dict]:
    folders, parts = list_folders(study), []
    for row in folders[folders["name"].map(fold) == fold(folder)].itertuples():
        for start in range(0, row.frames, STILLS_EACH):
            end = min(start + STILLS_EACH, row.frames)
            span = [f"{row.name} {start + 1}–{end}", row.Index, start, end, 0, 0]
            parts.append(dict(zip(_SPAN, span, strict=True)))
    if not parts:
        raise InputError(f"The study has no folder of stills named {folder!r}.")
    return parts


def list_batches(study: Study) -> pd.DataFrame:
    """`kind, rate_hz, seed` by name."""
    sql = "select name, kind, rate_hz, seed from batches order by id"
    return study.table(sql).set_index("name")


def get_batch(study: Study, name: str) -> pd.DataFrame:
    """A row for each sheet, by key: `part, person, state, note, frames, checked, boxes, ranges`.

    `frames` are those that need boxes, and `checked` counts the ones among them that are done.
    """
    inside = "(recording_id, layer_id) = (sheets.recording_id, sheets.layer_id)"
    on_frames = f"{inside} and frame between start_frame and end_frame - 1"
    sheets = study.table(
        f"""
        select key, sheets.name as part, people.name as person, state, note, kind, rate_hz,
            recording_id, start_frame, end_frame, picked,
            (select group_concat(frame) from seen_frames where {on_frames} and is_checked) as done,
            (select count(*) from drawn_boxes where {on_frames}) as boxes,
            (select count(*) from ranges where {inside}
                and start_s < sheets.end_s and end_s > sheets.start_s) as ranges
        from sheets join batches on batches.id = batch_id join layers on layers.id = layer_id
        join people on people.id = person_id where batch_id = ? order by sheets.id
        """,
        [_find_batch(study, name)],
    ).set_index("key")
    counts, by_recording = {}, dict[int, list]()
    for row in sheets[sheets["kind"] == BOXES].itertuples():
        by_recording.setdefault(row.recording_id, []).append(row)
        counts[row.Index] = _count_frames(row, None)  # for stills, which have no times
    for recording_id, times in read_times(study, list(by_recording)):
        counts |= {row.Index: _count_frames(row, times) for row in by_recording[recording_id]}
    counted = pd.DataFrame.from_dict(counts, "index", columns=["frames", "checked"])
    columns = ["part", "person", "state", "note", "frames", "checked", "boxes", "ranges"]
    return sheets.join(counted)[columns]


def _count_frames(sheet: Any, times: np.ndarray | None) -> tuple[int, int]:
    """Those that need boxes, and those of them that are done."""
    frames: Sequence[int] = range(start := sheet.start_frame, sheet.end_frame)
    if isinstance(sheet.picked, str):
        frames = json.loads(sheet.picked)
    elif times is not None:
        frames = (start + sample_frames(times[start : sheet.end_frame], sheet.rate_hz)).tolist()
    done = set(map(int, sheet.done.split(","))) if isinstance(sheet.done, str) else set()
    return len(frames), len(done and done.intersection(frames))


def review_sheets(study: Study, keys: Sequence[str], *, approve: bool, note: str = "") -> None:
    """Approve work, or send it back with a note. What is sent back counts again once handed in."""
    if len(note) > MAX_NOTE:
        raise InputError(f"A note can be {MAX_NOTE:,} characters at most.")
    with study.write() as db:
        for key in keys:
            sql = "update sheets set state = ?, note = ? where key = ? and batch_id is not null"
            if not db.execute(sql, [APPROVED if approve else RETURNED, note, key]).rowcount:
                raise InputError(f"No batch has the sheet {key!r}.")


def withdraw_batch(study: Study, name: str) -> None:
    """Take back the sheets that nobody has begun, and the batch itself if that is all of them."""
    sheets, batch_id = get_batch(study, name), _find_batch(study, name)
    work = sheets[["checked", "boxes", "ranges"]].astype(float).sum(axis=1)
    idle = sheets.index[(work == 0) & (sheets["state"] == "open")]
    with study.write() as db:
        db.conn.executemany("delete from sheets where key = ?", [[key] for key in idle])
        if len(idle) == len(sheets):
            db.execute("delete from batches where id = ?", [batch_id])


def _find_batch(study: Study, name: str) -> int:
    if (row := study.row("select id from batches where folded_name = ?", [fold(name)])) is None:
        raise InputError(f"The study has no batch {name!r}.")
    return row["id"]
