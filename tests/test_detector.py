import cv2
import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import ExifTags, Image

from surgiskill import Detector, InputError, detect_boxes
from surgiskill.boxes import iou
from surgiskill.detect.augment import augment
from surgiskill.detect.calibrate import UNCALIBRATED, calibrate, fit_calibration
from surgiskill.detect.detector import MIN_SCORE, read_grid
from surgiskill.detect.loss import KNOWN, LABEL, make_targets
from surgiskill.detect.measure import choose_test_operations, measure_detections
from surgiskill.detect.recipes import WIDE, Variation
from surgiskill.detect.samples import Sample
from surgiskill.labels import COLOURS
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.simulate.render import draw_random_picture


def test_the_starter_detector_is_small_and_knows_eight_instruments():
    assert STARTER_DETECTOR.stat().st_size < 16_000_000
    assert Detector().labels == [*sorted(COLOURS.keys() - {"robot"}), "robot"]
    assert not any(node.metadata_props for node in onnx.load(STARTER_DETECTOR).graph.node)


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_picture_has_no_instrument(shade):
    assert Detector().find(np.full((480, 640, 3), shade, np.uint8)) == []


def test_a_picture_with_a_damaged_tag_is_refused(tmp_path):
    tags, path = Image.Exif(), tmp_path / "a.jpg"
    tags[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (8, 8)).save(path, exif=tags)
    assert detect_boxes(path).empty
    entry = bytes.fromhex("0112 0003 0000")  # then the number of its values
    path.write_bytes(path.read_bytes().replace(entry + b"\0\1\0\6", entry + b"\x5e\1\0\6"))
    with pytest.raises(InputError, match="not a picture"):
        detect_boxes(path)


def test_black_borders_do_not_change_what_is_found():
    picture = draw_random_picture(np.random.default_rng(5))[0]
    framed = cv2.copyMakeBorder(picture, 0, 270, 480, 0, cv2.BORDER_CONSTANT, value=(14, 9, 9))
    plain, found = (sorted(Detector().find(each)) for each in (picture, framed))
    assert [each.label for each in found] == [each.label for each in plain] != []
    for a, b in zip(plain, found, strict=True):
        assert iou(a.box, b.box * 2 - (1, 0, 1, 0)) > 0.85


BOXES = np.array([[10.0, 20, 90, 80], [120, 60, 250, 180]])
CROP = Sample("", "", np.zeros((192, 256, 3), np.uint8), BOXES, ["b", "a"])


def test_perfect_outputs_read_back_as_the_boxes_that_made_them():
    targets = make_targets(CROP, ["a", "b"])
    grid = np.dstack([targets[..., :5], np.eye(2)[targets[..., LABEL].astype(int)]])
    found = sorted(read_grid(grid, ["a", "b"], 0.5), key=lambda each: each.box[0])
    assert [each.label for each in found] == ["b", "a"]
    assert np.array([each.box for each in found]) * (256, 192, 256, 192) == pytest.approx(
        BOXES, abs=0.01
    )


def test_an_instrument_like_no_label_is_still_found_once():
    grid = np.zeros((4, 4, 10))
    grid[1, 1] = [1, 1, 1, 1, 0.7, 0.2, 0.2, 0.25, 0.2, 0.15]
    grid[3, 3] = [1, 1, 1, 1, 0.35, 0.2, 0.2, 0.25, 0.2, 0.15]
    assert [each[:2] for each in read_grid(grid, list("abcde"), MIN_SCORE)] == [("c", MIN_SCORE)]


def test_an_incomplete_picture_says_nothing_outside_its_boxes():
    known = make_targets(CROP._replace(complete=False), ["a", "b"])[..., KNOWN]
    assert known[3, 3] and known[7, 11] and not known[10, 1]
    assert make_targets(CROP, ["a", "b"])[..., KNOWN].all()


@pytest.mark.parametrize("how", [Variation(), WIDE])
def test_boxes_follow_the_picture_through_augmentation(how):
    picture = cv2.ellipse(
        np.zeros((300, 480, 3), np.uint8), (225, 135), (60, 36), 0, 0, 360, (250,) * 3, -1
    )
    sample = Sample("", "", picture, np.array([[165.0, 99, 285, 171]]), ["a"])
    blank = Sample("", "", picture * 0, np.zeros((0, 4)), [])
    rng, overlaps = np.random.default_rng(0), []
    for crop in (augment(sample, blank, 320 * 192, how, rng) for _ in range(100)):
        grey = crop.picture.mean(axis=2)
        ys, xs = np.nonzero(grey > 0.6 * grey.max())
        if len(crop.boxes):
            overlaps.append(iou(crop.boxes[0], np.array([xs.min(), ys.min(), xs.max(), ys.max()])))
    assert len(overlaps) > 60 and np.median(overlaps) > 0.85


def test_calibration_recovers_the_chance_of_being_right():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.05, 0.95, 3000)
    box = {"label": "a", "x1": 0, "y1": 0, "x2": 9, "y2": 9}
    found = pd.DataFrame({"source": range(3000), "score": scores, **box})
    truth = found[rng.random(3000) < calibrate(scores, (2, -1))]
    assert fit_calibration(truth, found) == pytest.approx((2, -1), abs=0.2)
    assert fit_calibration(truth, found[:40]) == UNCALIBRATED


def test_the_split_puts_every_label_on_both_sides():
    rows = [(op, "grasper") for op in "abcdefgh"] + [("c", "hook"), ("g", "hook")]
    rows += [("g", "clipper"), ("h", "clipper"), ("c", "bag"), ("h", "bag"), ("a", "bag")]
    boxes = pd.DataFrame(rows, columns=["operation", "label"])
    test = boxes["operation"].isin(choose_test_operations(boxes))
    assert boxes["operation"][test].nunique() == 2
    assert set(boxes["label"][test]) == set(boxes["label"][~test]) == set(boxes["label"])


def test_ap_and_ar_by_hand():
    box = {"x1": 0, "y1": 0, "x2": 10, "y2": 10}
    truth = pd.DataFrame({"source": ["p", "q", "p"], "label": ["a", "a", "b"], **box})
    found = pd.DataFrame(
        {"source": ["p", "q", "p"], "label": ["a", "b", "b"], "score": [0.9, 0.8, 0.7], **box}
    )
    table = measure_detections(truth, found)
    # Half of a is found, with no mistake. All of b is found, after one mistake.
    assert table["ap50"].tolist() == pytest.approx([0.5, 0.5, 0.5], abs=0.006)
    assert table["ar50"].tolist() == [0.5, 1, 0.75]
