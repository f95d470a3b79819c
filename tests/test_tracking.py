import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surgiskill
from making import boxes_at, make_video, scene, write
from surgiskill.boxes import XYXY, iou
from surgiskill.errors import InputError
from surgiskill.features.motion import ALL_FEATURES, FEATURES
from surgiskill.pipeline import Analysis, track_boxes
from surgiskill.track.paths import LINKED_COLUMNS
from surgiskill.track.untangle import untangle
from surgiskill.video.probe import Video
from surgiskill.video.timeline import Timeline

LAG = 0.05 / 0.2  # how many steps the moving average trails a steady motion at 5 Hz


def track(*tables, frames=600) -> Analysis:
    """Track boxes whose frames are samples at 5 Hz."""
    timeline = Timeline(np.arange(frames) / 5, 0, indexed=True)
    boxes = pd.concat(tables, ignore_index=True)
    return track_boxes(boxes, Video(None, 320, 180, 0, False), timeline, range(frames), 5, "test")


def line(time_s):
    return np.column_stack([0.1 + 0.06 * time_s, 0.1 + 0.08 * time_s])


def circle(time_s):
    return 0.5 + 0.3 * np.column_stack([np.cos(time_s * np.pi / 4), np.sin(time_s * np.pi / 4)])


def zigzag(time_s):
    """Four legs of 2 s, at right angles."""
    return np.column_stack([0.1 + 0.1 * time_s, 0.5 - 0.1 * np.abs(time_s % 4 - 2)])


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    videos = {
        fps: make_video(folder / f"{fps}.mp4", frames=8 * fps + 1, fps=fps) for fps in (25, 50)
    }

    def features(path, fps=25):
        boxes = write(folder / "boxes.csv", boxes_at(path(np.arange(8 * fps + 1) / fps)))
        return surgiskill.analyze(videos[fps], detections=boxes).features.loc[
            "clipper", list(FEATURES)
        ]

    return features


def test_a_line(measure):
    # 40 steps of 0.02 along a 3-4-5 slope. Smoothing holds every point back by LAG steps.
    length = 0.02 * (40 - LAG)
    assert measure(line).to_dict() == {
        "count": 41,
        "distance": pytest.approx(length),
        "centroid_x": pytest.approx(0.34 - 0.012 * LAG, abs=2e-4),
        "centroid_y": pytest.approx(0.42 - 0.016 * LAG, abs=2e-4),
        "radius_66": pytest.approx(0.02 * 13.4, abs=2e-4),  # 26.4 of the way along 0, 1, 1, 2, 2…
        "radius_99": pytest.approx(0.02 * 20, abs=3e-3),
        "direction_change": 0,
        "longest_constant_direction": pytest.approx(length),
        "position_change_1": 1,
        "position_change_10": 0,
    }


def test_a_circle(measure):
    features = measure(circle)
    assert 0.98 < features["distance"] / (2 * np.pi * 0.3) < 1
    assert features[["centroid_x", "centroid_y"]].tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    assert features[["radius_66", "radius_99"]].tolist() == pytest.approx([0.3, 0.3], abs=0.01)
    assert features["direction_change"] == 0  # 9° a step


def test_a_zigzag(measure):
    features, leg = measure(zigzag), 0.2 * np.sqrt(2)
    assert features["distance"] == pytest.approx(4 * leg, rel=0.03)
    assert features["direction_change"] == pytest.approx(3 / 39)
    assert features["longest_constant_direction"] == pytest.approx(leg, rel=0.03)


@pytest.mark.parametrize("path", [line, circle, zigzag])
def test_the_frame_rate_does_not_matter(measure, path):
    assert measure(path, 50).tolist() == pytest.approx(measure(path, 25).tolist())


def test_large_steps_are_counted():
    points = [(0.1, 0.5)] * 5 + [(0.1 + 0.15 * i, 0.5) for i in range(1, 5)]
    features = track(boxes_at(points)).features.loc["clipper"]
    assert features[["position_change_1", "position_change_10"]].tolist() == [0.5, 0.5]


def test_a_still_instrument_has_no_direction():
    features = track(boxes_at([(0.5, 0.5)] * 5)).features.loc["clipper"]
    assert (features["count"], features["distance"]) == (5, 0)
    assert np.isnan(features["direction_change"])
    assert "direction_change" in features["reason"]


