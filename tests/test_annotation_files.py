"""Other tools' formats: their conventions, round trips, and what is wrong with a bad file."""

import json
import tempfile
import warnings
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from making import write_files
from surgiskill import Annotations, InputError, InputWarning, read_annotations, write_annotations
from surgiskill.boxes import ORIGINS, XYXY
from surgiskill.formats.annotations import WRITERS
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.ranges import read_ranges

ALL = ["track_id", "occluded", "origin", "made_by"]
KEPT = dict.fromkeys(WRITERS, ALL) | {"yolo": [], "darknet": [], "mot": ALL[:2]}
FRAME = ["source", "frame", "is_still", "width", "height"]
PNG = cv2.imencode(".png", np.zeros((50, 100, 3), np.uint8))[1].tobytes()

awkward = ["=1+1", "<b>&\"'", "no", "none", "total", "a/b", "../up", "gt", "x.1", "ü 手", "a: #b"]
names = st.sampled_from([*awkward, "case", "Case", "v_frame_000007", "frame_000001", "con"])


@st.composite
def annotations(draw):
    frames, boxes = [], []
    for source in draw(st.lists(names, min_size=1, max_size=3, unique=True)):
        is_still, size = draw(st.booleans()), draw(st.sampled_from([(320, 180), (1920, 1080)]))
        numbers = st.sets(st.sampled_from([0, 1, 2, 99, 1_000_000]), min_size=1)
        for frame in [0] if is_still else draw(numbers):
            frames.append([source, frame, is_still, *size])
            for track in draw(st.lists(st.sampled_from([None, 1, 2, 40]), max_size=3)):
                x, y = (draw(st.integers(-2000, 30000)) / 100 for _ in range(2))
                width, height = (draw(st.integers(1, 20000)) / 100 for _ in range(2))
                label, origin = draw(st.sampled_from(awkward)), draw(st.sampled_from(ORIGINS))
                details = [track, draw(st.booleans()), origin, draw(names)]
                boxes.append([source, frame, label, x, y, x + width, y + height, *details])
    return Annotations(
        pd.DataFrame(frames, columns=FRAME),
        pd.DataFrame(boxes, columns=["source", "frame", "label", *XYXY, *ALL]),
    )


def rows(table, columns):
    table = table[columns].round(2).astype(object)
    return table.where(table.notna(), None).to_numpy().tolist()


def read(folder, files, name=""):
    return read_annotations(write_files(folder, files) / name)


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=10)
@given(annotations(), st.sampled_from(["out", "out.zip"]))
def test_a_round_trip_keeps_all_that_the_format_has_room_for(format, written, name):
    with tempfile.TemporaryDirectory() as folder:
        write_annotations(written, Path(folder, name), format)
        assert [path.name for path in Path(folder).iterdir()] == [name]
        found = read_annotations(Path(folder, name))
    assert rows(found.frames, FRAME) == rows(written.frames, FRAME)
    columns = ["source", "frame", "label", *XYXY, *KEPT[format]]
    got, wanted = (rows(each.boxes, columns) for each in (found, written))
    assert len(got) == len(wanted) and all(got.count(row) == wanted.count(row) for row in wanted)


@pytest.fixture
def ends():
    """Boxes on the first and last of 100 frames, and one frame that is checked and empty."""
    frames = {"source": "case", "frame": [0, 50, 99], "width": 200, "height": 100}
    boxes = {"source": "case", "frame": [0, 99], "label": ["grasper", "hook"], "track_id": [1, 2]}
    corners = {"x1": 10, "y1": 20, "x2": 50, "y2": 60}
    return Annotations(pd.DataFrame(frames), pd.DataFrame(boxes | corners))


