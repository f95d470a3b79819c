"""old_study.zip is a simulated study that commit 3dd5bb4 stored, with three migrations.

It also has the script that made it, and the tables that the code of that time read back.
"""

import io
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import surgiskill as s
from surgiskill.rating.answers import Answer
from surgiskill.study import store, worker
from surgiskill.study.copies import find_playback
from surgiskill.study.people import get_person
from surgiskill.study.pictures import list_folders, read_frames
from surgiskill.study.rating.assignments import get_queue, save_answer
from surgiskill.study.safekeeping.checking import check_study
from surgiskill.study.safekeeping.restoring import restore_study
from surgiskill.study.skill.comparisons import get_comparison

OLD = zipfile.Path(Path(__file__).with_name("old_study.zip"))


@pytest.fixture
def folder(tmp_path):
    OLD.root.extractall(tmp_path)
    return tmp_path / "study"


def shown(name):
    return pd.read_csv(io.BytesIO((OLD / f"shown/{name}.csv").read_bytes()))


def read_tables(database):
    with closing(sqlite3.connect(database)) as connection:
        names = connection.execute("select name from sqlite_schema where type = 'table'")
        return {n: pd.read_sql(f"select * from {n}", connection) for (n,) in names.fetchall()}


def test_every_row_is_kept_and_reads_as_it_did(folder):
    before = read_tables(folder / "study.db")
    study = s.Study(folder)
    after = read_tables(folder / "study.db")
    assert len(before["_sqlite_migrations"]) == 3 < len(after["_sqlite_migrations"])
    for name, old in before.items():
        pd.testing.assert_frame_equal(after[name][old.columns].head(len(old)), old, obj=name)
    for name, table in {
        "clips": s.list_clips(study),
        "people": s.list_people(study),
        "rounds": s.list_rounds(study).reset_index(),
        "ratings": s.get_ratings(study),
        "consensus": s.get_consensus(study, "score"),
        "answers": s.get_answers(study),
        "comments": s.get_comments(study),
        "boxes": s.get_boxes(study)[1],
        "ranges": s.get_ranges(study),
        "gestures": s.get_gestures(study, "sim_08"),
        "tracks": s.get_tracks(study, "sim_08"),
        "features": s.get_features(study),
        "signal": pd.DataFrame(s.get_signal(study, "sim_08").values),
        "kinematics_scores": s.score_clips(study, model_id=1),
        "video_scores": s.score_clips(study, model_id=2),
    }.items():
        then, now = shown(name), pd.read_csv(io.StringIO(table.to_csv(index=False)))
        if name.endswith("scores"):  # sim_08 is unrated, and now needs a fit without its surgeon
            assert "needs fitting again" in now.at[8, "withheld"]
            then, now = then.drop(8), now.drop(8)
        assert len(then)
        pd.testing.assert_frame_equal(now[then.columns], then, obj=name, check_dtype=False)
    assert not check_study(study).problems


def test_its_work_goes_on(folder):
    study = s.Study(folder)
    assert worker.run_next(study) and find_playback(study, 2, range(10))  # the job that waited
    rater = get_person(study, "simulated rater 1")
    clip = get_queue(study, rater).clips[0]
    assert len(clip["answer"]["scores"]) == 2  # of the form that was half filled in
    scores, ratings = {item["key"]: 3 for item in clip["rubric"]["items"]}, s.get_ratings(study)
    save_answer(study, rater, clip["key"], Answer(scores), "new")
    assert len(s.get_ratings(study)) == len(ratings) + len(scores) + 1
    assert len(list(read_frames(study, list_folders(study).index[0], [0, 1]))) == 2
    signal = s.get_signal(study, "sim_08")
    (score,) = s.score_signal(replace(signal, values=signal.values * (1 + 1e-6)), study=study)
    assert score.score == pytest.approx(shown("kinematics_scores").at[8, "score"], abs=0.01)
    assert get_comparison(study, ["clip_application"])
    assert s.analyze_clips(study, ["sim_08"]).clips == 1
    assert "stapler" in set(s.get_tracks(study, "sim_08")["label"])  # a person's label


def test_a_backup_is_taken_before_migrating_and_restores(folder, tmp_path, monkeypatch):
    before = read_tables(folder / "study.db")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
        patch.setattr(store, "pack", lambda *_: Path("/dev/full").write_text("no room"))
        s.Study(folder)
    assert read_tables(folder / "study.db").keys() == before.keys()
    study = s.Study(folder)
    s.Study(folder)
    (backup,) = (folder / "backups").iterdir()
    assert backup.name == "before-m004_camera.zip" and backup.stat().st_mode & 0o077 == 0
    with zipfile.ZipFile(backup) as archive:
        kept = read_tables(archive.extract("study.db", tmp_path))
    assert kept.keys() == before.keys() and all(kept[n].equals(before[n]) for n in kept)
    ratings = s.get_ratings(study)
    for place in (tmp_path / "new", folder):
        with study.write() as db:
            db.execute("delete from ratings")
        restored = restore_study(backup, place, replace=True)
        assert s.get_ratings(restored.study).equals(ratings) and not restored.problems
