"""Distillation: a large model's answers and features as further targets."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surgiskill.detect.detector import Detector
from surgiskill.detect.loss import imitation_loss
from surgiskill.detect.model_file import load_weights
from surgiskill.detect.network import Features, Network
from surgiskill.errors import InputError


class Teacher(nn.Module):
    """A fixed network, and the layers that learn to read its features from the student's."""

    def __init__(self, path: Path, student: Network, labels: list[str]) -> None:
        super().__init__()
        about = Detector(path).about
        if about["labels"] != labels or about.get("network") != "small":
            raise InputError(f"{path.name}: a teacher needs the same labels and kind of network.")
        self.network = Network(about["backbone"], len(labels), pretrained=False)
        load_weights(self.network.requires_grad_(False).eval(), path)
        fine, middle, coarse = student.backbone.channels
        self.wanted = self.network.backbone.channels[1]
        self.readers = nn.ModuleList(nn.Conv2d(n, self.wanted, 1) for n in (fine + middle, coarse))

    def forward(self, pictures: Tensor, features: Features, grid: Tensor) -> tuple[Tensor, Tensor]:
        """How far the student's answers and its features are from the teacher's."""
        with torch.no_grad():
            theirs = self.network.look(pictures)
            taught, wanted = self.network.answer(theirs), theirs[0][:, -self.wanted :].float()
            wanted = F.batch_norm(wanted, None, None, training=True)
        near, coarse = (read(each) for read, each in zip(self.readers, features, strict=True))
        guess = near + F.interpolate(coarse, scale_factor=2.0)
        return imitation_loss(grid, taught), F.mse_loss(guess.float(), wanted)
