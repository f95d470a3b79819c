"""Train and measure detectors. Importing this needs no torch; training needs the `train` extra."""

import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.boxes import XYXY
from surgiskill.detect.calibrate import UNCALIBRATED, fit_calibration
from surgiskill.detect.detector import Detector
from surgiskill.detect.recipes import FROM_SCRATCH, PAPER, STARTER, Recipe, fine_tuning
from surgiskill.detect.samples import Sample, SampleStore
from surgiskill.errors import InputError
from surgiskill.formats.annotations import read_annotations
from surgiskill.formats.annotations.names import frame_name
from surgiskill.formats.images import read_image
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.runtime import check_torch
from surgiskill.simulate.render import draw_random_picture

__all__ = [
    "FROM_SCRATCH",
    "PAPER",
    "STARTER",
    "Recipe",
    "Sample",
    "fine_tuning",
    "fit_detector",
]

MIN_BOXES = 10
_RENDERED = "simulated"
_CURVE_PICTURES = 200  # of the validation pictures, measured after each epoch


def fit_detector(
    samples: Iterable[Sample],
    path: Path,
    recipe: Recipe,
    *,
    start: Path | None = None,
    validation: Iterable[Sample] = (),
    progress: Progress = no_progress,
    on_epoch: Callable[[dict], None] = lambda figures: None,
) -> Path:
    """Train a detector and write it to `path`, as ONNX.

    `start` is a detector to go on from, or to imitate, and its labels are kept. `validation` comes
    from other operations. It calibrates the scores, and gives `on_epoch` a `map50` beside `epoch`
    (from 1) and `loss`. The sets need two operations between them, and `samples` MIN_BOXES boxes.

    `progress` may raise to cancel. The same call then goes on after the last whole epoch, which
    is kept in a folder `checkpoints` beside `path` until the model is written.
    """
    check_torch()
    # Read when torch loads. Threads that spin while they wait crawl on a machine that is also busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    first = Detector(start) if start else None
    if first and not recipe.imitate:
        recipe = _fit_to(recipe, first, Path(start or "").name)
    if recipe.network == "paper":  # it would learn that an instrument with no box is tissue
        samples = (sample for sample in samples if sample.complete)
    pixels = recipe.pixels * recipe.variation.detail**2
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as scratch:
        store = SampleStore(samples, pixels, scratch)
        checks = SampleStore((each for each in validation if each.complete), pixels, scratch)
        _check_samples(store, checks)
        known = first.labels if first else []
        given = (recipe, store.fingerprint, checks.fingerprint, first and first.about)
        about = {
            "labels": known + sorted(set(store.labels) - set(known)),
            **asdict(recipe),
            "operations": sorted(store.operations - {_RENDERED}),
            "calibration": first.calibration if first and not recipe.imitate else UNCALIBRATED,
            "start": first and {**first.about, "memory": None},
            "run": hashlib.sha256(repr(given).encode()).hexdigest()[:16],
        }
        if not _is_written(path, about["run"]):
            _train(store, checks, path, recipe, start, about, progress, on_epoch)
    return path


def _fit_to(recipe: Recipe, first: Detector, name: str) -> Recipe:
    """The recipe for the starting model's network."""
    if (network := first.about.get("network", "small")) != recipe.network:
        raise InputError(f"{name}: is the {network} network, but the recipe is for another.")
    if "backbone" not in first.about:
        raise InputError(f"{name}: can detect, but lacks what training on from it needs.")
    return replace(recipe, backbone=first.about["backbone"], pixels=first.pixels)


def _check_samples(store: SampleStore, checks: SampleStore) -> None:
    if (boxes := len(store.labels)) < MIN_BOXES:
        raise InputError(f"Training needs {MIN_BOXES} boxes or more, and has {boxes}.")
    if len((store.operations | checks.operations) - {_RENDERED}) < 2:
        raise InputError(
            "Training needs pictures of two operations or more. From a single one, the detector "
            "learns that operation and not the instruments."
        )
    if shared := store.operations & checks.operations:
        raise InputError(f"Operation {min(shared)} is both in training and in validation.")


def _is_written(path: Path, run: str) -> bool:
    try:
        return Detector(path).about.get("run") == run
    except FileNotFoundError, InputError:
        return False


