"""Add a known pan, roll and zoom to real videos, and see what becomes of `steady_distance`.

    python benchmarks/steady.py ENDOVIS_FOLDER ...

Each folder holds a Video.avi with its masks, filmed by a still camera. The added camera zooms
from 1 to 2 times. A round border, a logo and a caption stay in place over its picture.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from endovis import read_frames, read_outlines

import surgiskill
from surgiskill.boxes import XYXY
from surgiskill.simulate.scenes import FPS, camera_matrix, film, move_outline
from surgiskill.video.encode import write_mp4
from surgiskill.video.probe import probe

# Each with its pan in shares of the picture, its roll in degrees, and how often they swing.
CAMERAS = {"gentle": (0.06, 10, 0.2), "brisk": (0.12, 20, 0.5)}


def add_camera(size, frames, pan, roll_deg, hz):
    swing = 2 * np.pi * hz * np.arange(frames) / FPS
    pans = pan * (np.sin(swing) + 1j * np.sin(1.3 * swing))
    poses = zip(pans, np.linspace(1, 2, frames), roll_deg * np.sin(0.7 * swing), strict=True)
    return [camera_matrix(size, *pose) for pose in poses]


def dress(picture):
    height, width = picture.shape[:2]
    border = cv2.circle(
        np.ones((height, width), np.uint8), (width // 2, height // 2), width * 11 // 20, 0, -1
    )
    picture[border > 0] = 0
    cv2.rectangle(picture, (40, 30), (150, 110), (255, 255, 255), -1)
    cv2.putText(picture, "LOGO", (48, 82), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (0, 60, 160), 3)
    place = (90, height - 40)
    cv2.putText(
        picture, "A caption, burnt in", place, cv2.FONT_HERSHEY_SIMPLEX, 1.6, (0, 255, 0), 3
    )
    return picture


def write_video(path, pictures, matrices, size):
    if not path.exists():
        filmed = (
            dress(film(cv2.resize(p, size), m)) for p, m in zip(pictures, matrices, strict=False)
        )
        write_mp4(path, ((i / FPS, picture) for i, picture in enumerate(filmed)), size, FPS)
    return path


def corners(outline):
    return np.array(list(itertools.product(*zip(outline.min(0), outline.max(0), strict=True))))


def measure(video, outlines, matrices, folder):
    """The analysis with the outlines' boxes, or with the detector's where there are none."""
    if outlines is None:
        return surgiskill.analyze(video)
    rows = [
        (frame, "robot", *move_outline(outline, matrix))
        for frame, (own, matrix) in enumerate(zip(outlines, matrices, strict=True))
        for outline in own
    ]
    pd.DataFrame(rows, columns=["frame", "label", *XYXY]).to_csv(folder / "boxes.csv", index=False)
    return surgiskill.analyze(video, detections=folder / "boxes.csv")


def totals(analysis):
    """`distance` and `steady_distance`, summed over the instruments. A pair counts once."""
    features = analysis.features
    is_pair = [f"{name}_left" in features.index for name in features.index]
    return features.loc[~np.array(is_pair), ["distance", "steady_distance"]].sum().to_numpy()


def camera_error(camera, matrices, size):
    """The share of steps known, and their median error at the picture's corners, in pixels."""
    poses = np.array([(complex(*m[:, 0]), complex(*m[:, 2])) for m in matrices])[camera["frame"]]
    points = np.array([0, size[0], 1j * size[1], complex(*size)])[:, None]
    true = (points - poses[:-1, 1]) / poses[:-1, 0] * poses[1:, 0] + poses[1:, 1]
    pan_x, pan_y, zoom, roll = camera[["pan_x", "pan_y", "zoom", "roll_deg"]][1:].to_numpy().T
    middle, turn = complex(*size) / 2, zoom * np.exp(1j * np.radians(roll))
    found = middle + turn * (points - middle) + pan_x * size[0] + 1j * pan_y * size[1]
    error, moved = np.abs(found - true).mean(axis=0), np.abs(true - points).mean(axis=0)
    known = f"known on {np.isfinite(error).mean():.0%}"
    return f"{known}, off by {np.nanmedian(error):.1f} of {np.median(moved):.0f} px"


def main(source, folder):
    original, outlines = source / "Video.avi", read_outlines(source)
    video, first = probe(original), next(read_frames(original))
    size = video.width, video.height
    outlines = [[hull * size / first.shape[1::-1] for hull in own] for own in outlines]
    boxed = [[corners(outline) for outline in own] for own in outlines]
    boxes = {"true boxes": outlines, "boxes around the turned boxes": boxed, "detector": None}
    none = [np.eye(2, 3)] * len(outlines)
    before = {name: totals(measure(original, own, none, folder)) for name, own in boxes.items()}
    for name, settings in CAMERAS.items():
        matrices = add_camera(size, len(outlines), *settings)
        moving, still = (
            write_video(folder / f"{source.name} {name} {kind}.mp4", pictures, matrices, size)
            for kind, pictures in [
                ("moving", read_frames(original)),
                ("still", itertools.repeat(first)),
            ]
        )
        camera = measure(moving, outlines, matrices, folder).camera
        print(f"{source.name}, {name} camera: {camera_error(camera, matrices, size)} a step")
        for kind, own in boxes.items():
            change = totals(measure(moving, own, matrices, folder)) / before[kind] - 1
            left = totals(measure(still, own and own[:1] * len(own), matrices, folder))
            print(
                f"  {kind}: distance {change[0]:+.0%}, steady_distance {change[1]:+.1%} "
                f"(from {before[kind][1]:.1f}); held still: {left[0]:.2f} pictures, "
                f"{left[1]:.2f} lengths",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the videos for reuse.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for each in given.folders:
            main(each, given.keep or Path(scratch))
