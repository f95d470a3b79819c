"""What is released to a trainee, what they can upload, and what they are told."""

import re
import shutil
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import surgiskill
from making import dump, make_video, write, write_signal
from surgiskill import InputError, add_upload, get_feedback, release_ratings
from surgiskill.feedback.alignment import align_gestures
from surgiskill.feedback.curve import summarise_cohort
from surgiskill.feedback.motion import find_moment
from surgiskill.feedback.rated import add_intervals
from surgiskill.feedback.report import render_body
from surgiskill.rating.answers import IDENTIFIABLE, Answer
from surgiskill.signals import Signal
from surgiskill.simulate.signals import simulate_signal
from surgiskill.study.access import own_clips
from surgiskill.study.clips import cut_clip, edit_clips, get_clip, remove_clip
from surgiskill.study.people import add_person, get_person
from surgiskill.study.rating.assignments import save_answer
from surgiskill.study.recordings import get_recording
from surgiskill.study.signals import get_gestures, get_signal
from surgiskill.study.trainees import uploads
from surgiskill.study.trainees.attempts import list_attempts
from surgiskill.study.trainees.examples import find_example
from surgiskill.study.trainees.feedback import make_report

MARKUP = '<img src="http://example.test/x" onerror="alert(1)"> {{ 7 * 7 }} \x1b[2J'


def gestures(names):
    return pd.DataFrame(
        {"start_s": range(len(names)), "end_s": range(1, len(names) + 1), "gesture": list(names)}
    )


def answer(study, rater, clip, score, *comments, flags=()):
    sql = "select key from assignments where person_id = ? and clip_id = ? order by id desc"
    person = get_person(study, rater)
    key = study.row(sql, [person.id, get_clip(study, clip).id])["key"]
    said = [{"time_s": 0.2, "text": text} for text in comments]
    save_answer(study, person, key, Answer({"score": score}, list(flags), said), f"{score}{said}")


@pytest.fixture
def rated(cases):
    for name in ("Ann Lee", "Bo", "Cy"):
        add_person(cases, name)
    add_person(cases, "Tam", "trainee", "Surgeon A")
    surgiskill.create_round(cases, "One", ["Ann Lee", "Bo", "Cy"], repeat_share=0)
    answer(cases, "Ann Lee", "secret_3", 2, MARKUP, "Come and see me. Ann")
    answer(cases, "Bo", "secret_3", 4, "Lift the tissue")
    return cases


def test_a_mean_of_ratings_has_the_t_interval_of_the_pooled_spread():
    scores = [[2, 3, 4], [3, 3, 3], [4, np.nan, np.nan]]
    table = pd.DataFrame(scores).agg(["mean", "std", "count"], axis=1)
    table = table.set_axis(["mean", "sd", "ratings"], axis=1).assign(consensus=table["mean"])
    found = add_intervals(table, (1, 5))[["low", "high"]].to_numpy()
    # The first clip keeps its own SD of 1. The pooled variance is 0.5, on 4 degrees of freedom.
    expected = [
        stats.t.interval(0.9, 4, mean, np.sqrt(variance))
        for mean, variance in [(3, 1 / 3), (3, 0.5 / 3), (4, 0.5)]
    ]
    assert found == pytest.approx(np.clip(expected, 1, 5))
    assert add_intervals(table[2:], (1, 5))[["low", "high"]].isna().all(axis=None)


def test_an_extra_attempt_does_not_shift_the_later_stitches():
    steps = align_gestures(gestures("ABCABBXCABC"), gestures("ABCABCABCD"))
    assert [step.gesture for step in steps if not step.example] == ["B", "X"]
    assert [step.gesture for step in steps if not step.own] == ["D"]
    assert [step.example[0] for step in steps if step.gesture == "C"] == [2, 5, 8]


@given(st.text("ABC", max_size=9), st.text("ABC", max_size=9))
def test_alignment_keeps_every_gesture_once_and_in_order(own, example):
    steps = align_gestures(gestures(own), gestures(example))
    for side, names in [("own", own), ("example", example)]:
        found = [(getattr(s, side)[0], s.gesture) for s in steps if getattr(s, side)]
        assert found == list(enumerate(names))
    assert any(s.own and s.example for s in steps) == bool(set(own) & set(example))


