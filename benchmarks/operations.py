"""Proposals on real detections, how they hold under detector errors, and what joining costs.

    python benchmarks/operations.py proposals m2cai16-detections/*.csv
    python benchmarks/operations.py joining VIDEO

The tables are 854×480 at 25 fps. They have no marked applications, so this is not accuracy.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from surgiskill.features.use import compute_use, find_applications
from surgiskill.formats.boxes import read_box_tables
from surgiskill.pipeline import analyze_boxes
from surgiskill.video.decode import read_pictures, read_timeline
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import Video, probe

SEEDS = 10
PARTS = 4
# The share of boxes that are lost, and of the others that are misread as the clipper.
ERRORS = [(0.2, 0), (0.4, 0), (0, 0.02), (0, 0.1)]


def find_use(table, boxes):
    video, frames = (
        Video(Path(table.name), table.width, table.height, 0, False),
        range(table.frames),
    )
    analysis = analyze_boxes(boxes, video, table.timeline, frames, table.rate_hz, table.name)
    return compute_use(analysis.tracks, table.rate_hz)


def seconds_of(proposals):
    return {
        s for row in proposals.itertuples() for s in range(round(row.start_s), round(row.end_s))
    }


def show_proposals(path):
    (table,) = read_box_tables(path, (854, 480), 25)
    use = find_use(table, table.boxes)
    found, cuts = find_applications(use, table.rate_hz), use.query("label == 'scissors'")["start_s"]
    stretches, boxes = ((each["label"] == "clipper").sum() for each in (use, table.boxes))
    print(f"{path.stem}: {table.timeline.duration_s / 60:.1f} min, {boxes} clipper boxes")
    print(f"  {len(found)} of {stretches} stretches proposed, with {found['samples'].sum()} boxes")
    for row in found.itertuples():
        wait_s = (cuts[cuts >= row.end_s] - row.end_s).min()
        print(f"  {row.start_s:.0f} to {row.end_s:.0f} s; scissors {wait_s:.0f} s later")
    clean = seconds_of(found)
    for lost, misread in ERRORS:
        results = []
        for seed in range(SEEDS):
            chance = np.random.default_rng(seed).random((2, len(table.boxes)))
            boxes = table.boxes.assign(
                label=table.boxes["label"].mask(chance[0] < misread, "clipper")
            )
            proposals = find_applications(find_use(table, boxes[chance[1] >= lost]), table.rate_hz)
            extra = sum(not seconds_of(proposals.loc[[i]]) & clean for i in proposals.index)
            results.append((len(seconds_of(proposals) & clean) / len(clean), len(proposals), extra))
        kept, total, extra = np.mean(results, axis=0)
        print(
            f"  {lost:.0%} lost, {misread:.0%} misread: {kept:.0%} of the proposed time kept, "
            f"{total:.1f} proposals, {extra:.1f} of them elsewhere"
        )


def show_joining(path, folder):
    """The same pictures in one file and in several, read at 5 Hz."""
    video = probe(path)
    timeline = read_timeline(video)
    frames = range(len(timeline.times))
    write_playback(video, timeline, frames, folder / "one.mp4")
    parts = [folder / f"part{i + 1}.mp4" for i in range(PARTS)]
    for part, own in zip(parts, np.array_split(frames, PARTS), strict=True):
        write_playback(video, timeline, range(own[0], own[-1] + 1), part)

    def read(paths):
        start, joined = time.process_time(), probe(paths)
        known = read_timeline(joined)
        for _ in read_pictures(joined, known, known.samples(frames, 5)):
            pass
        return time.process_time() - start

    one, several = np.median([(read([folder / "one.mp4"]), read(parts)) for _ in range(5)], axis=0)
    print(f"one file {one:.2f} s, {PARTS} parts {several:.2f} s: {several / one:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["proposals", "joining"])
    parser.add_argument("paths", type=Path, nargs="+")
    arguments = parser.parse_args()
    for each in arguments.paths:
        if arguments.what == "proposals":
            show_proposals(each)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                show_joining(each, Path(scratch))
