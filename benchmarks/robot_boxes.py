"""Make pictures with boxes on the heads of robot instruments, for the starter detector.

    python benchmarks/robot_boxes.py JIGSAWS endovis2015 --out DIR [--test]

EndoVis has masks. For JIGSAWS, a camera is fitted to the model-labelled points in robot_points.csv
(each tool's tip and the end of its shaft, at 320×240), and projects the kinematics. `--test` takes
the surgeons and the video that the starter has not seen.
"""

import argparse
import itertools
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from surgiskill.boxes import XYXY, area

SURGEONS, ENDOVIS = ("BCDE", "FGHI"), ("Dataset1", "Dataset2")  # for training, and for testing
SIZE = np.array([320, 240])
ARMS = {"left": 57, "right": 38}  # first columns. The kinematics' left tool is seen on the right
RADIUS_MM = np.array([2, 4.2])  # at the tip, and at the end of the shaft
LOOKS, KEPT = 96, 18  # of each trial's frames
REACH_MM, PLAY_MM = 20, 6
LEAST_LIKENESS = 0.8


def read_kinematics(jigsaws, trial):
    path = next(jigsaws.glob(f"*/kinematics/**/{trial}.txt"), None)
    return np.loadtxt(path) if path and path.stat().st_size else np.empty((0, 76))


def read_frames(path, every):
    with av.open(str(path)) as container:
        for frame in itertools.islice(container.decode(video=0), 0, None, every):
            yield frame.to_ndarray(format="bgr24")


def project(kinematics, arm, camera):
    """The tip and the shaft's end in pixels, and the pixels in a millimetre at each."""
    turn, shift, on_tip, on_end, shaft, (focal,) = np.split(camera, [3, 6, 9, 12, 15])
    place = 1000 * kinematics[:, ARMS[arm] :][:, :3]
    pose = kinematics[:, ARMS[arm] :][:, 3:12].reshape(-1, 3, 3)
    points = np.stack([place + pose @ on_tip, place + pose @ on_end + shaft], 1)
    points = points @ Rotation.from_rotvec(turn).as_matrix().T + shift
    scale = focal / points[..., 2:]
    return points[..., :2] * scale + SIZE / 2, scale


def fit_camera(jigsaws, arm):
    table = pd.read_csv(Path(__file__).with_name("robot_points.csv"))
    trials = table.groupby("trial", sort=False)["frame"]
    kinematics = np.vstack([read_kinematics(jigsaws, trial)[frames] for trial, frames in trials])
    seen = table.filter(like=arm).to_numpy().reshape(-1, 2, 2)
    guess = np.array([0, 0, np.pi, 55, 45, 140, 0, 0, 9, 0, 0, -5, 0, 0, 0, 380])
    trust = np.repeat([0, 0.5, 0.05], [6, 9, 1])

    def errors(camera):
        missed = np.nan_to_num(project(kinematics, arm, camera)[0] - seen)
        return np.append(missed, trust * (camera - guess))

    return least_squares(errors, guess, loss="soft_l1", f_scale=3).x


def silhouette(moving, points, scale):
    """What moves with the tool, averaged on a grid of half millimetres round its head."""
    views = []
    for picture, middle, step in zip(moving, points.mean(1), scale.mean((1, 2)) / 2, strict=True):
        matrix = np.column_stack([np.eye(2) * step, middle - 2 * REACH_MM * step])
        size, flags = (4 * REACH_MM,) * 2, cv2.WARP_INVERSE_MAP
        views.append(cv2.warpAffine(picture, matrix, size, flags=flags, borderValue=np.nan))
    return np.nansum(views, 0) / np.isfinite(views).sum(0, np.float32).clip(1)


