"""Pseudonyms, deleting for good, the audit log, and who can read a study's folder."""

import datetime
import io
import json
import os
import re
import shutil
import sqlite3
import stat
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

import surgiskill
from browsing import download, go, press, serving, signed_in
from making import dump, make_video, numbered, write, write_files, write_signal
from surgiskill import InputError, InputWarning, Signal, export_annotations, import_path
from surgiskill.rating.answers import IDENTIFIABLE, Answer
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.study import audit, jobs
from surgiskill.study.annotation.edits import apply_edit
from surgiskill.study.annotation.layers import person_layer, source_layer
from surgiskill.study.annotation.sheets import find_sheet, open_sheet, own_sheets
from surgiskill.study.clips import edit_clips, get_clip, remove_clip
from surgiskill.study.copies import make_playback
from surgiskill.study.detection.detectors import EXAMPLES, get_run, model_path
from surgiskill.study.exchange.exporting import FORMATS, export_path
from surgiskill.study.exchange.tables import TABLES
from surgiskill.study.people import add_person, find_person, get_person
from surgiskill.study.privacy.audit_log import get_audit_log
from surgiskill.study.privacy.deleting import delete, plan_deletion
from surgiskill.study.privacy.deleting.rows import follow
from surgiskill.study.privacy.pseudonyms import Pseudonyms, get_key
from surgiskill.study.rating.assignments import find_range, save_answer
from surgiskill.study.recordings import save_upload
from surgiskill.study.trainees.releases import get_release

# Every name in the study below has one of these words.
PATIENT, OTHER, STILL, RATER, SECOND, SURGEON = WORDS = (
    *("quixote", "yorick", "ophelia", "zwingli", "xanthippe", "vesalius"),
)
BOXES = "source,frame,label,x1,y1,x2,y2\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two patients' videos, one of them uploaded, with a bit of everything that names someone."""
    home = tmp_path_factory.mktemp("built")
    study = surgiskill.Study(home / "study", create=True)
    video = make_video(home / "made.mp4", frames=10)
    upload = save_upload(study, f"{PATIENT}.mp4", io.BytesIO(video.read_bytes()))
    make_video(home / f"{OTHER}.mp4", frames=12)
    write_signal(
        home / "s.csv",
        Signal(pd.DataFrame([[i, 1.0] for i in range(10)]).to_numpy(), ["a", "b"], 25),
    )
    manifest = f"""file,clip,surgeon,operation,date,signals,hz,offset_s
        {upload},{PATIENT}_clip,Dr {SURGEON.title()},{PATIENT} op,2031-05-06,s.csv,25,0
        {OTHER}.mp4,{OTHER}_clip,,{OTHER} op,2031-05-16,,,"""
    import_path(study, write(home / "manifest.csv", re.sub("\n +", "\n", manifest)))
    picture, exif = Image.fromarray(numbered(3)), Image.Exif()
    exif[0x010E] = f"Patient {STILL}"
    picture.save(content := io.BytesIO(), "JPEG", exif=exif)
    with zipfile.ZipFile(home / f"{STILL}.zip", "w") as archive:
        archive.writestr(f"{STILL}_1.jpg", content.getvalue())
    import_path(study, home / f"{STILL}.zip")
    for name in (PATIENT, OTHER, f"{STILL}_1"):
        import_path(study, write(home / f"{name} boxes.csv", f"{BOXES}{name},0,hook,1,2,30,40"))
    ranges = f"source,kind,label,start_s,end_s\n{PATIENT},gesture,G1,0,0.2"
    import_path(study, write(home / f"{PATIENT} ranges.csv", ranges))

    raters = [add_person(study, f"Ann {RATER.title()}", "researcher"), add_person(study, SECOND)]
    surgiskill.create_round(study, f"Pilot of {SECOND}", [p.name for p in raters], repeat_share=0)
    for person in raters:
        for row in study.rows("select key from assignments where person_id = ?", [person.id]):
            text = f"By {person.name}: ask {SURGEON.title()}."
            answer = Answer({"score": 2 + person.id % 2}, [], [{"time_s": 0.1, "text": text}])
            save_answer(study, person, row["key"], answer, row["key"])
    surgiskill.release_ratings(study, person=raters[0])
    with study.write() as db:
        layers = person_layer(db, raters[0]), source_layer(db, f"{OTHER} boxes.csv")
    for frame, layer_id in enumerate(layers, 2):
        box = {"frame": frame, "label": 1, "track": None, "box": [5, 5, 9, 9]}
        after = box | {"occluded": False, "origin": "drawn"}
        change = {"type": "box", "key": str(frame), "before": None, "after": after}
        sheet = find_sheet(study, raters[0], open_sheet(study, layer_id, 2, range(12)))
        apply_edit(study, sheet, raters[0], [change], str(frame))
    for clip in (get_clip(study, 1), get_clip(study, 2)):
        make_playback(study, clip.recording_id, clip.frames)
    with study.write() as db:
        db.execute("delete from jobs")
    export_annotations(study, export_path(study, "coco"), "coco", names=True)
    return study


