"""The models that were fitted on what is deleted, and what detectors keep of it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlite_utils import Database

from surgiskill.files import remove, replacing
from surgiskill.labels import GESTURE
from surgiskill.study.annotation.drawn import PLACE
from surgiskill.study.detection import detectors
from surgiskill.study.privacy.deleting.rows import among, column
from surgiskill.study.skill import gestures
from surgiskill.study.store import Study

SKILL, DETECTOR, GESTURES = "skill model", "detector", "gesture model"


@dataclass(frozen=True)
class Fitted:
    """`key` is the model's id, or a gesture model's task."""

    kind: str
    key: int | str
    text: str


@dataclass(frozen=True)
class Trained:
    """A detector's row, and its stored examples less those that go."""

    row: dict
    frames: pd.DataFrame
    boxes: pd.DataFrame
    lost_operations: set[str]


def find_models(
    study: Study, db: Database, rows: Mapping[str, str], trained: list[Trained]
) -> Iterator[Fitted]:
    rated = column(db, "clip_id", "ratings", rows)
    clips = among("clip_id", column(db, "id", "clips", rows) | rated)
    # `best` also learns from the rated clips of other tasks, and does not list those.
    sql = f"""
        select *, id in (select model_id from model_clips where {clips}) as is_sure from models
        where is_sure or kind = 'best' and exists (
            select 1 from ratings join clips on clips.id = clip_id
            where {among("clip_id", rated)} and task != models.task
                and ratings.created <= models.created
        )
    """
    for row in list(db.query(sql)):
        text = "{} {id} ({kind}, for {task}, {target} from {source})".format(SKILL, **row)
        yield Fitted(SKILL, row["id"], "perhaps " * (not row["is_sure"]) + text)
    for each in trained:
        if each.row["version"]:
            content = detectors.model_path(study, each.row["id"]).read_bytes()
            names_it = any(json.dumps(name).encode() in content for name in each.lost_operations)
            text = f"{DETECTOR} {each.row['id']}" + ", whose file names the operation" * names_it
            yield Fitted(DETECTOR, each.row["id"], text)
    marked = f"""
        select recording_id from ranges where ({rows.get("ranges", 0)})
        and label_id in (select id from labels where kind = '{GESTURE}')
    """
    for task in sorted(column(db, "task", "clips", {"clips": f"recording_id in ({marked})"})):
        if gestures.model_path(study, task).is_file():
            yield Fitted(GESTURES, task, f"perhaps the {GESTURES} of {task}")


def remove_model(study: Study, db: Database, model: Fitted) -> None:
    if model.kind == SKILL:
        db.execute("delete from models where id = ?", [model.key])
    elif model.kind == DETECTOR:
        _remove_detector(study, db, int(model.key))
    else:
        db.execute("delete from settings where name = ?", [f"gestures {model.key}"])
        remove(gestures.model_path(study, str(model.key)))


def find_trained(study: Study, db: Database, rows: Mapping[str, str]) -> Iterator[Trained]:
    """The detectors that were trained or measured on a recording or a layer that goes."""
    recordings = column(db, "id", "recordings", rows)
    sql = f"select recording_id, frame from seen_frames where {rows.get('seen_frames', 0)}"
    places = db.execute(sql).fetchall()

    def without(table: pd.DataFrame) -> pd.DataFrame:
        is_seen = pd.MultiIndex.from_frame(table[PLACE]).isin(places)
        return table[~(table["recording_id"].isin(recordings) | is_seen)]

    for row in list(db.query("select * from detectors")):
        if (path := _examples_path(study, row["id"])).is_file():
            frames, boxes = map(pd.DataFrame, json.loads(path.read_text()))
            kept = without(frames)
            # By its row too, in case a deletion was cut off after it had changed the file.
            lost = set(json.loads(row["sides"])) - set(kept["operation"])
            if lost or len(kept) < len(frames):
                yield Trained(row, kept, without(boxes), lost)


def forget(study: Study, db: Database, trained: Trained) -> None:
    """Take the boxes, names and pictures out. A run that has not finished goes altogether."""
    row, path = trained.row, _examples_path(study, trained.row["id"])
    if not row["version"]:
        return _remove_detector(study, db, row["id"])
    lost, report = trained.lost_operations, json.loads(row["report"])
    sides = {name: side for name, side in json.loads(row["sides"]).items() if name not in lost}
    report["seen"] = [name for name in report["seen"] if name not in lost]
    places = set(trained.frames[PLACE].itertuples(index=False, name=None))
    if any((each["recording_id"], each["frame"]) not in places for each in report["mistakes"]):
        report["mistakes"] = []
        for picture in path.parent.glob("mistake-*.jpg"):
            picture.unlink()
    db.table("detectors").update(
        row["id"], {"sides": json.dumps(sides), "report": json.dumps(report)}
    )
    with replacing(path) as partial:
        partial.write_text(json.dumps([t.to_dict("list") for t in (trained.frames, trained.boxes)]))


def _remove_detector(study: Study, db: Database, detector_id: int) -> None:
    """If it is the one in use, the starter takes its place."""
    db.execute("delete from detectors where id = ?", [detector_id])
    remove(_examples_path(study, detector_id).parent)


def _examples_path(study: Study, detector_id: int) -> Path:
    return detectors.model_path(study, detector_id).with_name(detectors.EXAMPLES)