def align(silhouettes, is_training):
    """Each trial's offset in millimetres from the training trials' mean, and its likeness."""
    mean, play = np.array(silhouettes)[is_training].mean(0), 2 * PLAY_MM
    middle = mean[play:-play, play:-play]
    fits = [cv2.matchTemplate(each, middle, cv2.TM_CCOEFF_NORMED) for each in silhouettes]
    _, likeness, _, places = zip(*map(cv2.minMaxLoc, fits), strict=True)
    return (np.array(places) - play) / 2, np.array(likeness)


def jigsaws_pictures(jigsaws, surgeons):
    """The robot was set up anew for each session, so each trial's tools get an offset."""
    cameras, trials = {arm: fit_camera(jigsaws, arm) for arm in ARMS}, []
    for video in sorted(jigsaws.glob(f"*/video/*_[{SURGEONS[0]}{surgeons}]0*_capture1.*")):
        name = video.stem.removesuffix("_capture1")
        if not (every := len(kinematics := read_kinematics(jigsaws, name)) // LOOKS):
            continue
        frames = itertools.islice(read_frames(video, every), LOOKS)
        frames = np.array([cv2.resize(f, SIZE, interpolation=cv2.INTER_AREA) for f in frames])
        grey = frames[..., 1].astype(np.float32)
        moving = (grey < 0.7 * np.percentile(grey[::4], 80, axis=0)).astype(np.float32)
        tools = [project(kinematics[::every][: len(frames)], *each) for each in cameras.items()]
        kept = np.linspace(2, len(frames) - 1, KEPT).astype(int)
        shapes = [silhouette(moving, *tool) for tool in tools]
        trials.append((name, frames[kept], [(a[kept], b[kept]) for a, b in tools], shapes))
    is_training = [trial[0][-4] in SURGEONS[0] for trial in trials]
    aligned = [align([trial[3][arm] for trial in trials], is_training) for arm in range(2)]
    for i, (name, frames, tools, _) in enumerate(trials):
        if name[-4] not in surgeons:
            continue
        if (likeness := min(each[1][i] for each in aligned)) < LEAST_LIKENESS:
            print(f"{name}: left out, as the tools are not where the robot says ({likeness:.2f})")
            continue
        boxes = []
        for (points, scale), (offsets, _) in zip(tools, aligned, strict=True):
            points, radius = points + offsets[i] * scale, RADIUS_MM[:, None] * scale
            boxes.append(np.hstack([(points - radius).min(1), (points + radius).max(1)]))
        for picture, both in zip(frames, np.stack(boxes, 1), strict=True):
            inside = both.clip(0, np.tile(SIZE, 2))
            yield f"jigsaws-{name[-4]}", picture, inside[area(inside) > 0.3 * area(both)]


def endovis_pictures(folder):
    masks = [read_frames(path, 4) for path in sorted(folder.glob("*Segmentation.avi"))]
    for picture, *shades in zip(read_frames(folder / "Video.avi", 4), *masks, strict=False):
        heads = [cv2.medianBlur(cv2.inRange(shade[..., 0], 40, 110), 7) for shade in shades]
        places = np.array([cv2.boundingRect(head) for head in heads if head.any()], float)
        boxes = np.hstack([places[:, :2], places[:, :2] + places[:, 2:]])
        yield f"endovis-{folder.name[-1]}", picture, boxes


def main(jigsaws, endovis, out, test):
    out.mkdir(parents=True, exist_ok=True)
    pictures = itertools.chain(
        jigsaws_pictures(jigsaws, SURGEONS[test]), endovis_pictures(endovis / ENDOVIS[test])
    )
    rows = []
    for number, (operation, picture, boxes) in enumerate(pictures):
        if len(boxes):
            cv2.imwrite(out / f"{operation}_{number}.jpg", picture)
            rows += [(f"{operation}_{number}", 0, "robot", *box) for box in boxes.round(1)]
    table = pd.DataFrame(rows, columns=["source", "frame", "label", *XYXY])
    table.to_csv(out / "boxes.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jigsaws", type=Path)
    parser.add_argument("endovis", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--test", action="store_true")
    main(**vars(parser.parse_args()))
