"""What the small network should answer for a crop, and how far it is from that."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surgiskill.detect.detector import STRIDE
from surgiskill.detect.network import distances
from surgiskill.detect.samples import Sample

PRESENCE, WEIGHT, LABEL, KNOWN = 4, 5, 6, 7


def make_targets(crop: Sample, labels: list[str]) -> np.ndarray:
    """For each cell: its box's four distances, then PRESENCE, WEIGHT, LABEL and KNOWN.

    A box belongs to the cells near its middle, and its weights add up to 1. Where instruments
    may lack a box, presence is known only inside the boxes.
    """
    rows, columns = crop.picture.shape[0] // STRIDE, crop.picture.shape[1] // STRIDE
    targets = np.zeros((rows, columns, 8), np.float32)
    targets[..., KNOWN] = crop.complete
    y, x = np.mgrid[:rows, :columns] + 0.5
    for (x1, y1, x2, y2), label in zip(crop.boxes / STRIDE, crop.labels, strict=True):
        spread = ((x - (x1 + x2) / 2) / max(x2 - x1, 2)) ** 2
        spread += ((y - (y1 + y2) / 2) / max(y2 - y1, 2)) ** 2
        near = np.exp(-(spread - spread.min()) / (2 * 0.15**2))
        presence = np.minimum(1.5 * near, 1)
        own = (near > 0.05) & (presence > targets[..., PRESENCE])
        sides = [x - x1, y - y1, x2 - x, y2 - y]
        values = [*sides, presence, near / near.sum(), np.full_like(near, labels.index(label))]
        targets[own, :KNOWN] = np.stack(values, axis=-1)[own]
        targets[own | (np.min(sides, axis=0) > 0), KNOWN] = 1
    return targets


def compute_loss(grid: Tensor, targets: Tensor, before: Tensor | None = None) -> Tensor:
    """Quality focal loss on presence, GIoU on boxes and cross-entropy on labels.

    Where presence is not known, the starting model's grid `before` stands in, or else nothing.
    """
    wanted, known = targets[..., PRESENCE], targets[..., KNOWN]
    if before is not None:
        wanted, known = before[..., 4].sigmoid().lerp(wanted, known), torch.ones_like(known)
    count = grid.shape[-1] - 5
    labels = (
        0.98 * (targets[..., LABEL, None] == torch.arange(count, device=grid.device)) + 0.02 / count
    )
    return _compare(grid, targets[..., :4], wanted, labels, targets[..., WEIGHT], known)


def imitation_loss(grid: Tensor, taught: Tensor) -> Tensor:
    """The same loss against a teacher's grid, which also sees the instruments that lack a box."""
    presence, labels = taught[..., 4].sigmoid(), taught[..., 5:].softmax(-1)
    return _compare(grid, distances(taught), presence, labels, presence**2, None)


def _compare(
    grid: Tensor,
    sides: Tensor,
    presence: Tensor,
    labels: Tensor,
    weight: Tensor,
    known: Tensor | None,
) -> Tensor:
    missed = F.binary_cross_entropy_with_logits(grid[..., 4], presence, known, reduction="none")
    missed = (missed * (grid[..., 4].sigmoid() - presence).abs()).sum() / presence.sum().clamp(
        min=1
    )
    label = -(labels * grid[..., 5:].log_softmax(-1)).sum(-1)
    cells = 2.5 * _giou_loss(distances(grid), sides) + 0.7 * label
    return 2 * missed + (weight * cells).sum() / weight.sum().clamp(min=1)


def _giou_loss(a: Tensor, b: Tensor) -> Tensor:
    """For distances from one point. torchvision's selects rows, which makes a GPU wait."""

    def area(sides: Tensor) -> Tensor:
        width, height = (sides[..., :2] + sides[..., 2:]).clamp(min=0).unbind(-1)
        return width * height

    shared, around = area(a.minimum(b)), area(a.maximum(b)) + 1e-7
    union = area(a) + area(b) - shared + 1e-7
    return 2 - shared / union - union / around
