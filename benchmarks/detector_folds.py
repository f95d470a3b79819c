"""Measure the starter's recipe on folds split by operation, on clean and on harder pictures.

    python benchmarks/detector_folds.py m2cai16-tool-locations ROBOT --out DIR [--folds 1 2 3 4]

ROBOT comes from robot_boxes.py. Each fold trains a model unless DIR has it, and the same command
resumes. `--distilled` takes that recipe. `--robot-test` is a folder from `robot_boxes.py --test`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from detector_data import TEST, ap50, robustness, tables

from surgiskill import Detector
from surgiskill.detect.calibrate import LEAST_SCORE, calibrate, fit_calibration
from surgiskill.detect.mistakes import match_detections
from surgiskill.detect.recipes import DISTILLED, EXTEND, STARTER
from surgiskill.training import detect_samples, measure_recipe, read_folder, read_samples

# Pairs that leave every label on the training side.
FOLDS = {1: TEST, 2: ["v05", "v08"], 3: ["v06", "v09"], 4: ["v01", "v03"]}


def calibration_error(scores, hits):
    """The mean gap between score and share of hits, over ten bins of the score."""
    bins = np.minimum(10 * scores, 9).astype(int)
    return np.abs(np.bincount(bins, scores - hits)).sum() / len(scores)


def show_calibration(detector, folder, operations):
    """Fit on each operation and check on the other."""
    seen = [detect_samples(read_samples(*tables(folder, [each])), detector) for each in operations]
    raw, fitted, hits = [], [], []
    for (truth, found), other in zip(seen, seen[::-1], strict=True):
        found = match_detections(truth, found[found["score"] >= LEAST_SCORE])
        raw += list(found["score"])
        fitted += list(calibrate(found["score"].to_numpy(), fit_calibration(*other)))
        hits += list(found["match"] >= 0)
    before, after = (calibration_error(np.array(each), np.array(hits)) for each in (raw, fitted))
    print(f"Calibration error: {before:.3f} raw, {after:.3f} calibrated on the other operation")


def train(folder, robot, out, test, distilled):
    phases, start = DISTILLED, None
    if not distilled:
        measure_recipe(*read_folder(folder), out / "first", STARTER, test=test)
        phases, start = [EXTEND], out / "first" / "held-out.onnx"
    measure_recipe(*read_folder(folder, robot), out, phases, start=start, test=test)


def main(folder, robot, out, folds, distilled, robot_test):
    results = []
    for fold in folds:
        test, path = FOLDS[fold], out / f"fold-{fold}" / "held-out.onnx"
        if not path.exists():
            train(folder, robot, path.parent, test, distilled)
        detector = Detector(path)
        if set(test) & set(detector.about["operations"]):
            raise SystemExit(f"{path.name} has learnt from {' or '.join(test)}.")
        results.append(robustness(detector, *tables(folder, test)))
        print(f"\nFold {fold}: {', '.join(test)}\n{results[-1].round(3).to_string()}")
        show_calibration(detector, folder, test)
        if robot_test:
            pictures, boxes = read_folder(robot_test)
            for name, own in pictures.groupby(pictures["operation"].str.partition("-")[0]):
                print(f"{name}: AP50 {ap50(detector, read_samples(own, boxes))['robot']:.3f}")
    if len(results) > 1:
        mean = pd.concat(results).groupby(level=0, sort=False).mean()
        print(f"\nMean of {len(results)} folds\n{mean.round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("robot", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--folds", type=int, nargs="+", choices=FOLDS, default=list(FOLDS))
    parser.add_argument("--distilled", action="store_true")
    parser.add_argument("--robot-test", type=Path)
    main(**vars(parser.parse_args()))
