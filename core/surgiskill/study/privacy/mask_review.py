"""A researcher's side of masks: see them, correct them and confirm them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from sqlite_utils import Database

from surgiskill.boxes import XYXY
from surgiskill.errors import InputError, describe
from surgiskill.files import remove
from surgiskill.formats.tables import read_table
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study.copies import ask_for_playback, drop_outdated
from surgiskill.study.exchange.exporting import FORMATS, export_path
from surgiskill.study.exchange.sources import Sources
from surgiskill.study.people import Person, get_owner
from surgiskill.study.privacy import masks
from surgiskill.study.store import Study
from surgiskill.video.covers import ADDED, SPAN, make_mask

MAX_COVERS = 100_000
NOT_SEARCHED, TO_CONFIRM, CONFIRMED = "not searched", "to confirm", "confirmed"
_LIST = """
    with lengths as (
        select recording_id, frames from videos
        union all select recording_id, max(frame) + 1 from pictures group by 1
    ), searches as (
        select recording_id, total(end_frame - start_frame) as done from mask_searches group by 1
    ), covers as (
        select recording_id, count(x1) as boxes, count(*) - count(x1) as stretches
        from mask_covers group by 1
    )
    select recordings.id, recordings.name, frames,
        iif(confirmed is not null, ?2, iif(done > 0, ?3, ?4)) as state,
        coalesce(done, 0.0) / frames as searched,
        coalesce(boxes, 0) as boxes, coalesce(stretches, 0) as stretches,
        people.name as confirmed_by, confirmed
    from lengths join recordings on recordings.id = lengths.recording_id
        left join masks using (recording_id) left join searches using (recording_id)
        left join covers using (recording_id) left join people on people.id = person_id
    where ?1 is null or recordings.id = ?1 order by recordings.name, recordings.id
"""


def list_masks(study: Study, only: int | None = None) -> pd.DataFrame:
    """Each video and folder of stills, by id: `name, frames, state`, the share `searched`, the
    numbers of `boxes` and `stretches`, `confirmed_by`, and when it was `confirmed`."""
    return study.table(_LIST, [only, CONFIRMED, TO_CONFIRM, NOT_SEARCHED]).set_index("id")


def list_unconfirmed(listed: pd.DataFrame) -> pd.Index:
    """Of `list_masks`, the ids that nobody has confirmed from start to end."""
    return listed.index[(listed["state"] != CONFIRMED) | (listed["searched"] < 1)]


def get_mask(study: Study, recording: int | str, progress: Progress = no_progress) -> pd.DataFrame:
    """`start_frame, end_frame, x1, y1, x2, y2, reason`, after searching what is left to search.

    A row with no box hides the whole picture. `end_frame` is the first frame that it leaves.
    """
    recording_id = _find(study, recording)
    masks.find_mask(study, recording_id, progress=progress)
    return masks.read_mask(study, recording_id)


def search_masks(study: Study, progress: Progress = no_progress) -> list[str]:
    """Search all that is left of every recording. Gives a line for each that cannot be read."""
    left, problems = list_masks(study).query("searched < 1").index.tolist(), []
    for recording_id, part in each_with_progress(left, progress):
        try:
            masks.find_mask(study, recording_id, progress=part)
        except (InputError, OSError) as error:
            problems.append(describe(error))
    return problems


def mask_version(study: Study, recording_id: int) -> str:
    with study.read() as db:
        return masks.name_covers(masks.list_covers(db, recording_id))


def confirm_mask(
    study: Study,
    recording: int | str,
    mask: pd.DataFrame | Path | str | None = None,
    *,
    person: Person | None = None,
    version: str | None = None,
) -> None:
    """Confirm the mask as it is, or put a corrected table or CSV file in its place.

    With the `mask_version` that was corrected, a mask that has changed since is not overwritten.
    Parts that have not been searched still will be, and the mask then needs confirming again.
    """
    recording_id = _find(study, recording)
    checked = None if mask is None else check_mask(study, recording_id, mask)
    by = person or get_owner(study)
    with _changing(study, recording_id) as db:
        stored = masks.list_covers(db, recording_id)
        if version and version != masks.name_covers(stored):
            raise InputError("The mask has changed meanwhile. Look at it again.")
        if checked is not None:
            db.execute("delete from mask_covers where recording_id = ?", [recording_id])
            masks.add_covers(db, recording_id, _with_reasons(checked, make_mask(stored)))
        _sign(db, recording_id, by)


def clear_mask(study: Study, recording: int | str, *, person: Person | None = None) -> None:
    """Vouch that a recording has nothing to hide. It is shown whole, and is not searched."""
    recording_id, by = _find(study, recording), person or get_owner(study)
    count, _ = masks.count_frames(study, recording_id)
    with _changing(study, recording_id) as db:
        for table in ("mask_covers", "mask_searches"):
            db.execute(f"delete from {table} where recording_id = ?", [recording_id])
        db.execute("insert into mask_searches values (?, 0, ?)", [recording_id, count])
        _sign(db, recording_id, by)


def reset_mask(study: Study, recording: int | str) -> None:
    """Have a recording searched afresh. What a researcher added stays hidden."""
    recording_id = _find(study, recording)
    with _changing(study, recording_id) as db:
        sql = "delete from mask_covers where recording_id = ? and reason != ?"
        db.execute(sql, [recording_id, ADDED])
        db.execute("delete from mask_searches where recording_id = ?", [recording_id])
        db.table("masks").update(recording_id, {"confirmed": None, "person_id": None})


def check_mask(study: Study, recording_id: int, mask: pd.DataFrame | Path | str) -> pd.DataFrame:
    """The covers' frames and boxes, as they would be stored. A blank end is the recording's."""
    place = "The mask, row"
    if isinstance(mask, pd.DataFrame):
        mask = mask.set_axis(range(1, len(mask) + 1))
    else:
        place, mask = f"{Path(mask).name}, line", _read_file(Path(mask))
    if missing := [name for name in [*SPAN, *XYXY] if name not in mask]:
        raise InputError(f"The mask has no column named {missing[0]}.")
    if len(mask) > MAX_COVERS:
        raise InputError(f"A mask can have {MAX_COVERS:,} rows at most.")
    count, _ = masks.count_frames(study, recording_id)
    given = mask[[*SPAN, *XYXY]]
    numbers = given.apply(pd.to_numeric, errors="coerce").astype(float)
    table = numbers.fillna({"start_frame": 0, "end_frame": count})
    start, end, x1, y1, x2, y2 = (table[name] for name in table)
    width, height = _largest_size(study, recording_id)
    faults = {
        "holds something that is not a number": (given.notna() & ~np.isfinite(numbers)).any(axis=1),
        "is empty": given.isna().all(axis=1),
        f"needs whole frames with 0 ≤ start_frame < end_frame ≤ {count}": (
            (start < 0) | (start >= end) | (end > count) | (start % 1 + end % 1 > 0)
        ),
        "needs all of x1, y1, x2, y2, or none": ~table[XYXY].count(axis=1).isin([0, 4]),
        "needs x1 < x2 and y1 < y2": (x1 >= x2) | (y1 >= y2),
        "has its box off the picture": (x1 >= width) | (y1 >= height) | (x2 <= 0) | (y2 <= 0),
        "needs its box in pixels, not fractions": (x2 <= 1) & (y2 <= 1),
    }
    for cause, is_wrong in faults.items():
        if is_wrong.any():
            raise InputError(f"{place} {is_wrong.idxmax()}: {cause}.")
    table[XYXY] = table[XYXY].to_numpy().clip(0, [width, height] * 2)
    return table.astype(dict.fromkeys(SPAN, int))


def _with_reasons(covers: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """A row that was changed is the researcher's own, so searching again cannot undo that."""
    known = stored.sort_values("reason").drop_duplicates([*SPAN, *XYXY])
    return covers.merge(known, "left").fillna({"reason": ADDED})


