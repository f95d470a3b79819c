"""What the detector's benchmarks share: the operations' roles, and harder copies of a picture."""

import cv2
import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY, area, iou
from surgiskill.detect.augment import move_boxes
from surgiskill.detect.measure import measure_detections
from surgiskill.training import detect_samples, read_folder, read_samples

TRAINING, VALIDATION, TEST = ["v01", "v03", "v06", "v09"], ["v05", "v08"], ["v04", "v10"]
CUT = "cut"
LEFT_OUT = "scissors"  # of the trials, so that their models also serve to measure adaptation


def tables(folder, operations, without=None):
    """`read_folder`'s tables for some operations, less the frames that show the label `without`."""
    pictures, boxes = read_folder(folder)
    shown = pictures["source"].isin(boxes["source"][boxes["label"] == without])
    pictures = pictures[pictures["operation"].isin(operations) & ~shown]
    return pictures, boxes[boxes["source"].isin(pictures["source"])]


def together(*sets):
    """Several sets' tables as one."""
    return [pd.concat(each, ignore_index=True) for each in zip(*sets, strict=True)]


def warped(sample, degrees=0, zoom=1):
    """Turned and zoomed about the middle. A box with under half of it left becomes CUT."""
    height, width = sample.picture.shape[:2]
    size = (height, width) if degrees == 90 else (width, height)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix[:, 2] += np.subtract(size, (width, height)) / 2
    boxes = move_boxes(sample.boxes.clip(0, (width, height) * 2), matrix)
    inside = boxes.clip(0, size * 2)
    keep = area(inside) >= 0.5 * area(boxes)
    return sample._replace(
        picture=cv2.warpAffine(sample.picture, matrix, size),
        boxes=inside,
        labels=list(np.where(keep, sample.labels, CUT)),
    )


def shifted(picture):
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 8) % 180  # 16 degrees
    return cv2.multiply(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), (0.9, 1.05, 1.25, 0))


def framed(picture):
    return cv2.copyMakeBorder(picture, 0, picture.shape[0] // 2, 0, picture.shape[1] // 2, 0)


def on_picture(change):
    return lambda sample: sample._replace(picture=change(sample.picture))


CONDITIONS = {
    "clean": lambda sample: sample,
    "zoomed": lambda sample: warped(sample, zoom=2),
    "dim": on_picture(lambda picture: cv2.convertScaleAbs(picture, alpha=0.4)),
    "blurred": on_picture(lambda picture: cv2.GaussianBlur(picture, (0, 0), len(picture) / 120)),
    "colour": on_picture(shifted),
    "turned 30": lambda sample: warped(sample, degrees=30),
    "turned 90": lambda sample: warped(sample, degrees=90),
    "framed": on_picture(framed),
}


def ap50(detector, samples):
    """Each label's AP50. What is left of a CUT instrument is neither a hit nor a miss."""
    truth, found = detect_samples(samples, detector)
    pairs = found.reset_index().merge(truth[truth["label"] == CUT], on="source", suffixes=("", "_"))
    overlap = iou(pairs[XYXY].to_numpy(float), pairs[[f"{x}_" for x in XYXY]].to_numpy(float))
    found = found.drop(pairs["index"][overlap > 0.3])
    return measure_detections(truth[truth["label"] != CUT], found)["ap50"]


def robustness(detector, pictures, boxes, every=1):
    """AP50 of each label (columns) under each condition, on every nth frame but for `clean`."""
    rows = {}
    for name, change in CONDITIONS.items():
        samples = read_samples(pictures[:: 1 if name == "clean" else every], boxes)
        rows[name] = ap50(detector, map(change, samples))
    return pd.DataFrame(rows).T
