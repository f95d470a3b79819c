"""Annotations into and out of a study."""

import io
import shutil
import zipfile

import cv2
import numpy as np
import pandas as pd
import pytest

import surgiskill
from making import dump, make_video, number_of, numbered, write, write_files
from surgiskill import InputError, InputWarning, export_annotations, import_path, read_annotations
from surgiskill.boxes import XYXY
from surgiskill.formats.annotations import WRITERS
from surgiskill.formats.images import read_image
from surgiskill.study import jobs, worker
from surgiskill.study.annotation.drawn import get_boxes
from surgiskill.study.annotation.edits import apply_edit
from surgiskill.study.annotation.layers import person_layer, source_layer
from surgiskill.study.annotation.ranges import get_ranges
from surgiskill.study.annotation.sheets import find_sheet, open_sheet
from surgiskill.study.exchange.exporting import list_exports
from surgiskill.study.people import get_person
from surgiskill.study.pictures import list_stills, read_frames
from surgiskill.study.recordings import save_upload

BOXES = "source,frame,label,x1,y1,x2,y2\n"
RANGES = "source,kind,label,start_s,end_s\n"


def png(number):
    return cv2.imencode(".png", numbered(number)[..., ::-1])[1].tobytes()


def voc(width=320, height=180):
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    box = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>"
    return f"<annotation>{size}<object><name>Hook</name>{box}</object></annotation>"


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def stored(study, *columns):
    return get_boxes(study)[1][list(columns or ["frame", "label", *XYXY])].to_numpy().tolist()


def files_of(study):
    return {p for p in study.folder.rglob("*") if p.is_file() and "study.db" not in p.name}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("video") / "Case.mp4", frames=100)


@pytest.fixture
def case(study, made):
    """A study of one video, Case, of 100 numbered frames at 25 fps."""
    import_path(study, made)
    return study


@pytest.fixture
def add(case, tmp_path):
    def import_text(text, name="notes.csv", **options):
        return import_path(case, write(tmp_path / name, text), **options)

    return import_text


@pytest.mark.parametrize("format", WRITERS)
def test_a_study_survives_each_format_with_its_pictures(case, add, made, tmp_path, format):
    import_path(case, write_files(tmp_path / "stills", {f"s{i}.png": png(i) for i in (1, 2, 3)}))
    rows = ["case,0,hook,-5,2,30,40.5", "CASE,50,,,,,", "case,99,=x,300,2,330,40"]
    assert add(BOXES + "\n".join([*rows, "S1,0,hook,1,2,3,4", "s2,0,,,,,"])).frames == 5
    written = export_annotations(case, tmp_path / "out", format, names=True)
    assert (written.frames, written.boxes) == (5, 3)
    frames = read_annotations(tmp_path / "out").frames
    assert [number_of(read_image(path)) for path in frames["path"]] == [0, 50, 99, 1, 2]

    other = surgiskill.Study(tmp_path / "other", create=True)
    import_path(other, made)
    export_annotations(case, tmp_path / "out.zip", format, names=True)
    assert str(import_path(other, tmp_path / "out.zip")) == "Added 2 stills and 5 annotated frames."
    assert stored(other) == stored(case)
    assert get_boxes(other)[0]["frame"].tolist() == [0, 50, 99, 0, 1]
    assert list_stills(other)["name"].tolist() == ["s1", "s2"]
    before = dump(other), files_of(other)
    assert str(import_path(other, tmp_path / "out.zip")) == "Added nothing new."
    assert (dump(other), files_of(other)) == before


def test_a_file_that_names_no_video_goes_to_the_only_one_or_the_given_one(case, add, tmp_path, cli):
    add("3,1,11,21,30,40,1,-1,1", "gt.txt")
    assert stored(case, "recording_id", "frame", "made_by") == [[1, 2, "gt.txt"]]
    import_path(case, make_video(tmp_path / "second.mp4", frames=5))
    command = "import", tmp_path / "gt.txt", "--study", case.folder
    assert cli(*command) == (
        1,
        "",
        "gt.txt, line 1: names no video. Say which it is with --video NAME.\n",
    )
    assert cli(*command, "--video", "SECOND.mp4")[:2] == (0, "Added 1 annotated frame.\n")
    add(BOXES + "renamed,4,hook,1,2,3,4", video="second")
    assert stored(case, "recording_id", "frame") == [[1, 2], [2, 2], [2, 4]]


def test_a_clips_frames_and_times_count_from_its_start(case, add):
    surgiskill.cut_clip(case, 1, "Middle", 1, 2)
    add(BOXES + "middle,3,hook,1,2,3,4")
    add(RANGES + "middle,event,clip application,0.2,0.4", "ranges.csv")
    assert stored(case, "frame") == [[28]]
    assert get_ranges(case).loc[0, ["start_s", "end_s"]].tolist() == pytest.approx([1.2, 1.4])
    with pytest.raises(InputError, match=r"line 2: .* Middle has only 25 frames"):
        add(BOXES + "middle,25,hook,1,2,3,4")


