import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

import surgiskill
from making import dump, make_video, scene, write
from surgiskill import InputError, InputWarning, Study, import_path, list_clips
from surgiskill.study.clips import edit_clips, get_clip, remove_clip
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_truth
from test_video import broken_files


def counts(result):
    return result.recordings, result.clips, result.ratings


def test_importing_twice_adds_nothing(study, tmp_path, video):
    make_video(tmp_path / "deep" / "case.avi", codec="mpeg4")
    ratings = write(tmp_path / "r.csv", "clip,rater,score\nCASE.mp4,Ann,3\ncase,Bo,4")
    manifest = write(
        tmp_path / "m.csv", "file,task,surgeon,start_s,end_s,score\ncase.mp4,Clip it,S,1,2,5"
    )
    before = video.read_bytes()
    added = [counts(import_path(study, path)) for path in (tmp_path, ratings, manifest)]
    assert added == [(2, 2, 0), (0, 0, 2), (0, 1, 1)]
    held = dump(study)
    for path in (tmp_path, ratings, manifest, shutil.copy(video, tmp_path / "renamed.mp4")):
        assert counts(import_path(study, path)) == (0, 0, 0)
    assert dump(study) == held
    assert video.read_bytes() == before
    assert list_clips(study)["clip"].tolist() == ["case", "case_1-2", "deep_case"]
    clip = get_clip(study, "case_1-2")
    assert (clip.frames, clip.task) == (range(25, 50), "clip_it")
    assert get_truth(study, "score")["truth"].tolist() == [3.5, 5]


def test_a_broken_file_leaves_the_study_as_it_was(study, tmp_path, cli):
    held = dump(study)
    for name, cause in broken_files(tmp_path).items():
        status, _, errors = cli("import", tmp_path / name, "--study", study.folder)
        (line,) = errors.splitlines()
        assert status == 1 and name in line and cause in line
    assert dump(study) == held


def test_the_rest_of_a_batch_goes_on(study, tmp_path, video, cli):
    broken = broken_files(tmp_path)
    status, output, errors = cli("import", tmp_path, "--study", study.folder)
    assert (status, output) == (1, "Added 1 video, 1 clip and 0 ratings.\n")
    assert sorted(line.split(":")[0] for line in errors.splitlines()) == sorted(broken)
    result = import_path(study, write(tmp_path / "m.csv", "file,score\ngone.mp4,2\ncase.mp4,3"))
    assert (result.ratings, result.problems) == (1, ["gone.mp4: there is no such file."])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("case.mp4,b,9,12,3", "line 3: 9 to 12 s is outside the recording"),
        ("case.mp4,A,2,3,", "line 3: Another clip is already named"),
        ("case.mp4,b,2,3,44", "line 3: score 44 is outside its scale"),
        ("case.mp4,b,3,2,3", "line 3: end_s '2' is not after the start"),
    ],
)
def test_a_mistake_in_a_manifest_stores_none_of_it(study, tmp_path, video, row, message):
    held, text = dump(study), f"file,clip,start_s,end_s,score\ncase.mp4,a,0,1,3\n{row}"
    with pytest.raises(InputError, match=message):
        import_path(study, write(tmp_path / "m.csv", text))
    assert dump(study) == held


def test_a_stored_rating_changes_only_when_asked(study, tmp_path, video):
    import_path(study, video)
    import_path(study, write(tmp_path / "r.csv", "clip,rater,score\ncase,Ann,3"))
    changed = write(tmp_path / "r.csv", "clip,rater,score\ncase,ann,4")
    with pytest.raises(InputError, match="has 3 from Ann for case, not 4"):
        import_path(study, changed)
    import_path(study, changed, replace=True)
    assert get_truth(study, "score").values.tolist() == [[4, 1]]
    for text, message in [("other,Bo,3", "no clip 'other'"), ("case,Bo,3\ncase,Bo,2", "on line 2")]:
        with pytest.raises(InputError, match=message):
            import_path(study, write(tmp_path / "r.csv", f"clip,rater,score\n{text}"))


def test_scales(study, tmp_path, video):
    import_path(study, video)
    path = write(tmp_path / "r.csv", "clip,rater,score,grs\ncase,A,12,7\ncase,B,20,9\ncase,C,31,9")
    with pytest.warns(InputWarning, match="from 12 to 31"):
        import_path(study, path)
    import_path(study, write(path, "clip,rater,score\ncase,A,12"), scale=(7, 35))
    assert [(i.name, i.scale) for i in list_items(study)] == [("score", (7, 35)), ("grs", (6, 30))]