@pytest.mark.parametrize(
    ("format", "file", "text"),
    [
        ("mot", "case/gt/gt.txt", "1,1,11,21,40,40,1,1,1\n100,2,11,21,40,40,1,2,1\n"),
        ("voc", "Annotations/case_frame_000099.xml", "<xmin>11</xmin><ymin>21</ymin><xmax>50<"),
        ("yolo", "labels/train/case_frame_000000.txt", "0 0.15000000 0.40000000 0.20000000 0.4"),
        ("darknet", "obj_train_data/case_frame_000099.txt", "1 0.15000000"),
        ("cvat", "annotations.xml", 'xtl="10.0" ytl="20.0" xbr="50.0" ybr="60.0"'),
        ("cvat-tracks", "case/annotations.xml", 'frame="1" keyframe="1" outside="1"'),
        ("csv", "boxes.csv", "\ncase,50,,,,,,,,,,0,200,100\n"),
    ],
)
def test_each_format_counts_in_its_own_way(ends, tmp_path, format, file, text):
    write_annotations(ends, tmp_path / "out", format)
    assert text in (tmp_path / "out" / file).read_text()


def test_pycocotools_reads_our_coco(ends, tmp_path):
    write_annotations(ends, tmp_path / "one.json", "coco")
    coco = COCO(tmp_path / "one.json")
    assert coco.getCatIds(["grasper"]) == [1] and len(coco.imgs) == 3
    (box,) = coco.loadAnns(coco.getAnnIds(catIds=[2]))
    assert (box["bbox"], box["area"]) == ([10, 20, 40, 40], 1600)
    assert coco.imgs[box["image_id"]]["file_name"] == "case_frame_000099.jpg"


def test_a_folder_with_files_in_it_is_never_replaced(ends, tmp_path):
    write_files(tmp_path, {"out/thesis.txt": "mine"})
    with pytest.raises(InputError, match="out: is in the way"):
        write_annotations(ends, tmp_path / "out", "coco")
    assert (tmp_path / "out/thesis.txt").read_text() == "mine"


def coco(bbox=(10, 20, 30, 20), names=("a.png",), **more):
    images = [{"id": i, "file_name": name} for i, name in enumerate(names)]
    box = {"image_id": 0, "category_id": 7, "bbox": bbox} | more
    categories = [{"id": 7, "name": "Hook"}]
    return json.dumps({"images": images, "categories": categories, "annotations": [box]})


def voc(xmin=11, label="Hook"):
    sides = f"<xmin>{xmin}</xmin><ymin>21</ymin><xmax>40</xmax><ymax>40</ymax>"
    return f"<annotation><object><name>{label}</name><bndbox>{sides}</bndbox></object></annotation>"


def cvat(body, meta=""):
    return f"<annotations><meta><task>{meta}</task></meta>{body}</annotations>"


def key(frame, x, **more):
    flags = " ".join(f'{k}="{v}"' for k, v in ({"outside": 0, "keyframe": 1} | more).items())
    return f'<box frame="{frame}" xtl="{x}" ytl="0" xbr="{x + 10}" ybr="10" {flags}/>'


def image(shape):
    return {"a.xml": cvat(f'<image id="0" name="a.png">{shape}</image>'), "images/a.png": PNG}


YOLO_BOX = "1 0.25 0.6 0.3 0.4\r\n"
YOLO = {"data.yaml": "names: [no, Hook]", "images/val/a.png": PNG}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"annotations/instances_val.json": coco(), "val/a.png": PNG}, ""),
        ({"annotations/x_val.json": coco(), "val/a.png": PNG}, "annotations/x_val.json"),
        ({"Annotations/a.xml": voc(), "JPEGImages/a.png": PNG}, "Annotations/a.xml"),
        (YOLO | {"labels/val/a.txt": YOLO_BOX}, "data.yaml"),
        (YOLO | {"labels/val/a.txt": "1 0.1 0.4 0.4 0.5 0.2 0.8"}, ""),
        ({"obj.names": "x\nhook\n", "d/a.txt": YOLO_BOX, "d/a.png": PNG, "train.txt": "d/a"}, ""),
        ({"classes.txt": "x\nhook", "a.txt": YOLO_BOX, "a.png": PNG}, ""),
        (image('<polygon label="hook" points="10,20;40,25;20,40"/>'), "a.xml"),
        (image('<box label="hook" xtl="15" ytl="15" xbr="35" ybr="45" rotation="90"/>'), ""),
        ({"b.csv": "Source;Frame;Label;X1;Y1;X2;Y2\na;0;Hook.;10,0;20;40;40", "a.png": PNG}, ""),
    ],
)
def test_other_tools_layouts_give_the_same_box(tmp_path, files, name):
    found = read(tmp_path, files, name)
    assert rows(found.boxes, ["source", "label", *XYXY]) == [["a", "hook", 10, 20, 40, 40]]
    assert rows(found.frames, ["width", "height"]) == [[100, 50]]
    assert found.frames["path"][0].name == "a.png"