def test_videos_and_stills_of_one_name_stay_apart(case, add, tmp_path):
    import_path(case, make_video(tmp_path / "b" / "case.mp4", frames=5))
    files = {
        f"{folder}/1.{end}": data
        for i, folder in enumerate("ab")
        for end, data in [("png", png(i)), ("xml", voc())]
    }
    import_path(case, write_files(tmp_path / "stills", files))
    add(BOXES + "case,1,hook,1,2,3,4\nb_case,2,hook,1,2,3,4")
    export_annotations(case, tmp_path / "a.json", "coco")
    assert import_path(case, tmp_path / "a.json").frames == 4
    assert stored(case, "recording_id", "frame") == [[1, 1], [2, 2], [3, 0], [3, 1]]


def test_boxes_are_scaled_to_the_studys_picture(case, add, tmp_path):
    with pytest.warns(InputWarning, match="scaled the boxes of 1 frame"):
        add(voc(640, 540), "case_frame_000001.xml")
    yolo = {"obj.names": "hook", "obj_train_data/frame_000002.txt": "0 0.5 0.5 0.5 0.2"}
    import_path(case, write_files(tmp_path / "yolo", yolo))
    assert stored(case, *XYXY) == [[5, 6.667, 20, 20], [80, 72, 240, 108]]
    with pytest.raises(InputError, match="its picture is turned"):
        add(voc(180, 320), "case_frame_000001.xml")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"z.xml": "<annotation>"}, "set.zip/z.xml, line 1: not XML"),
        ({"z.xml": voc()}, "z.xml: 'z' is unknown"),
        ({"z.xml": voc(), "z.png": b"text"}, "z.png: not a picture"),
        ({"z.xml": voc(180, 320), "z.png": png(2)}, "z.xml: its picture is turned"),
        ({"case_frame_000100.xml": voc()}, "Case has only 100 frames"),
        ({"other_frame_000001.xml": voc()}, "no video, clip or still named 'other'"),
    ],
)
def test_nothing_is_half_imported(case, tmp_path, bad, message):
    good = {"a.xml": voc(), "a.png": png(1), "case_frame_000001.xml": voc()}
    before = dump(case), files_of(case)
    with pytest.raises(InputError, match=message):
        import_path(case, write_files(tmp_path, {"set.zip": zipped(good | bad)}) / "set.zip")
    assert (dump(case), files_of(case)) == before


def test_a_data_sets_pictures_stay_in_place_and_are_known_when_saved_anew(study, tmp_path):
    folder = write_files(tmp_path / "set", {"a.xml": voc(), "a.png": png(1), "b.png": png(2)})
    assert str(import_path(study, folder)) == "Added 2 stills and 1 annotated frame."
    assert list_stills(study)["path"].tolist() == [str(folder / "a.png"), str(folder / "b.png")]
    jpeg = cv2.imencode(".jpg", numbered(2)[..., ::-1])[1].tobytes()
    again = {"B.xml": voc(), "B.jpg": jpeg, "a.xml": voc(), "a.png": png(3)}
    assert import_path(study, write_files(tmp_path / "again", again)).stills == 1
    assert stored(study, "recording_id", "frame") == [[1, 0], [1, 1], [2, 0]]


def test_a_folder_of_videos_brings_its_data_set_but_no_loose_table(study, made, tmp_path):
    files = {"case_frame_000007.xml": voc(), "tracks.csv": BOXES + "case,1,hook,1,2,3,4"}
    shutil.copy(made, write_files(tmp_path / "set", files))
    assert import_path(study, tmp_path / "set").recordings == 1
    assert stored(study, "frame") == [[7]]


def test_an_import_replaces_its_own_boxes_but_never_a_persons(case, add):
    def draw(layer_id, frame):
        box = {"frame": frame, "label": 1, "track": None, "box": [5, 5, 9, 9]}
        after = box | {"occluded": False, "origin": "drawn"}
        change = {"type": "box", "key": str(frame), "before": None, "after": after}
        sheet = find_sheet(case, ann, open_sheet(case, layer_id, 1, range(100)))
        apply_edit(case, sheet, ann, [change], str(frame))

    add(BOXES + "case,1,hook,1,2,3,4\ncase,2,hook,1,2,3,4")
    surgiskill.invite(case, "Ann", "researcher")
    ann = get_person(case, "Ann")
    with case.write() as db:
        imported, own = source_layer(db, "notes.csv"), person_layer(db, ann)
    draw(imported, 2)
    draw(own, 3)
    with pytest.warns(InputWarning, match="1 frame that someone is working on"):
        assert add(BOXES + "\n".join(f"case,{n},hook,2,2,3,4" for n in (1, 2, 3))).frames == 1
    assert stored(case, "frame", "x1") == [[1, 2], [2, 1], [2, 5], [3, 5]]
    with pytest.warns(InputWarning, match="kept 1 frame that only an earlier file"):
        assert add(BOXES + "case,1,hook,2,2,3,4").frames == 0