@pytest.mark.parametrize(
    ("points", "reason"), [([], "no instrument"), ([(0.5, 0.5)], "one sample")]
)
def test_too_few_boxes_give_missing_features_and_a_reason(tmp_path, video, points, reason):
    boxes = write(tmp_path / "boxes.csv", boxes_at(points))
    analysis = surgiskill.analyze(video, detections=boxes)
    analysis.save(tmp_path)
    analysis.save_overlay(tmp_path / "overlay.mp4")
    features = json.loads((tmp_path / "features.json").read_text())["clipper"]
    assert reason in features.pop("reason")
    assert features == dict.fromkeys(ALL_FEATURES)
    assert len(pd.read_csv(tmp_path / "tracks.csv")) == len(points)


def test_no_distance_crosses_a_long_gap():
    analysis = track(boxes_at([(0.2, 0.5), (0.3, 0.5), (0.4, 0.5)], frames=[0, 1, 50]))
    assert analysis.tracks["track_id"].tolist() == [1, 1, 2]
    assert analysis.features.at["clipper", "distance"] == pytest.approx(0.1 * (1 - LAG), abs=0.001)


@pytest.mark.parametrize(("missed", "tracks"), [(5, 1), (6, 2)])
def test_a_track_survives_one_second_unseen(missed, tracks):
    analysis = track(boxes_at([(0.2, 0.5), (0.25, 0.5)], frames=[3, 4 + missed]))
    assert analysis.tracks["track_id"].nunique() == tracks