def _train(
    store: SampleStore,
    checks: SampleStore,
    path: Path,
    recipe: Recipe,
    start: Path | None,
    about: dict,
    progress: Progress,
    on_epoch: Callable[[dict], None],
) -> None:
    import torch

    from surgiskill.detect.measure import measure_detections
    from surgiskill.detect.model_file import write_model
    from surgiskill.detect.paper import PaperLearner
    from surgiskill.detect.small import SmallLearner
    from surgiskill.detect.train import Learner, run_epochs

    torch.manual_seed(recipe.seed)
    learner: Learner = (
        PaperLearner(recipe, about["labels"], start)
        if recipe.network == "paper"
        else SmallLearner(recipe, about["labels"], start, store)
    )
    saved = path.parent / "checkpoints" / f"{about['run']}.safetensors"
    draft = saved.with_suffix(".onnx")

    def validate(every: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        write_model(learner.readable(), draft, about | {"calibration": UNCALIBRATED})
        return detect_samples(itertools.islice(checks, 0, None, every), Detector(draft))

    for epoch, loss in run_epochs(learner, store, recipe, saved, progress):
        figures = {"epoch": epoch, "loss": loss}
        if checks.labels:
            truth, found = validate(every=-(-len(checks) // _CURVE_PICTURES))
            if len(truth):
                figures["map50"] = float(measure_detections(truth, found)["ap50"]["mean"])
        on_epoch(figures)
    if checks.labels and (fitted := fit_calibration(*validate(every=1))) != UNCALIBRATED:
        about["calibration"] = fitted
    write_model(learner.readable(), path, about | learner.notes())
    saved.unlink(missing_ok=True)
    draft.unlink(missing_ok=True)


def detect_samples(
    samples: Iterable[Sample], detector: Detector
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The true boxes and all that are found, for measuring. `source` counts the samples."""
    truth, found = [], []
    for source, (_, _, picture, boxes, labels, _) in enumerate(samples):
        size = picture.shape[1::-1] * 2
        truth += [(source, label, *box) for label, box in zip(labels, boxes, strict=True)]
        found += [(source, a, b, *(box * size)) for a, b, box in detector.find(picture, 0.001)]
    return (
        pd.DataFrame(truth, columns=["source", "label", *XYXY]),
        pd.DataFrame(found, columns=["source", "label", "score", *XYXY]),
    )


def read_folder(*folders: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Data sets' pictures (`source, path, operation`) and their boxes, in any format.

    A still is named `operation_frame`, and a video is an operation.
    """
    sets = zip(*map(_read_set, folders), strict=True)
    pictures, boxes = (pd.concat(tables, ignore_index=True) for tables in sets)
    for name in pictures["source"][pictures["source"].duplicated()]:
        raise InputError(f"{name}: two of the folders have a picture of that name.")
    return pictures, boxes


def _read_set(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    found = read_annotations(folder)
    frames = found.frames
    for place in frames["place"][frames["path"].isna()]:
        raise InputError(f"{place}: there is no picture of it. Give a folder that has them.")
    if found.boxes.empty:
        raise InputError(f"{folder.name}: holds no box.")
    stills, videos = frames["source"], frames["source"].combine(frames["frame"], frame_name)
    is_still = frames["is_still"] | (stills == [Path(path).stem for path in frames["path"]])
    operations = stills.mask(is_still, stills.str.rsplit("_", n=1).str[0])
    frames = frames.assign(name=stills.where(is_still, videos), operation=operations)
    boxes = found.boxes.merge(frames[["source", "frame", "name"]])[["name", "label", *XYXY]]
    pictures, names = frames[["name", "path", "operation"]], {"name": "source"}
    return pictures.rename(columns=names), boxes.rename(columns=names)


def read_samples(pictures: pd.DataFrame, boxes: pd.DataFrame) -> Iterator[Sample]:
    """The samples in `read_folder`'s tables, one at a time."""
    rows = boxes.groupby("source").indices
    corners, labels = boxes[XYXY].to_numpy(float), boxes["label"].to_numpy()
    for source, file, operation in pictures[["source", "path", "operation"]].to_numpy():
        own = rows.get(source, [])
        yield Sample(source, operation, read_image(file), corners[own], list(labels[own]))


def fit_phases(
    pictures: pd.DataFrame,
    boxes: pd.DataFrame,
    path: Path,
    phases: Sequence[Recipe],
    *,
    start: Path | None = None,
    progress: Progress = no_progress,
) -> Path:
    """Train with each recipe in turn, on `read_folder`'s tables. Finished phases are kept."""
    knows_demo = {"clipper", "grasper"} <= set(boxes["label"])
    ends = np.cumsum([0] + [phase.epochs for phase in phases]) / sum(p.epochs for p in phases)
    for number, phase in enumerate(phases, 1):
        rng = np.random.default_rng(phase.seed)
        count = round(phase.simulated * len(pictures)) * knows_demo
        rendered = (Sample(_RENDERED, _RENDERED, *draw_random_picture(rng)) for _ in range(count))
        earlier = path.parent / "checkpoints" / f"{path.stem}-phase-{number}.onnx"
        start = fit_detector(
            itertools.chain(read_samples(pictures, boxes), rendered),
            path if number == len(phases) else earlier,
            phase,
            start=start,
            progress=part_of(progress, ends[number - 1], ends[number]),
        )
    return path


def measure_recipe(
    pictures: pd.DataFrame,
    boxes: pd.DataFrame,
    out: Path,
    phases: Sequence[Recipe],
    *,
    start: Path | None = None,
    test: Sequence[str] = (),
    progress: Progress = no_progress,
) -> tuple[list[str], pd.DataFrame]:
    """Train `held-out.onnx` without the test operations, and give them and its AP and AR there.

    `metrics.json` also gets the calibration that would fit its scores there.
    """
    from surgiskill.detect.measure import choose_test_operations, measure_detections

    test = list(test) or choose_test_operations(boxes.merge(pictures))
    if unknown := sorted(set(test) - set(pictures["operation"])):
        raise InputError(f"There is no operation named {', '.join(unknown)}.")
    held_out = pictures["operation"].isin(test)
    if held_out.all():
        raise InputError("No operation is left to train on.")
    model = out / "held-out.onnx"
    fit_phases(pictures[~held_out], boxes, model, phases, start=start, progress=progress)
    detector = Detector(model)
    detector.calibration = UNCALIBRATED
    truth, found = detect_samples(read_samples(pictures[held_out], boxes), detector)
    table = measure_detections(truth, found)
    figures = json.loads(table.T.round(4).to_json())
    report = {"test": test, "calibration": fit_calibration(truth, found), "labels": figures}
    (out / "metrics.json").write_text(json.dumps(report, indent=2) + "\n")
    return test, table


def calibrate_like_held_out(path: Path) -> None:
    """Give a model that learnt from every operation the calibration in the `metrics.json` by it."""
    from surgiskill.detect.model_file import rewrite_about

    calibration = json.loads(path.with_name("metrics.json").read_text())["calibration"]
    if tuple(calibration) != UNCALIBRATED:
        rewrite_about(path, Detector(path).about | {"calibration": calibration})
