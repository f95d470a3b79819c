"""The small network: a timm backbone and an anchor-free head at stride 16."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surgiskill.detect.backbones import make_backbone

WIDTH = 128

Features = tuple[Tensor, Tensor]  # the backbone's, at strides 16 and 32


def _conv(inputs: int, outputs: int, size: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """Look around, then mix the channels."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _conv(WIDTH, WIDTH, 5, groups=WIDTH),
            _conv(WIDTH, WIDTH),
            nn.ReLU(),
            _conv(WIDTH, WIDTH),
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.layers(x))


class Network(nn.Module):
    """From uint8 RGB pictures to a grid of four distances, a presence logit and label logits."""

    def __init__(self, backbone: str, labels: int, *, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = make_backbone(backbone, pretrained)
        settings = self.backbone.model.pretrained_cfg
        self.mean = nn.Buffer(255 * torch.tensor(settings["mean"]).view(3, 1, 1))
        self.scale = nn.Buffer(1 / (255 * torch.tensor(settings["std"]).view(3, 1, 1)))
        fine, middle, coarse = self.backbone.channels
        self.fine = _conv(fine, WIDTH)
        self.middle = _conv(middle, WIDTH)
        self.coarse = nn.Sequential(_conv(coarse, WIDTH), nn.ReLU(), Block())
        self.head = nn.Sequential(nn.ReLU(), Block(), Block())
        self.out = nn.Conv2d(WIDTH, 5 + labels, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        self.out.bias = nn.Parameter(torch.tensor([1.0] * 4 + [-3.5] + [0.0] * labels))

    def fix_norms(self) -> None:
        """Keep the normalisations' statistics, and apply them to the weights, not the pictures.

        Then a few pictures cannot skew them, and training is faster.
        """
        self.eval()
        layers = [each for each in self.modules() if list(each.parameters(recurse=False))]
        for conv, norm in pairwise(layers):
            if isinstance(conv, nn.Conv2d) and conv.bias is None and _is_norm(norm, conv):
                vars(conv)["forward"] = partial(_conv_and_norm, conv, norm)
                vars(norm)["forward"] = getattr(norm, "act", nn.Identity()).forward

    def look(self, pictures: Tensor) -> Features:
        x = (pictures.permute(0, 3, 1, 2).float() - self.mean) * self.scale
        fine, middle, coarse = self.backbone(x)
        return torch.cat([fine, middle], 1), coarse

    def answer(self, features: Features) -> Tensor:
        near, coarse = features
        fine, middle = near.split(self.backbone.channels[:2], 1)
        x = self.fine(fine) + self.middle(middle)
        x = x + F.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.out(self.head(x)).permute(0, 2, 3, 1).float()

    def forward(self, pictures: Tensor) -> Tensor:
        return self.answer(self.look(pictures))


def distances(grid: Tensor) -> Tensor:
    """Each cell's distance to the left, top, right and bottom of its box, in cells."""
    return grid[..., :4].clamp(max=4).exp()


def _is_norm(layer: nn.Module, conv: nn.Conv2d) -> bool:
    return len(getattr(layer, "running_var", ())) == conv.out_channels


def _conv_and_norm(conv: nn.Conv2d, norm: Any, x: Tensor) -> Tensor:
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = conv.weight * gain.view(-1, 1, 1, 1), norm.bias - gain * norm.running_mean
    return F.conv2d(x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)


class Readable(nn.Module):
    """The network as it is exported, with distances and chances in place of logits."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> Tensor:
        grid = self.network(pictures)
        return torch.cat([distances(grid), grid[..., 4:5].sigmoid(), grid[..., 5:].softmax(-1)], -1)