def test_yolo_takes_a_turned_picture_upright_and_one_with_no_file_as_unseen(tmp_path):
    write_files(tmp_path, YOLO | {"labels/val/b.txt": YOLO_BOX})
    (exif := Image.Exif())[274] = 6
    Image.new("RGB", (50, 100)).save(tmp_path / "images/val/b.jpg", exif=exif)
    with pytest.warns(InputWarning, match="no label file for 1 picture"):
        found = read_annotations(tmp_path)
    assert rows(found.frames, FRAME) == [["b", 0, True, 100, 50]]


def test_pictures_of_one_name_are_told_apart_by_their_folders(tmp_path):
    names = ["all/op1/1.png", "all/op2/1.png", "all/op1/frame_000004", "all/op2/frame_000004"]
    found = read(tmp_path, {"a.json": coco(names=names)} | dict.fromkeys(names[:2], PNG)).frames
    assert rows(found, FRAME[:2]) == [["op1", 4], ["op1_1", 0], ["op2", 4], ["op2_1", 0]]
    assert found["path"][3] == tmp_path / names[1]


def test_a_detectors_boxes_are_proposals(tmp_path):
    table = "frame,label,score,x1,y1,x2,y2\n0,hook,0.9,1,1,5,5"
    yolo = YOLO | {"labels/val/a.txt": "1 0.5 0.5 0.1 0.1 0.9"}
    for i, files in enumerate([{"a.json": coco(score=0.9)}, {"a.csv": table}, yolo]):
        assert read(tmp_path / str(i), files).boxes["origin"].tolist() == ["proposed"]


def test_cvat_keyframes_are_joined_and_held_as_cvat_does(tmp_path):
    keys = key(0, 0, occluded=1) + key(4, 40, outside=1) + key(8, 80)
    meta = "<stop_frame>11</stop_frame><frame_filter>step=2</frame_filter><source>a.MP4</source>"
    found = read(tmp_path, {"a.xml": cvat(f'<track id="0" label="hook">{keys}</track>', meta)})
    assert rows(found.boxes, ["source", "frame", "x1", "track_id", "occluded", "origin"]) == [
        ["a", 0, 0, 1, True, "imported"],
        ["a", 2, 20, 1, True, "propagated"],
        ["a", 8, 80, 1, False, "imported"],
        ["a", 10, 80, 1, False, "propagated"],
    ]
    assert found.frames["frame"].tolist() == [0, 2, 8, 10]


def test_a_cvat_track_that_is_written_out_keeps_its_deleted_frames_out(tmp_path):
    track = f'<track id="0" label="hook">{key(0, 0)}{key(3, 7, keyframe=0)}</track>'
    found = read(tmp_path, {"a.xml": cvat(track, "<size>9</size>")}).boxes
    assert rows(found, ["source", "frame", "origin"]) == [
        ["", 0, "imported"],
        ["", 3, "propagated"],
    ]


