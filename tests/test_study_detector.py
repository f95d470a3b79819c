"""A study's own detector: its data, its training, its versions, and the page that joins them."""

import importlib.util

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import surgiskill
from browsing import annotator, draw_box, go, press, serving
from making import boxes_at, make_video, scene, write
from surgiskill import InputError
from surgiskill.boxes import XYXY
from surgiskill.detect.measure import measure_detections
from surgiskill.detect.mistakes import list_mistakes, match_detections, precision_curves
from surgiskill.detect.split import SHARES, split_operations
from surgiskill.detect.suggest import choose_pictures
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.study.annotation import labels
from surgiskill.study.detection.detector_data import collect_examples
from surgiskill.study.detection.detector_runs import plan_run, run_training, split_examples
from surgiskill.study.detection.detectors import get_run, remove_detector
from surgiskill.study.motion.analyses import list_outdated
from surgiskill.study.pictures import list_stills
from surgiskill.study.privacy.deleting.models import DETECTOR, Fitted, remove_model

SIZE = (480, 270, 480, 270)


def place(i):
    return 0.3 + 0.04 * (i % 11), 0.35 + 0.05 * (i % 7)


def add_stills(study, folder, operations, each=10, label="stapler"):
    """Rendered instruments, with their boxes if they have a label. Gives each one's box."""
    folder.mkdir()
    rows = []
    for i in range(len(operations) * each):
        picture, box = scene(*place(i))
        rows.append((name := f"{operations[i // each]}_{i:03}", 0, label, *box))
        cv2.imwrite(str(folder / f"{name}.png"), picture[..., ::-1])
    surgiskill.import_path(study, folder)
    table = pd.DataFrame(rows, columns=["source", "frame", "label", *XYXY])
    if label:
        surgiskill.import_path(study, write(folder.with_suffix(".csv"), table))
    return table[XYXY].to_numpy()


@given(st.lists(st.sets(st.sampled_from("abc"), min_size=1), min_size=2, max_size=12))
def test_operations_are_dealt_by_share_and_then_stay(operations):
    rows = [(f"op{i}", label) for i, own in enumerate(operations) for label in sorted(own)]
    boxes = pd.DataFrame(rows, columns=["operation", "label"])
    sides = split_operations(boxes)
    counts = pd.Series(sides).value_counts().reindex(["training", "validation", "test"]).fillna(0)
    assert counts["training"] and counts["test"]
    assert np.abs(counts - np.multiply(SHARES, len(operations))).max() < 1
    more = pd.concat([boxes, boxes.assign(operation="new " + boxes["operation"])])
    assert split_operations(more, fixed=sides).items() >= sides.items()


def test_a_rare_label_is_kept_for_training():
    boxes = pd.DataFrame({"operation": [*"abcde", "e"], "label": [*"xxxxx", "rare"]})
    assert split_operations(boxes)["e"] == "training"


def test_mistakes_are_named_and_curves_agree_with_pycocotools():
    places = [(0.2, 0.2), (0.5, 0.5), (0.8, 0.8), (0.3, 0.7)]
    truth = boxes_at(places).assign(source=range(4))
    found = boxes_at([*places[:2], (0.1, 0.9), places[2]]).assign(
        source=[0, 1, 2, 2], label=["clipper", "hook", "clipper", "clipper"]
    )
    found["score"] = [0.9, 0.95, 0.8, 0.5]
    matched = match_detections(truth, found)
    assert list_mistakes(truth, matched, 0.3)["mistake"].tolist() == [
        *("clipper taken for hook", "false clipper", "missed clipper")
    ]
    curve = precision_curves(truth, matched)["clipper"]
    assert [curve[i] for i in (12, 25, 26)] == [1, 0.667, 0]
    ap50 = measure_detections(truth, found)["ap50"]["clipper"]
    assert np.mean(curve) == pytest.approx(ap50, abs=0.01)


def test_suggested_pictures_are_doubtful_and_unlike():
    looks, worth = np.array([[0.0], [0.01], [1], [0.5]]), np.array([1, 0.99, 0.6, 0.1])
    assert choose_pictures(worth, looks, ["a"] * 4, 9) == [0, 2, 3, 1]


def test_what_cannot_be_trained_on_is_explained(study, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="two operations or more, and has them in 0"):
        surgiskill.train_detector(study)
    add_stills(study, tmp_path / "one", ["a"], 3)
    with pytest.raises(InputError, match="two operations or more, and has them in 1"):
        surgiskill.train_detector(study)
    add_stills(study, tmp_path / "two", ["b"], 3)
    with pytest.raises(InputError, match=r"10 boxes or more, .* have 3"):
        surgiskill.train_detector(study)
    with pytest.raises(InputError, match=r"other\.onnx: not a detector"):
        surgiskill.add_detector(study, write(tmp_path / "other.onnx", "text"))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        surgiskill.train_detector(study)
    assert len(surgiskill.list_detectors(study)) == 1


