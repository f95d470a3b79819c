"""How much text a mask hides, how much clean picture, and what it costs.

    masks.py text DATA FONTS [develop]    made-up names burned into real frames
    masks.py clean DATA [develop]         real pictures with no text added
    masks.py teaching DATA SHEET.png      a real video's own title card and captions, to look at
    masks.py cost DATA                    against a copy with no mask

The test split shares no operation, surgeon or family of fonts with the text finder's training.
"""

import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from lettering import (
    STYLES,
    burn,
    choose_colour,
    draw_line,
    list_benches,
    list_fonts,
    list_frames,
    pick,
)

from surgiskill.formats.images import read_image
from surgiskill.hiding import search_still, search_video
from surgiskill.study.privacy.masks import PIECE_S
from surgiskill.video.covers import Covers, cover_rgb, make_mask
from surgiskill.video.decode import read_pictures, read_timeline
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import probe

FPS, SECONDS, VIDEOS = 4, 8, 60
HEIGHTS = [334, 334, 720, 1080]
SCRATCH = tempfile.TemporaryDirectory()
TEACHING = "cholecystectomy-dissection.mp4"


def write_video(pictures, fps=FPS):
    path = Path(SCRATCH.name) / "video.mp4"
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", fps, options={"crf": "26", "preset": "superfast"})
        for number, picture in enumerate(pictures):
            if not number:
                stream.cctx.height, stream.cctx.width = picture.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


def search(path, seconds=None):
    """The mask as a study would find it, and the video's size and frames."""
    video = probe(path)
    timeline = read_timeline(video)
    numbers = timeline.times[timeline.times < (seconds or np.inf)] // PIECE_S
    pieces = [range(*numbers.searchsorted([each, each + 1])) for each in np.unique(numbers)]
    mask = pd.concat([search_video(video, timeline, piece) for piece in pieces])
    return mask, (video.height, video.width), len(numbers)


def paint(boxes, shape):
    hidden = np.full(shape, np.isnan(boxes).any())
    for x1, y1, x2, y2 in np.nan_to_num(boxes).astype(int):
        hidden[y1:y2, x1:x2] = True
    return hidden


def share_hidden(mask, shape, count):
    covers = Covers(mask)
    return np.mean([paint(covers.on(frame), shape).mean() for frame in range(count)])