def test_ranges_survive_a_table_and_a_transcription(case, add, made, tmp_path):
    rows = "case,phase,Preparation,0,4\ncase,gesture,g1,0,1.2\ncase,gesture,G2,1.2,4\n"
    assert [add(RANGES + rows).ranges for _ in range(2)] == [3, 0]
    export_annotations(case, tmp_path / "out", "jigsaws", names=True)
    assert (tmp_path / "out/transcriptions/Case.txt").read_text() == "1 30 G1\n31 100 G2\n"
    export_annotations(case, tmp_path / "out.csv", "ranges", names=True)
    wanted = get_ranges(case).iloc[:, :5]
    for name, kept in [("out.csv", wanted), ("out", wanted[wanted["kind"] == "gesture"])]:
        other = surgiskill.Study(tmp_path / f"from {name}", create=True)
        import_path(other, made)
        import_path(other, tmp_path / name)
        pd.testing.assert_frame_equal(get_ranges(other).iloc[:, :5], kept.reset_index(drop=True))
    before = dump(case)
    with pytest.raises(InputError, match=r"line 3: passes the end of Case, at 4\.0 s"):
        add(RANGES + "case,event,a,0,1\ncase,event,a,3,60")
    assert dump(case) == before


def test_frames_become_times_by_the_videos_own_clock(study, tmp_path):
    import_path(study, make_video(tmp_path / "slows.mp4", slots=[*range(10), *range(10, 40, 3)]))
    import_path(study, write(tmp_path / "a.csv", "phase,start_frame,end_frame\nx,5,12"))
    assert get_ranges(study).loc[0, ["start_s", "end_s"]].tolist() == pytest.approx([0.2, 0.64])


def test_a_transcription_counts_its_signals_frames(study, made, tmp_path):
    write(
        tmp_path / "s.csv",
        pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a", "b"]),
    )
    manifest = f"file,signals,hz,offset_s,clip\n{made},s.csv,100,0.5,Trial"
    import_path(study, write(tmp_path / "manifest.csv", manifest))
    import_path(study, write(tmp_path / "trial.txt", "101 400 G3\n"))
    assert get_ranges(study).loc[0, ["start_s", "end_s"]].tolist() == [1.5, 4.5]
    export_annotations(study, tmp_path / "out", "jigsaws", names=True)
    assert (tmp_path / "out/transcriptions/Trial.txt").read_text() == "101 400 G3\n"


def test_an_export_that_stops_leaves_nothing(case, add, tmp_path):
    add(BOXES + "case,1,hook,1,2,3,4")

    def stop(share):
        raise KeyboardInterrupt

    (folder := tmp_path / "exports").mkdir()
    for name in ("out", "out.zip"):
        with pytest.raises(KeyboardInterrupt):
            export_annotations(case, folder / name, "coco", progress=stop)
    assert not list(folder.iterdir())


def test_the_export_command(case, add, tmp_path, cli):
    import_path(case, write_files(tmp_path / "Stills", {"a.png": png(1), "a.xml": voc()}))
    add(BOXES + "case,1,hook,1,2,3,4\ncase,2,,,,,")
    command = "export", "--study", case.folder, "--out", (out := tmp_path / "out.zip")
    status, output, _ = cli(*command, "--format", "voc", "--video", "case", "--no-pictures")
    assert (status, output) == (0, f"Wrote 1 box on 2 frames to {out}.\n")
    assert not [name for name in zipfile.ZipFile(out).namelist() if "JPEG" in name]
    assert "1 box on 1 frame" in cli(*command, "--format", "mot", "--video", "stills")[1]
    for options, message in [
        ((), "give --format"),
        (("--format", "labelme"), "choose from coco"),
        (("--format", "voc", "--approved"), "no annotated frame"),
        (("--format", "voc", "--video", "x"), "no video or clip named 'x'"),
    ]:
        status, _, errors = cli(*command, *options)
        assert status == 1 and message in errors


def test_an_upload_is_copied_and_the_export_job_writes_a_zip(study):
    content = zipped({"set/a.xml": voc(), "set/a.png": png(5)})
    path = save_upload(study, "set.zip", io.BytesIO(content))
    jobs.submit(study, "import", "Importing", paths=[str(path)])
    jobs.submit(study, "export", "Exporting", format="yolo", names=True)
    assert worker.run_next(study) and worker.run_next(study)
    messages = [job.message for job in jobs.open_jobs(study)]
    assert messages == ["Added 1 still and 1 annotated frame.", "Exported 1 box on 1 frame."]
    assert not path.parent.exists() and number_of(next(read_frames(study, 1, [0]))[1]) == 5
    written = zipfile.ZipFile(list_exports(study)["yolo.real-names.zip"])
    assert "images/train/a.png" in written.namelist()
