"""Time the refusal of a file that is just past each limit, in a process with 1 GB of memory.

python benchmarks/limits.py [--under] [CASE ...]

With --under, files that are just inside the largest limits are read instead, with 6 GB. Times
leave out starting Python. The cap is RLIMIT_DATA, so this needs Linux.
"""

import argparse
import io
import multiprocessing
import re
import resource
import struct
import sys
import tempfile
import time
import warnings
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
import pandas as pd

import surgiskill
from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.boxes import read_boxes
from surgiskill.formats.images import read_image
from surgiskill.formats.signals import read_signal
from surgiskill.formats.workbooks import to_workbook
from surgiskill.study.importing import import_path
from surgiskill.study.people import add_person
from surgiskill.study.trainees import uploads
from surgiskill.video.probe import probe

MOST_S, MEMORY_BYTES = 2, 10**9
SHEET, TYPES = "xl/worksheets/sheet1.xml", "[Content_Types].xml"
SHARED = (
    '<Override PartName="/xl/sharedStrings.xml" ContentType="application/'
    'vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>'
)
BOX = "frame,label,x1,y1,x2,y2\n"
TRACK = '<track id="0"><box frame="0" outside="0" xtl="1" ytl="1" xbr="2" ybr="2"/></track>'


def repeated(path, head, body, times, tail=""):
    with path.open("wb") as file:
        file.write(head.encode())
        step = max(1, 10**6 // max(1, len(body)))
        for done in range(0, times, step):
            file.write(body.encode() * min(step, times - done))
        file.write(tail.encode())


def text(*arguments):
    return lambda path: repeated(path, *arguments)


def joined(head, row, times, tail="", between=""):
    return lambda path: path.write_text(head + between.join(map(row, range(times))) + tail)


def sized(size, head=""):
    def make(path):
        with path.open("w") as file:
            file.write(head)
            file.truncate(size)

    return make


def png(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes(height * (1 + (width + 7) // 8)), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, pixels, b"IEND"]))


def pictures(path, sizes, said=None):
    """PNG pictures as a video, under a header that may give another size."""
    with av.open(path, "w") as file:
        stream = file.add_stream("png", rate=1, pix_fmt="monob")
        stream.cctx.width, stream.cctx.height = said or sizes[0]
        for i, size in enumerate(sizes):
            packet = av.Packet(png(*size))
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1), True
            packet.pts = packet.dts = i
            file.mux(packet)


def video(path, step_s=1, aspect=1, codec="libx264"):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate=1, width=640, height=48)
        stream.cctx.sample_aspect_ratio = Fraction(aspect)
        for i in range(3):
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 640, 3), np.uint8))
            frame.pts = i * step_s
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def understated(path, codec):
    """A Matroska file of two days, whose header says one second."""
    video(path, step_s=3600 * limits.HOURS, codec=codec)
    duration = re.compile(rb"(\x44\x89\x88).{8}", re.DOTALL)
    content = duration.sub(lambda found: found[1] + struct.pack(">d", 1000), path.read_bytes(), 1)
    path.write_bytes(content)


def many_frames(path, count=limits.FRAMES + 1):
    """A small MOV, whose index says in a few bytes that there are so many frames."""
    pictures(path, [(64, 48)] * 3)
    content = bytearray(path.read_bytes())
    for box, offset, values in [
        (b"stts", 12, [count, 1]),
        (b"stsz", 12, [count]),
        (b"stsc", 16, [count]),
    ]:
        struct.pack_into(f">{len(values)}I", content, content.rindex(box) + offset, *values)
    path.write_bytes(content)


