"""Camera motion, scenes and quality, on rendered videos whose truth is known."""

import json
from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import surgiskill
from browsing import go, seek, serving, wait_for
from making import make_video, write
from surgiskill.boxes import XYXY, iou
from surgiskill.simulate.render import draw_instrument, draw_tissue
from surgiskill.simulate.scenes import SIZE, camera_matrix, film, move_outline, simulate_crossing
from surgiskill.study.motion.analyses import get_qualities, get_trajectories, list_outdated
from surgiskill.track.camera import estimate_move
from surgiskill.track.looks import small_size, take_look
from surgiskill.track.scenes import follow_camera

QUICK = {"preset": "ultrafast", "crf": "20"}
BLACK = np.zeros((270, 480, 3), np.uint8)
GREY = np.full_like(BLACK, 150)


@cache
def tissue(seed):
    return draw_tissue(np.random.default_rng(seed), *SIZE)


def shoot(x=0.5, y=0.5, pan=0j, zoom=1, roll_deg=0, seed=1):
    """A picture with a logo and a caption, and its clipper's box."""
    picture, matrix = tissue(seed).copy(), camera_matrix(SIZE, pan, zoom, roll_deg)
    draw_instrument(picture, "clipper", (x * 480, y * 270), (670, 230), 60, 0.6)
    picture = film(picture, matrix)
    cv2.rectangle(picture, (20, 15), (90, 60), (255, 255, 255), -1)
    cv2.putText(picture, "LOGO", (25, 45), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 160), 2)
    cv2.putText(
        picture, "A caption, burnt in", (90, 255), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0), 2
    )
    ring = np.exp(1j * np.linspace(0, 2 * np.pi, 50))
    return picture, move_outline(
        (complex(x * 480, y * 270) + 30 * ring).view(float).reshape(-1, 2), matrix
    )


def swaying(i, count):
    return {"pan": 0.06 * np.exp(0.4j * i), "zoom": 1 + i / count, "roll_deg": 12 * np.sin(0.3 * i)}


def analyze(folder, shots, fps=5, **options):
    """Shots are pictures, each with a box or several."""
    video = make_video(folder / "clip.mp4", [shot[0] for shot in shots], fps=fps, options=QUICK)
    rows = [
        (i, "clipper", *box) for i, shot in enumerate(shots) for box in np.reshape(shot[1], (-1, 4))
    ]
    boxes = write(folder / "boxes.csv", pd.DataFrame(rows, columns=["frame", "label", *XYXY]))
    return surgiskill.analyze(video, detections=boxes, **options)


def spans(analysis):
    return analysis.tracks.groupby("track_id")["frame"].agg(["min", "max"]).to_numpy().tolist()


@settings(max_examples=25)
@given(st.complex_numbers(max_magnitude=0.12), st.floats(0.88, 1.15), st.floats(-10, 10))
def test_a_large_move_is_found_beside_a_logo_a_caption_and_a_moving_instrument(pan, zoom, roll):
    width, height = size = small_size(*SIZE)
    shots = shoot(zoom=1.3), shoot(0.55, 0.45, pan, 1.3 * zoom, roll)
    looks = [take_look(0, 0, picture, size, box / (SIZE * 2)) for picture, box in shots]
    move, middle = estimate_move(*looks).move, complex(width - 1, height - 1) / 2
    assert move.turn == pytest.approx(zoom * np.exp(1j * np.radians(roll)), abs=0.01)
    assert move(middle) - middle == pytest.approx(
        complex(pan.real * width, pan.imag * height), abs=0.5
    )


def test_one_movement_has_one_steady_path_under_any_camera(tmp_path):
    ways = [(0.5 + 0.08 * np.cos(i / 4), 0.5 + 0.08 * 16 / 9 * np.sin(i / 4)) for i in range(26)]
    fixed, close, moving = (
        analyze(tmp_path, [shoot(*way, **camera(i)) for i, way in enumerate(ways)]).features.iloc[0]
        for camera in (lambda _: {}, lambda _: {"zoom": 1.8}, lambda i: swaying(i, 25))
    )
    radius = 0.08 * 480 / 60
    assert fixed["steady_distance"] == pytest.approx(2 * np.pi * radius, rel=0.05)
    assert fixed["steady_radius_66"] == pytest.approx(radius, rel=0.06)
    steady = ["steady_distance", "steady_radius_66", "mean_speed"]
    for other in (close, moving):
        assert other[steady].tolist() == pytest.approx(fixed[steady].tolist(), rel=0.03)
        assert other["distance"] > 1.4 * fixed["distance"]
    assert fixed["camera_motion"] < 0.002 < 0.1 < moving["camera_motion"]


