"""A new detector's figures on its test operations, and pictures of its worst mistakes."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.detect.detector import MIN_SCORE, Detector
from surgiskill.detect.mistakes import list_mistakes, match_detections, precision_curves
from surgiskill.detect.samples import Sample
from surgiskill.study.detection.detector_data import name_as_detectors, read_examples
from surgiskill.study.detection.detectors import get_detector
from surgiskill.study.pictures import read_frames
from surgiskill.study.privacy.pseudonyms import OPERATION, Pseudonyms
from surgiskill.study.store import Study
from surgiskill.training import detect_samples
from surgiskill.words import fold

MISTAKES = 12
_WIDTH_PX = 480
_TRUE, _FOUND = (255, 255, 255), (240, 228, 66)


def write_report(
    study: Study, detector: Detector, frames: pd.DataFrame, boxes: pd.DataFrame, folder: Path
) -> dict:
    """Measure it, and the detector in use, on the same frames. Pictures go in the folder.

    `seen` names the test operations that either, or the model that it started from, learnt from.
    """
    from surgiskill.detect.measure import measure_detections  # pycocotools comes with torch

    places: list[list[int]] = []

    def samples() -> Iterator[Sample]:
        places.clear()
        for sample in read_examples(study, frames, boxes):
            places.append([int(part) for part in sample.name.split("_")])
            yield sample

    current, report = get_detector(study), {}
    for name, each in [("current", current), ("new", detector)]:
        truth, found = (name_as_detectors(study, t) for t in detect_samples(samples(), each))
        matched, table = match_detections(truth, found), measure_detections(truth, found)
        report[name] = {
            "version": each.version,
            "labels": json.loads(table[table["boxes"] > 0].to_json(orient="index")),
            "precision": precision_curves(truth, matched),
        }
    mistakes: list[dict] = []
    shown = matched[matched["score"] >= MIN_SCORE]
    for row in list_mistakes(truth, matched, MIN_SCORE)[:MISTAKES].itertuples():
        recording_id, frame = places[row.source]
        ((_, picture),) = read_frames(study, recording_id, [frame])
        drawn = _draw(picture, *(each[each["source"] == row.source] for each in (truth, shown)))
        cv2.imencode(".jpg", drawn[..., ::-1])[1].tofile(folder / f"mistake-{len(mistakes)}.jpg")
        mistakes.append({"recording_id": recording_id, "frame": frame, "mistake": row.mistake})
    learnt = _learnt_from(current.about) | _learnt_from(detector.about)
    hidden = Pseudonyms(study).of_each(OPERATION, frames["operation"])
    seen = sorted(set(frames["operation"][frames["operation"].isin(learnt) | hidden.isin(learnt)]))
    return report | {"map50": table.at["mean", "ap50"], "mistakes": mistakes, "seen": seen}


def _learnt_from(about: dict | None) -> set[str]:
    return (
        {*map(fold, about.get("operations", [])), *_learnt_from(about.get("start"))}
        if about
        else set()
    )


def _draw(picture: np.ndarray, truth: pd.DataFrame, found: pd.DataFrame) -> np.ndarray:
    scale = _WIDTH_PX / picture.shape[1]
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    for boxes, colour in [(truth, _TRUE), (found, _FOUND)]:
        for x1, y1, x2, y2 in (boxes[XYXY].to_numpy(float) * scale).round().astype(int).tolist():
            cv2.rectangle(picture, (x1, y1), (x2, y2), colour, 2)
    return picture