@pytest.fixture
def named(built, tmp_path):
    return surgiskill.Study(shutil.copytree(built.folder, tmp_path / "study"))


def words_in(folder, words=WORDS):
    """Which of the words are in the names or bytes of a folder's files, or of those in its zips."""
    contents = []
    for path in [folder, *folder.rglob("*")]:
        contents.append(str(path.relative_to(folder)).encode())
        if path.is_file():
            contents.append(path.read_bytes())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
    return {word for word in words if any(word.encode() in each.lower() for each in contents)}


def entries(study, *columns, **only):
    return get_audit_log(study, **only)[list(columns)].fillna("").to_numpy().tolist()


@pytest.mark.filterwarnings("ignore:.*someone is working on")
@pytest.mark.parametrize("format", FORMATS)
def test_annotations_leave_with_no_name_and_come_back_to_their_places(named, tmp_path, format):
    def held():
        boxes, ranges = surgiskill.get_boxes(named)[1], surgiskill.get_ranges(named)
        return [t.iloc[:, :5].to_numpy().tolist() for t in (boxes.drop(columns="track_id"), ranges)]

    before = held()
    export_annotations(named, out := tmp_path / "out.zip", format)
    assert not words_in(out)
    added = import_path(named, out)
    assert (added.stills, held()) == (0, before) and added.frames + added.ranges
    makers = named.table("select made_by from drawn_boxes union select made_by from ranges")
    assert not makers["made_by"].str.match("person_|file_").any()


def test_real_names_are_given_on_request_but_a_stills_metadata_never(named, tmp_path):
    export_annotations(named, out := tmp_path / "out", "coco", names=True)
    assert words_in(out) == {PATIENT, OTHER, STILL, RATER}
    assert not words_in(next(out.rglob(f"{STILL}*.jpg")))
    assert words_in(next(named.folder.rglob("*.jpg"))) == {STILL}


def test_tables_leave_with_stable_pseudonyms_that_the_key_explains(named, tmp_path, cli):
    study, out = ("--study", named.folder), tmp_path / "out"
    for table in TABLES:
        for suffix in ("csv", "xlsx"):
            assert (
                cli("export", *study, "--table", table, "--out", out / f"{table}.{suffix}")[0] == 0
            )
    assert cli("cohort", *study, "--out", out / "cohort.csv")[0] == 0
    assert not words_in(out, [*WORDS, "2031"])
    for name in ("ratings.csv", "ratings-wide.xlsx"):
        assert import_path(named, out / name).ratings == 0

    assert cli("key", *study, "--out", tmp_path / "key.csv")[0] == 0
    assert stat.S_IMODE((tmp_path / "key.csv").stat().st_mode) == 0o600
    key = pd.read_csv(tmp_path / "key.csv").set_index("pseudonym")["name"]
    cli("export", *study, "--names", "--out", tmp_path / "real.csv")
    assert pd.read_csv(out / "ratings.csv").replace(key).equals(pd.read_csv(tmp_path / "real.csv"))
    day = pd.Timedelta(days=pd.read_csv(out / "cohort.csv")["day"].item())
    assert pd.Timestamp(key["day 0"]) + day == pd.Timestamp("2031-05-06")
    comments = pd.read_csv(out / "comments.csv")
    assert comments["text"].equals("By " + comments["rater"] + ": ask [name].")

    add_person(named, "Aaron")
    delete(named, plan_deletion(named, recordings=[PATIENT]))
    now = get_key(named).set_index("pseudonym")["name"]
    assert now.index.difference(key.index).map(now).tolist() == ["Aaron"]
    other = surgiskill.Study(tmp_path / "other", create=True)
    assert Pseudonyms(other).of("person", SECOND) not in key


