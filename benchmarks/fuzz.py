"""Feed each reader damaged copies of valid files. Anything but an InputError is a find.

python benchmarks/fuzz.py [READER ...] [--seconds 120] [--seed 0] [--out finds]

Hypothesis chooses the damage. Each reader has a process of its own, with 1 GB of memory, for so
many seconds of processor time. A file that takes it over 5 s is a hang. The first file of each
kind of find is kept. This needs Linux.
"""

import argparse
import asyncio
import io
import json
import multiprocessing
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import Request

import surgiskill
from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats import archives, boxes, gestures, images, jigsaws, keyframes, manifest
from surgiskill.formats.annotations import ranges
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.ratings import read_ratings
from surgiskill.formats.signals import read_signal
from surgiskill.formats.tables import read_table
from surgiskill.formats.workbooks import to_workbook
from surgiskill.rating.rubrics import builtin_rubrics
from surgiskill.study import people
from surgiskill.study.annotation import layers, sheets
from surgiskill.ui.routes import annotate, rate, replies
from surgiskill.video.decode import read_pictures, read_timeline
from surgiskill.video.probe import Video, probe

HANG_S, MEMORY_BYTES = 5, 10**9
WORDS = [
    *("", " ", "0", "1", "-1", "-0", "0.5", "1,5", "1.000", "1e9", "1e-9", "1e308", "1e-320"),
    *("1e999", "nan", "inf", "-inf", "NaN", "Infinity", "null", "true", "False", "none", "NA"),
    *("65536", "2147483647", "4294967296", "9" * 19, "9" * 400, "9" * 5000, "0x10", "1_0"),
    *("٣", "²", "①", "−1", "é", "İ", "\0", "\ufeff", "\u2028", "\x0c", "\\ud800", "\\u0000"),
    *("\n", "\r", "\r\n", "\n\n\n\n\n", "\t", ",", ";", "|", '"', "'", "\\", ":", "=", "#", "%"),
    *("[", "]", "{", "}", "[]", "{}", "[[]]", '""', "<", ">", "&", "&#0;", "<a/>", "<!--", "*a"),
    *(".", "..", "/", "../", "*", "**", "a" * 300, "a.mp4", "a.csv", "+", "(", ")", "```", "_"),
    *("1:05", "99:99:99", "2024-02-30", "0001-01-01", "9999-12-31T23:59:59+23:59", "1/2/2024"),
    *("total", "mean", "score", "clip", "file", "time", "frame", "item", "line", "index", "max"),
]
WORDS = [word.encode() for word in WORDS] + [b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\x80"]
_WAYS = ["word", "value", "insert", "all", "copy", "line", "lines", "cut", "byte", *["number"] * 5]
_BINARY_WAYS = ["byte", "byte", "bytes", "word", "cut"]
NUMBERS = "0 1 2 7 -1 -9 0.001 0.5 60 999 65536 1e6 1e9 2147483647 1e15 1e19 1e300 -1e300 1e-300"
_NUMBER = re.compile(rb"-?\d[\d.]*")
_TOKEN = re.compile(rb"[\w.-]+|.", re.DOTALL)
_VALUE = re.compile(rb'"[^"\n]*"|\[[^][\n]*\]|<\w+[^<>]*>[^<>]*</\w+>|-?\d[\d.]*')


def damage(content, draw):
    """One change: to a word or value, everywhere or once, to a line, or to a few bytes."""

    def pick(pattern):
        spans = [match.span() for match in pattern.finditer(content)] or [(0, 0)]
        return spans[draw(st.integers(0, len(spans) - 1))]

    way = draw(st.sampled_from(_BINARY_WAYS if b"\0" in content[:100] else _WAYS))
    if way in ("byte", "bytes", "cut"):
        start = draw(st.integers(0, len(content)))
        new = draw(st.binary(min_size=1, max_size=1 if way == "byte" else 4))
        return content[:start] + (new + content[start + len(new) :]) * (way != "cut")
    if way in ("line", "lines"):
        start, end = pick(re.compile(rb".*\n?"))
        times = draw(st.sampled_from([0, 2, 3, 40]))
        return content[:start] + content[start:end] * times + content[end:] * (way == "line")
    if way == "number":
        start, end = pick(_NUMBER)
        new = draw(st.sampled_from(["", *NUMBERS.split()]))
        return content[:start] + new.encode() + content[end:]
    start, end = pick(_VALUE if way == "value" else _TOKEN)
    new = content[slice(*pick(_TOKEN))] if way == "copy" else draw(st.sampled_from(WORDS))
    if way == "all" and content.count(content[start:end]) * len(new) < 100_000:
        return content.replace(content[start:end], new)
    if b"\0" in content[:100]:  # a binary file, whose offsets have to stay as they are
        return content[:start] + new[:8] + content[start + len(new[:8]) :]
    return content[:start] + new + content[start if way == "insert" else end :]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, own in files.items():
            archive.writestr(zipfile.ZipInfo(name), own, method)
    return content.getvalue()


def texts(name, *contents):
    return [{name: content.encode()} for content in contents]


def rows(header, row, count=12):
    return "\n".join([*[header] * bool(header), *map(row, range(count))]) + "\n"


def picture(suffix):
    image, content = Image.effect_mandelbrot((32, 24), (-2, -1, 1, 1), 9), io.BytesIO()
    (exif := image.getexif())[274] = 6
    image.convert("RGB").save(content, Image.registered_extensions()[suffix], exif=exif)
    return content.getvalue()


def video(format, codec):
    with av.open(content := io.BytesIO(), "w", format, {"fflags": "bitexact"}) as file:
        stream = file.add_stream(codec, rate=25, width=64, height=48)
        for shade in range(8):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 30 * shade, np.uint8))
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return content.getvalue()


