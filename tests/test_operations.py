"""Whole operations: boxes with no video, instrument use, and proposed clip applications."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import surgiskill
from browsing import download, go, on_screen, press, seek, serving, signed_in, wait_for
from making import boxes_at, dump, make_video, number_of, numbered, write
from surgiskill import InputError, import_path, list_clips
from surgiskill.features.use import MAX_GAP_S, compute_use, find_applications
from surgiskill.pipeline import analyze_boxes
from surgiskill.study import copies, jobs
from surgiskill.study.clips import get_clip, remove_clip
from surgiskill.study.motion.analyses import store_analysis
from surgiskill.study.motion.operations import find_recording
from surgiskill.study.motion.proposals import decide
from surgiskill.study.worker import run_next

SIZE = {"size": (320, 180), "fps": 25}


def stay(label, start_s, end_s, step=25, x=0.7, speed=0.002):
    """An instrument that drifts to the left, with a box on every `step`th frame of 25 a second."""
    frames = np.arange(25 * start_s, 25 * end_s, step)
    return boxes_at([(x - speed * (f - frames[0]) / 25, 0.5) for f in frames], frames, label)


def operation():
    """Two minutes, with the clipper in view twice, and once misread for a moment."""
    stays = [("hook", 0, 20), ("clipper", 30, 45), ("clipper", 60, 70), ("clipper", 100, 101)]
    return pd.concat([stay("grasper", 0, 120, x=0.35), *(stay(*each) for each in stays)])


@pytest.fixture
def boxes(study, tmp_path):
    import_path(study, write(tmp_path / "op.csv", operation()), surgeon="S", **SIZE)
    return study


def ranges(study, recording="op"):
    found = surgiskill.list_proposals(study, recording)
    return [(round(row.start_s, 2), round(row.end_s, 2), row.state) for row in found.itertuples()]


def use_of(times, rate_hz, score=0.9):
    tracks = pd.DataFrame({"label": "clipper", "time_s": np.array(times, float), "score": score})
    return compute_use(tracks, rate_hz)


@pytest.mark.parametrize("rate_hz", [1, 5, 25])
def test_a_short_gap_is_bridged_and_a_longer_one_is_not(rate_hz):
    spans = [(0, 10), (13, 20), (24, 30)]
    times = np.concatenate([np.arange(a * rate_hz, b * rate_hz) for a, b in spans]) / rate_hz
    found = find_applications(use_of(times, rate_hz), rate_hz)
    assert found[["start_s", "end_s"]].to_numpy() == pytest.approx(np.array([[0, 20], [24, 30]]))


def test_misreads_are_not_proposed():
    steady = np.arange(50) / 5
    assert len(find_applications(use_of(steady, 5), 5)) == 1
    for use in (
        use_of([], 5),
        use_of(steady[:4], 5),
        use_of(steady[::4], 5),
        use_of(steady, 5, 0.4),
    ):
        assert find_applications(use, 5).empty
    assert find_applications(use_of([7], 1), 1).empty


@given(st.sets(st.integers(0, 300), min_size=1))
def test_each_sample_lies_in_one_stretch(samples):
    times = np.array(sorted(samples)) / 5
    use = use_of(np.repeat(times, 2), 5)
    inside = (times[:, None] >= use["start_s"].to_numpy()) & (
        times[:, None] < use["end_s"].to_numpy()
    )
    assert (inside.sum(axis=1) == 1).all() and inside.sum(axis=0).tolist() == use[
        "samples"
    ].tolist()
    assert (use["start_s"].to_numpy()[1:] - use["end_s"].to_numpy()[:-1] > MAX_GAP_S).all()


def test_boxes_with_no_video_are_a_recording(study, tmp_path, cli):
    command = ["import", write(tmp_path / "op.csv", operation()), "--study", study.folder]
    assert "needs --size and --fps" in cli(*command)[2]
    assert "need both" in cli(*command, "--fps", 25)[2]
    assert "1 box table, 1 clip" in cli(*command, "--size", "320x180", "--fps", 50)[1]
    command += ["--size", "320x180", "--fps", 25]
    assert "as 320x180 at 50 fps" in cli(*command)[2]
    assert cli(*command, "--replace")[0] == 0
    held = dump(study)
    assert cli(*command)[1] == "Added nothing new.\n" and dump(study) == held

    (clip,) = list_clips(study).itertuples()
    assert (clip.clip, clip.duration_s, clip.has_video, clip.has_boxes) == ("op", 120, False, True)
    surgiskill.cut_clip(study, clip.recording_id, "between samples", 30.5, 45)
    assert surgiskill.analyze_clips(study).clips == 1
    features = surgiskill.get_features(study).set_index(["clip", "label"])
    measured = features.loc[("between samples", "clipper"), ["count", "distance"]]
    assert measured.tolist() == pytest.approx([14, 13 * 0.002], rel=0.02)
    use = surgiskill.get_instrument_use(study, "op")
    assert use[["label", "start_s", "end_s"]].values.tolist()[:3] == [
        ["grasper", 0, 120],
        ["hook", 0, 20],
        ["clipper", 30, 45],
    ]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (operation(), {"size": (180, 320)}, "its size is not 180x320"),
        (operation(), {"size": (0, 180)}, "width and height must be"),
        (operation(), {"fps": float("nan")}, "fps must be"),
        (operation(), {"fps": 0.01}, "over 24 hours"),
        (operation()[:0], {}, "holds no box"),
        (boxes_at([(0.5, 0.5)], size=(1, 1), half=0.1), {}, "fractions of the picture"),
        (operation().assign(x2=0), {}, "line 2: x2"),
    ],
)
def test_boxes_that_cannot_be_right_are_refused(study, tmp_path, table, options, cause):
    held = dump(study)
    with pytest.raises(InputError, match=f"op.csv.*{cause}"):
        import_path(study, write(tmp_path / "op.csv", table), **SIZE | options)
    assert dump(study) == held


def test_each_source_and_each_table_of_a_folder_is_a_recording(study, tmp_path):
    both = [stay("hook", 0, 4).assign(source="a"), stay("hook", 0, 6, step=1).assign(source="b")]
    write(tmp_path / "two.csv", pd.concat(both))
    write(tmp_path / "c.csv", stay("hook", 0, 5, step=5))
    assert import_path(study, tmp_path, **SIZE).box_tables == 3
    assert list_clips(study)[["clip", "duration_s", "detector"]].values.tolist() == [
        ["a", 4, "imported boxes at 1 Hz"],
        ["b", 6, "imported boxes at 5 Hz"],
        ["c", 5, "imported boxes at 5 Hz"],
    ]


def test_a_manifest_of_boxes_is_fitted_and_scored(study, tmp_path):
    rows, rng = ["file,width,height,fps,task,surgeon,score"], np.random.default_rng(0)
    for i, skill in enumerate(rng.uniform(1, 5, 24).round(1)):
        write(
            tmp_path / f"{i}.csv",
            stay("clipper", 0, round(40 - 6 * skill), 5, speed=0.01 + i / 1e4),
        )
        rows.append(f"{i}.csv,320,180,25,clipping,S{i % 6},{skill}")
    assert import_path(study, write(tmp_path / "m.csv", "\n".join(rows))).box_tables == 24
    surgiskill.fit_model(study, "clipping", model="paper")
    scores = surgiskill.score_clips(study, "clipping").dropna(subset="score")
    assert len(scores) > 15 and (scores["score"] - scores["rated"]).abs().mean() < 0.3


def test_a_confirmed_proposal_is_a_clip_that_says_who_made_it(boxes, cli, tmp_path):
    status, output, _ = cli("operations", "show", "op", "--study", boxes.folder, "--out", tmp_path)
    assert status == 0 and "clipper" in output
    first, second = pd.read_csv(tmp_path / "proposals.csv")["id"]
    assert ranges(boxes) == [(30, 45, "open"), (60, 70, "open")]
    assert cli("operations", "confirm", first, "--end", 40, "--study", boxes.folder)[0] == 0
    assert cli("operations", "reject", second, "--study", boxes.folder)[0] == 0
    assert "no proposal 9" in cli("operations", "reject", 9, "--study", boxes.folder)[2]
    assert ranges(boxes) == [(30, 40, "confirmed"), (60, 70, "rejected")]
    (clip,) = list_clips(boxes, "clip_application").itertuples()
    assert (clip.start_s, clip.end_s, clip.surgeon) == (30, 40, "S") and clip.analysis_id > 0
    assert clip.made_by.endswith("imported boxes at 1 Hz, adjusted and confirmed by owner")

    import_path(boxes, write(tmp_path / "r.csv", f"clip,rater,score\n{clip.clip},Ann,3"))
    assert surgiskill.confirm_proposal(boxes, first).id == clip.Index
    with pytest.raises(InputError, match="has ratings, so it stays"):
        surgiskill.reject_proposal(boxes, first)
    remove_clip(boxes, surgiskill.confirm_proposal(boxes, second))
    assert ranges(boxes) == [(30, 40, "confirmed"), (60, 70, "rejected")]


def test_proposals_follow_the_tracks_but_decisions_stay(boxes):
    surgiskill.reject_proposal(boxes, surgiskill.list_proposals(boxes, "op").index[0])
    tracks = surgiskill.get_tracks(boxes, "op").groupby("time_s")["track_id"].max()
    surgiskill.relabel_track(boxes, "op", tracks[65], "scissors")
    surgiskill.relabel_track(boxes, "op", tracks[35], "scissors")
    hook = surgiskill.get_tracks(boxes, "op").query("label == 'hook'")["track_id"].iloc[0]
    surgiskill.relabel_track(boxes, "op", hook, "clipper")
    assert ranges(boxes) == [(0, 20, "open"), (30, 45, "rejected")]
    surgiskill.cut_clip(boxes, 1, "by hand", 2, 19, task="clip application")
    assert ranges(boxes) == [(30, 45, "rejected")]


def test_an_edit_that_arrives_again_changes_nothing(boxes):
    recording = find_recording(boxes, "op")
    for state, edit_id in [("confirmed", "1"), ("rejected", "2"), ("confirmed", "1")]:
        decide(boxes, recording, "mine", state, range(0, 50), edit_id=edit_id)
    assert ranges(boxes)[0] == (0, 2, "rejected") and len(list_clips(boxes)) == 1


def test_a_video_that_no_clip_spans_is_analysed_whole(study, tmp_path, video):
    import_path(study, write(tmp_path / "m.csv", "file,surgeon,start_s,end_s\ncase.mp4,S,1,2"))
    with pytest.raises(InputError, match="not been analysed from start to end"):
        surgiskill.list_proposals(study, "case")
    jobs.submit(study, "operation", "Analysing", recording_id=1)
    run_next(study)
    (whole,) = list_clips(study, "whole_operation").itertuples()
    assert (whole.duration_s, whole.surgeon, ranges(study, "case")) == (4, "S", [])


def test_proposals_are_checked_with_single_keys(study, page, tmp_path):
    for i in range(2):
        pictures = [numbered(frame) for frame in range(150 * i, 150 * i + 150)]
        make_video(tmp_path / "in" / f"op_part{i + 1}.mp4", pictures)
    import_path(study, tmp_path / "in")
    whole, found = find_recording(study, "op"), [stay("clipper", *s, 5) for s in [(0, 1), (5, 8)]]
    analysis = analyze_boxes(pd.concat(found), whole.video, whole.timeline, range(300), 5, "b.csv")
    store_analysis(study, get_clip(study, "op").id, analysis)
    copies.make_playback(study, whole.id, range(300))
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Operations")
        expect(page.locator(".operation[data-ready] video[src]")).to_be_visible()
        expect(page.locator(".count")).to_contain_text("2 to check")
        page.keyboard.type("nzn ")
        for frame in (149, 150):  # either side of the joint
            seek(page, frame)
            assert number_of(on_screen(page, ".stage")) == frame
        page.keyboard.type("is")
        expect(page.locator(".hint")).to_contain_text("inside it first")
        seek(page, 175)
        page.keyboard.type("syy")
        expect(page.locator(".count")).to_have_text("0 to check, 2 confirmed, 1 rejected")
        expect(page.locator(".status")).to_have_text("Saved")
        assert ranges(study) == [(0, 1, "rejected"), (6, 7, "confirmed"), (7, 8, "confirmed")]

        page.route("**/api/operations/1?study*", lambda route: route.abort())
        page.evaluate("navigator.sendBeacon = () => true")
        press(page, "Reject N")
        page.reload()
        expect(page.locator(".count")).to_have_text("0 to check, 1 confirmed, 2 rejected")
        assert len(list_clips(study)) == 3
        page.unroute_all()
        wait_for(lambda: len(list_clips(study)) == 2)


def test_every_page_copes_with_no_picture(study, page, tmp_path):
    with serving(study) as (_, _, link):
        page.goto(link)
        page.locator("input[type=file]").set_input_files(write(tmp_path / "op.csv", operation()))
        page.get_by_text("A table of boxes with no video").click()
        for label, value in [("width", "320"), ("height", "180"), ("frames a second", "25")]:
            page.get_by_label(label).fill(value)
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text("1 box table")).to_be_visible()
        page.get_by_role("tab", name="Cut clips").click()
        expect(page.get_by_text("120 s of boxes")).to_be_visible()

        go(page, "Operations")
        expect(page.locator(".count")).to_contain_text("2 to check")
        page.keyboard.type("y ")
        page.locator(".seek").fill("1500")
        expect(page.locator(".player")).to_have_attribute("data-frame", "1500")
        picture = on_screen(page, ".stage")
        _, xs = np.nonzero(np.abs(picture.astype(int) - (0x56, 0xB4, 0xE9)).sum(axis=2) < 30)
        assert xs.min() / picture.shape[1] == pytest.approx(0.7 - 10 / 320, abs=0.01)
        expect(page.locator(".proposals")).to_contain_text("confirmed as op_clip_application")
        assert "30.0,45.0,confirmed" in download(page, "proposals.csv").read_text()

        wait_for(lambda: list_clips(study)["analysis_id"].count() == 2)
        for name in ("Annotate", "Tracking", "Motion", "Highlights"):
            go(page, name)
            expect(page.get_by_test_id("stApp")).to_have_attribute(
                "data-test-script-state", "notRunning"
            )
            expect(page.get_by_test_id("stException")).to_have_count(0)
            expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)

        with signed_in(surgiskill.invite(study, "Ann", "rater")) as rater:
            assert rater.get("/api/operations/1").status_code == 403
            assert rater.post("/api/operations/1", json=[]).status_code == 403