def take_frames(rng, operations, height):
    """Frames that follow each other in an operation, each held for half a second."""
    paths = pick(rng, operations)
    first = rng.integers(len(paths) - 2 * SECONDS)
    size = 2 * round(height * 8 / 9), height
    pictures = [cv2.resize(read_image(path), size) for path in paths[first:][: 2 * SECONDS]]
    return [picture.copy() for picture in pictures for _ in range(FPS // 2)]


def add_text(rng, fonts, pictures, band):
    """One line in its own quarter of the height. Gives what it is, and its ink on each frame."""
    height, width = pictures[0].shape[:2]
    percent = np.exp(rng.uniform(np.log(1.5), np.log(16)))
    size_px = max(9, round(percent * height / 100))
    kind, style = pick(rng, ["steady", "changing", "brief"]), pick(rng, STYLES)
    ink, script = draw_line(rng, fonts, size_px)
    ink = ink[: height // 5, : width - 20]
    is_edge = rng.random() < 0.5
    room = width - ink.shape[1]
    x = pick(rng, [6, room - 6]) if is_edge else rng.integers(room)
    y = band * height // 4 + rng.integers(3, height // 4 - len(ink))
    place = np.s_[y : y + len(ink), x : x + ink.shape[1]]
    start, length = rng.integers(len(pictures) - FPS), rng.integers(FPS // 2, 3 * FPS)
    frames = range(len(pictures))[slice(start, start + length) if kind == "brief" else slice(None)]
    colour, inks = choose_colour(rng, pictures[frames[0]][place]), {}
    for frame in frames:
        if kind == "changing" and frame % FPS == 0:
            ink = np.roll(ink, size_px, axis=1)
        burn(pictures[frame], ink, x, y, colour, style)
        inks[frame] = ink > 64
    size = "under 2.5%" if percent < 2.5 else "2.5 to 5%" if percent < 5 else "5 to 16%"
    about = {
        "lines": height,
        "size": size,
        "kind": kind,
        "style": style,
        "latin": script == "latin",
    }
    return about | {"at the edge": is_edge}, place, inks


def measure_text(data, fonts, split="test"):
    """A line is hidden if 99% of its ink is, on every frame."""
    rng, rows = np.random.default_rng(split == "test"), []
    operations, fonts = list_frames(data, split), list_fonts(fonts)
    for number in range(VIDEOS):
        pictures = take_frames(rng, operations, HEIGHTS[number % len(HEIGHTS)])
        texts = [add_text(rng, fonts, pictures, band) for band in range(4)]
        mask, shape, _ = search(path := write_video(pictures))
        video, covers = probe(path), Covers(mask)
        (middle,) = read_pictures(video, read_timeline(video), [len(pictures) // 2])
        still = search_still(middle.to_rgb(*shape[::-1]), 0, lambda: False)
        on_still = paint(Covers(still).on(0), shape)
        for about, place, inks in texts:
            least = min(paint(covers.on(f), shape)[place][ink].mean() for f, ink in inks.items())
            ink = inks.get(middle.frame)
            alone = np.nan if ink is None else float(on_still[place][ink].mean() >= 0.99)
            rows.append(about | {"hidden": least >= 0.99, "half": least >= 0.5, "still": alone})
    table = pd.DataFrame(rows).assign(all="all")
    for name in ["all", *about]:
        groups = table.groupby(name)
        shares = groups[["hidden", "half", "still"]].mean().round(3)
        print(shares.assign(count=groups.size()), end="\n\n")


def measure_clean(data, split="test"):
    rng, operations, rows = np.random.default_rng(0), list_frames(data, split), []
    for _ in range(VIDEOS // 2):
        path = write_video(take_frames(rng, operations, 334))
        rows.append(("cholecystectomy, 8 s", share_hidden(*search(path))))
    for path in list_benches(data, split):
        rows.append(("JIGSAWS, 20 s", share_hidden(*search(path, PIECE_S))))
    path = Path(data) / "endovis2015" / f"Dataset{1 + (split == 'test')}" / "Video.avi"
    rows.append(("EndoVis, 15 s", share_hidden(*search(path))))
    for path in (path for paths in operations for path in paths[::3]):
        mask = search_still(picture := read_image(path), 0, lambda: True)
        rows.append(("cholecystectomy, stills", share_hidden(mask, picture.shape[:2], 1)))
    shares = pd.DataFrame(rows, columns=["pictures", "share"]).groupby("pictures")["share"]
    print(shares.agg(count="size", touched=np.count_nonzero, mean="mean", worst="max").round(4))


def measure_teaching(data, sheet):
    """It has no labels, so this draws pictures that were not samples, before and after."""
    mask, shape, count = search(path := Path(data) / TEACHING)
    print(mask.to_string(), f"\nHidden: {share_hidden(mask, shape, count):.1%} of all pixels")
    video, covers, pairs = probe(path), Covers(mask), []
    for picture in read_pictures(video, read_timeline(video), np.arange(12) * (count // 12) + 5):
        rgb = picture.to_rgb(*shape[::-1])
        pairs.append(np.hstack([rgb, cover_rgb(rgb, covers.on(picture.frame))]))
    cv2.imwrite(sheet, np.hstack([np.vstack(pairs[:6]), np.vstack(pairs[6:])])[..., ::-1])


def measure_cost(data):
    """Processor time. The large video is the teaching video enlarged, with a name added."""
    source = Path(data) / TEACHING
    with av.open(source) as file:
        frames = list(file.decode(video=0))[-250:]
    large = (frame.to_ndarray(width=1920, height=1080, format="rgb24") for frame in frames)
    named = (cv2.putText(each, "ID 0412 7781", (40, 60), 0, 1, (255,) * 3, 2) for each in large)
    for name, path in {"492×360": source, "1920×1080": write_video(named, 25)}.items():
        video, out = probe(path), Path(SCRATCH.name) / "copy.mp4"
        timeline = read_timeline(video)
        everything, marks = range(len(timeline.times)), [time.process_time()]
        write_playback(video, timeline, everything, out, mask=make_mask())
        marks.append(time.process_time())
        mask = search(path)[0]
        marks.append(time.process_time())
        write_playback(video, timeline, everything, out, mask=mask)
        plain, searching, masked = np.diff([*marks, time.process_time()])
        print(
            f"{name}, {timeline.duration_s:.0f} s: plain copy {plain:.2f} s, search "
            f"{searching:.2f} s, masked copy {masked:.2f} s: {(searching + masked) / plain:.2f}×"
        )


if __name__ == "__main__":
    globals()[f"measure_{sys.argv[1]}"](*sys.argv[2:])