@given(st.lists(st.sampled_from([SECOND.upper(), f"{PATIENT}_clip", f"ann  {RATER}", "tidy", "é"])))
def test_free_text_loses_the_names_that_the_study_knows_and_nothing_else(built, parts):
    hidden = Pseudonyms(built).hide(pd.DataFrame({"text": [", ".join(parts)]}))["text"].item()
    expected = [part if part in ("tidy", "é") else "NAME" for part in parts]
    assert re.sub(r"(person|clip)_\w{10}", "NAME", hidden) == ", ".join(expected)


def test_every_table_goes_with_a_recording_or_a_person_or_is_known_to_hold_neither(study):
    """A new table fails this until it has a foreign key, or deleting has been taught about it."""
    cleared = "signal_features comparisons jobs detectors models model_folds rounds batches"
    general = "settings labels items rubrics tasks audit sqlite_sequence _sqlite_migrations"
    with study.read() as db:
        reached = follow(db, {"recordings": "1", "people": "1"})
        assert set(db.table_names()) - set(reached) == {*cleared.split(), *general.split()}
        for table in (each for each in db.tables if each.name != "audit"):
            ids = {"recording_id", "clip_id", "person_id", "analysis_id"} & set(table.columns_dict)
            keys = db.execute('select "from" from pragma_foreign_key_list(?)', [table.name])
            assert ids <= {name for (name,) in keys}, table.name


def test_a_deleted_recording_leaves_no_byte_of_its_names(named, built):
    # What an older release left behind: a name in a free page, and one in the open log.
    with closing(sqlite3.connect(named.folder / "study.db", isolation_level=None)) as server:
        server.execute("pragma secure_delete = off")
        server.execute("insert into settings values ('old', ?)", [PATIENT * 20_000])
        server.execute("delete from settings where name = 'old'")
        jobs.submit(named, "analyze", f"Analysing {PATIENT}_clip", clips=[1])
        jobs.submit(named, "analyze", "Analysing both", clips=[1, 2])
        jobs.cancel(named, jobs.submit(named, "import", "Importing", paths=[f"{PATIENT}.mp4"]))
        leftovers = ["backups/before-m099.zip", "playback/.a.part", ".b.part/study.db"]
        leftovers += [f"uploads/{16 * 'a'}/crashed.mp4", f"uploads/{16 * 'b'}/waiting.mp4"]
        write_files(named.folder, dict.fromkeys(leftovers[:-1], PATIENT) | {leftovers[-1]: ""})
        for name in leftovers[-2:]:
            os.utime(named.folder / name, (0, 0))
        jobs.submit(named, "import", "Importing", paths=leftovers[-1:])
        copies = {row["id"] for row in named.rows("select id from copies where recording_id = 2")}

        before, plan = dump(named), plan_deletion(named, recordings=[f"{PATIENT}_CLIP", STILL])
        assert dump(named) == before and "1 clip, 1 still, 2 ratings, 2 assignments" in str(plan)
        delete(named, plan)
        assert words_in(named.folder) == {OTHER, RATER, SECOND, SURGEON}  # the last, in comments
    left = {path.stem for path in named.folder.glob("*/**/*.*")}
    assert left == copies | {"waiting"} and named.rows("pragma foreign_key_check") == []
    assert {job.title for job in jobs.open_jobs(named)} == {"Analysing both", "Importing"}
    assert len(surgiskill.get_ratings(named)) == 2 and len(surgiskill.get_boxes(named)[1]) == 3
    assert sorted(entries(named, "recording", action="delete")) == [
        ["deleted recording 1"],
        ["deleted recording 3"],
    ]

    plan = plan_deletion(named, recordings=[OTHER])
    assert delete(named, plan).sources == [source := built.folder.parent / f"{OTHER}.mp4"]
    assert source.is_file() and words_in(named.folder) == {RATER, SECOND}
    with named.read() as db:
        assert not [name for name in follow(db, {"recordings": "1"}) if db.table(name).count]