def test_a_relabelled_track_is_training_data_and_outlives_its_detector(study, tmp_path):
    video = make_video(tmp_path / "case.mp4", [scene(0.3 + i / 200)[0] for i in range(60)])
    surgiskill.import_path(study, video)
    surgiskill.analyze_clips(study)
    track = surgiskill.get_tracks(study, "case")["track_id"].mode()[0]
    surgiskill.relabel_track(study, "case", track, "stapler")
    frames, boxes = collect_examples(study)
    assert frames["frame"].tolist() == [0, 25, 50] and not frames["complete"].any()
    assert set(boxes["label"]) == {"stapler"}
    add_stills(study, tmp_path / "stills", "ab", 1)
    assert set(split_examples(study, SHARES)[0].query("not complete")["side"]) == {"training"}

    other = surgiskill.add_detector(study, STARTER_DETECTOR)
    assert not list_outdated(study)
    surgiskill.use_detector(study, other)
    assert list_outdated(study) == [1] and surgiskill.analyze_clips(study).clips == 1
    tracks = surgiskill.get_tracks(study, "case").query("label == 'stapler'")
    assert len(tracks) > 9 and tracks["made_by"].str.startswith("v1-").all()
    assert "stapler" in surgiskill.get_features(study)["label"].tolist()
    with pytest.raises(InputError, match="in use"):
        remove_detector(study, other)
    surgiskill.use_detector(study, 0)  # its results are still there
    assert not list_outdated(study)
    surgiskill.use_detector(study, other)
    with study.write() as db:
        remove_model(study, db, Fitted(DETECTOR, other, ""))
    assert surgiskill.analyze_clips(study).clips == 0 and not list_outdated(study)


def test_a_renamed_instrument_is_still_the_starters(study, tmp_path):
    add_stills(study, tmp_path / "stills", "a", 1, label="clipper")
    labels.rename_label(study, "instrument", "clipper", "clip applier")
    assert collect_examples(study)[1]["label"].tolist() == ["clipper"]


def test_a_still_belongs_to_the_operation_in_its_name_or_else_its_folder(study, tmp_path):
    named = {
        "images/train/v01_0025.png": "v01",
        "op1/frame_0001.png": "op1",
        "op2/img1/frame_0001.png": "op2",
        "2024-01-05_12-30-45.png": "all",
    }
    for i, name in enumerate(named):
        (path := tmp_path / "all" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), np.full((8, 8, 3), 60 * i, np.uint8))
    surgiskill.import_path(study, tmp_path / "all")
    assert sorted(list_stills(study)["operation"]) == sorted(named.values())


def test_frames_of_a_video_are_suggested_once(study, video):
    surgiskill.import_path(study, video)
    names = [surgiskill.suggest_frames(study, 4) for _ in range(2)]
    assert [surgiskill.get_batch(study, name)["frames"].sum() for name in names] == [4, 4]
    assert len(study.rows("select distinct value from sheets, json_each(picked)")) == 8


def test_a_cancelled_run_resumes_with_the_boxes_that_it_began_with(study, tmp_path):
    add_stills(study, tmp_path / "stills", "ab")
    run = plan_run(study, "fine-tune", shares=SHARES, epochs=2, weights=None)
    reached = []

    def stop_in_the_second_epoch(share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_training(study, run, stop_in_the_second_epoch)
    with pytest.raises(InputError, match="not finished"):
        surgiskill.use_detector(study, run)
    add_stills(study, tmp_path / "later", "c", 1, label="ruler")
    run_training(study, run, reached.append)
    assert 0.45 < reached[0] < 0.7
    assert [each["epoch"] for each in get_run(study, run)["curve"]] == [1, 2]
    assert surgiskill.get_detector(study, run).labels[-2:] == ["robot", "stapler"]


def test_from_drawing_boxes_to_a_detector_in_use(study, page, tmp_path):
    truth = add_stills(study, tmp_path / "stills", "ab", 11, label=None)
    labels.add_label(study, "instrument", "stapler")
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Detector")
        page.get_by_role("tab", name="Train").click()
        expect(page.get_by_text("two operations or more")).to_be_visible()
        page.get_by_role("tab", name="Label").click()
        press(page, "Suggest frames")
        annotator(page)
        page.keyboard.press("9")
        for frame, box in enumerate(truth):
            expect(page.locator(".player")).to_have_attribute("data-frame", str(frame))
            draw_box(page, *box / SIZE)
            page.keyboard.press("Enter")
        page.keyboard.press("h")
        expect(page.get_by_text("All your work is handed in")).to_be_visible()

        page.get_by_role("tab", name="Train").click()
        page.get_by_label("Epochs").fill("4")
        page.keyboard.press("Tab")
        press(page, "Start training")
        expect(page.get_by_text("Worst mistakes")).to_be_visible(timeout=400_000)
        expect(page.locator(".js-plotly-plot")).to_have_count(3)
        press(page, "Use this version")
        expect(page.get_by_role("button", name="Use this version")).to_have_count(0)
    report = get_run(study, 1)["report"]
    assert report["current"]["labels"]["stapler"]["ap50"] == 0 and report["map50"] > 0.5
    assert "stapler" in surgiskill.get_detector(study).labels
