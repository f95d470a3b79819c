"""The versions of a study's detector, and which is in use. Version 0 is the starter."""

import functools
import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.files import remove, replacing
from surgiskill.labels import INSTRUMENT
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.study.annotation.labels import store_labels
from surgiskill.study.store import Study

if TYPE_CHECKING:
    from surgiskill.detect.detector import Detector

DETECTORS = "detectors"
EXAMPLES = "examples.json"  # beside a model: the frames and boxes of its run
STARTER_ID = 0
ADDED = "from a file"


def list_detectors(study: Study) -> pd.DataFrame:
    """`recipe, version, map50, created, in_use` by id. An unfinished one has no version."""
    own = study.table(
        "select id, recipe, version, json_extract(report, '$.map50') as map50, created "
        "from detectors order by id"
    ).set_index("id")
    starter = {"recipe": "starter", "version": get_detector(study, STARTER_ID).version}
    table = pd.concat([pd.DataFrame([starter], index=[STARTER_ID]), own]).rename_axis("id")
    return table.astype({"map50": float}).assign(in_use=table.index == find_in_use(study))


def find_in_use(study: Study) -> int:
    row = study.row("select id from detectors where version = ?", [study.setting("detector")])
    return row["id"] if row else STARTER_ID


def get_detector(study: Study, detector_id: int | None = None) -> "Detector":  # noqa: UP037
    """The one in use, or another version."""
    detector_id = find_in_use(study) if detector_id is None else detector_id
    if detector_id != STARTER_ID and not get_run(study, detector_id)["version"]:
        raise InputError(f"Detector {detector_id} has not finished training.")
    return _load(model_path(study, detector_id))


def use_detector(study: Study, detector_id: int) -> None:
    """Analyse with this version from now on. Results stay as they are until analysed again."""
    study.set_setting("detector", get_detector(study, detector_id).version)


def settle_detector(study: Study) -> None:
    """If the chosen version is gone, the starter's results are the ones to show from now on.

    That happens when it is deleted with its data, or when a release brings a new starter.
    """
    if (chosen := study.setting("detector")) and chosen != get_detector(study).version:
        use_detector(study, STARTER_ID)


def add_detector(study: Study, path: Path | str) -> int:
    """Keep a model made by `surgiskill train`, or by another study, as a new version."""
    from surgiskill.detect.detector import Detector

    Detector(path)  # refuses any other file
    with study.write() as db:
        row = {"recipe": ADDED, "options": "{}"}
        detector_id = int(db.table("detectors").insert(row).last_pk or 0)
        with replacing(model_path(study, detector_id)) as partial:
            shutil.copyfile(path, partial)
        finish(db, detector_id, Detector(model_path(study, detector_id)), None)
    return detector_id


def remove_detector(study: Study, detector_id: int) -> None:
    """The results that it made stay."""
    if detector_id in (STARTER_ID, find_in_use(study)):
        raise InputError("The starter detector stays, and so does the one in use.")
    with study.write() as db:
        db.execute("delete from detectors where id = ?", [int(detector_id)])
    remove(model_path(study, detector_id).parent)


def finish(db: Database, detector_id: int, detector: Detector, report: dict | None) -> None:
    store_labels(db, INSTRUMENT, detector.labels)  # so that its proposals can be accepted
    db.execute(
        "update detectors set version = ?, report = ? where id = ?",
        [detector.version, report and json.dumps(report), detector_id],
    )


def get_run(study: Study, detector_id: int) -> dict:
    """A version's row: `recipe, options, sides, curve, version, report`."""
    if (row := study.row("select * from detectors where id = ?", [int(detector_id)])) is None:
        raise InputError(f"The study has no detector {detector_id}.")
    stored = ("options", "sides", "curve", "report")
    return row | {name: json.loads(row[name] or "null") for name in stored}


def model_path(study: Study, detector_id: int) -> Path:
    own = study.folder / DETECTORS / str(detector_id) / f"v{detector_id}.onnx"
    return STARTER_DETECTOR if detector_id == STARTER_ID else own


@functools.lru_cache(3)
def _load(path: Path) -> Detector:
    from surgiskill.detect.detector import Detector  # most pages never detect

    return Detector(path)