def test_forty_boxes_within_one_search_range_keep_their_tracks():
    grid = np.array([(0.4 + 0.02 * (i % 8), 0.4 + 0.03 * (i // 8)) for i in range(40)])
    tables = [boxes_at(grid + 0.002 * frame, [frame] * 40, half=1) for frame in range(30)]
    tracks = track(*tables).tracks
    assert tracks.groupby("track_id").size().tolist() == [30] * 40
    assert tracks["speed_per_s"].max() < 0.02


def test_a_rate_above_the_videos_is_the_videos(tmp_path):
    video = make_video(tmp_path / "case.mp4", frames=50)
    boxes = write(tmp_path / "boxes.csv", boxes_at(zigzag(np.arange(50) / 10)))
    own, higher = (surgiskill.analyze(video, detections=boxes, rate_hz=hz) for hz in (25, 60))
    assert higher.rate_hz == pytest.approx(25)
    pd.testing.assert_frame_equal(higher.features, own.features)


def test_a_swap_is_undone_to_the_end_of_long_tracks():
    """Two tools touch after a minute, and each track goes on with the other's shaft."""
    samples = np.repeat(np.arange(900), 2)
    ids, x = np.tile([1, 2], 900), 0.5 + np.tile([1, -1], 900) * (samples - 300).clip(-20, 20) / 99
    truth = np.where(samples > 300, 3 - ids, ids)
    boxes = boxes_at(np.column_stack([x, x * 0 + 0.5]), samples).assign(
        sample=samples, track_id=ids
    )
    boxes = boxes[(ids == 1) | (samples < 400)]
    entries = np.where(truth == 1, 1 + 0j, -1)[boxes.index]
    untangled = untangle(boxes.reset_index(drop=True), entries, 5)
    is_apart = abs(boxes["sample"] - 300) > 5
    assert (untangled == truth[boxes.index])[is_apart].all()


def test_sure_boxes_outvote_more_unsure_ones():
    labels, scores = ["clipper", "hook", "hook", "clipper", "hook"], [0.9, 0.3, 0.3, 0.9, 0.3]
    tracks = track(boxes_at(line(np.arange(5) / 5), label=labels, score=scores)).tracks
    assert tracks["label"].tolist() == ["clipper"] * 5
    assert tracks["detected_label"].tolist() == labels


def test_an_unknown_tool_keeps_one_track_while_its_label_wanders():
    labels = np.repeat(["grasper", "scissors", "bipolar", "grasper", "clipper"], 10)
    tracks = track(boxes_at(circle(np.arange(50) / 20), label=labels, score=0.35)).tracks
    assert set(zip(tracks["track_id"], tracks["label"], strict=True)) == {(1, "grasper")}


def test_a_long_track_does_not_swallow_the_instrument_that_takes_its_place():
    grasper = boxes_at([(0.5, 0.5)] * 200, label="grasper")
    clipper = boxes_at([(0.55, 0.5)] * 25, range(204, 229))
    features = track(grasper, clipper).features
    assert features["count"].to_dict() == {"clipper": 25, "grasper": 200}


def test_two_graspers_that_meet_both_keep_their_boxes():
    xs = 0.48 - 0.03 * np.abs(np.arange(-10, 11)).clip(2) + 0.06
    left = boxes_at([(x, 0.5) for x in xs], label="grasper", half=16)
    right = boxes_at([(1 - x, 0.5) for x in xs], label="grasper", half=16, score=0.6)
    assert iou(left[XYXY].to_numpy(), right[XYXY].to_numpy()).max() > 0.3
    tracks = track(left, right).tracks
    assert (
        tracks.groupby("side")["score"].agg(["size", "nunique"]).to_numpy().tolist()
        == [[21, 1]] * 2
    )


def test_two_that_touch_and_turn_back_are_told_apart_by_their_shafts():
    xs = 0.5 - 0.03 * np.abs(np.arange(-10, 11))
    clear = np.where(np.abs(np.arange(-10, 11)) > 3, 0.5, 0)
    left, right = (
        boxes_at([(x, y) for x in way], label="grasper", half=16).assign(entry_deg=entry_deg)
        for way, y, entry_deg in [(xs, 0.475, 180), (1 - xs, 0.525, 0)]
    )
    for weight, ends in [(clear, [0.2, 0.8]), (0, [0.8, 0.2])]:  # with no shafts, they pass
        tracks = track(left.assign(entry_weight=weight), right.assign(entry_weight=weight)).tracks
        paths = tracks.groupby("track_id")["x"].agg(["first", "last"]).sort_values("first")
        assert paths["last"].tolist() == pytest.approx(ends, abs=0.02)


def test_a_pair_has_features_for_each_side_and_a_signal(tmp_path):
    time_s = np.arange(81) / 5
    swing = 0.1 * np.sin(time_s * np.pi / 2)
    left = boxes_at(np.column_stack([0.25 + swing, 0.5 + 0 * swing]), label="robot", half=16)
    right = boxes_at(np.column_stack([0.75 - swing / 2, 0.5 + 0 * swing]), label="robot", half=16)
    analysis = track(left.drop(range(30, 42)), right.drop([50, 51]), frames=90)
    features = analysis.features
    assert features.index.tolist() == ["robot", "robot_left", "robot_right"]
    assert features["count"].tolist() == [81, 69, 79]
    assert (features["coordination"] > 0.8).all()
    # The right one swings through one length of its box every 2 s.
    assert features.at["robot_right", "mean_speed"] == pytest.approx(0.5, rel=0.15)
    assert features["reason"].str.contains("camera motion unknown").all()
    analysis.save(tmp_path)
    saved = json.loads((tmp_path / "features.json").read_text())
    assert list(saved) == ["robot"]
    assert (saved["robot"]["left"]["count"], saved["robot"]["steady_distance"]) == (69, None)

    signal = analysis.trajectories()
    assert (signal.values.shape, signal.hz) == ((90, 4), 5)
    assert list(signal.paths()) == ["robot_left", "robot_right"]
    assert signal.values[:30, 0] == pytest.approx((0.25 + swing[:30]) * 10, abs=0.15)
    assert np.ptp(signal.values[80:], axis=0).max() == 0
    with pytest.raises(InputError, match="the hook was not followed"):
        analysis.trajectories(["hook"])


def test_economy_and_movements_tell_a_straight_way_from_a_round_one():
    def there_and_back(way):
        return track(boxes_at([*[way[0]] * 6, *way, *[way[-1]] * 6, *way[::-1]])).features.iloc[0]

    angles = np.linspace(0, np.pi, 12)
    straight = there_and_back([(0.5 + 0.1 * np.cos(a), 0.5) for a in angles])
    arched = there_and_back(
        [(0.5 + 0.1 * np.cos(a), 0.5 + 0.1 * 16 / 9 * np.sin(a)) for a in angles]
    )
    assert (straight["movements"], arched["movements"]) == (2, 2)
    assert (straight["economy"], arched["economy"]) == pytest.approx((1, 2 / np.pi), abs=0.03)
    assert arched["idle_share"] == pytest.approx(12 / 35, abs=0.06)


def test_instruments_that_pass_each_other_keep_their_labels():
    xs = np.linspace(0.1, 0.9, 6)
    going = boxes_at([(x, 0.45) for x in xs], half=4)
    coming = boxes_at([(x, 0.55) for x in xs[::-1]], label="grasper", half=4)
    tracks = track(going, coming).tracks
    assert tracks["label"].tolist() == tracks["detected_label"].tolist()
    assert tracks["track_id"].nunique() == 2


def test_two_graspers_do_not_make_one_that_jumps():
    left = boxes_at([(0.2, 0.5)] * 6, label="grasper", score=[0.9, 0.6] * 3)
    right = boxes_at([(0.8, 0.5)] * 6, label="grasper", score=0.7)
    features = track(left, right).features.loc["grasper"]
    assert features[["count", "distance", "centroid_x"]].tolist() == pytest.approx([6, 0, 0.2])


@pytest.mark.parametrize(
    ("label", "box", "stays"),
    [
        ("clipper", (70, 0, 170, 100), False),  # IoU 0.18
        ("clipper", (90, 0, 190, 100), True),  # IoU 0.05
        ("grasper", (70, 0, 170, 100), True),
        ("grasper", (10, 10, 30, 30), False),  # inside the clipper
        ("specimenbag", (0, 0, 300, 180), True),
    ],
)
def test_overlapping_boxes(label, box, stays):
    pair = [(label, 0.5, *box), ("clipper", 0.9, 0, 0, 100, 100)]
    rows = [(frame, *row) for frame in range(5) for row in pair]
    kept = track(pd.DataFrame(rows, columns=["frame", "label", "score", *XYXY])).tracks
    assert kept["score"].tolist() == ([0.9, 0.5] if stays else [0.9]) * 5


place = st.floats(0.05, 0.95)
sightings = st.tuples(st.integers(0, 25), place, place, st.sampled_from(["clipper", "hook"]))


@given(st.lists(sightings, min_size=1, max_size=50))
def test_any_boxes_give_consistent_tracks(rows):
    frames, xs, ys, labels = zip(*rows, strict=True)
    boxes = boxes_at(np.column_stack([xs, ys]), frames, labels, np.linspace(0.4, 0.9, len(rows)))
    analysis = track(boxes)
    tracks = analysis.tracks
    assert not tracks.duplicated(["track_id", "sample"]).any()
    assert (tracks.groupby("track_id")["label"].nunique() == 1).all()
    assert (tracks.groupby(["sample", "label"])["primary"].sum() == 1).all()
    for _, same in tracks.groupby(["sample", "detected_label"]):
        corners = same[XYXY].to_numpy()
        assert (np.triu(iou(corners[:, None], corners), 1) <= 0.6).all()
    measured = analysis.features.dropna(subset="count")
    assert (measured["longest_constant_direction"] <= measured["distance"] + 1e-9).all()
    lacking = analysis.features[list(ALL_FEATURES)].isna().any(axis=1)
    assert lacking.equals(analysis.features["reason"].notna())
    pd.testing.assert_frame_equal(track(boxes[::-1]).tracks, tracks)


def test_the_detector_follows_a_rendered_clipper_and_its_boxes_can_be_reused(tmp_path):
    pictures, truth = zip(*(scene(0.25 + i / 100) for i in range(50)), strict=True)
    path = make_video(tmp_path / "line.mp4", pictures)
    tracks = surgiskill.analyze(path).tracks
    assert tracks["frame"].tolist() == list(range(0, 50, 5))
    assert set(zip(tracks["track_id"], tracks["label"], strict=True)) == {(1, "clipper")}
    assert iou(tracks[XYXY].to_numpy(), np.array(truth[::5])).min() > 0.6
    boxes = write(tmp_path / "boxes.csv", surgiskill.detect_boxes(path))
    again = surgiskill.analyze(path, detections=boxes).tracks
    pd.testing.assert_frame_equal(again[LINKED_COLUMNS[:-1]], tracks[LINKED_COLUMNS[:-1]])
    assert again["steady_x"].tolist() == pytest.approx(tracks["steady_x"].tolist(), abs=0.01)


def test_boxes_on_other_frames_than_the_samples_are_not_lost(tmp_path, video):
    boxes = write(tmp_path / "boxes.csv", boxes_at([(0.5, 0.5)] * 20, range(2, 100, 5)))
    assert surgiskill.analyze(video, detections=boxes).tracks["frame"].tolist() == [
        *range(2, 100, 5)
    ]
    uneven = [0, 12, 25, 37, 50, 62, 75, 87]
    write(boxes, boxes_at([(0.5, 0.5)] * 8, uneven))
    analysis = surgiskill.analyze(video, detections=boxes, rate_hz=2)
    assert analysis.tracks["sample"].tolist() == list(range(8))
    assert set(uneven) <= set(analysis.camera["frame"])
