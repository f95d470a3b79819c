"""Scores from stored and starter models, on simulated signals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import surgiskill
from making import write, write_signal
from surgiskill import import_path
from surgiskill.detect.detector import Detector
from surgiskill.formats.signals import JIGSAWS_CHANNELS
from surgiskill.simulate.signals import simulate_signal
from surgiskill.skill import starters
from surgiskill.skill.starters import SEEN, find_starter, write_starter
from surgiskill.study.clips import edit_clips, get_clip
from surgiskill.study.skill.file_scores import IN_STUDY
from surgiskill.study.skill.fitting import fit_without
from surgiskill.study.skill.measured import measured_table
from surgiskill.study.skill.scores import score_attempts, score_clip


def add(study, folder, name, signal, surgeon, task="loops"):
    write_signal(folder / f"{name}.csv", signal)
    text = f"file,task,hz,surgeon\n{name}.csv,{task},{signal.hz},{surgeon}"
    import_path(study, write(folder / "one.csv", text))
    return get_clip(study, name)


def new_signal(seed=9):
    return simulate_signal(3, np.random.default_rng(seed))


def test_a_trainees_score_never_comes_from_their_own_ratings(trials, tmp_path):
    # S2 has clips in both tasks, and S3 only in the other.
    edit_clips(
        trials, {get_clip(trials, f"t{i}").id: {"task": "b"} for i in (0, 8, *range(12, 16))}
    )
    clips = [add(trials, tmp_path, s, new_signal(i), s) for i, s in enumerate(["s2", "S3", "new"])]

    def scores():
        surgiskill.fit_model(trials, "loops", scheme="louo")
        return [each.score for each in score_attempts(trials, [c.id for c in clips]).values()]

    before, on_the_spot = scores(), fit_without(trials, clips[0]).model
    assert before == pytest.approx([3, 3, 3], abs=0.5)
    for own, rated in [(0, "t8,4\nt9,4"), (1, "t12,1.5\nt13,1.5")]:
        import_path(trials, write(tmp_path / "r.csv", f"clip,score\n{rated}"), replace=True)
        if own == 0:
            assert fit_without(trials, clips[0]).model == on_the_spot
        after = scores()
        assert after[own] == before[own] and after[2] != before[2]
        before = after
    edit_clips(trials, {get_clip(trials, "t20").id: {"surgeon": "S2"}})  # now in two folds
    assert "needs fitting again" in score_clip(trials, clips[0]).withheld
    (of_file,) = surgiskill.score_signal(new_signal(0), "loops", trials)
    assert "needs fitting again" in of_file.withheld


def test_what_cannot_be_scored_says_why(trials, tmp_path):
    signal = new_signal()
    odd = {
        "short": replace(signal, values=signal.values[:5]),
        "channels": replace(signal, channels=list("abcdef")),
        "unlike": replace(signal, values=signal.values[:, ::-1].cumsum(axis=0) / 100),
    }
    clips = {cause: add(trials, tmp_path, cause, each, "new") for cause, each in odd.items()}
    assert score_clip(trials, clips["short"]).cause == "no_model"
    assert score_clip(trials, get_clip(trials, "t9"), fit=True).score is not None
    surgiskill.fit_model(trials, scheme="louo")
    for cause, clip in clips.items():
        score = score_clip(trials, clip)
        assert (score.cause, score.score, score.low) == (cause, None, None)
        assert surgiskill.score_signal(odd[cause], study=trials)[0] == score
    (of_file,) = surgiskill.score_signal(surgiskill.get_signal(trials, "t9"), study=trials)
    assert of_file == replace(score_clip(trials, get_clip(trials, "t9")), note=IN_STUDY)
    assert str(score_clip(trials, clips["short"])).startswith("No score: it has 5 frames")


def test_shuffled_ratings_are_predicted_but_withheld(trials, tmp_path, cli):
    scores = np.random.default_rng(0).permutation(np.linspace(1, 5, 24))
    text = "clip,score\n" + "".join(f"t{i},{score}\n" for i, score in enumerate(scores))
    import_path(trials, write(tmp_path / "r.csv", text), replace=True)
    options = ["--study", trials.folder, "--scheme", "louo"]
    assert "would withhold 24 of" in cli("evaluate", *options, "--out", tmp_path / "p.csv")[1]
    assert pd.read_csv(tmp_path / "p.csv")["predicted"].notna().all()
    assert "scores are withheld" in " ".join(cli("fit", *options)[1].split())
    assert surgiskill.score_clips(trials)["score"].isna().all()


def test_a_starter_scores_strangers_and_lends_its_knowledge_of_tasks(trials, tmp_path, monkeypatch):
    def backwards(signal):
        return replace(signal, values=signal.values[::-1])

    for i in range(0, 24, 2):  # another task, that the starter learns to tell from this one
        add(trials, tmp_path, f"b{i}", backwards(new_signal(i)), f"S{i // 4}", "back")
    text = "clip,score\n" + "".join(f"b{i},{2.9 + i / 100}\n" for i in range(0, 24, 2))
    import_path(trials, write(tmp_path / "r.csv", text))
    model, seen = fit_without(trials, add(trials, tmp_path, "x", new_signal(), "new")).model, "t9"
    signal = surgiskill.get_signal(trials, seen)
    write_starter(tmp_path / "kinematics" / "loops.json", {"score": model}, [signal.digest()], [])
    monkeypatch.setattr(starters, "STARTERS", tmp_path)
    assert score_clip(trials, get_clip(trials, "x")).model == "starter"
    assert score_clip(trials, get_clip(trials, "t10")).cause == "no_model"  # the surgeon of t9
    assert surgiskill.score_signal(signal, "Loops")[0].note == SEEN

    with trials.write() as db:
        db.execute(
            "delete from ratings where clip_id in (select id from clips where task = 'back')"
        )
    surgiskill.fit_model(trials, "loops", scheme="louo")
    assert score_clip(trials, get_clip(trials, "x")).score == pytest.approx(3, abs=0.5)
    (wrong,) = surgiskill.score_signal(backwards(new_signal()), "loops", trials)
    assert (
        wrong.cause in ("other_task", "unlike")
        and surgiskill.get_model(trials, "loops").model.rivals
    )

    with trials.write() as db:  # with no ratings at all, the cohort has the starter's estimates
        db.execute("delete from models")
        db.execute("delete from ratings")
    assert surgiskill.get_cohort(trials, "loops")["estimate"].notna().any()


def test_a_video_is_scored_by_a_starter_unless_it_is_too_poor(demo, tmp_path, monkeypatch, cli):
    stored = surgiskill.get_model(demo, source="video")
    write_starter(tmp_path / "video" / "clips.json", {"score": stored.model}, [], stored.detectors)
    monkeypatch.setattr(starters, "STARTERS", tmp_path)
    video = demo.folder / "simulated" / "sim_E4.mp4"
    analysis = surgiskill.analyze(video)
    score = surgiskill.score_analysis(None, analysis, "clips")
    clips = measured_table(demo, stored.task, "video", stored.model.sets).set_index("clip")
    assert score.score == pytest.approx(stored.model.predict(clips.loc[["sim_E4"]])[0], abs=0.006)
    assert "clipper picture x.course_1" in stored.model.columns
    assert cli("score", video, "--task", "clips")[1] == f"score: {score}\n"
    dark = replace(analysis, quality=replace(analysis.quality, dark_share=0.9))
    assert "too dark" in surgiskill.score_analysis(None, dark, "clips").withheld

    # The study's own model of video borrows the starter's rules. This one refuses very long clips.
    rule = [float(column == "duration_s") for column in stored.model.columns] + [-2.9]
    lender = {"score": replace(stored.model, rivals={"slow_task": rule})}
    write_starter(tmp_path / "video" / f"{stored.task}.json", lender, [], stored.detectors)
    own = fit_without(demo, get_clip(demo, "sim_E4"), source="video").model
    slow = clips.loc[["sim_E4"]].assign(duration_s=2 * own.durations_s[1])
    assert own.withhold(slow)["withheld"].item() == "it looks like another task, slow task"


@pytest.mark.parametrize("task", ["suturing", "knot_tying", "needle_passing"])
def test_the_starters_suit_this_release(task):
    signals, videos = find_starter(task), find_starter(task, "video")
    assert videos.detectors == [Detector().version]  # else run benchmarks/starters.py
    for starter in (signals, videos):
        assert next(iter(starter.models)) == "grs" and len(starter.models) == 7
    assert videos.models["grs"].sets == ["channels"] and len(videos.models["grs"].rivals) == 2
    grs = signals.models["grs"]
    assert grs.channels == JIGSAWS_CHANNELS and grs.sets == ["channels"] and len(grs.rivals) == 2
    typical = pd.DataFrame([[*grs.means[:-1], np.exp(grs.means[-1]) - 0.1]], columns=grs.columns)
    assert grs.predict(typical) == pytest.approx([grs.intercept])
    assert grs.withhold(typical)["withheld"].isna().all()
