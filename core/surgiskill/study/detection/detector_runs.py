"""Train a new version of a study's detector, and measure it beside the one in use."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from surgiskill import training
from surgiskill.detect.detector import Detector
from surgiskill.detect.split import SHARES, SIDES, TEST, TRAINING, VALIDATION, split_operations
from surgiskill.errors import InputError
from surgiskill.files import remove, replacing
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.runtime import check_torch
from surgiskill.study.detection.detector_data import collect_examples, read_examples
from surgiskill.study.detection.detector_reports import write_report
from surgiskill.study.detection.detectors import EXAMPLES, finish, get_run, model_path
from surgiskill.study.store import Study

FINE_TUNE, FROM_SCRATCH, PAPER = RECIPES = ("fine-tune", "from-scratch", "paper")
MAX_EPOCHS = 1000


def train_detector(
    study: Study,
    recipe: str = FINE_TUNE,
    *,
    shares: Sequence[float] = SHARES,
    epochs: int | None = None,
    weights: Path | str | None = None,
    progress: Progress = no_progress,
) -> int:
    """Train on the study's boxes, and give the new version's id. `use_detector` switches to it.

    `shares` of the operations go to training, validation and test. `weights` is a file of COCO's,
    for the paper's recipe.
    """
    detector_id = plan_run(study, recipe, shares=shares, epochs=epochs, weights=weights)
    run_training(study, detector_id, progress)
    return detector_id


def split_examples(study: Study, shares: Sequence[float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`collect_examples`, with each frame's `side`.

    An operation stays on the side that it had in the last run with these shares, so that versions
    are measured on operations that none of them has learnt from.
    """
    frames, boxes = collect_examples(study)
    runs = study.rows("select options, sides from detectors order by id desc")
    same = (run for run in runs if json.loads(run["options"]).get("shares") == list(shares))
    fixed = json.loads(next(same, {"sides": "{}"})["sides"])
    sides = fixed | split_operations(boxes.merge(frames[frames["complete"]]), shares, fixed)
    frames = frames.assign(side=frames["operation"].map(sides).fillna(TRAINING))
    return frames[frames["complete"] | (frames["side"] == TRAINING)], boxes


def plan_run(
    study: Study,
    recipe: str,
    *,
    shares: Sequence[float],
    epochs: int | None,
    weights: Path | str | None,
) -> int:
    """Store a run with the boxes as they are now, so that it can resume whatever is drawn later."""
    check_torch()
    if recipe not in RECIPES:
        raise InputError(f"There is no recipe {recipe!r}; choose from {', '.join(RECIPES)}.")
    if epochs is not None and not 1 <= epochs <= MAX_EPOCHS:
        raise InputError(f"A run has 1 to {MAX_EPOCHS:,} epochs.")
    if weights and not (recipe == PAPER and Path(weights).is_file()):
        raise InputError(f"{Path(weights).name}: weights are a file, for the paper's recipe.")
    frames, boxes = split_examples(study, shares)
    if (count := len(boxes.merge(frames[frames["side"] == TRAINING]))) < training.MIN_BOXES:
        raise InputError(
            f"Training needs {training.MIN_BOXES} boxes or more, and the operations on its side "
            f"have {count}. Box more frames on the Annotate page."
        )
    file = str(Path(weights).resolve()) if weights else None
    options = {"shares": list(shares), "epochs": epochs, "weights": file}
    sides = dict(zip(frames["operation"], frames["side"], strict=True))
    with study.write() as db:
        row = {"recipe": recipe, "options": json.dumps(options), "sides": json.dumps(sides)}
        detector_id = int(db.table("detectors").insert(row).last_pk or 0)
        with replacing(model_path(study, detector_id).with_name(EXAMPLES)) as partial:
            partial.write_text(json.dumps([each.to_dict("list") for each in (frames, boxes)]))
    return detector_id


def run_training(study: Study, detector_id: int, progress: Progress = no_progress) -> None:
    """Train a planned run, or go on from its last whole epoch."""
    run, path = get_run(study, detector_id), model_path(study, detector_id)
    if run["version"]:
        return
    frames, boxes = map(pd.DataFrame, json.loads(path.with_name(EXAMPLES).read_text()))
    sides = {side: frames[frames["side"] == side] for side in SIDES}
    curve = {figures["epoch"]: figures for figures in run["curve"]}

    def keep(figures: dict) -> None:
        curve[figures["epoch"]] = figures
        with study.write() as db:
            db.table("detectors").update(detector_id, {"curve": json.dumps(list(curve.values()))})

    # With two operations the test stands in. Nothing that is chosen on it changes an AP.
    validation = sides[VALIDATION] if len(sides[VALIDATION]) else sides[TEST]
    training.fit_detector(
        read_examples(study, sides[TRAINING], boxes),
        path,
        _make_recipe(run, len(sides[TRAINING])),
        start=STARTER_DETECTOR if run["recipe"] == FINE_TUNE else None,
        validation=read_examples(study, validation, boxes),
        progress=part_of(progress, 0, 0.95),
        on_epoch=keep,
    )
    detector = Detector(path)
    report = write_report(study, detector, sides[TEST], boxes, path.parent)
    counts = {side: [own["operation"].nunique(), len(own)] for side, own in sides.items()}
    with study.write() as db:
        finish(db, detector_id, detector, report | {"counts": counts})
    remove(path.with_name("checkpoints"))


def _make_recipe(run: dict, frames: int) -> training.Recipe:
    epochs, weights = run["options"]["epochs"], run["options"]["weights"]
    recipe = {
        FINE_TUNE: training.fine_tuning(frames),
        FROM_SCRATCH: training.FROM_SCRATCH,
        PAPER: training.PAPER,
    }[run["recipe"]]
    return replace(recipe, epochs=epochs or recipe.epochs, weights=weights and Path(weights))