def test_a_source_file_inside_the_studys_folder_stays(tmp_path):
    sources = [
        make_video(tmp_path / name / "a" / "b.mp4", frames=2 + i)
        for i, name in enumerate(["uploads", "exports"])
    ]
    import_path(study := surgiskill.Study(tmp_path, create=True), sources)
    assert delete(study, plan_deletion(study, recordings=[1, 2])).sources == sorted(sources)
    assert all(path.is_file() for path in sources)


def test_a_deleted_rater_takes_their_work_along_and_nobody_elses(named):
    link = surgiskill.invite(named, name := f"ann {RATER}")
    person, kept = (
        get_person(named, name),
        surgiskill.get_ratings(named).query(f"rater == '{SECOND}'"),
    )
    assert delete(named, plan_deletion(named, person=name.upper())).released == {1, 2}
    assert not words_in(named.folder, [RATER]) and get_release(named, 1) is None
    assert surgiskill.get_ratings(named).equals(kept.reset_index(drop=True))
    boxes = surgiskill.get_boxes(named, [2])[1]
    assert boxes[["frame", "made_by"]].to_numpy().tolist()[1:] == [
        [3, f"deleted person {person.id}"]
    ]
    assert find_person(named, link.split("=")[1]) is None
    assert add_person(named, f"deleted person {person.id}").id != person.id
    assert SECOND in surgiskill.list_people(named)["name"].tolist()
    for name, message in [("owner", "cannot be deleted"), (RATER, "no person, rater or surgeon")]:
        with pytest.raises(InputError, match=message):
            plan_deletion(named, person=name)


def test_a_clip_stays_held_back_when_the_rater_who_flagged_it_is_deleted(named):
    sql = "select key from assignments where person_id = ? and clip_id = 1"
    first, second = get_person(named, f"Ann {RATER}"), get_person(named, SECOND)
    answer = Answer({"score": 1}, [IDENTIFIABLE], [{"time_s": 0, "text": "unrepeatable"}])
    save_answer(named, second, named.rows(sql, [second.id])[0]["key"], answer, "flagged")
    assert "name them, which stay: 1 round." in str(
        delete(named, plan_deletion(named, person=SECOND))
    )
    assert find_range(named, first, named.rows(sql, [first.id])[0]["key"]) is None
    assert not words_in(named.folder, ["unrepeatable", f"by {SECOND}"])
    assert surgiskill.get_progress(named)["assigned"].tolist() == [1, 2]


def test_a_flag_holds_back_every_clip_that_shares_a_frame_with_its_own(named, tmp_path):
    surgiskill.cut_clip(named, 2, "early", 0, 0.2)
    surgiskill.cut_clip(named, 2, "late", 0.2, 0.4)
    surgiskill.create_round(named, "Cuts", [SECOND], clips=["early", "late"], repeat_share=0)
    person, sql = get_person(named, SECOND), "select key from assignments where clip_id = ?"
    whole, early, late = (
        named.row(f"{sql} and person_id = ?", [i, person.id])["key"] for i in (2, 3, 4)
    )
    surgiskill.create_batch(named, "Boxes", [SECOND], clips=[2, "late"])
    save_answer(named, person, early, Answer({"score": 1}, [IDENTIFIABLE]), "flagged")
    assert [sheet.frames for sheet in own_sheets(named, person)] == [range(5, 10)]
    assert find_range(named, person, whole) is None and find_range(named, person, late)
    with pytest.raises(InputError, match="identifiable"):
        surgiskill.release_example(named, f"{OTHER}_clip")
    with pytest.warns(InputWarning, match="3 pictures from clips that are flagged"):
        export_annotations(named, tmp_path / "out", "coco")