def _read_file(path: Path) -> pd.DataFrame:
    table = read_table(path, [*SPAN, *XYXY])
    table.require(*SPAN, *XYXY)
    return pd.DataFrame({name: table.numbers(name, whole=name in SPAN) for name in [*SPAN, *XYXY]})


def _largest_size(study: Study, recording_id: int) -> tuple[int, int]:
    sql = """
        select max(width) as width, max(height) as height from (
            select recording_id, width, height from videos
            union all select recording_id, width, height from pictures
        ) where recording_id = ?
    """
    row = study.rows(sql, [recording_id])[0]
    return row["width"], row["height"]


def _find(study: Study, recording: int | str) -> int:
    found = Sources(study).recording_id(recording) if isinstance(recording, str) else int(recording)
    if not masks.count_frames(study, found)[0]:
        raise InputError(f"The recording {recording} has no pictures, and so no mask.")
    return found


def _sign(db: Database, recording_id: int, person: Person) -> None:
    db.execute(
        "update masks set confirmed = strftime('%Y-%m-%dT%H:%M:%SZ'), person_id = ? "
        "where recording_id = ?",
        [person.id, recording_id],
    )


@contextmanager
def _changing(study: Study, recording_id: int) -> Iterator[Database]:
    """Afterwards, copies with the old mask go, and those that people wait for are made again."""
    with study.write() as db:
        masks.open_mask(db, recording_id)
        before = set(masks.list_covers(db, recording_id))
        yield db
        hides_more = not before.issuperset(masks.list_covers(db, recording_id))
    drop_outdated(study, recording_id)
    for name in FORMATS if hides_more else ():  # the page would go on offering them
        for names in (False, True):
            remove(export_path(study, name, names=names))
    wanted = """
        select distinct start_frame, end_frame from clips where recording_id = ? and id in (
            select clip_id from assignments join rounds on rounds.id = round_id
            where is_open and not is_done
            union all select clip_id from examples where with_video
        )
    """
    for row in study.rows(wanted, [recording_id]):
        ask_for_playback(study, recording_id, range(row["start_frame"], row["end_frame"]))
