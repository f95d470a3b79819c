"""Too much is refused, damage gives a plain message, and a file makes nothing else be read."""

import hashlib
import io
import json
import re
import runpy
import socketserver
import stat
import struct
import threading
import zipfile

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from making import dump, make_video, write, write_files
from surgiskill import InputError, Study, import_path, limits, read_annotations
from surgiskill.formats import archives, counting, tables
from surgiskill.formats.gestures import MAX_NAME
from surgiskill.rating import agreement, answers, rubrics
from surgiskill.resources import ROOT
from surgiskill.study import clips, people
from surgiskill.study.annotation import edits, labels
from surgiskill.study.rating import rounds
from surgiskill.study.recordings import save_upload
from surgiskill.study.trainees import uploads
from surgiskill.video.probe import probe
from surgiskill.video.timeline import MAX_RATE_HZ

CASES = runpy.run_path(str(ROOT / "benchmarks" / "limits.py"))
FUZZ = runpy.run_path(str(ROOT / "benchmarks" / "fuzz.py"))
pytestmark = pytest.mark.filterwarnings("ignore::surgiskill.InputWarning")


def test_a_file_past_each_limit_is_refused(study, tmp_path):
    for case, (name, make, read, words) in CASES["PAST"].items():
        if not case.startswith("video frames"):  # FFmpeg needs the benchmark's cap for those
            make(path := tmp_path / name)
            with pytest.raises(InputError, match=words):
                read(path)
                pytest.fail(case)
            path.unlink()
    assert not study.rows("select * from recordings")


