"""The command that trains a detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from surgiskill.cli.output import progress_bar, show_table
from surgiskill.errors import InputError
from surgiskill.runtime import check_torch

Choice = Literal["starter", "distilled", "extend", "fine-tune", "paper"]


def train(
    folders: Annotated[
        list[Path], Argument(help="Pictures named operation_frame, with boxes in any format.")
    ],
    out: Annotated[Path, Option(help="The folder for the models, figures and checkpoints.")],
    recipe: Annotated[Choice, Option(help="How to train.")] = "starter",
    start: Annotated[
        Path | None, Option(help="The detector to go on from. [default: the starter]")
    ] = None,
    test: Annotated[list[str] | None, Option(help="An operation to test on. Repeatable.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="In each phase of the recipe.")] = None,
    backbone: Annotated[str | None, Option(help="A timm model, in place of the recipe's.")] = None,
    weights: Annotated[Path | None, Option(help="COCO's weights, for the paper's recipe.")] = None,
    side: Annotated[int | None, Option(min=64, help="In place of the paper's 800 px.")] = None,
    pretrained: Annotated[bool, Option(help="Start from published weights.")] = True,
    measure: Annotated[bool, Option(help="Train without the test operations, and measure.")] = True,
    final: Annotated[bool, Option(help="Train detector.onnx on every operation.")] = True,
) -> None:
    """Train a detector and report AP and AR. The same command resumes."""
    from surgiskill import training
    from surgiskill.detect import recipes
    from surgiskill.resources import STARTER_DETECTOR

    check_torch()
    if (weights or side) and recipe != "paper":
        raise InputError("--weights and --side go with --recipe paper.")
    if start and recipe in ("starter", "distilled"):
        raise InputError("--start goes with --recipe extend, fine-tune or paper.")
    pictures, boxes = training.read_folder(*folders)
    ready: dict[str, Sequence[recipes.Recipe]] = {
        "starter": recipes.STARTER,
        "distilled": recipes.DISTILLED,
        "extend": [recipes.EXTEND],
        "fine-tune": [recipes.fine_tuning(len(pictures))],
        "paper": [recipes.PAPER],
    }
    if recipe in ("extend", "fine-tune"):
        start = start or STARTER_DETECTOR
    chosen: dict[str, Any] = {
        "epochs": epochs,
        "weights": weights,
        "pixels": side and side**2,
    }
    chosen = {name: value for name, value in chosen.items() if value is not None}
    phases = [replace(phase, pretrained=pretrained, **chosen) for phase in ready[recipe]]
    if backbone:  # but a teacher keeps its own
        first = int(recipe == "distilled")
        phases[first:] = [replace(phase, backbone=backbone) for phase in phases[first:]]
    if measure:
        with progress_bar("Training without the test operations") as progress:
            test, table = training.measure_recipe(
                pictures, boxes, out, phases, start=start, test=test or (), progress=progress
            )
        print(f"On {', '.join(test)}, which took no part in this training:\n")
        show_table(table)
    if final:
        path = out / "detector.onnx"
        with progress_bar("Training on every operation") as progress:
            training.fit_phases(pictures, boxes, path, phases, start=start, progress=progress)
        if measure:
            training.calibrate_like_held_out(path)
        print(f"Wrote {path}.")