def test_a_deleted_surgeon_takes_their_operations_but_not_a_colleagues_clip(cases):
    edit_clips(cases, {4: {"surgeon": "Surgeon B"}})
    delete(cases, plan_deletion(cases, person="surgeon c", keep_operations=True))
    plan = delete(cases, plan_deletion(cases, person="Surgeon A"))
    assert list(plan.recordings.values()) == ["patient_0.mp4"]
    clips = surgiskill.list_clips(cases)
    assert sorted(clips.index) == list(range(4, 13)) and clips["surgeon"].nunique() == 2
    assert not words_in(cases.folder, ["surgeon a", "surgeon c", "secret_2", "patient_0"])


def test_the_models_that_were_fitted_on_it_are_named_and_can_go_too(trials, cli):
    surgiskill.fit_model(trials, model="duration", scheme="louo")
    command = "delete", "recording", "t3", "--study", trials.folder
    status, output, errors = cli(*command)
    assert status == 1 and "Nothing was deleted" in errors and "t3.csv" in output
    assert "which stay: skill model 1 (duration, for loops" in output
    assert cli(*command, "--yes")[0] == 0 and len(surgiskill.score_clips(trials)) == 23
    assert len(list((trials.folder / "signals").iterdir())) == 23
    with trials.write() as db:  # as when its only rater is deleted
        db.execute("delete from ratings where clip_id = 1")
    with pytest.raises(InputError, match="fitted model"):
        remove_clip(trials, get_clip(trials, 1))
    assert cli("delete", "person", "S5", "--study", trials.folder, "--with-models", "--yes")[0] == 0
    assert not trials.rows("select 1 from models union select 1 from model_folds")
    assert cli("delete", "traces", "--study", trials.folder)[0] == 0


def test_a_detector_loses_the_boxes_names_and_pictures_of_a_deleted_recording(named):
    number = surgiskill.add_detector(named, STARTER_DETECTOR)
    frames = {"recording_id": [1, 2], "frame": [0, 0], "operation": [PATIENT, OTHER]}
    mistake = {"recording_id": 1, "frame": 0, "mistake": "missed"}
    run = {
        "sides": {PATIENT: "test", OTHER: "training"},
        "report": {"seen": [PATIENT], "mistakes": [mistake]},
    }
    with named.write() as db:
        db.table("detectors").update(number, run)
    files = {EXAMPLES: json.dumps([frames, frames]), "mistake-0.jpg": PATIENT}
    folder = write_files(model_path(named, number).parent, files)
    surgiskill.use_detector(named, number)
    assert "which stay: detector 1." in str(delete(named, plan_deletion(named, recordings=[1])))
    assert not words_in(named.folder, [PATIENT]) and get_run(named, number)["sides"] == {
        OTHER: "training"
    }
    assert json.loads((folder / EXAMPLES).read_text())[1]["recording_id"] == [2]
    delete(named, plan_deletion(named, recordings=[2], with_models=True))
    assert not folder.exists() and surgiskill.list_detectors(named)["in_use"].tolist() == [True]


def test_nothing_goes_while_a_job_runs_or_once_the_plan_is_out_of_date(named, tmp_path):
    plan = plan_deletion(named, recordings=[PATIENT])
    jobs.submit(named, "export", "Exporting", format="coco")
    jobs.claim(named, ["export"])
    with FileLock(named.folder / ".worker.lock"), pytest.raises(InputError, match="job is running"):
        delete(named, plan)
    import_path(named, write(tmp_path / "r.csv", f"clip,rater,score\n{PATIENT}_clip,Late,3"))
    before = dump(named)
    with pytest.raises(InputError, match="than was shown"):
        delete(named, plan)
    assert dump(named) == before and all(p.exists() for paths in plan.files.values() for p in paths)


