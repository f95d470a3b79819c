"""Teach a detector an instrument from 50 frames, and see what it gains and forgets.

    python benchmarks/detector_adapt.py m2cai16-tool-locations --start FILE [--validation]

FILE is a model of detector_trials.py, which has never seen scissors. The frames come from the
operations that it learnt from, and it is judged on the test operations, or the validation ones.
`--strengthen NEW` first gives it the starter's second phase on six operations, still with no
scissors, and keeps that as NEW.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from detector_data import LEFT_OUT, TEST, TRAINING, VALIDATION, ap50, tables

from surgiskill import Detector
from surgiskill.training import STARTER, fine_tuning, fit_detector, fit_phases, read_samples

FRAMES = 50


def main(folder, start, validation, strengthen, seeds, rehearse, scratch):
    if strengthen:
        learnt = tables(folder, TRAINING + VALIDATION, LEFT_OUT)
        start = fit_phases(*learnt, strengthen, STARTER[1:], start=start)
    pictures, boxes = tables(folder, TRAINING)
    shown = pictures[pictures["source"].isin(boxes["source"][boxes["label"] == LEFT_OUT])]
    judged = tables(folder, VALIDATION if validation else TEST)

    def row(model):
        figures = ap50(Detector(model), read_samples(*judged)).drop("mean")
        return {**figures, "others": figures.drop(LEFT_OUT).mean()}

    rows = {"before": row(start)}
    for seed in seeds:
        samples, began = (
            read_samples(shown.sample(FRAMES, random_state=seed), boxes),
            time.process_time(),
        )
        recipe = replace(fine_tuning(FRAMES), seed=seed, rehearse=rehearse)
        model = fit_detector(samples, scratch / f"{seed}.onnx", recipe, start=start)
        rows[f"seed {seed}"] = {"cpu_s": time.process_time() - began, **row(model)}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", type=Path, required=True)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--validation", action="store_true")
    either.add_argument("--strengthen", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rehearse", action=argparse.BooleanOptionalAction, default=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), scratch=Path(scratch))