def workbook(rows, **more):
    """`rows` gives the sheet's XML, and `more` that of other parts in xl/."""

    def make(path):
        with zipfile.ZipFile(io.BytesIO(to_workbook(pd.DataFrame({"clip": ["a"]})))) as book:
            parts = {name: book.read(name).decode() for name in book.namelist()}
        parts[SHEET] = re.sub("(?<=<sheetData>).*(?=</sheetData>)", "@", parts[SHEET])
        parts[SHEET] = parts[SHEET].replace("@", rows())
        if "sharedStrings" in more:
            parts[TYPES] = parts[TYPES].replace("</Types>", f"{SHARED}</Types>")
        parts |= {f"xl/{name}.xml": content() for name, content in more.items()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
            for name, content in parts.items():
                book.writestr(name, content)

    return make


def shared_text():
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    return f'<sst xmlns="{space}"><si><t>{"a" * limits.MB}</t></si></sst>'


def archive(name="a.txt", files=1, size=1, method=zipfile.ZIP_DEFLATED):
    """One small file, which the list names many times or says to be large."""

    def make(path):
        with zipfile.ZipFile(content := io.BytesIO(), "w", method) as written:
            written.writestr(name, "a")
        body, mark, rest = content.getvalue().partition(b"PK\1\2")
        entry, end = bytearray(mark + rest[:-22]), bytearray(rest[-22:])
        struct.pack_into("<I", entry, 24, size)
        struct.pack_into("<I", end, 12, files * len(entry))
        with path.open("wb") as file:
            file.write(body + entry * files + end)

    return make


def imported(path, **options):
    study = surgiskill.Study(path.parent / "study")
    for problem in import_path(study, path, **options).problems:
        raise InputError(problem)


def as_boxes(fps=25):
    return partial(imported, size=(64, 48), fps=fps)


def uploaded(path):
    study = surgiskill.Study(path.parent / "study")
    add_person(study, "A trainee", "trainee")
    uploads.add_upload(study, "A trainee", path, "suturing")


def at_hz(hz):
    return partial(read_signal, hz=hz)


def row_of(count):
    return "1," * (count - 1) + "1\n"


SIDE, WIDE = limits.SIDE_PX + 1, limits.COLUMNS
HEADER = ",".join(["clip", *(f"r{i}" for i in range(1, WIDE))])
MANY = limits.BOXES + 1
# For each: the file's name, what makes it, what reads it, and words of the refusal.
PAST = {
    "video side": ("a.mov", partial(pictures, sizes=[(SIDE, 16)]), imported, "pixels a side"),
    "video side, hidden": (
        "a.mov",
        partial(pictures, sizes=[(16000, 16000)], said=(64, 48)),
        imported,
        "pixels a side",
    ),
    "video side, later": (
        "a.mov",
        partial(pictures, sizes=[(64, 48)] * 30 + [(16000, 16000)]),
        imported,
        "pixels a side",
    ),
    "video side, stretched": ("a.mov", partial(video, aspect=13), imported, "pixels a side"),
    "video length": ("a.mkv", partial(video, step_s=1800 * limits.HOURS + 1), imported, "hours"),
    "video length, indexed": ("a.mkv", partial(understated, codec="libx264"), imported, "hours"),
    "video length, decoded": ("a.mkv", partial(understated, codec="ffv1"), imported, "hours"),
    "video frames": ("a.mov", many_frames, imported, "frames"),
    "video frames, far": ("a.mov", partial(many_frames, count=60_000_000), imported, "a.mov: "),
    "picture side": ("a.png", lambda p: p.write_bytes(png(SIDE, 9)), imported, "pixels a side"),
    "picture bomb": ("a.png", lambda p: p.write_bytes(png(30000, 30000)), imported, "pixels a"),
    "picture bytes": ("a.png", sized(limits.PICTURE_BYTES + 1), read_image, "MB at most"),
    "table bytes": ("a.csv", sized(limits.TABLE_BYTES + 1), imported, "MB at most"),
    "table lines": ("a.csv", text("clip,A\n", "a,1\r\n", limits.TABLE_LINES), imported, "lines"),
    "table line": ("a.csv", sized(limits.TABLE_BYTES, "clip,A\n"), imported, "line 2: can be"),
    "table columns": ("a.csv", text(f"{HEADER},x\n", row_of(WIDE + 1), 9), imported, "columns"),
    "table cells": (
        "a.csv",
        text(f"{HEADER}\n", "a\n", limits.TABLE_CELLS // WIDE),
        imported,
        "cells",
    ),
    "manifest path": ("a.csv", text("file\na", "_", limits.PATH_CHARACTERS), imported, "name"),
    "workbook bytes": ("a.xlsx", archive(size=limits.TABLE_BYTES + 1), imported, "unpack to"),
    "workbook tags": ("a.xlsx", workbook(lambda: "<c/>" * limits.XML_TAGS), imported, "tags"),
    "workbook rows": ("a.xlsx", workbook(lambda: '<row r="999999999"/>'), imported, "rows"),
    "workbook columns": (
        "a.xlsx",
        workbook(lambda: '<row><c r="ALM1"><v>1</v></c></row>'),
        imported,
        "columns",
    ),
    "workbook text": (
        "a.xlsx",
        workbook(
            lambda: "<row>" + '<c t="s"><v>0</v></c>' * WIDE + "</row>", sharedStrings=shared_text
        ),
        imported,
        "unpack to",
    ),
    "workbook styles": (
        "a.xlsx",
        workbook(str, styles=lambda: " " * (limits.WORKBOOK_PART_BYTES + 1)),
        imported,
        "styles.xml: can be",
    ),
    "signal bytes": ("a.csv", sized(limits.SIGNAL_BYTES + 1), at_hz(30), "MB at most"),
    "signal lines": ("a.csv", text("", "1\n", limits.SIGNAL_LINES + 1), at_hz(999), "lines"),
    "signal channels": ("a.csv", text("", row_of(WIDE + 1), 300), at_hz(30), "channels"),
    "signal values": (
        "a.csv",
        text("", row_of(100), limits.SIGNAL_VALUES // 100 + 1),
        at_hz(30),
        "values",
    ),
    "signal length": ("a.csv", text("", "1,2\n", 3600 * limits.HOURS + 1), at_hz(1), "hours"),
    "signal rate": ("a.csv", text("", "1,2\n", 99), at_hz(limits.SIGNAL_HZ + 1), "Hz"),
    "signal clock": (
        "a.csv",
        joined("time_s,x\n", lambda i: f"{i}e-9,1\n", 99, "1,1\n"),
        read_signal,
        "frames",
    ),
    "boxes length": ("a.csv", text(BOX, "2000000000,a,1,1,9,9\n", 1), as_boxes(), "hours"),
    "boxes frames": (
        "a.csv",
        text(BOX, f"{limits.FRAMES},a,1,1,9,9\n", 1),
        as_boxes(240),
        "frames",
    ),
    "boxes a frame": (
        "a.csv",
        text(BOX, "0,a,1,1,9,9\n", limits.BOXES_A_FRAME + 1),
        as_boxes(),
        "boxes on a frame",
    ),
    "labels": (
        "a.csv",
        joined(BOX, "{0},a{0},1,1,9,9\n".format, limits.LABELS + 1),
        as_boxes(),
        "labels",
    ),
    "annotation bytes": ("a.json", sized(limits.ANNOTATION_BYTES + 1), imported, "MB at most"),
    "coco boxes": ("a.json", text("[", '{"bbox":[1,1,9,9]},', MANY, "0]"), imported, "boxes"),
    "voc boxes": ("a.xml", text("<annotation>", "<bndbox/>", MANY), imported, "boxes"),
    "cvat boxes": ("a.xml", text("<annotations>", "<box />", MANY), imported, "boxes"),
    "cvat keyframes": (
        "a.xml",
        text(
            "<annotations><meta><size>10002</size></meta>", TRACK, MANY // 10000, "</annotations>"
        ),
        imported,
        "boxes",
    ),
    "cvat frames": (
        "a.xml",
        text(
            "<annotations><meta><checked_frames>",
            "1 ",
            MANY,
            "</checked_frames></meta></annotations>",
        ),
        imported,
        "frames",
    ),
    "mot boxes": ("gt.txt", text("", "1,1,1,1,9,9\n", MANY), imported, "boxes"),
    "csv boxes": ("a.csv", text(BOX, "0,a,1,1,9,9\n", MANY), imported, "boxes"),
    "outline": ("gt.txt", text("", "1,", limits.OUTLINE_BYTES), imported, "bytes at most"),
    "yaml bytes": ("data.yaml", text("names: ", "[", limits.SETTINGS_BYTES), imported, "MB at"),
    "yaml depth": ("data.yaml", text("names: ", "[", 50_000), imported, "brackets"),
    "json values": ("a.json", text("[", "[],", limits.JSON_VALUES // 2, "0]"), imported, "values"),
    "json depth": ("a.json", text("", "[", 10**6), imported, "too deeply"),
    "xml tags": ("a.xml", text("<annotations>", "<a>", limits.XML_TAGS), imported, "tags"),
    "xml attributes": (
        "a.xml",
        text("<annotations><a", ' a=""', limits.XML_ATTRIBUTES + 1),
        imported,
        "attributes",
    ),
    "zip files": ("a.zip", archive(files=limits.ZIP_FILES + 1), imported, "too many files"),
    "zip list": ("a.zip", archive("a" * 999, limits.ZIP_LIST_BYTES // 1040), imported, "list of"),
    "zip depth": ("a.zip", archive("a/" * (limits.ZIP_DEPTH + 1) + "a"), imported, "folders"),
    "zip bytes": ("a.zip", archive(files=21, size=limits.ZIP_BYTES // 20), imported, "MB at most"),
    "zip ratio": ("a.zip", archive(size=limits.ZIP_SMALL_BYTES + 1), imported, "times its size"),
    "zip method": ("a.zip", archive(method=zipfile.ZIP_BZIP2), imported, "Deflate"),
    "trainee video": ("a.mp4", sized(uploads.MAX_MB * uploads.MB + 1), uploaded, "MB"),
    "trainee table": ("a.csv", sized(uploads.MAX_TABLE_MB * uploads.MB + 1), uploaded, "MB"),
    "trainee length": (
        "a.mkv",
        partial(video, step_s=30 * uploads.MAX_MINUTES + 1),
        uploaded,
        "minutes",
    ),
}


def numbers(count):
    rows = np.random.default_rng(0).normal(size=(10, count))
    return "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in rows)


def coco(path):
    images = ",".join(f'{{"id":{i},"file_name":"{i}.jpg"}}' for i in range(limits.BOXES // 4))
    head = f'{{"images":[{images}],"categories":[{{"id":1,"name":"a"}}],"annotations":['
    box = '{{"image_id":{},"category_id":1,"bbox":[1.5,2.5,30.5,40.5]}}'
    joined(head, lambda i: box.format(i // 4), limits.BOXES, "]}", ",")(path)


UNDER = {
    "boxes frames": (
        "a.csv",
        joined(BOX, "{},a,1,1,9,9\n".format, 9, f"{limits.FRAMES - 1},a,1,1,9,9\n"),
        as_boxes(120),
    ),
    "video side": ("a.mov", partial(pictures, sizes=[(SIDE - 1, SIDE - 1)] * 2), probe),
    "picture side": ("a.png", lambda p: p.write_bytes(png(SIDE - 1, SIDE - 1)), read_image),
    "table lines and cells": (
        "a.csv",
        joined(
            BOX.replace("\n", ",score,a,b,c,d,e,f,g,h\n"),
            lambda i: f"{i // 3},hook,{i % 97}.25,2.25,130.25,140.25,0.9,1,2,3,4,5,6,7,8\n",
            limits.TABLE_LINES - 1,
        ),
        partial(read_boxes, source=""),
    ),
    "workbook tags": (
        "a.xlsx",
        workbook(lambda: f"<row>{'<c><v>1.5</v></c>' * 76}</row>" * (limits.XML_TAGS // 307)),
        read_signal,
    ),
    "signal values": ("a.csv", text("", numbers(76), limits.SIGNAL_VALUES // 760), read_signal),
    "coco boxes": ("a.json", coco, surgiskill.read_annotations),
}


def measure(read, path, cap):
    """The refusal if there is one, seconds by the clock and of the processor, and the peak MB."""
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    start, used, refusal = time.perf_counter(), time.process_time(), ""
    try:
        with warnings.catch_warnings(action="ignore"):
            read(path)
    except InputError as error:
        refusal = str(error)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return refusal, time.perf_counter() - start, time.process_time() - used, peak_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--under", action="store_true")
    options, failed = parser.parse_args(), 0
    cases, cap = (UNDER, 6 * MEMORY_BYTES) if options.under else (PAST, MEMORY_BYTES)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "av", "surgiskill.study.importing", uploads.__name__])
    print(f"{'':22}  clock  processor  memory")
    for case in options.cases or cases:
        name, make, read, *words = cases[case]
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
            make(path := Path(folder) / name)
            surgiskill.Study(path.parent / "study", create=True)
            refusal, clock_s, used_s, peak_mb = pool.submit(measure, read, path, cap).result()
        is_right = words[0] in refusal and clock_s < MOST_S if words else not refusal
        failed += not is_right
        figures = f"{clock_s:5.2f} s  {used_s:5.2f} s  {peak_mb:5.0f} MB"
        print(f"{case:22} {figures}  {'FAILED ' * (not is_right)}{refusal[:90]}", flush=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
