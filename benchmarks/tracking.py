"""Our tracks beside ByteTrack's, on the same boxes, at 5 and 25 Hz.

    pip install --no-deps trackers supervision pydeprecate trackeval tabulate
    python benchmarks/tracking.py [ENDOVIS_FOLDER ...]

ByteTrack is that of Roboflow's `trackers`, and TrackEval measures both. Each folder holds a
Video.avi with its masks. Boxes are the detector's, or the true ones spoilt as a detector would.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import supervision
from endovis import read_outlines
from trackers import ByteTrackTracker
from trackeval.metrics import CLEAR, HOTA, Identity

import surgiskill
from surgiskill.boxes import XYXY, iou
from surgiskill.simulate.scenes import FPS, SIZE, simulate_crossing
from surgiskill.video.encode import write_mp4

FRAMES = 500
# Its defaults drop weak boxes, so it also runs with our least score, memory and reach.
LENIENT = {
    "track_activation_threshold": 0.3,
    "high_conf_det_threshold": 0.3,
    "minimum_consecutive_frames": 1,
    "minimum_iou_threshold": 0.01,
    "lost_track_buffer": 60,
}
QUIET = {"PRINT_CONFIG": False}


def make_crossing(folder, seed):
    video, saved = folder / f"crossing{seed}.mp4", folder / f"crossing{seed}.npy"
    if not saved.exists():
        pictures, truth = zip(*simulate_crossing(np.random.default_rng(seed), FRAMES), strict=True)
        write_mp4(video, ((i / FPS, each) for i, each in enumerate(pictures)), SIZE, FPS)
        np.save(saved, truth)
    return video, np.load(saved)


def spoil(truth, seed=0):
    """Jitter, misses, occlusions of 0.4 to 1.2 s, and no box for an instrument behind another."""
    rng, (frames, tools) = np.random.default_rng(seed), truth.shape[:2]
    sides = np.tile(truth[..., 2:] - truth[..., :2], 2)
    boxes, seen = (
        truth + rng.normal(0, 0.04, truth.shape) * sides,
        rng.random((frames, tools)) > 0.08,
    )
    for frame, tool in np.argwhere(rng.random((frames, tools)) < 1 / (8 * FPS)):
        seen[frame : frame + rng.integers(10, 31), tool] = False
    if tools > 1:
        seen[:, 0] &= iou(truth[:, 0], truth[:, 1]) < 0.35
    table = pd.DataFrame(boxes[seen], columns=XYXY).assign(frame=np.nonzero(seen)[0])
    return table.assign(label="grasper", score=rng.uniform(0.5, 0.95, len(table)))


def run_bytetrack(boxes, frames, rate_hz, options):
    tracker, tracks = ByteTrackTracker(frame_rate=rate_hz, **options), []
    for frame in frames:
        own = boxes[boxes["frame"] == frame]
        found = supervision.Detections(own[XYXY].to_numpy(), confidence=own["score"].to_numpy())
        found = tracker.update(found.with_nms(0.6, class_agnostic=True))
        tracks += [(frame, i, *box) for i, box in zip(found.tracker_id, found.xyxy, strict=True)]
    return pd.DataFrame(tracks, columns=["frame", "track_id", *XYXY]).query("track_id >= 0")


def as_sequence(tracks, truth, frames):
    ids, names = pd.factorize(tracks["track_id"])
    rows, boxes = [tracks["frame"].to_numpy() == f for f in frames], tracks[XYXY].to_numpy(float)
    return {
        "num_timesteps": len(frames),
        "num_gt_ids": truth.shape[1],
        "num_gt_dets": truth.shape[1] * len(frames),
        "num_tracker_ids": len(names),
        "num_tracker_dets": len(tracks),
        "gt_ids": [np.arange(truth.shape[1])] * len(frames),
        "tracker_ids": [ids[own] for own in rows],
        "similarity_scores": [
            iou(truth[frame][:, None], boxes[own]) for frame, own in zip(frames, rows, strict=True)
        ],
    }


def measure(sequences):
    result = {}
    for metric in (HOTA(), Identity(dict(QUIET)), CLEAR(dict(QUIET))):
        each = {i: metric.eval_sequence(sequence) for i, sequence in enumerate(sequences)}
        result |= metric.combine_sequences(each)
    hota, idf1, switches = result["HOTA"].mean(), result["IDF1"], result["IDSW"]
    return f"HOTA {hota:.3f}, IDF1 {idf1:.3f}, {switches:3.0f} switches"


def compare(name, clips, folder, rates):
    for source in ("detector", "spoilt truth"):
        tables = []
        for i, (video, truth) in enumerate(clips):
            tables.append(path := folder / f"{name} {video.stem} {source}.csv")
            if not path.exists():
                boxes = surgiskill.detect_boxes(video) if source == "detector" else spoil(truth, i)
                boxes.to_csv(path, index=False)
        for rate_hz in rates:
            runs = {"ours": [], "ByteTrack": [], "ByteTrack, lenient": []}
            for (video, truth), path in zip(clips, tables, strict=True):
                boxes, frames = pd.read_csv(path), range(0, len(truth), FPS // rate_hz)
                found = [surgiskill.analyze(video, rate_hz=rate_hz, detections=path).tracks]
                found += [run_bytetrack(boxes, frames, rate_hz, each) for each in ({}, LENIENT)]
                for sequences, tracks in zip(runs.values(), found, strict=True):
                    sequences.append(as_sequence(tracks, truth, frames))
            print(f"{name}, boxes of the {source}, {rate_hz} Hz")
            for tracker, sequences in runs.items():
                print(f"  {tracker:20}{measure(sequences)}", flush=True)


def main(folders, seeds, rates, folder):
    if seeds:
        compare(
            "Simulated crossings", [make_crossing(folder, each) for each in seeds], folder, rates
        )
    for each in folders:
        truth = [[(*hull.min(0), *hull.max(0)) for hull in own] for own in read_outlines(each)]
        compare(each.name, [(each / "Video.avi", np.array(truth))], folder, rates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--seeds", type=int, nargs="*", default=range(200, 206))
    parser.add_argument("--rates", type=int, nargs="+", default=[5, 25])
    parser.add_argument("--keep", type=Path, help="A folder that keeps clips and boxes for reuse.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.folders, given.seeds, given.rates, given.keep or Path(scratch))
