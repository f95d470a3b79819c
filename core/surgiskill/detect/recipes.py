"""Everything that decides a training run, and the ready choices. Needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Variation:
    """How training crops differ from their pictures. Shares are of the crops."""

    crop: tuple[int, int] = (256, 192)
    zoom: tuple[float, float, float] = (0.6, 1.0, 2.2)  # least, likeliest, most
    detail: float = 1.3  # pictures are held this much larger than the network sees them
    focus: float = 0  # the share placed on an instrument
    turn: float = 0  # the share turned on their side
    colour: float = 0  # the share with another camera's hue and white balance
    dim: float = 0  # the share in poor light, with a sensor's noise
    blur: float = 0  # the share smeared, sharpened or compressed
    cover: float = 0  # the share with a patch of tissue over them, or a scope's round edge
    paste: float = 0  # the share with another picture's instrument
    empty: float = 0  # the share of tissue only


@dataclass(frozen=True)
class Recipe:
    """A training run. With a model to start from, its own network and `pixels` are kept."""

    network: Literal["small", "paper"] = "small"
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: bool = True
    weights: Path | None = None  # COCO's for the paper's network; for a student, its own start
    pixels: int = 320 * 192  # for the paper's network, the square of the shorter side
    epochs: int = 100
    crops: int | None = None  # in an epoch; by default, one for each picture
    batch: int = 16
    learning_rate: float = 1.5e-3
    backbone_share: float = 0.3  # of the learning rate
    keep: float = 0  # the starting model's share in the final weights
    rehearse: bool = True  # the starting model's labels that the pictures lack
    imitate: float = 0  # if above 0, the starting model is a teacher, with this share of the loss
    imitate_features: float = 0  # the weight of its features in the loss
    simulated: float = 0  # drawn pictures that `fit_phases` adds, so that it also suits the demo
    variation: Variation = Variation()
    seed: int = 0


WIDE = Variation(
    crop=(224, 192),
    zoom=(0.6, 1.15, 2.8),
    detail=1.7,
    focus=0.6,
    turn=0.2,
    colour=0.35,
    dim=0.08,
    blur=0.15,
    cover=0.1,
    empty=0.05,
)
# A person's own pictures look like the ones to come, so they need less variation.
NEAR = Variation(crop=(192, 160), zoom=(0.6, 1.2, 3.0), detail=1.7, focus=0.8)

FROM_SCRATCH = Recipe()
# Each phase starts from the model of the one before.
STARTER = (
    Recipe(simulated=0.04),
    Recipe(epochs=36, learning_rate=7e-4, keep=0.3, simulated=0.04, variation=WIDE),
)
EXTEND = replace(STARTER[1], epochs=16, keep=0)  # with a large new set, such as the robot's
WIDER = replace(WIDE, turn=0.3, colour=0.45, dim=0.12, blur=0.25)
TEACHER = Recipe(
    backbone="vit_small_patch14_dinov2.lvd142m",
    epochs=8,
    crops=8000,
    batch=32,
    learning_rate=1e-3,
    backbone_share=0.04,
    simulated=0.04,
    variation=WIDER,
)
STUDENT = Recipe(
    epochs=40,
    crops=20_000,
    batch=64,
    learning_rate=3e-3,
    backbone_share=0.5,
    imitate=0.7,
    imitate_features=2,
    simulated=0.04,
    variation=WIDER,
)
DISTILLED = (TEACHER, STUDENT)
PAPER = Recipe(
    network="paper", backbone="coco", pixels=800**2, epochs=15, batch=2, learning_rate=0.005
)


def fine_tuning(samples: int) -> Recipe:
    """A few minutes' training on from another model, for this many pictures."""
    is_few = samples < 500  # the backbone would learn them by heart
    return Recipe(
        epochs=12,
        crops=min(max(16 * samples, 64), 1280),
        learning_rate=1e-3,
        backbone_share=0 if is_few else 0.2,
        keep=0.4,
        variation=NEAR,
    )
