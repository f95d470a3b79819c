import io
import json
import os
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import surgiskill
from browsing import press, serving, signed_in
from making import make_video, numbered, write, write_files, write_signal
from surgiskill import InputError, Study, import_path, invite
from surgiskill.rating.answers import IDENTIFIABLE, Answer
from surgiskill.simulate.signals import simulate_signal
from surgiskill.study import audit, copies, jobs
from surgiskill.study.people import find_person, get_person
from surgiskill.study.pictures import read_frames
from surgiskill.study.privacy.masks import read_mask
from surgiskill.study.rating.assignments import save_answer
from surgiskill.study.recordings import get_recording, save_upload
from surgiskill.study.remembering import last_change
from surgiskill.study.safekeeping import backups, snapshots
from surgiskill.study.safekeeping.backups import backup_study
from surgiskill.study.safekeeping.checking import check_study
from surgiskill.study.safekeeping.restoring import restore_study
from surgiskill.video.covers import make_mask

WORK = "select * from answers", "select * from ratings", "select * from clips"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for number, name in enumerate(["case", "long_part1", "long_part2", "upload", "later"]):
        make_video(folder / f"{name}.mp4", [numbered(10 * number + i) for i in range(10)])
    return folder


@pytest.fixture
def full(study, videos, tmp_path):
    """Sources outside, a recording in parts, an upload, a signal, stills, and a begun round."""
    (sources := tmp_path / "sources").mkdir()
    for name in ("case", "long_part1", "long_part2"):
        shutil.copy(videos / f"{name}.mp4", sources)
    import_path(study, sources)
    upload(study, videos / "upload.mp4")
    write_signal(tmp_path / "trial.csv", simulate_signal(3, np.random.default_rng(0), 3))
    import_path(study, write(tmp_path / "m.csv", "file,task,surgeon,hz\ntrial.csv,loops,S,30"))
    (sources / "stills").mkdir()
    for number in (1, 2):
        cv2.imwrite(str(sources / "stills" / f"op_{number}.png"), numbered(number))
    import_path(study, sources / "stills")
    invite(study, "A")
    surgiskill.create_round(study, "One", ["A"], repeat_share=0)
    answer(study, 0, 4)
    return study


def upload(study, video):
    import_path(study, path := save_upload(study, video.name, io.BytesIO(video.read_bytes())))
    return path


def answer(study, position, score, edit_id=None):
    key = study.row("select key from assignments where position = ?", [position])["key"]
    edit_id = edit_id or f"{position} {score}"
    save_answer(study, get_person(study, "A"), key, Answer({"score": score}), edit_id)


def work(study):
    return [study.rows(sql) for sql in WORK]


def token(link):
    return link.split("=")[1]


def test_a_backup_restores_whole_and_private_without_links_or_copies(full, tmp_path, cli):
    link = invite(full, "A")
    copies.make_playback(full, 1, range(10), masked=False)
    write(full.folder / "uploads" / ".0123.part", "half")
    status, out, _ = cli("backup", "--study", full.folder, "--out", tmp_path / "safe")
    (path,) = (tmp_path / "safe").iterdir()
    assert status == 0 and "2 files" in out and "not hold the 5 source files" in out
    assert path.stat().st_mode & 0o077 == 0
    before = work(full)
    shutil.rmtree(full.folder)
    status, out, _ = cli("restore", path, "--study", tmp_path / "new")
    assert status == 0 and "No link works" in out and "1 unfinished job" in out
    new = Study(tmp_path / "new")
    assert work(new) == before and not find_person(new, token(link))
    assert {path.name for path in new.folder.iterdir()} == {"study.db", "signals", "uploads"}
    assert new.folder.stat().st_mode & 0o077 == 0
    assert new.row("pragma journal_mode") == {"journal_mode": "wal"}
    assert len(surgiskill.get_signal(new, "trial").values) == 90
    assert cli("check", "--study", new.folder)[0] == 0
    kept = restore_study(path, tmp_path / "with links", links=True)
    assert find_person(kept.study, token(link)) and "even if revoked since, for: A." in str(kept)


