"""timm's networks, made to give features at strides 16, 16 and 32."""

import logging
from typing import Any

import timm
import torch
from huggingface_hub import constants as hub
from torch import Tensor, nn
from torch.nn import functional as F

from surgiskill.detect.detector import STRIDE
from surgiskill.errors import InputError


def create_model(name: str, **options: Any) -> Any:
    """One of timm's own models. A name from a model file must not point anywhere else."""
    if not timm.is_model(name):
        raise InputError(f"{name}: timm has no model of that name.")
    logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the classifier's unused weights
    # The hub's client overflows on a timeout of years, which is how people turn it off.
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        return timm.create_model(name, **options)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}: could not be loaded from the model hub ({error})") from error


class Convolutional(nn.Module):
    """The last three stages, with the finest pooled."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.model = create_model(
            name, pretrained=pretrained, features_only=True, out_indices=(-3, -2, -1)
        )
        self.channels = self.model.feature_info.channels()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.model(x)
        return F.max_pool2d(fine, 2), middle, coarse

    def early_layers(self) -> list[nn.Module]:
        """The layers down to stride 4. They cost most to train and gain least."""
        last = self.model.feature_info.info[1]["module"]
        layers: list[tuple[str, nn.Module]] = []
        for name, module in self.model.named_modules():
            if not list(module.children()) or list(module.parameters(recurse=False)):
                if layers and layers[-1][0].startswith(last) and not name.startswith(last):
                    break
                layers.append((name, module))
        return [module for _, module in layers]


class Transformer(nn.Module):
    """A vision transformer with a patch for each cell. timm's own resizing cannot be exported."""

    _SIDE = 16  # of the stored positions, in patches

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.model = create_model(
            name,
            pretrained=pretrained,
            num_classes=0,
            patch_size=STRIDE,
            img_size=STRIDE * self._SIDE,
        )
        self.channels = [self.model.embed_dim] * 3

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        model, x = self.model, self.model.patch_embed.proj(x)
        places = model.pos_embed[:, 1:].transpose(1, 2).reshape(1, -1, self._SIDE, self._SIDE)
        x = x + F.interpolate(places, x.shape[2:], mode="bilinear")
        first = (model.cls_token + model.pos_embed[:, :1]).expand(x.shape[0], -1, -1)
        early = model.blocks[:-4](torch.cat([first, x.flatten(2).transpose(1, 2)], 1))
        late = model.blocks[-4:](early)
        early, late = (
            model.norm(each)[:, 1:].transpose(1, 2).reshape(x.shape) for each in (early, late)
        )
        return early, late, F.avg_pool2d(late, 2)

    def early_layers(self) -> list[nn.Module]:
        return [self.model.patch_embed, self.model.blocks[:2]]


def make_backbone(name: str, pretrained: bool) -> Convolutional | Transformer:
    return (Transformer if name.startswith("vit_") else Convolutional)(name, pretrained)
