"""Try ideas for the starter detector in short runs, judged on the validation operations.

    python benchmarks/detector_trials.py m2cai16-tool-locations --out DIR [TRIAL ...]

A trial that goes on from another, or imitates it, trains that one first. The same command resumes.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from detector_data import LEFT_OUT, TRAINING, VALIDATION, robustness, tables

from surgiskill import Detector
from surgiskill.detect.recipes import FROM_SCRATCH, NEAR, STARTER, TEACHER, WIDE, Variation
from surgiskill.training import fit_phases

BASE = replace(STARTER[0], epochs=25)
SHORT = replace(FROM_SCRATCH, epochs=10, learning_rate=7e-4)


def close(**shares):
    return replace(SHORT, variation=replace(NEAR, **shares))


# Each trial's start, or None for the backbone's own weights, and its recipe.
TRIALS = {
    "base": (None, BASE),
    "longer": ("base", replace(SHORT, epochs=6)),
    "close": ("base", close()),
    "seed": ("base", replace(close(), seed=1)),
    "turn": ("base", close(turn=0.25)),
    "keep": ("base", replace(close(turn=0.25), keep=0.3)),
    "light": ("base", close(colour=0.5, dim=0.15, blur=0.3)),
    "cover": ("base", close(cover=0.2, empty=0.06)),
    "paste": ("base", close(paste=0.5)),
    "wide": ("base", replace(SHORT, epochs=7, variation=WIDE)),
    "large": (None, replace(BASE, pixels=416 * 256, variation=Variation(crop=(320, 256)))),
    "resnet18": (None, replace(BASE, backbone="resnet18.a1_in1k")),
    "teacher": (None, replace(TEACHER, epochs=6, crops=None, batch=16, variation=Variation())),
    "taught": ("teacher", replace(SHORT, imitate=0.7, imitate_features=2)),
    "answers": ("teacher", replace(SHORT, epochs=5, imitate=0.7)),
}


def judge(model, folder):
    table = robustness(Detector(model), *tables(folder, VALIDATION, LEFT_OUT), every=3)
    return {**table["mean"], "harder": table["mean"].drop("clean").mean(), **table.loc["clean"]}


def run_trial(name, folder, out):
    model, result = out / f"{name}.onnx", out / f"{name}.json"
    if not result.exists():
        first, recipe = TRIALS[name]
        if recipe.imitate:
            recipe = replace(recipe, weights=run_trial("base", folder, out))
        start, began = first and run_trial(first, folder, out), time.process_time()
        fit_phases(*tables(folder, TRAINING, LEFT_OUT), model, [recipe], start=start)
        cpu_min = (time.process_time() - began) / 60
        result.write_text(json.dumps({"cpu_min": cpu_min, **judge(model, folder)}))
    return model


def main(folder, out, names):
    for name in names:
        run_trial(name, folder, out)
    results = {path.stem: json.loads(path.read_text()) for path in sorted(out.glob("*.json"))}
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(TRIALS))
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