def test_a_moment_is_where_the_path_shows_it():
    rng, steps = np.random.default_rng(0), np.tile([1.0, 0], (600, 1))
    steps[100:140] = 0  # a pause, a to and fro, and a gap that was filled in
    steps[300:340:2] *= -1
    steps += rng.normal(0, 0.01, steps.shape)
    steps[500:560] = 0
    path = steps.cumsum(axis=0)
    for measure, start_s in [("pauses", 10), ("path", 30), ("turns", 30)]:
        assert find_moment(path, 10, measure, [])[0] == pytest.approx(start_s, abs=0.3)
    first, last = find_moment(path, 10, "path", [(29, 35)])
    assert last <= 29 or first >= 35


def test_a_small_cohort_shows_nothing_and_a_larger_one_nobodys_score():
    scores = [1.33, 2.07, 2.87, 3.53, 4.47]
    others = pd.DataFrame({"surgeon": list("ABCDE"), "attempt": 1, "score": scores})
    others = pd.concat([others, others[:4].assign(attempt=2)], ignore_index=True)
    assert summarise_cohort(others, [1, 5]).to_dict("index") == {
        1: {"low": 2.0, "middle": 2.8, "high": 3.6}
    }


def test_only_what_was_released_is_shown_and_no_rater_is_named(rated):
    before = get_feedback(rated, "Tam")
    assert (before.rated, before.comments, before.tips, before.curve) == ([], [], [], None)

    assert release_ratings(rated) == 1
    answer(rated, "Cy", "secret_3", 5, "Late")
    found = get_feedback(rated, "Tam")
    assert [(each.score, each.ratings) for each in found.rated] == [(3, 2)]
    assert found.rated[0].low < 3 < found.rated[0].high
    assert [each.text for each in found.comments] == [MARKUP, "Lift the tissue"]
    assert [tip.comments for tip in found.tips] == [[MARKUP], ["Lift the tissue"]]
    assert found.curve.cohort.empty
    assert surgiskill.list_releases(rated)["state"].item() == "changed since its release"

    report = make_report(rated, found)
    assert MARKUP in unescape(report) and "\x1b" not in str(found)
    assert not re.search(r"\bAnn\b|\bBo\b|Surgeon|patient_", re.sub(r'base64,[^"]*', "", report))
    assert not re.search(r"<script|<link|url\(|@import|(src|href)=\"(?!data:image/jpeg)", report)

    comments = surgiskill.review_comments(rated, ["secret_3"])
    release_ratings(rated, comments=comments.assign(shared=comments["text"] == "Late"))
    release_ratings(rated)  # what was held back stays so
    assert [each.text for each in get_feedback(rated, "Tam").comments] == ["Late"]
    assert surgiskill.withdraw_ratings(rated) == 1
    assert get_feedback(rated, "Tam").rated == []
    assert surgiskill.list_releases(rated)["state"].item() == "not released"
    assert surgiskill.withdraw_ratings(rated) == 0
    for with_comments, shown in [(False, []), (True, ["Late"])]:
        release_ratings(rated, comments=with_comments)
        assert [each.text for each in get_feedback(rated, "Tam").comments] == shown
    item = replace(found.rated[0], title="Flow")  # as when a rater cannot assess another item
    assert "Flow" in render_body(replace(found, rated=[item]))


def test_anothers_clip_is_refused_like_one_that_does_not_exist(rated):
    for clip in ("secret_5", "secret_99", 6):
        with pytest.raises(InputError, match=rf"^The trainee has no clip {clip!r}\.$"):
            get_feedback(rated, "Tam", clip)