@pytest.mark.parametrize("rate_hz", [5, 1])
def test_a_still_instrument_under_a_moving_camera_goes_nowhere(tmp_path, rate_hz):
    shots = [shoot(0.4, 0.4, **swaying(i, 25)) for i in range(26)]
    features = analyze(tmp_path, shots, rate_hz=rate_hz).features.loc["clipper"]
    assert features["distance"] > 0.4
    assert features["steady_distance"] < 0.05


def noise(i):
    return (30 + np.random.default_rng(i).normal(0, 8, BLACK.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("picture", "fault"),
    [
        (lambda _: BLACK, "too dark"),
        (lambda _: GREY, "featureless"),
        (
            lambda i: cv2.addWeighted(
                film(tissue(1), camera_matrix(SIZE, i / 99, 1.5, 0)), 0.03, GREY, 1, 0
            ),
            "featureless",
        ),
        (noise, "camera motion unknown"),
    ],
)
def test_without_features_the_camera_is_unknown(tmp_path, picture, fault):
    analysis = analyze(tmp_path, [(picture(i), shoot(0.3 + i / 50)[1]) for i in range(10)])
    analysis.save(tmp_path)
    features = json.loads((tmp_path / "features.json").read_text())["clipper"]
    assert features["distance"] == pytest.approx(0.175, abs=0.001)
    assert features["steady_distance"] is features["camera_motion"] is None
    assert "camera motion unknown" in features["reason"]
    assert pd.read_csv(tmp_path / "tracks.csv")["steady_x"].isna().all()
    assert fault in json.loads((tmp_path / "quality.json").read_text())["too_poor"]


def test_noise_that_compression_freezes_is_no_cut():
    """Such noise repeats for a picture or two, and so seems to be followed before it changes."""
    size, rng = small_size(480, 270), np.random.default_rng(0)
    grains = [rng.normal(128, 4, (*size[::-1], 1)).repeat(3, 2).astype(np.uint8) for _ in range(4)]
    looks = [take_look(i, i / 5, grains[i // 3], size, np.empty(0)) for i in range(12)]
    camera = follow_camera(looks)
    assert camera["zoom"].notna().sum() == 8 and camera["scene"].nunique() == 1


def title_card():
    return cv2.putText(
        BLACK.copy(), "Part two", (140, 140), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255,) * 3, 3
    )


@pytest.mark.parametrize(
    ("between", "seed"),
    [
        (lambda: [], 2),
        (
            lambda: [cv2.addWeighted(tissue(1), 1 - s, tissue(2), s, 0) for s in (0.25, 0.5, 0.75)],
            2,
        ),
        (lambda: [title_card()] * 3, 1),
        (lambda: [tissue(3)[..., ::-1]] * 3, 1),  # blue drapes
    ],
    ids=["cut", "dissolve", "title card", "outside"],
)
def test_no_track_or_distance_crosses_a_break(tmp_path, between, seed):
    here, there = shoot(0.45)[1], shoot(0.55)[1]
    middle = [(picture, there) for picture in between()]
    analysis = analyze(tmp_path, [(tissue(1), here)] * 8 + middle + [(tissue(seed), there)] * 8)
    tracks = analysis.tracks
    assert tracks["track_id"].iloc[0] not in tracks["track_id"][tracks["frame"] > 8].tolist()
    assert len(spans(analysis)) == 2 and analysis.quality.cuts == 1
    assert analysis.quality.why_too_poor() is None
    assert np.ptp(analysis.trajectories().values) < 1


def test_a_puff_of_smoke_is_no_cut(tmp_path):
    shares = [1] * 6 + [0.8, 0.6, 0.5, 0.6, 0.8] + [1] * 6
    shots = [shoot(0.3 + i / 50, pan=i / 200) for i in range(17)]
    hazy = [
        (cv2.addWeighted(p, s, GREY, 1 - s, 0), box)
        for (p, box), s in zip(shots, shares, strict=True)
    ]
    analysis = analyze(tmp_path, hazy)
    assert spans(analysis) == [[0, 16]]
    assert analysis.quality.camera_known_share == 1


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda picture: picture[..., ::-1], None),  # a bench has no tissue
        (lambda picture: picture // 7, "it is too dark on 100% of its samples"),
        (
            lambda picture: cv2.GaussianBlur(picture, (0, 0), 7),
            "it is blurred or featureless on 100% of its samples",
        ),
    ],
)
def test_a_poor_clip_says_why(tmp_path, spoil, reason):
    _, box = shoot()
    quality = analyze(tmp_path, [(spoil(tissue(1)), box)] * 6).quality
    assert quality.why_too_poor() == reason
    assert (
        reason or quality.why_too_poor(["hook"]) == "the hook was found on only 0% of its samples"
    )


def test_a_seldom_found_instrument_and_a_wild_camera_are_too_poor(tmp_path):
    seldom = analyze(tmp_path, [shoot()] * 2 + [(shoot()[0], [])] * 18).quality
    assert seldom.why_too_poor() == "an instrument was found on only 10% of its samples"
    wild = analyze(tmp_path, [shoot(pan=0.06 * (-1) ** i, zoom=1.3) for i in range(8)]).quality
    assert wild.camera_motion == pytest.approx(0.6, rel=0.02)
    assert "moves too fast" in wild.why_too_poor()


def test_crossing_graspers_keep_their_sides_through_occlusions(tmp_path):
    shots = list(simulate_crossing(np.random.default_rng(1), 250))[::5]
    truth = np.array([boxes for _, boxes in shots])
    centres = truth[..., 0] + truth[..., 2]
    assert (centres[:, 0] > centres[:, 1]).sum() > 5  # they do cross
    seen = [(p, b[1:] if 30 <= i < 37 or iou(*b) > 0.2 else b) for i, (p, b) in enumerate(shots)]
    tracks = analyze(tmp_path, seen).tracks
    is_right = iou(tracks[XYXY].to_numpy(), truth[tracks["frame"], 1]) > 0.99
    assert tracks["track_id"].nunique() == 2
    is_correct = (tracks["side"] == "right") == is_right
    assert is_correct[tracks["frame"] > 11].all()  # before, their shafts lie on one line for 1.5 s


@pytest.fixture
def swayed(study, tmp_path):
    """A study of one clip, in which a still clipper is filmed by a moving camera."""
    pictures = [shoot(0.45, 0.45, **swaying(i, 40))[0] for i in range(20)]
    video = make_video(tmp_path / "swayed.mp4", pictures, fps=5, options=QUICK)
    surgiskill.import_path(study, video)
    surgiskill.analyze_clips(study)
    return study, video


def test_a_study_keeps_what_analyze_finds(swayed):
    study, video = swayed
    analysis, tracks = surgiskill.analyze(video), surgiskill.get_tracks(study, "swayed")
    pd.testing.assert_frame_equal(tracks[analysis.tracks.columns], analysis.tracks)
    assert list(get_qualities(study).values()) == [analysis.quality]
    assert get_trajectories(study, "swayed").values == pytest.approx(analysis.trajectories().values)
    surgiskill.relabel_track(study, "swayed", 1, "stapler")
    assert "stapler" in get_qualities(study)[1].found
    assert surgiskill.get_features(study).set_index("label").at["stapler", "camera_motion"] > 0.1


def test_an_analysis_from_before_the_camera_opens_and_is_measured_again(swayed):
    study, _ = swayed
    surgiskill.relabel_track(study, "swayed", 1, "stapler")
    before = surgiskill.get_tracks(study, "swayed")
    with study.write() as db:  # back to the format before m004
        db.execute("drop table camera")
        for table, columns in [("analyses", "width height quality"), ("boxes", "scene entry_deg")]:
            for column in columns.split():
                db.execute(f"alter table {table} drop column {column}")
        db.execute("update features set measured = json_remove(measured, '$.steady_distance')")
        db.execute("delete from _sqlite_migrations where name = 'm004_camera'")
    study = surgiskill.Study(study.folder)
    old, raw = surgiskill.get_tracks(study, "swayed"), ["frame", "label", "x", "y"]
    pd.testing.assert_frame_equal(old[raw], before[raw])
    assert old["steady_x"].isna().all() and not get_qualities(study)
    assert surgiskill.get_features(study)["steady_distance"].isna().all()
    assert list_outdated(study) == [1]
    assert surgiskill.analyze_clips(study).clips == 1
    pd.testing.assert_frame_equal(surgiskill.get_tracks(study, "swayed"), before)
    assert not list_outdated(study) and not surgiskill.analyze_clips(study).clips


def test_the_pages_switch_between_raw_and_steady_paths(swayed, page):
    def trail_px():
        return page.locator(".stage canvas").evaluate(
            """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
                .data.filter((value, i) => i % 4 == 3 && value).length"""
        )

    with serving(swayed[0]) as (_, _, link):
        page.goto(link)
        go(page, "Tracking")
        seek(page, 15)
        page.get_by_label("Boxes", exact=True).uncheck()
        raw = trail_px()
        page.get_by_role("radio", name="Steady").click()
        expect(page.get_by_text("x (instrument lengths)")).to_be_visible()
        wait_for(lambda: trail_px() < raw / 2)
        go(page, "Motion")
        expect(page.get_by_text("speed (lengths/s)")).to_be_visible()
        page.get_by_role("radio", name="Raw").click()
        expect(page.get_by_text("speed (pictures/s)")).to_be_visible()