def test_a_moved_file_is_named_and_found_again(study, tmp_path, video):
    import_path(study, video)
    moved = video.rename(tmp_path / "moved.mp4")
    assert "case.mp4: has moved" in surgiskill.analyze_clips(study).problems[0]
    assert counts(import_path(study, moved)) == (0, 0, 0)
    assert surgiskill.analyze_clips(study).clips == 1


def test_a_changed_file_is_not_analysed_as_the_old_one(study, video):
    import_path(study, video)
    make_video(video, frames=30)
    assert surgiskill.analyze_clips(study).problems == [
        "case.mp4: has changed since it was imported."
    ]


def test_a_clip_is_analysed_on_its_own_frames_and_relabelled(study, tmp_path):
    import_path(study, make_video(tmp_path / "v.mp4", [scene(0.2 + i / 150)[0] for i in range(80)]))
    clip = surgiskill.cut_clip(study, 1, "part", 1.08, 2.08, surgeon="S")
    surgiskill.cut_clip(study, "v", "later", 2, 3)
    surgeons = surgiskill.list_clips(study).set_index("clip")["surgeon"]
    assert surgeons.dropna().to_dict() == {"part": "S", "later": "S"}
    assert surgiskill.analyze_clips(study, ["part"]).clips == 1
    assert surgiskill.analyze_clips(study, ["part"]).clips == 0
    tracks = surgiskill.get_tracks(study, "part")
    assert tracks["frame"].tolist() == [27, 32, 37, 42, 47]
    distance = surgiskill.get_features(study)["distance"].item()
    assert distance == pytest.approx(20 / 150, abs=0.025)

    for label, edit_id in [("Hook", "1"), ("scissors", "2"), ("Hook", "1")]:  # the last is a retry
        surgiskill.relabel_track(study, "part", 1, label, edit_id=edit_id)
    features = surgiskill.get_features(study)
    assert features[["label", "distance"]].values.tolist() == [["scissors", distance]]
    row = surgiskill.get_tracks(study, "part").iloc[0]
    assert (row["detected_label"], row["labelled_by"]) == ("clipper", "owner")
    with pytest.raises(InputError, match="relabelled tracks, so it stays"):
        remove_clip(study, clip)


def test_clips_can_be_edited_and_removed(study, video):
    import_path(study, video, surgeon="S")
    clip = get_clip(study, "case")
    edit_clips(study, {clip.id: {"surgeon": " ", "task": "Knot tying"}})
    row = list_clips(study).fillna("").iloc[0]
    assert (row["surgeon"], row["task"]) == ("", "knot_tying")
    surgiskill.analyze_clips(study)
    remove_clip(study, clip)
    assert list_clips(study).empty and video.exists()


def test_a_list_follows_the_study_and_not_its_readers(study, video):
    import_path(study, video, surgeon="A")
    clips = list_clips(study)
    clips.loc[1, "surgeon"] = "scribbled"
    assert list_clips(study).at[1, "surgeon"] == "A"
    for name in "BC":  # within one second, and as another process would
        edit_clips(Study(study.folder), {1: {"surgeon": name}})
        assert list_clips(study).at[1, "surgeon"] == name


def test_concurrent_writers_lose_nothing(study):
    def add(_):
        with study.write() as db:
            count = db.table("settings").count
            db.table("settings").insert({"name": f"n{count}", "value": ""})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(200)))
    assert len(study.rows("select * from settings where name like 'n%'")) == 200


def test_the_database_is_private_and_guards_its_keys(study):
    assert study.folder.stat().st_mode & 0o077 == 0
    assert study.row("pragma journal_mode") == {"journal_mode": "wal"}
    with pytest.raises(sqlite3.IntegrityError), study.write() as db:
        db.execute("insert into links values ('x', 99, '')")


def test_what_is_not_a_study_of_this_release_is_refused(study, tmp_path):
    with pytest.raises(InputError, match="not a study"):
        Study(tmp_path / "typo")
    with study.write() as db:
        db.table("_sqlite_migrations").insert({"migration_set": "surgiskill", "name": "m999"})
    with pytest.raises(InputError, match="newer surgiskill"):
        Study(study.folder)
    write(tmp_path / "study.db", "not a database" * 20)
    with pytest.raises(InputError, match="cannot be opened"):
        Study(tmp_path)