def test_attempts_go_by_date_and_then_by_name(cases):
    surgeons = {i: {"surgeon": "Tam"} for i in (2, 3, 11)}
    edit_clips(cases, surgeons | {1: {"surgeon": "tam", "date": "2026-03-10"}})
    edit_clips(cases, {2: {"date": "9/3/2026"}})
    attempts = list_attempts(cases, add_person(cases, "Tam", "trainee"))
    assert attempts["title"].tolist() == ["secret_2", "secret_10", "secret_1", "secret_0"]


def test_an_example_in_which_a_patient_is_flagged_is_held_back(rated):
    surgiskill.release_example(rated, "secret_5")
    assert find_example(rated, task="general").clip.name == "secret_5"
    answer(rated, "Bo", "secret_5", 3, flags=[IDENTIFIABLE])
    assert find_example(rated, task="general") is None
    with pytest.raises(InputError, match="identifiable"):
        surgiskill.release_example(rated, "secret_5")


def test_an_upload_of_anothers_file_brings_nothing_of_theirs(demo, tmp_path):
    tam, twin = (add_person(demo, name, "trainee", "Tam") for name in ("Tam", "Twin"))
    files, before = demo.folder / "simulated", {*demo.folder.rglob("*.*")}
    video, signal = (add_upload(demo, "Tam", files / f"sim_A1.{end}") for end in ("mp4", "csv"))
    attempts = list_attempts(demo, tam)
    assert attempts[["title", "has_video", "has_signals"]].to_numpy().tolist() == [
        ["sim_A1.mp4", True, False],
        ["sim_A1.csv", False, True],
    ]
    assert get_gestures(demo, signal.id).empty and not own_clips(demo, twin)
    assert add_upload(demo, "Tam", files / "sim_A1.csv") == signal
    with pytest.raises(InputError, match="upload"):
        surgiskill.release_example(demo, video.id)
    with pytest.raises(InputError, match="upload"):
        remove_clip(demo, video)
    surgiskill.create_round(demo, "All", ["simulated rater 1"])
    assert not demo.row("select 1 from assignments where clip_id = ?", [video.id])

    # With no gestures, the advice on this poor attempt comes from its motion.
    found = get_feedback(demo, "Tam", "sim_A1.mp4")
    assert (found.rated, found.comments) == ([], [])
    assert [tip.source for tip in found.tips] == ["motion"] * 3
    assert all(tip.value > tip.typical and tip.moment[1] <= found.duration_s for tip in found.tips)
    assert "simulated A" not in str(found) and "Simulated study" in make_report(demo, found)

    copy = shutil.copytree(demo.folder, tmp_path / "copy", copy_function=shutil.copy)
    get_recording(surgiskill.Study(copy), video.recording_id).check_file()
    with pytest.raises(InputError, match="no clip"):
        surgiskill.remove_upload(demo, twin, video.id)
    with pytest.raises(InputError, match="researcher"):
        surgiskill.remove_upload(demo, "simulated trainee", "sim_B1")
    analysis_id = surgiskill.list_clips(demo).at[video.id, "analysis_id"]
    measures = f"select 1 from signal_features where instr(key, ' analysis {analysis_id:.0f} ')"
    uploads.ask_for_analysis(demo, video.id)
    assert demo.row(measures)
    for clip in (video, signal):
        surgiskill.remove_upload(demo, tam, clip.id)
    assert not demo.row(measures) and not uploads.find_analysis_job(demo, video.id)
    assert {*demo.folder.rglob("*.*")} == before and len(get_signal(demo, "sim_A1").values)


def test_a_wrong_file_gets_a_plain_reason_and_leaves_nothing(trials, tmp_path, monkeypatch):
    add_person(trials, "Tam", "trainee")
    signal, before = simulate_signal(3, np.random.default_rng(1)), dump(trials)
    other = Signal(signal.values[:, :2], ["force", "grip"], 30)
    monkeypatch.setattr(uploads, "MAX_TABLE_MB", 1)
    for file, reason in [
        (write_signal(tmp_path / "a.csv", other), "channels force, grip, but loops is recorded"),
        (write_signal(tmp_path / "b.csv", replace(signal, values=signal.values[:9])), "9 frames"),
        (make_video(tmp_path / "c.mp4", frames=3), "only 3 frames"),
        (write(tmp_path / "d.mp4", "text"), "video"),
        (write(tmp_path / "e.pdf", "text"), "neither a video nor"),
        (write(tmp_path / "f.csv", "1,2\n" * 300_000), "over 1 MB"),
    ]:
        with pytest.raises(InputError, match=f"^{file.name}: .*{reason}"):
            add_upload(trials, "Tam", file)
    assert dump(trials) == before
    assert len([*trials.folder.glob("uploads/*"), *trials.folder.glob("signals/*")]) == 24