def exported(*formats):
    found = pd.DataFrame({"source": "case", "frame": [0, 0, 4], "track_id": [1, 2, 1]})
    found = found.assign(label=["hook", "grasper", "hook"], x1=2.5, y1=3, x2=20, y2=21)
    frames = pd.DataFrame({"source": "case", "frame": [0, 2, 4], "width": 64, "height": 48})
    for format in formats:
        with tempfile.TemporaryDirectory() as folder:
            surgiskill.write_annotations(surgiskill.Annotations(frames, found), folder, format)
            files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
            yield {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def workbooks():
    table = pd.DataFrame({"clip": list("abcd"), "time_s": [0, 0.1, 0.2, 0.3], "A": 1, "B": 2.5})
    with zipfile.ZipFile(io.BytesIO(to_workbook(table))) as book:
        names = [name for name in book.namelist() if not re.search("theme|docProps", name)]
        return [{name: book.read(name) for name in names}]


RATINGS = texts(
    "a.csv",
    "clip,rater,score,round,repeat,kind\na,A,1,1,no,rating\na,B,2,1,1,own\nb,A,3,2,0,\nb,B,4,,,\n",
    "Title\n\nClip;A;B;Max;Min;mean\na;1,5;2;2;1,5;2\nb;3;;3;3;3\nc;5;4;5;4;4\nd;1;1;1;1;1\nTotal",
    "clip,rater,knots,knots_grip,knots_pace,notes\na,A,3,1,2,x\na,B,5,2,3,\nb,A,7,3,4,y\n",
    'video\trater\titem\tscore\toperation\n"a"\tA\tgrip\t1\to\na\tA\tpace\t2\to\nb\tB\tgrip\t3\t\n',
)
MANIFESTS = texts(
    "a.csv",
    "file,clip,surgeon,start_s,end_s,date,score\ncase.mp4,a,A,0,0:00.2,2024-01-31,3\n"
    "case.mp4,b,B,0.1 s,,13/02/2024,4\n",
    "file;signals;gestures;hz;offset_s;width;height;fps\ncase.mp4;s.csv;g.txt;30;0,5;;;\n"
    "b.csv;;;;;64;48;25\n",
    "file,operation\nop_part1.mp4,x\nop_part2.mp4,x\na.mp4 + b.mp4,y\nv/*.mp4,z\n",
)
SIGNALS = texts(
    "a.csv",
    rows("time_s,left_x,left_y,note", lambda i: f"{(i + i // 9) / 10},{i % 3},{i * i / 7:.2f},ok"),
    rows("Sensor\nt (ms);x;y\nms;m;m", lambda i: f"{20 * i};{i},5;{'' if i == 4 else -i}"),
    rows("timestamp\tx\tframe", lambda i: f"2024-01-31T10:00:00.{i:02}Z\t{i % 5}\t{i}"),
    rows("", lambda i: f"  {i / 30:.4f}  {i % 4}e-3  {-i}"),
)
BOXES = texts(
    "a.csv",
    rows("source,frame,label,score,x1,y1,x2,y2", lambda i: f"case,{2 * i},hook,0.9,1,2,30,40", 4),
    rows("frame;track_id;label;x1;y1;x2;y2;origin", lambda i: f"{i};1;hook;1,5;2;9;9;drawn", 3),
)
RANGES = [
    *texts("case.txt", "1 3 G1\r\n4 6 G3 \r\n"),
    *texts("a.csv", "start_frame,end_frame,gesture\n0,3,g01\n3,6,reach\n"),
    *texts("a.csv", "source,kind,label,start_s,end_s\ncase,phase,a,0,0.1\ncase,event,b,0,0:00.2\n"),
]
TRIALS = {
    "meta_file_Suturing.txt": b"Suturing_B001\t\tN\t13\t2\t2\t2\t2\t2\t3\r\nS_C2 E 6 1 1 1 1 1 1\n",
    "kinematics/AllGestures/Suturing_B001.txt": b"1 2\n",
}
SHAPES = b"""<annotations><meta><task><size>8</size><stop_frame>7</stop_frame><source>case.mp4
</source><frame_filter>step=1</frame_filter></task></meta>
<track id="0" label="hook" source="auto">
<box frame="0" outside="0" keyframe="1" xtl="1" ytl="2" xbr="9" ybr="9" rotation="30"/>
<polygon frame="3" outside="0" keyframe="1" points="1,2;8,3;5,9"/>
<mask frame="5" outside="0" keyframe="1" left="1" top="2" width="3" height="4"/>
</track></annotations>"""
EDITS = [
    *texts(
        "rate.json",
        """[{"id": "1", "key": "KEY", "undo": false, "answer": {"scores": {"score": 3},
        "flags": ["critical_error"], "comments": [{"time_s": 0.1, "text": "a"}],
        "seconds_spent": 9, "share_watched": 0.5, "playback_speed": 1}}]""",
    ),
    *texts(
        "annotate.json",
        """[{"id": "1", "sheet": "SHEET", "changes": [{"type": "check", "key": 2, "after": true},
        {"type": "box", "key": "a", "before": null, "after": {"frame": 1, "label": 1, "track": 1,
        "box": [1, 2, 30, 40], "occluded": false, "origin": "drawn"}}, {"type": "range",
        "key": "b", "before": null, "after": {"label": 8, "start_s": 0, "end_s": 0.2}}]}]""",
    ),
]


def read_manifest(table, folder):
    manifest.read_manifest(table, folder, builtin_rubrics())


def read_trials(folder):
    for meta in jigsaws.find_tasks(folder):
        read_manifest(jigsaws.read_task(meta)[0], folder)


def read_workbook(folder):
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    (path := folder / "a.xlsx").write_bytes(zipped({n: p.read_bytes() for n, p in files.items()}))
    with suppress(InputError):
        read_signal(path)
    read_table(path, ["clip"])


def read_signals(path):
    with suppress(InputError):
        read_signal(path, 30)
    read_signal(path)


def read_boxes(path):
    with suppress(InputError):
        keyframes.read_keyframes(path, Video(Path("case.mp4"), 64, 48, 0, False), 8)
    for table in boxes.read_box_tables(path, (64, 48), 25):
        table.timeline.samples(range(table.frames), table.rate_hz)


def read_ranges(path):
    with suppress(InputError):
        gestures.read_gestures(path, 30)
    if ranges.find_ranges(dataset := Dataset(path)):
        ranges.read_ranges(dataset)


def read_zip(path):
    (folder := path.with_name("unpacked")).mkdir()
    archives.unpack(path, folder)


def read_picture(path):
    images.read_size(path)
    images.read_image(path)


def read_video(path):
    timeline = read_timeline(found := probe(path))
    for each in read_pictures(found, timeline, timeline.samples(range(len(timeline.times)), 5)):
        each.to_rgb(32, 24)


@cache
def first_study():
    scratch = tempfile.TemporaryDirectory()
    (path := Path(scratch.name) / "case.mp4").write_bytes(video("mp4", "libx264"))
    surgiskill.import_path(study := surgiskill.Study(path.parent / "study", create=True), path)
    return study.folder, path, scratch


def import_all(folder):
    """On into a study, which has the video that the files name."""
    paths, (stored, case, _) = sorted(folder.iterdir()), first_study()
    study = surgiskill.Study(shutil.copytree(stored, folder / ".study"))
    if len(paths) == 1:
        shutil.copy(case, folder)
    surgiskill.import_path(study, paths[0] if len(paths) == 1 else folder)


def post_edits(path):
    """As a browser sends them. What was stored must then be fit to send back to it."""
    study = surgiskill.Study(shutil.copytree(first_study()[0], path.parent / ".study"))
    person = people.add_person(study, "A researcher", people.RESEARCHER)
    surgiskill.create_round(study, "One", [person.name])
    with study.write() as db:
        layer_id = layers.person_layer(db, person)
    sheet = sheets.open_sheet(study, layer_id, 1, range(8))
    key = study.row("select key from assignments")["key"]
    body = path.read_bytes().replace(b"SHEET", sheet.encode()).replace(b"KEY", key.encode())

    async def receive():
        return {"type": "http.request", "body": body}

    scope = {"type": "http", "query_string": b"", "state": {"person": person}}
    request = Request(scope | {"path_params": {"key": sheet}}, receive)
    with ExitStack() as stack:
        for module in (annotate, rate, replies):
            stack.enter_context(mock.patch.object(module, "current_study", lambda: study))
        pool = stack.enter_context(ThreadPoolExecutor(1))  # this thread may have a loop already
        try:
            saving = (rate if path.stem == "rate" else annotate).save(request)
            reply = pool.submit(asyncio.run, saving).result()
        except HTTPException as error:
            raise InputError(error.detail) from error
        pool.submit(asyncio.run, rate.queue(request)).result()
        for kind in (sheets.BOXES, sheets.RANGES):
            annotate.content(Request(request.scope | {"query_string": f"kind={kind}&rate=5"}))
    for each in json.loads(reply.body):
        if "error" in each:
            raise InputError(each["error"])


def only(read):
    return lambda folder: read(next(folder.iterdir()))


CODECS = {"mp4": "libx264", "matroska": "libx264", "avi": "mpeg4", "mpegts": "mpeg2video"}
FORMATS = ("coco", "voc", "yolo", "cvat-tracks", "mot", "csv")
OF_CASE = texts("a.csv", "clip,rater,score,round\ncase,A,1,x\ncase,B,2,x\n")
# For each reader: what makes its valid sets of files, and what reads the folder that holds one.
READERS = {
    "ratings": (lambda: RATINGS, only(read_ratings)),
    "manifest": (
        lambda: MANIFESTS,
        only(lambda path: read_manifest(read_table(path, ["file"]), path.parent)),
    ),
    "signal": (lambda: SIGNALS, only(read_signals)),
    "workbook": (workbooks, read_workbook),
    "boxes": (lambda: BOXES, only(read_boxes)),
    "ranges": (lambda: RANGES, only(read_ranges)),
    "jigsaws": (lambda: [TRIALS], read_trials),
    "coco": (lambda: exported("coco"), surgiskill.read_annotations),
    "voc": (lambda: exported("voc"), surgiskill.read_annotations),
    "yolo": (lambda: exported("yolo", "darknet"), surgiskill.read_annotations),
    "cvat": (
        lambda: [*exported("cvat", "cvat-tracks"), {"a.xml": SHAPES}],
        surgiskill.read_annotations,
    ),
    "mot": (lambda: exported("mot"), surgiskill.read_annotations),
    "csv": (lambda: exported("csv"), surgiskill.read_annotations),
    "zip": (
        lambda: [{"a.zip": zipped({"a/": "", "a/b.txt": "1" * 99, "é": "2"}, m)} for m in (0, 8)],
        only(read_zip),
    ),
    "picture": (
        lambda: [{f"a{suffix}": picture(suffix)} for suffix in sorted(images.IMAGE_SUFFIXES)],
        only(read_picture),
    ),
    "video": (lambda: [{"a.mp4": video(*each)} for each in CODECS.items()], only(read_video)),
    "edits": (lambda: EDITS, only(post_edits)),
    "import": (lambda: [*exported(*FORMATS), *RANGES, *OF_CASE, MANIFESTS[0]], import_all),
}


def lay_out(files, folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def fuzz(seeds, attempt, examples, number):
    """Call `attempt` on damaged copies of the seeds."""

    @seed(number)
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def run(data):
        files = dict(seeds[data.draw(st.integers(0, len(seeds) - 1))])
        for _ in range(data.draw(st.integers(1, 2))):
            file = data.draw(st.sampled_from(sorted(files)))
            files[file] = damage(files[file], data.draw)
        attempt(files)

    run()


def valid_files(name, folder):
    """The reader's seeds, each of which it has read."""
    make, read = READERS[name]
    for files in (seeds := list(make())):
        read(lay_out(files, folder))
    return seeds


class Hang(BaseException):
    """No `except Exception` in a reader can swallow it."""


def hang(*_):
    raise Hang


def work(name, seconds, number, folder, out):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds + 60, seconds + 60))  # a hang outside Python
    signal.signal(signal.SIGPROF, hang)
    limits.BOXES //= 20  # two keyframes can imply them all, which is slow but no hang
    warnings.simplefilter("ignore")
    seeds, (_, read), passed, tried = valid_files(name, folder), READERS[name], [], set()
    outcomes, finds, start = Counter(), set(), time.process_time()

    def attempt(files):
        if (key := hash(tuple(files.values()))) in tried or time.process_time() - start > seconds:
            return
        tried.add(key)
        lay_out(files, folder)
        try:
            signal.setitimer(signal.ITIMER_PROF, HANG_S)
            read(folder)
            outcomes["read"] += 1
            passed.append(files)
        except InputError:
            outcomes["refused"] += 1
        except (Exception, Hang) as error:
            outcomes["failed"] += 1
            own = [f for f in traceback.extract_tb(error.__traceback__) if "surgiskill" in f[0]]
            place = f"{Path(own[-1].filename).stem}-{own[-1].lineno}" if own else "outside"
            if (kind := f"{name}-{type(error).__name__}-{place}") not in finds:
                finds.add(kind)
                (lay_out(files, out / kind) / ".error").write_text(traceback.format_exc())
                print(f"  {kind}: {json.dumps(str(error)[:100])}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    while time.process_time() - start < seconds:
        # Damaged files that were still read get damaged further.
        fuzz(seeds + passed[:: 1 + len(passed) // 20], attempt, 200, number := number + 1)
    counts = ", ".join(f"{outcomes[each]:,} {each}" for each in ("read", "refused", "failed"))
    print(f"{name:9} {seconds} s: {counts}", flush=True)
    sys.exit(bool(finds))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("readers", nargs="*", default=list(READERS), help=", ".join(READERS))
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("finds"))
    options, has_failed = parser.parse_args(), False
    for name in options.readers:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "files"
            arguments = name, options.seconds, options.seed * 10**6, folder, options.out
            process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
            process.start()
            process.join()
            if process.exitcode < 0:
                shutil.copytree(folder, options.out / f"{name}-crash", dirs_exist_ok=True)
                print(f"{name:9} ended by {signal.Signals(-process.exitcode).name}", flush=True)
            has_failed |= bool(process.exitcode)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
