"""Try ideas for the starter detector in short runs, judged on the validation operations.

    python benchmarks/detector_trials.py m2cai16-tool-locations --out DIR [TRIAL ...]

A base model is trained first, and each trial goes on from it. The same command resumes.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from detector_data import LEFT_OUT, TRAINING, VALIDATION, robustness, tables

from surgiskill import Detector
from surgiskill.detect.recipes import FROM_SCRATCH, NEAR, STARTER, WIDE
from surgiskill.training import fit_detector, fit_phases, read_samples

BASE = replace(STARTER[0], epochs=25)
SHORT = replace(FROM_SCRATCH, epochs=10, learning_rate=7e-4)


def close(**shares):
    return replace(SHORT, variation=replace(NEAR, **shares))


TRIALS = {
    "longer": replace(SHORT, epochs=6),
    "close": close(),
    "seed": replace(close(), seed=1),
    "turn": close(turn=0.25),
    "keep": replace(close(turn=0.25), keep=0.3),
    "light": close(colour=0.5, dim=0.15, blur=0.3),
    "cover": close(cover=0.2, empty=0.06),
    "paste": close(paste=0.5),
    "wide": replace(SHORT, epochs=7, variation=WIDE),
}


def judge(model, folder):
    table = robustness(Detector(model), *tables(folder, VALIDATION, LEFT_OUT), every=3)
    return {**table["mean"], "harder": table["mean"].drop("clean").mean(), **table.loc["clean"]}


def main(folder, out, names):
    pictures, boxes = tables(folder, TRAINING, LEFT_OUT)
    base = out / "base.onnx"
    for name in ["base", *names]:
        model, result, started = out / f"{name}.onnx", out / f"{name}.json", time.process_time()
        if result.exists():
            continue
        if name != "base":
            fit_detector(read_samples(pictures, boxes), model, TRIALS[name], start=base)
        elif not base.exists():
            fit_phases(pictures, boxes, base, [BASE])
        cpu_min = (time.process_time() - started) / 60
        result.write_text(json.dumps({"cpu_min": cpu_min, **judge(model, folder)}))
    results = {path.stem: json.loads(path.read_text()) for path in sorted(out.glob("*.json"))}
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(TRIALS))
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