def test_uploads_are_scored_or_explained_and_change_no_model(trials, tmp_path, cli):
    before, rng = surgiskill.fit_model(trials).model.to_json(), np.random.default_rng(1)
    add_person(trials, "Tam", "trainee")
    poor = write_signal(tmp_path / "poor.csv", simulate_signal(1.8, rng))
    study, out = ("--study", trials.folder), tmp_path / "report.html"
    status, output, _ = cli("feedback", "Tam", *study, "--upload", poor, "--out", out)
    found = get_feedback(trials, "Tam")
    assert (status, output) == (0, f"{found}\n") and found.tips[0].title in out.read_text()
    assert found.estimate.low <= 1.8 <= found.estimate.high < 3

    walk = rng.normal(0, 0.02, (400, 6)).cumsum(axis=0)
    wrong = write_signal(tmp_path / "wrong.csv", replace(get_signal(trials, "t0"), values=walk))
    add_upload(trials, "Tam", wrong)
    found = get_feedback(trials, "Tam")
    assert found.estimate.score is None and "No score: " in str(found)
    assert re.search("right (task|file)", found.basis)
    assert all(tip.impact is None for tip in found.tips)
    assert found.curve.own["estimate"].notna().tolist() == [True, False]
    assert surgiskill.fit_model(trials).model.to_json() == before


def test_a_video_in_a_study_of_kinematics_is_explained_and_stays_private(trials, video):
    surgiskill.fit_model(trials, model="duration")
    clip = add_upload(trials, add_person(trials, "Tam", "trainee"), video)
    found = get_feedback(trials, "Tam")
    assert "another kind of recording" in found.estimate.withheld and "too few" in found.basis
    with pytest.raises(InputError, match="upload"):
        surgiskill.release_example(trials, cut_clip(trials, clip.recording_id, "part", 0, 2).id)


def test_a_video_that_shows_no_instrument_gets_no_score_and_no_advice(demo, video):
    add_upload(demo, add_person(demo, "Tam", "trainee"), video)
    found = get_feedback(demo, "Tam")
    assert (found.estimate.score, found.tips) == (None, [])
    assert "have not been compared" in found.basis


def test_without_a_trustworthy_model_advice_rests_on_measurements(trials):
    surgiskill.fit_model(trials, model="constant")
    found = get_feedback(trials, "S0")
    assert found.estimate.withheld and "not on the model" in found.basis
    assert found.tips and all(tip.impact is None and tip.value for tip in found.tips)


def test_the_commands_release_and_show_the_cohort(trials, tmp_path, cli):
    study = ("--study", trials.folder)
    assert cli("release", "ratings", *study, "--clip", "t3")[1] == "Released 1 clip.\n"
    assert cli("release", "example", "t23", *study)[0] == 0
    found = get_feedback(trials, "S0")
    assert "cannot tell yet" in str(found) and found.curve.cohort.empty
    assert [(step.gesture, step.own == step.example) for step in found.steps] == [
        ("G1", True),
        ("G3", True),
    ]
    release_ratings(trials)
    assert get_feedback(trials, "S0").curve.cohort.index.tolist() == [1, 2, 3, 4]

    assert "S5" in cli("cohort", *study, "--names", "--out", tmp_path / "cohort.csv")[1]
    cohort = pd.read_csv(tmp_path / "cohort.csv").set_index("clip")
    expected = pd.read_csv(tmp_path / "trials.csv")["score"]
    assert cohort["rated"].tolist() == expected.tolist() and cohort.at["t10", "attempt"] == 3
