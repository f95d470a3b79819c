"""Try larger networks, larger pictures and distillation, judged on the validation operations.

    python benchmarks/detector_large.py m2cai16-tool-locations ROBOT --out DIR [--trials NAME ...]

ROBOT comes from robot_boxes.py. The same command resumes, and trials can run side by side once
`teacher` is done. Each takes hours without a GPU.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
from detector_data import LEFT_OUT, TRAINING, tables, together
from detector_trials import judge

from surgiskill.detect.recipes import STUDENT, TEACHER, WIDER
from surgiskill.training import fit_phases, read_folder

TAUGHT = replace(STUDENT, epochs=5)
PLAIN = replace(TAUGHT, imitate=0)
TRIALS = {
    "teacher": TEACHER,
    "plain": PLAIN,
    "seed": replace(PLAIN, seed=1),
    "large": replace(PLAIN, pixels=416 * 256, variation=replace(WIDER, crop=(288, 256))),
    "resnet18": replace(PLAIN, backbone="resnet18.a1_in1k"),
    "answers": replace(TAUGHT, imitate_features=0),
    "features": replace(TAUGHT, imitate_features=2),
    "more features": replace(TAUGHT, imitate_features=10),
    "paste": replace(TAUGHT, imitate_features=2, variation=replace(WIDER, paste=0.4)),
}


def main(folder, robot, out, trials):
    pictures, boxes = read_folder(robot)
    learnt = together(tables(folder, TRAINING, LEFT_OUT), (pictures[::3], boxes))
    for name in trials:
        model, result, recipe = out / f"{name}.onnx", out / f"{name}.json", TRIALS[name]
        if not result.exists():
            teacher = out / "teacher.onnx" if recipe.imitate else None
            fit_phases(*learnt, model, [recipe], start=teacher)
            result.write_text(json.dumps(judge(model, folder)))
    results = {path.stem: json.loads(path.read_text()) for path in sorted(out.glob("*.json"))}
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("robot", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    main(**vars(parser.parse_args()))