def test_peoples_own_files_in_the_studys_folder_are_never_removed(study, videos, tmp_path):
    (source := study.folder / "exports" / "case.mp4").parent.mkdir()
    import_path(study, shutil.copy(videos / "case.mp4", source))
    path = backup_study(study, tmp_path / "one.zip").path
    later = ["playback/notes.mp4", "signals/new.csv", "uploads/a/b.mp4"]
    write_files(study.folder, dict.fromkeys(later, "theirs"))
    assert not restore_study(path, study.folder, replace=True).problems
    assert not check_study(study).removed
    assert source.is_file() and all((study.folder / name).is_file() for name in later)
    assert not restore_study(path, tmp_path / "new").problems


def test_an_export_from_after_a_backup_never_lands_on_another_video(study, videos, tmp_path):
    path = backup_study(study, tmp_path / "one.zip").path
    import_path(study, videos / "case.mp4")
    with study.write() as db:
        db.execute("update recordings set created = '2020-01-01T00:00:00Z'")
    boxes = "source,frame,label,x1,y1,x2,y2\ncase,0,hook,1,2,30,40"
    import_path(study, write(tmp_path / "boxes.csv", boxes))
    surgiskill.export_annotations(study, tmp_path / "out.csv", "csv")
    import_path(new := restore_study(path, tmp_path / "new").study, videos / "later.mp4")
    with pytest.raises(InputError, match="no video, clip or still"):
        import_path(new, tmp_path / "out.csv")


def test_going_back_shows_raters_nothing_that_was_hidden_since(full, tmp_path):
    path, rater = backup_study(full, tmp_path / "one.zip").path, get_person(full, "A")
    surgiskill.confirm_mask(full, 1, make_mask([(0, 5, 1, 2, 30, 40, "")]))
    key = full.row("select key from assignments where position = 1")["key"]
    save_answer(full, rater, key, Answer(flags=[IDENTIFIABLE]), "flagged")
    for _ in range(2):
        stamp = last_change(full)
        assert not restore_study(path, full.folder, replace=True).problems
        assert last_change(full) != stamp  # or a server would go on showing the later scores
        assert read_mask(full, 1)["x2"].tolist() == [30]
        assert full.rows("select flag from flags") == [{"flag": IDENTIFIABLE}]