def test_any_change_is_logged_with_its_transaction_and_no_name(named, tmp_path, cli):
    assert ["ratings", f"{PATIENT}_clip"] in entries(named, "what", "clip", action="change")
    assert not any(word in str(named.rows("select * from audit")).lower() for word in WORDS)
    before = get_audit_log(named)
    with pytest.raises(ZeroDivisionError), named.write() as db:
        db.execute("delete from links")
        db.execute("insert into tasks values ('a', ?)", ["[]"]).rowcount / 0
    with named.write() as db:
        db.execute("delete from tasks")
    assert get_audit_log(named).equals(before)
    with named.keeping_open():  # where a connection has its statements ready from the last time
        for value in "ab":
            named.set_setting("new", value)
    cli("export", "--study", named.folder, "--names", "--out", tmp_path / "r.csv")
    assert entries(named, "action", "what", limit=3) == [
        ["export", "ratings, with real names"],
        *[["change", "settings"]] * 2,
    ]
    today = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d}"
    shown = cli("audit", "--study", named.folder, "--action", "export", "--since", today)[1]
    assert re.search(r"command +export +ratings, with real names", shown)
    assert "no such entry" in cli("audit", "--study", named.folder, "--since", "2999-01-01")[1]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_a_folder_that_was_open_to_others_is_closed(tmp_path):
    (folder := write_files(tmp_path / "old", {"playback/a.txt": ""})).chmod(0o755)
    with pytest.warns(InputWarning, match="other accounts cannot read"):
        surgiskill.Study(folder, create=True)
    for path in (paths := [folder, folder / "playback", folder / "study.db"]):
        path.chmod(path.stat().st_mode | 0o055)
    surgiskill.Study(folder)
    assert not any(path.stat().st_mode & 0o077 for path in paths)
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o1777)
    with pytest.raises(InputError, match="shared by all accounts"):
        surgiskill.Study(shared, create=True)
    assert stat.S_IMODE(shared.stat().st_mode) == 0o1777 and not any(shared.iterdir())


def test_the_app_logs_who_it_was_and_its_page_downloads_and_deletes(named, page):
    key = named.rows("select key from assignments where person_id = 2 and clip_id = 1")[0]["key"]
    with serving(named) as (_, _, link):
        with signed_in(surgiskill.invite(named, SECOND)) as rater:
            for start in range(0, 500, 100):
                part = rater.get(f"/api/rate/{key}/video", headers={"range": f"bytes={start}-"})
                assert part.status_code == 206
            edit = {"id": "x", "key": key, "answer": {"scores": {"score": 5}}}
            assert rater.post("/api/rate", json=[edit]).json() == [{}]
        assert entries(named, "person", "action", "what", "recording", person=SECOND, limit=3) == [
            [SECOND, "change", "ratings", f"{PATIENT}.mp4"],
            [SECOND, "view", "video to rate", f"{PATIENT}.mp4"],
            [SECOND, "sign-in", "signed in", ""],
        ]

        page.goto(link)
        assert not words_in(download(page, "clips.csv"))
        go(page, "Privacy")
        assert SECOND in words_in(download(page, "audit.csv"))
        page.get_by_role("tab", name="Pseudonyms").click()
        assert words_in(download(page, "key.csv")) == set(WORDS)
        page.get_by_text("Real names in the tables").click()
        page.get_by_role("tab", name="Delete").click()
        page.get_by_role("combobox").fill(PATIENT)
        page.get_by_role("option", name=PATIENT).click()
        page.keyboard.press("Escape")
        expect(page.get_by_text("2 ratings")).to_be_visible()
        expect(page.get_by_role("button", name="Delete for good")).to_be_disabled()
        page.get_by_text("cannot be undone").click()
        press(page, "Delete for good")
        expect(page.get_by_text("Deleted.")).to_be_visible()
        go(page, "Study")
        assert words_in(download(page, "clips.csv (real names)")) == {OTHER}
        assert not words_in(named.folder, [PATIENT])
    assert entries(named, "person", "via", action=audit.DELETE) == [["owner", "app"]]
    assert entries(named, "person", "what", action=audit.EXPORT)[:4] == [
        ["owner", f"{what}, with {names}"]
        for what, names in [
            *((what, "real names") for what in ("clips", "key", "audit log")),
            ("clips", "pseudonyms"),
        ]
    ]