def test_mot_leaves_out_what_is_ignored(tmp_path):
    lines = "1,4,11,21,30,20,1,2,0.4\n2,4,11,21,30,20,0,2,1\n9,-1,1,1,5,5,1,1,1\n"
    with pytest.warns(InputWarning, match="line 2: left out 1 shape marked to be ignored"):
        found = read(tmp_path, {"gt/gt.txt": lines, "gt/labels.txt": "a\nb"}, "gt/gt.txt")
    assert rows(found.frames, ["source", "frame"]) == [["", 0], ["", 8]]
    assert rows(found.boxes, ["label", "track_id", "x1", "x2", "occluded"]) == [
        ["b", 4, 10, 40, True],
        ["a", None, 0, 5, False],
    ]


BOMB = '<!DOCTYPE a [\n<!ENTITY e "x">]><annotation>&e;</annotation>'
HEADER = "source,frame,label,x1,y1,x2,y2\n"
MOT_BOX = "1,1,1,1,5,5,1,1,1\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": coco()[:-5]}, r"a.json, line 1, column \d+: not JSON"),
        ({"instances.json": "[" * 100_000}, "instances.json: nested too deeply"),
        ({"instances.json": "[]"}, "instances.json: has no list of images"),
        ({"a.json": coco([1, 2, 3])}, r"a.json, annotations\[0\]: bbox is not a list"),
        ({"a.json": coco([1, 2, -3, 4])}, r"annotations\[0\]: the box has a negative width"),
        ({"a.json": coco([1, 2, np.nan, 4])}, r"annotations\[0\]: bbox 'nan' is not a usable"),
        ({"a.json": coco(category_id=0)}, r"annotations\[0\]: category_id 0 is not listed"),
        ({"a.json": coco(names=["a", "a"])}, r"images\[1\]: the same picture is listed before"),
        ({"a.xml": voc(), "b.xml": "<annotation>\n<object>"}, "b.xml, line 2: not XML"),
        ({"a.xml": voc("left")}, "a.xml, object 1: xmin 'left' is not a usable number"),
        ({"a.xml": voc(label="")}, "a.xml, object 1: the box has no label"),
        ({"a.xml": BOMB}, "a.xml, line 2: declares an entity"),
        (image('<box label="a" xtl="1"/>'), "a.xml, image 1, box 1: ytl is missing"),
        ({"a.xml": cvat(f'<track id="0">{key(1, 0) * 2}</track>')}, "box 2: .* frame 1 twice"),
        ({"a.xml": cvat(f'<track id="0">{key(0, 0)}{key(10**9, 0)}</track>')}, "too many boxes"),
        (YOLO | {"labels/a.txt": "\n2 .5 .5 .1 .1"}, "a.txt, line 2: data.yaml has no class 2"),
        (YOLO | {"labels/a.txt": "1 50 50 10 10"}, "a.txt, line 1: .* not fractions"),
        (YOLO | {"labels/a.txt": "1 .5 .5"}, "a.txt, line 1: expected a class"),
        (YOLO | {"labels/a.txt": b"\n\xff"}, "a.txt, line 2: not UTF-8"),
        (YOLO | {"data.yaml": "names: [a\nb: {"}, "data.yaml, line 2: not YAML"),
        ({"labels/a.txt": YOLO_BOX, "images/a.png": PNG}, "has no data.yaml or obj.names"),
        ({"gt.txt": MOT_BOX + "0,1,1,1,5,5"}, "gt.txt, line 2: frame 0 is not .* from 1"),
        ({"gt.txt": "1,1,1,1,5,5,1,0,1", "labels.txt": "a"}, "line 1: labels.txt has no class 0"),
        ({"gt.txt": MOT_BOX, "seqinfo.ini": "[Sequence]\noops"}, "seqinfo.ini, line 2: expected"),
        ({"gt.txt": MOT_BOX, "surgiskill.json": '{"pictures": {"1": 3}}'}, "picture '1': expected"),
        ({"a.csv": HEADER + "a,0,hook,1,1,,5"}, "a.csv, line 2: x2 is missing"),
        ({"a.csv": HEADER + "a,-1,hook,1,1,5,5"}, "a.csv, line 2: frame -1 is not a whole number"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place_and_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, files)