def test_nothing_is_written_over(full, tmp_path):
    path = backup_study(full, tmp_path / "one.zip").path
    other, before = Study(tmp_path / "other", create=True), path.read_bytes()
    for cause, call in {
        "never written over": lambda: backup_study(full, path),
        "inside the study": lambda: backup_study(full, full.folder / "uploads"),
        "is a file": lambda: backup_study(full, tmp_path / "m.csv"),
        "is a study already": lambda: restore_study(path, full.folder),
        "not empty": lambda: restore_study(path, tmp_path / "sources", replace=True),
        "another study": lambda: restore_study(path, other.folder, replace=True),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    assert path.read_bytes() == before and surgiskill.list_clips(other).empty


def test_a_backup_among_writes_is_of_one_moment(full, tmp_path):
    stop, saved = threading.Event(), []

    def keep_answering():
        while not stop.is_set():
            answer(full, 1, 1 + len(saved) % 5, f"edit {len(saved)}")
            saved.append(None)

    answer(full, 1, 3)
    (writer := threading.Thread(target=keep_answering)).start()
    try:
        made = [(len(saved), backup_study(full, tmp_path / f"{i}.zip").path) for i in range(3)]
    finally:
        stop.set()
        writer.join()
    assert made[-1][0] > made[0][0]
    for acknowledged, path in made:
        log, ratings, _ = work(restore_study(path, path.with_suffix("")).study)
        assert len(log) >= 2 + acknowledged
        assert json.loads(log[-1]["answer"])["scores"]["score"] == ratings[-1]["score"]


def test_a_file_deleted_during_a_backup_starts_it_again(full, tmp_path, monkeypatch):
    (signal,), list_wanted = full.folder.glob("signals/*"), backups.list_wanted

    def delete_first(*arguments):
        with full.write() as db:
            db.execute("delete from signals")
        signal.unlink(missing_ok=True)
        return list_wanted(*arguments)

    monkeypatch.setattr(backups, "list_wanted", delete_first)
    made = backup_study(full, tmp_path / "one.zip")
    assert not made.problems and not restore_study(made.path, tmp_path / "new").problems
    next(full.folder.glob("uploads/*/*")).unlink()
    (problem,) = backup_study(full, tmp_path / "two.zip").problems
    assert "upload.mp4: is missing" in problem


def test_a_served_study_is_backed_up_and_taken_back(full, videos, tmp_path, page):
    for job in jobs.open_jobs(full):
        jobs.cancel(full, job.id)
    with serving(full) as (_, _, owner), signed_in(invite(full, "A")) as rater:
        revoked = invite(full, "B", "researcher")
        page.goto(owner)
        page.get_by_text("Backup and check").click()
        page.get_by_role("textbox", name="Folder for backups").fill(str(tmp_path / "safe"))
        press(page, "Back up now")
        page.get_by_text("back up those as well").wait_for(timeout=60_000)
        press(page, "Check the study")
        page.get_by_text("all is well").wait_for(timeout=60_000)
        (path,), then = (tmp_path / "safe").iterdir(), work(full)

        answer(full, 1, 2)
        later_file, newcomer = upload(full, videos / "later.mp4"), invite(full, "C")
        surgiskill.revoke(full, "B")
        audit.record(full, audit.DELETE, "recording")
        now, log = work(full), full.rows("select * from audit")
        restored = restore_study(path, full.folder, replace=True)
        assert work(full) == then and not later_file.exists() and not restored.problems
        assert not find_person(full, token(revoked)) and find_person(full, token(newcomer))
        assert full.rows("select * from audit")[: len(log)] == log
        assert "undid 1 deletion" in str(restored)
        key = rater.get("/api/rate").json()["clips"][0]["key"]
        edit = {"id": "after", "key": key, "answer": {"scores": {"score": 5}}}
        assert rater.post("/api/rate", json=[edit]).json() == [{}]
    assert surgiskill.get_ratings(full)["score"].tolist() == [4, 5]
    (kept,) = (full.folder / "backups").iterdir()
    with pytest.raises(InputError, match="only copy of the work"):
        surgiskill.plan_deletion(full, person="C")
    assert not restore_study(kept, full.folder, replace=True).problems
    assert work(full) == now and later_file.exists()


def rewrite(path, out, *, add=None, drop=(), sql=""):
    """A backup with sound checksums, and other contents."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name not in drop}
    if sql:
        (database := out.with_suffix(".db")).write_bytes(files["study.db"])
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(sql)
        files["study.db"] = database.read_bytes()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in (files | (add or {})).items():
            archive.writestr(name, content)
    return out


def test_false_backups_are_refused_and_leave_nothing(full, tmp_path):
    path, new = backup_study(full, tmp_path / "good.zip").path, tmp_path / "place" / "new"
    signal = f"signals/{next(full.folder.glob('signals/*')).name}"
    for cause, changes in [
        ("which no backup does", {"add": {"../escaped": "x"}}),
        ("which no backup does", {"add": {str(tmp_path / "place" / "escaped"): "x"}}),
        ("which no backup does", {"add": {"study.db-wal": "x"}}),
        ("damaged", {"drop": [signal]}),
        ("damaged", {"add": {"backup.json": "[" * 9000}}),
        ("not a backup", {"drop": ["backup.json"]}),
        ("newer", {"add": {"backup.json": '{"format": 2, "made": ""}'}}),
        ("newer", {"sql": "update _sqlite_migrations set name = 'm999' where rowid = 1"}),
        ("cannot be opened", {"add": {"study.db": "text" * 2000}}),
        ("cannot be opened", {"add": {"study.db": ""}}),
        ("lacks ratings", {"sql": "drop table ratings; create view ratings as select 1"}),
        ("leads out", {"sql": "update signals set digest = '../../other'"}),
        ("leads out", {"sql": "update recordings set path = 'uploads/../x' where id = 1"}),
    ]:
        with pytest.raises(InputError, match=f"bad.zip.*{cause}"):
            restore_study(rewrite(path, tmp_path / "bad.zip", **changes), new)
        assert not list(new.parent.iterdir())
    trap = "create trigger trap after delete on jobs begin delete from ratings; end"
    restored = restore_study(rewrite(path, tmp_path / "trap.zip", sql=trap), new).study
    assert work(restored) == work(full)


def test_a_cut_or_flipped_backup_is_refused_or_the_same(full, tmp_path):
    good = backup_study(full, tmp_path / "good.zip").path.read_bytes()
    places = st.integers(0, len(good) - 1) | st.integers(len(good) - 500, len(good) - 1)

    def read(folder):
        return sorted(path.read_bytes() for path in folder.rglob("*") if path.is_file())

    def unpack(content):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        out.mkdir()
        (tmp_path / "bad.zip").write_bytes(content)
        snapshots.unpack(tmp_path / "bad.zip", out)
        return read(out)

    expected = unpack(good)

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(places, st.integers(1, 255))
    def run(place, bits):
        with pytest.raises(InputError):
            unpack(good[:place])
        try:
            found = unpack(good[:place] + bytes([good[place] ^ bits]) + good[place + 1 :])
        except InputError:
            return
        assert found == expected

    run()


def test_moved_and_renamed_sources_are_relinked_by_content(full, tmp_path, cli):
    (moved := tmp_path / "elsewhere" / "deep").parent.mkdir()
    (tmp_path / "sources").rename(moved)
    (moved / "case.mp4").rename(moved / "renamed.bin")
    (moved / "stills" / "op_2.png").rename(moved / "other.png")
    decoy = bytearray((moved / "renamed.bin").read_bytes())
    decoy[-1] ^= 1
    (moved / "case.mp4").write_bytes(decoy)
    status, _, errors = cli("check", "--study", full.folder)
    assert status == 1 and errors.count("has moved or gone") == 5
    status, out, _ = cli("check", "--study", full.folder, "--search", moved.parent)
    assert status == 0 and "Relinked 5 files" in out
    assert get_recording(full, 1).video.path == moved / "renamed.bin"
    get_recording(full, 2).check_file()
    stills = full.row("select id, path from recordings where name = 'stills'")
    assert len(list(read_frames(full, stills["id"], [0, 1]))) == 2
    assert stills["path"] == str(moved / "stills")


def test_check_names_each_damaged_file_and_clears_what_is_made_again(full, tmp_path):
    copies.make_playback(full, 1, range(10), masked=False)
    (copy,), (signal,) = full.folder.glob("playback/*"), full.folder.glob("signals/*")
    assert str(check_study(full)) == "Checked the database and 8 files: all is well."
    copy.write_bytes(copy.read_bytes()[:-20])
    for path in (signal, tmp_path / "sources" / "case.mp4"):
        status, content = path.stat(), bytearray(path.read_bytes())
        content[-1] ^= 1
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    old, fresh = (write(full.folder / "signals" / f".{name}.part", "half") for name in "ab")
    os.utime(old, (0, 0))
    assert len(check_study(full, quick=True).problems) == 1
    problems = check_study(full).problems
    assert sorted(line.split(":")[0].split("/")[-1] for line in problems) == sorted(
        ["case.mp4", signal.name]
    )
    assert fresh.exists() and not old.exists() and not copy.exists()


def test_a_damaged_database_is_found_and_never_backed_up(full, tmp_path, cli):
    path = backup_study(full, tmp_path / "good.zip").path
    with full.read() as db:
        db.execute("pragma foreign_keys = off")
        db.execute("delete from items")
    assert "ratings has 1 row" in check_study(full).problems[0]
    page = full.row("select rootpage from sqlite_schema where name = 'ratings'")["rootpage"]
    with (full.folder / "study.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    for command, advice in [
        (["check"], "Restore a backup"),
        (["backup", "--out", tmp_path / "safe"], "damaged"),
        (["restore", path, "--replace"], "into a new folder"),
    ]:
        status, _, errors = cli(*command, "--study", full.folder)
        assert status == 1 and advice in errors and errors.count("\n") == 1
    assert not list((tmp_path / "safe").iterdir())