def test_the_page_of_limits_is_true():
    def mb(size):
        return f"{size / limits.MB:,g} MB"

    upload_mb = re.search(r"maxUploadSize = (\d+)", (ROOT / ".streamlit/config.toml").read_text())
    used, page = set(), (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")

    def of(name):
        used.add(name)
        size = getattr(limits, name)
        return mb(size) if name.endswith("BYTES") else f"{size:,}"

    rows = {
        "A researcher's upload": [f"{int(upload_mb[1]):,} MB"],
        "A trainee's video": [f"{uploads.MAX_MB} MB", f"{uploads.MAX_MINUTES} minutes"],
        "A trainee's sensor table": [f"{uploads.MAX_TABLE_MB} MB"],
        "A trainee's uploads in all": [f"{uploads.MAX_UPLOADS} ", f"{uploads.MAX_TOTAL_MB:,} MB"],
        "A picture, still or in a video": [of("SIDE_PX")],
        "A still's file": [of("PICTURE_BYTES")],
        "A recording": [of("HOURS"), of("FRAMES")],
        "`--rate`": [str(MAX_RATE_HZ)],
        "A table": [of("TABLE_BYTES"), of("TABLE_LINES"), of("COLUMNS"), of("TABLE_CELLS")],
        "A line": [of("LINE_BYTES")],
        "A manifest's cell of files": [of("PATH_CHARACTERS")],
        "A workbook": [of("TABLE_BYTES"), of("XML_TAGS"), of("WORKBOOK_PART_BYTES")],
        "A signal's file": [of("SIGNAL_BYTES"), of("SIGNAL_LINES")],
        "A signal": [of("COLUMNS"), of("SIGNAL_VALUES"), of("SIGNAL_HZ"), of("HOURS")],
        "An import": [of("ANNOTATION_BYTES"), of("BOXES"), of("LABELS")],
        "A frame": [of("BOXES_A_FRAME")],
        "An outline, or a line of YOLO or MOT": [of("OUTLINE_BYTES")],
        "A file of settings or class names": [of("SETTINGS_BYTES"), of("YAML_BRACKETS")],
        "JSON": [of("JSON_VALUES")],
        "XML": [of("XML_TAGS"), of("XML_ATTRIBUTES")],
        "A zip's files": [of("ZIP_FILES"), of("ZIP_LIST_BYTES"), of("ZIP_DEPTH")],
        "A zip, unpacked": [of("ZIP_BYTES"), of("ZIP_SMALL_BYTES"), of("ZIP_RATIO")],
        "A clip's name or detail": [f"{clips.MAX_TEXT} "],
        "A person's name": [f"{people.MAX_NAME} "],
        "The name of a round, rubric or item": [f"{rubrics.MAX_NAME} "],
        "Labels": [f"{labels.MAX_LABELS:,} ", f"{MAX_NAME} "],
        "A rubric": [f"{rubrics.MAX_ITEMS} ", f" {rubrics.MAX_SCORE},", f"{rubrics.MAX_TEXT:,}"],
        "A round": [f"{rounds.MAX_ASSIGNMENTS:,}"],
        "Comments": [f"{answers.MAX_COMMENTS} ", f"{answers.MAX_COMMENT} "],
        "One edit": [f"{edits.MAX_CHANGES:,}"],
        "Agreement": [f"{agreement.MAX_RATERS} ", f"{agreement.MAX_PAIRS:,}"],
    }
    stated = dict(re.findall(r"^\| (.*?) \| (.*?\d.*?) \|$", page.split("\n## What a")[0], re.M))
    assert stated.keys() == rows.keys()
    for what, figures in rows.items():
        for figure in figures:
            assert re.search(rf"(?<![\d.]){re.escape(figure.strip())}(?!,?\d)", stated[what]), what
    assert used == {name for name in vars(limits) if name.isupper()} - {"MB"}


@given(st.text("ab\r\n", max_size=40), st.integers(1, 6))
def test_lines_and_marks_are_counted_across_chunks(tmp_path_factory, text, size):
    path = write(tmp_path_factory.getbasetemp() / "lines.txt", text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_CHUNK_BYTES", size)
        assert counting.count_marks(counting.file_chunks(path), b"ab") == text.count("ab")
        if max(map(len, text.splitlines()), default=0) > 6:
            with pytest.raises(InputError, match="6 bytes at most"):
                counting.count_lines(path, "a", 6)
        else:
            assert counting.count_lines(path, "a", 6) == len(text.splitlines())


def test_a_table_reads_the_same_in_batches(tmp_path, monkeypatch):
    path = write(tmp_path / "a.csv", "clip,A\n" + "a,1\n\n\n\n\nb\n" * 3 + '"c\nd",2,\n')
    whole = tables.read_table(path, ["clip"]).cells
    monkeypatch.setattr(tables, "_BATCH_CELLS", 4)
    assert len(whole) == 7 and tables.read_table(path, ["clip"]).cells.equals(whole)


@pytest.mark.parametrize("name", FUZZ["READERS"])
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    def attempt(files):
        try:
            FUZZ["READERS"][name][1](FUZZ["lay_out"](files, tmp_path / "files"))
        except InputError as error:
            assert str(error)

    FUZZ["fuzz"](FUZZ["valid_files"](name, tmp_path / "files"), attempt, 20, 0)


def test_an_odd_comment_does_not_stop_a_raters_queue(tmp_path):
    edit = FUZZ["EDITS"][0]["rate.json"].replace(b'"a"', rb'"half \ud83d", "more": NaN')
    FUZZ["post_edits"](write_files(tmp_path, {"rate.json": edit}) / "rate.json")
    study = Study(tmp_path / ".study")
    assert json.loads(study.row("select answer from assignments")["answer"])["comments"] == [
        {"time_s": 0.1, "text": "half ?"}
    ]


@pytest.fixture
def address():
    """A listener on loopback, to which nothing may connect."""
    calls = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *call: calls.append(call)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/canary"
        server.shutdown()
    assert not calls


def upload(study, name, content):
    content = content.encode() if isinstance(content, str) else content
    return save_upload(study, name, io.BytesIO(content))


def test_a_playlist_opens_nothing(tmp_path, address):
    canary = make_video(tmp_path / "canary.ts", frames=3)
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    lists = {"a.m3u8": hls, "a.mp4": "ffconcat version 1.0\nfile {}\n"}
    for name, text in lists.items():
        with av.open(write(tmp_path / name, text.format(canary.name))) as unguarded:
            assert next(unguarded.decode(video=0)).width == 320
        for target in (canary.name, canary, canary.as_uri(), f"{address}.ts"):
            with pytest.raises(InputError, match="not a video"):
                probe(write(tmp_path / name, text.format(target)))


def test_a_mov_cannot_take_its_pictures_from_another_file(tmp_path):
    content = bytearray(make_video(tmp_path / "canary.mov", frames=3).read_bytes())
    alias = bytes(130) + struct.pack(">HH16xHH", 1, 1, 2, 12) + b"a/canary.mov\xff\xff\0\0"
    start = content.rindex(b"dref") + 12
    content[start : start + 12] = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        place = content.rindex(box) - 4
        struct.pack_into(">I", content, place, int.from_bytes(content[place:][:4]) + len(alias))
    first, last = content.index(b"mdat") + 4, content.rindex(b"moov") - 4
    content[first:last] = bytes(last - first)
    (path := tmp_path / "a.mov").write_bytes(content)
    with av.open(path, options={"enable_drefs": "1"}) as unguarded:
        assert next(unguarded.decode(video=0)).width == 320
    with pytest.raises(InputError, match=r"a\.mov: "):
        probe(path)


def test_xml_takes_in_nothing(tmp_path, address):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    body = f"<annotation><object><name>&e;</name>{box}</object></annotation>"
    sheet = "<row><c t='inlineStr'><is><t>&e;</t></is></c></row>"
    text, rules = write(tmp_path / "c.txt", "clip"), write(tmp_path / "c.dtd", '<!ENTITY e "clip">')
    for declared in [
        *(f'[<!ENTITY e SYSTEM "{target}">]' for target in (text.as_uri(), address)),
        *(f'[<!ENTITY % p SYSTEM "{target}">%p;]' for target in (rules.as_uri(), address)),
        *(f'SYSTEM "{target}"' for target in (rules.as_uri(), address)),
        '[<!ATTLIST object a CDATA "a">]',
    ]:
        doctype = f"<!DOCTYPE annotation {declared}>"
        with pytest.raises(InputError, match=r"declares an|undefined entity"):
            read_annotations(write(tmp_path / "a.xml", doctype + body))
        parts = {"worksheets/sheet1": lambda doctype=doctype: f"{doctype}<a>{sheet}</a>"}
        CASES["workbook"](str, **parts)(tmp_path / "a.xlsx")
        with pytest.raises(InputError, match="DOCTYPE"):
            tables.read_table(tmp_path / "a.xlsx", ["clip"])


@pytest.mark.parametrize("column", ["file", "path", "clip,rater,score,file"])
def test_an_uploaded_manifest_names_no_file(study, video, column):
    for target in (video, f"../../../{video.name}"):
        text = f"{column}\n{'a,A,1,' * (',' in column)}{target}"
        path, before = upload(study, "a.csv", text), dump(study)
        with pytest.raises(InputError, match="in place of uploading"):
            import_path(study, path)
        zipped = upload(study, "a.zip", FUZZ["zipped"]({"a.csv": text}))
        with pytest.raises(InputError, match="holds no"):
            import_path(study, zipped)
        assert dump(study) == before


def test_a_data_set_names_no_file_outside_it(study, tmp_path, address):
    picture, coco = FUZZ["picture"](".png"), {"categories": [], "annotations": []}
    outside = {
        "images/canary.png": picture,
        "labels/canary.txt": "0 .5 .5 .2 .2",
        "000001.png": picture,
    }
    write_files(tmp_path / "out", outside | {"obj.names": "canary"})
    for folder in (tmp_path / "out", "../../../out", "../../../../out", address):
        file = f"{folder}/images/canary.png"
        sets = [
            {"a.json": json.dumps(coco | {"images": [{"id": 1, "file_name": file}]})},
            {"a.xml": f"<annotation><filename>{file}</filename><path>{file}</path></annotation>"},
            {"a.xml": f'<annotations><image name="{file}" subset="{folder}"/></annotations>'},
            {
                "data.yaml": f"path: {folder}\ntrain: {folder}/images\nval: train.txt\nnames: [a]",
                "train.txt": file,
            },
            {"obj.data": f"names = {folder}/obj.names\ntrain = train.txt", "train.txt": file},
            {"gt.txt": "1,1,1,1,5,5", "seqinfo.ini": f"[Sequence]\nimDir={folder}"},
            {"a.csv": f"source,frame,label,x1,y1,x2,y2\n{file},0,a,1,1,5,5"},
        ]
        for files in sets:
            for name, content in [("a.zip", FUZZ["zipped"](files)), next(iter(files.items()))]:
                with pytest.raises(InputError):
                    import_path(study, upload(study, name, content))
    assert not study.rows("select * from recordings")


def test_a_link_in_a_zip_is_a_plain_file(tmp_path):
    canary = write_files(tmp_path / "out", {"a.txt": "canary"})
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, target in [("a.txt", canary / "a.txt"), ("folder", canary)]:
            (link := zipfile.ZipInfo(name)).external_attr = (stat.S_IFLNK | 0o777) << 16
            link.create_system = 3
            archive.writestr(link, str(target))
        archive.writestr("folder/a.txt", "written through the link")
    (folder := tmp_path / "in").mkdir()
    with pytest.raises(InputError, match="cannot be unpacked"):
        archives.unpack(tmp_path / "a.zip", folder)
    assert (folder / "a.txt").read_text() == str(canary / "a.txt")
    assert (canary / "a.txt").read_text() == "canary"


def test_a_model_cannot_take_its_weights_from_another_file(tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    from surgiskill.detect.detector import STARTER_DETECTOR, Detector

    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(STARTER_DETECTOR), "a.onnx", save_as_external_data=True, location="canary")
    with pytest.raises(InputError, match="not a detector"):
        Detector(tmp_path / "a.onnx")


def test_a_trainees_video_is_hashed_once(study, video, monkeypatch):
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or digest(*given))
    with video.open("rb") as file:
        uploads.receive_upload(
            study, people.add_person(study, "T", "trainee"), file, "suturing", None
        )
    assert len(hashed) == 1