@pytest.mark.parametrize("format", WRITERS)
def test_damage_never_gives_a_traceback(ends, tmp_path, format):
    write_annotations(ends, tmp_path / "out", format)
    rng, refused = np.random.default_rng(0), 0
    files = sorted(p for p in (tmp_path / "out").rglob("*") if p.is_file() and p.stat().st_size)
    pieces = [b"", b"-", b"null", b"1e999", b"[]", b'"', b"\n", b"\xff", b",", b"<", b"0"]
    for _ in range(15):
        whole = (path := rng.choice(files)).read_bytes()
        at, piece = rng.integers(len(whole)), pieces[rng.integers(len(pieces))]
        path.write_bytes(whole[:at] + piece + whole[at + rng.integers(4) :])
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                read_annotations(tmp_path / "out")
        except InputError:
            refused += 1
        path.write_bytes(whole)
    assert refused


def test_a_zip_stays_in_its_folder(tmp_path):
    def unpack(*names):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for name in names:
                archive.writestr(name, voc())
        return read_annotations(tmp_path / "a.zip")

    assert unpack("set\\a.xml", "__MACOSX/set/._a.xml").frames["source"].tolist() == ["a"]
    for name in ("../a.xml", "..\\a.xml", str(tmp_path / "a.xml")):
        with pytest.raises(InputError, match="leads out of its folder"):
            unpack(name)
    with pytest.raises(InputError, match=r"a\.zip: not a zip file"):
        read(tmp_path, {"a.zip": "text"}, "a.zip")


def test_a_file_cannot_name_a_picture_outside_its_data_set(tmp_path):
    names = ["../secret.png", str(tmp_path / "other.png")]
    files = {"in/a.json": coco(names=names), "secret.png": PNG, "other.png": PNG}
    assert read(tmp_path, files, "in/a.json").frames["path"].tolist() == [None, None]


RANGES = "source,kind,label,start_s,end_s\n"


def test_a_spreadsheets_units_and_total_are_left_out_of_ranges(tmp_path):
    files = {"a.csv": RANGES + ",,,s,s\na,phase,x,1,2\nTotal,,,1,2"}
    with pytest.warns(InputWarning, match="holds no data"):
        assert read_ranges(Dataset(write_files(tmp_path, files)))["label"].tolist() == ["x"]


def test_ranges_come_in_seconds_in_frames_or_as_a_transcription(tmp_path):
    files = {
        "a.csv": RANGES + "a,Phase,Preparation,0,1:05.5",
        "b.csv": "gesture;start_frame;end_frame\ng03;10;20",
        "c.txt": "1 30 G1 \r\n",
    }
    ranges = read_ranges(Dataset(write_files(tmp_path, files)))
    assert rows(ranges, ["source", "kind", "label", "start", "end", "unit"]) == [
        ["a", "phase", "preparation", 0, 65.5, "seconds"],
        ["", "gesture", "G3", 10, 20, "frames"],
        ["c", "gesture", "G1", 0, 30, "signal frames"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RANGES + "a,step,x,0,1", "line 2: kind 'step' is not phase, event or gesture"),
        (RANGES + "a,phase,x,2,1", "line 2: end_s '1' is not after the start"),
        (RANGES + "a,phase,x,,1", "line 2: start_s is blank"),
        (RANGES + "a,phase,x,0,2\nA,phase,y,1,3", "line 3: the phase overlaps a.csv, line 2"),
        ("kind,label,start,end\nphase,x,0,2", "start has no unit"),
        ("1 30 G1\n31 G2", "line 2: expected a first frame"),
    ],
)
def test_malformed_ranges_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_ranges(Dataset(write_files(tmp_path, {"a.csv": text})))
