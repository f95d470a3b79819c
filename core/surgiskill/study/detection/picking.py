"""Pick the frames that the detector would learn most from, and hand them out as a batch."""

import json

import numpy as np
import pandas as pd

from surgiskill.detect.split import TRAINING
from surgiskill.detect.suggest import choose_pictures, describe_picture
from surgiskill.errors import InputError
from surgiskill.progress import Progress, no_progress
from surgiskill.study.access import upload_ids
from surgiskill.study.annotation.batches import add_batch
from surgiskill.study.annotation.drawn import PLACE
from surgiskill.study.annotation.layers import person_layer
from surgiskill.study.annotation.sheets import BOXES, add_sheet
from surgiskill.study.detection.detector_data import add_operations
from surgiskill.study.detection.detectors import get_detector
from surgiskill.study.people import OWNER, TRAINEE, get_owner, get_person
from surgiskill.study.pictures import list_stills, read_frames
from surgiskill.study.store import Study
from surgiskill.words import fold

COUNT, MAX_COUNT = 50, 500
_LOOKED_AT = 10  # frames for each that is picked


def suggest_frames(
    study: Study, count: int = COUNT, person: str = OWNER, *, progress: Progress = no_progress
) -> str:
    """Give a person a batch of doubtful and varied frames to box. Gives the batch's name.

    They come from clips and stills, at random, and not from the operations that the last training
    kept apart, unless there is nothing else.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"Ask for 1 to {MAX_COUNT} frames.")
    who = get_owner(study) if person == OWNER else get_person(study, person)
    if who.role == TRAINEE:
        raise InputError("Only raters and researchers annotate.")
    seed = study.rows("select count(*) as n from batches")[0]["n"]
    frames = _candidates(study, count * _LOOKED_AT, np.random.default_rng(seed))
    detector, rows = get_detector(study), []
    for recording_id, own in frames.groupby("recording_id"):
        for frame, picture in read_frames(study, recording_id, own["frame"].tolist()):
            rows.append((recording_id, frame, *describe_picture(picture, detector)))
            progress(len(rows) / len(frames))
    seen = pd.DataFrame(rows, columns=[*PLACE, "worth", "looks"]).merge(frames)
    looks, worth = np.stack(seen["looks"]), seen["worth"].to_numpy()
    picked = seen.iloc[choose_pictures(worth, looks, seen["operation"], count)]
    with study.write() as db:
        taken = {name for (name,) in db.execute("select folded_name from batches")}
        names = (f"Suggested {number}" for number in range(1, len(taken) + 2))
        name = next(each for each in names if fold(each) not in taken)
        batch_id, layer_id = add_batch(db, name, BOXES, 0, seed), person_layer(db, who)
        for recording_id, own in picked.groupby("recording_id")["frame"]:
            title = db.table("recordings").get(int(recording_id))["name"]
            span, listed = range(int(own.min()), int(own.max()) + 1), json.dumps(sorted(own))
            add_sheet(
                db, layer_id, recording_id, span, batch_id=batch_id, name=title, picked=listed
            )
    return name


def _candidates(study: Study, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Frames that nobody has annotated or been given, as evenly over operations as they allow."""
    clips = study.rows(
        "select recording_id, start_frame, end_frame from clips join videos using (recording_id) "
        "where clips.id not in (select value from json_each(?))",
        [json.dumps(sorted(upload_ids(study)))],
    )
    places = list_stills(study)[PLACE].to_numpy(int).tolist()
    for recording_id, start, end in (clip.values() for clip in clips):
        size = min(end - start, 2 * count // len(clips) + 1)
        places += [[recording_id, start + i] for i in rng.choice(end - start, size, replace=False)]
    taken = study.table(
        "select recording_id, frame from seen_frames "
        "union select recording_id, value from sheets, json_each(picked)"
    ).astype(int)
    frames = pd.DataFrame(places, columns=PLACE, dtype=int).drop_duplicates()
    if (frames := add_operations(study, frames.merge(taken, "left_anti", PLACE))).empty:
        raise InputError("There is no frame left to suggest. Add videos or pictures first.")
    last = study.row("select sides from detectors where sides != '{}' order by id desc limit 1")
    is_free = (
        frames["operation"].map(json.loads(last["sides"]) if last else {}).isin([TRAINING, np.nan])
    )
    frames = (frames[is_free] if is_free.any() else frames).sample(frac=1, random_state=rng)
    turns = frames.groupby("operation").cumcount().sort_values(kind="stable")
    return frames.loc[turns.index[:count]].sort_values(PLACE)
