"""The detector of Lavanchy et al.: torchvision's Faster R-CNN R50-FPN, trained as they did."""

import math
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torchvision.models import detection, resnet50
from torchvision.ops import FrozenBatchNorm2d

from surgiskill.detect.backbones import create_model
from surgiskill.detect.model_file import load_weights
from surgiskill.detect.recipes import Recipe
from surgiskill.detect.samples import Sample
from surgiskill.detect.train import choose_device
from surgiskill.errors import InputError

_LAST_LAYER = "roi_heads.box_predictor."


def make_network(labels: int, side: int) -> nn.Module:
    """The network that COCO's weights fit, with all layers trainable, for this shorter side."""
    backbone = detection.backbone_utils.BackboneWithFPN(
        resnet50(norm_layer=lambda channels: FrozenBatchNorm2d(channels, eps=0.0)),
        return_layers={f"layer{i + 1}": str(i) for i in range(4)},
        in_channels_list=[256, 512, 1024, 2048],
        out_channels=256,
    )
    share = min(1, side / 800)  # a smaller picture needs fewer proposals
    return detection.FasterRCNN(
        backbone,
        labels + 1,
        min_size=side,
        max_size=round(side * 1333 / 800),
        rpn_post_nms_top_n_test=max(16, round(1000 * share**2)),
        box_batch_size_per_image=max(16, round(512 * share**2)),
    )


class PaperLearner:
    """SGD with momentum 0.9 and weight decay 0.0005, halved every 5 epochs, with flips."""

    def __init__(self, recipe: Recipe, labels: list[str], start: Path | None) -> None:
        self.recipe, self.labels, self.device = recipe, labels, choose_device()
        self._is_from_coco = recipe.pretrained and recipe.backbone == "coco"
        network = make_network(len(labels), math.isqrt(recipe.pixels))
        if start:
            load_weights(network, start)
        elif recipe.weights:
            _load_published(network, _read_weights(recipe.weights), recipe.weights.name)
        elif self._is_from_coco:
            _load_published(network, _download_coco(), "COCO's weights")
        elif recipe.pretrained:
            _load_backbone(network, recipe.backbone)
        self.state = network.to(self.device)
        self.optimizer: torch.optim.Optimizer = torch.optim.SGD(
            network.parameters(), recipe.learning_rate, momentum=0.9, weight_decay=0.0005
        )

    def prepare(self, pairs: list[tuple[Sample, Sample]], rng: np.random.Generator) -> list[dict]:
        batch = []
        for sample, _ in pairs:
            picture, boxes = sample.picture, sample.boxes
            if rng.random() < 0.5:
                width = picture.shape[1]
                picture = picture[:, ::-1]
                boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
            labels = np.array([self.labels.index(label) + 1 for label in sample.labels], np.int64)
            batch.append({"picture": picture.copy(), "boxes": boxes.astype("f4"), "labels": labels})
        return batch

    def loss(self, batch: list[dict]) -> Tensor:
        targets = [{name: each[name].to(self.device) for name in each} for each in batch]
        pictures = [_as_input(each.pop("picture")) for each in targets]
        return torch.stack(list(self.state.train()(pictures, targets).values())).sum()

    def step(self, step: int, total: int) -> None:
        epoch = step * self.recipe.epochs // total
        self.optimizer.param_groups[0]["lr"] = self.recipe.learning_rate * 0.5 ** (epoch // 5)
        if not self._is_from_coco:  # untrained layers' first gradients are huge
            nn.utils.clip_grad_norm_(self.state.parameters(), 5.0)
        self.optimizer.step()

    def readable(self) -> nn.Module:
        return _Readable(self.state)

    def notes(self) -> dict:
        return {}


class _Readable(nn.Module):
    """From one uint8 picture to its boxes in pixels, labels from 0, and scores."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.network([_as_input(pictures[0])])[0]
        return found["boxes"], found["labels"] - 1, found["scores"]


def _as_input(picture: Tensor) -> Tensor:
    return picture.permute(2, 0, 1).float() / 255


def _download_coco() -> dict[str, Tensor]:
    url = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url
    try:
        return torch.hub.load_state_dict_from_url(url, check_hash=True, weights_only=True)
    except OSError as error:
        raise InputError(
            f"COCO's weights could not be downloaded. Fetch {url} elsewhere and give the file as "
            "--weights, or start from ImageNet with --backbone resnet50.a1_in1k."
        ) from error


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"{path.name}: there is no such file.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # a foreign file can fail in any way
        raise InputError(f"{path.name}: not a file of plain weights.") from error


def _load_published(network: nn.Module, weights: dict[str, Tensor], name: str) -> None:
    """Load all but the last layer. The modules rename the keys of torchvision's older files."""
    kept = {key: value for key, value in weights.items() if not str(key).startswith(_LAST_LAYER)}
    try:
        missing = network.load_state_dict(kept, strict=False).missing_keys
        fits = all(key.startswith(_LAST_LAYER) for key in missing)
    except RuntimeError, AttributeError:
        fits = False
    if not fits:
        raise InputError(f"{name}: not the weights of torchvision's fasterrcnn_resnet50_fpn.")


def _load_backbone(network: nn.Module, name: str) -> None:
    if not name.startswith("resnet50."):
        raise InputError(f"{name}: the paper's network takes coco, or a timm resnet50.* model.")
    weights = create_model(name, pretrained=True, num_classes=0).state_dict()
    for key, value in weights.items():
        if key.endswith("running_var"):
            value += 1e-5  # COCO's variances include this already
    network.get_submodule("backbone.body").load_state_dict(weights)
