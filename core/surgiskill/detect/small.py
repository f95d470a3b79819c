"""How the small network learns."""

import copy
import math
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from surgiskill.detect.augment import augment
from surgiskill.detect.detector import Detector
from surgiskill.detect.loss import KNOWN, LABEL, compute_loss, make_targets
from surgiskill.detect.memory import mean_features, translate
from surgiskill.detect.model_file import load_weights
from surgiskill.detect.network import Network, Readable, distances
from surgiskill.detect.recipes import Recipe
from surgiskill.detect.samples import Sample, SampleStore
from surgiskill.detect.teacher import Teacher
from surgiskill.detect.train import choose_device

_FEW_BOXES = 20  # too few to learn a label from
_CROPS_FOR_MEANS = 640


class SmallLearner:
    """AdamW on a cosine schedule. What is learnt is the running average of the weights."""

    def __init__(
        self, recipe: Recipe, labels: list[str], start: Path | None, samples: SampleStore
    ) -> None:
        teacher, start = (start, recipe.weights) if recipe.imitate else (None, start)
        self.recipe, self.labels, self.samples = recipe, labels, samples
        self.device = choose_device()
        network = Network(recipe.backbone, len(labels), pretrained=recipe.pretrained and not start)
        if start:
            load_weights(network, start)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network, self.average = network.train(), copy.deepcopy(network).eval()
        self.before = copy.deepcopy(self.average).requires_grad_(False) if start else None
        for layer in network.backbone.early_layers() if recipe.pretrained and not teacher else []:
            layer.requires_grad_(False).eval()
        if start:
            network.fix_norms()
        if not recipe.backbone_share:
            network.backbone.requires_grad_(False)
        self.learning = nn.ModuleDict({"network": network})
        self.teacher = teacher and Teacher(teacher, network, labels).to(self.device)
        if self.teacher:
            self.learning["readers"] = self.teacher.readers
        self.state: nn.Module = nn.ModuleDict({**self.learning, "average": self.average})
        self.optimizer = _make_optimizer(self.learning, recipe)
        self._latest, self._averages = (
            [each for each in model.state_dict().values() if each.is_floating_point()]
            for model in (network, self.average)
        )

        about, counts = Detector(start).about if start else {}, Counter(samples.labels)
        self.old_labels = len(about.get("labels", ()))
        self.remembered = {
            label: mean
            for label, mean in about.get("memory", {}).items()
            if counts[label] < _FEW_BOXES and recipe.rehearse
        }
        if self.remembered:
            self.means = self._mean_features(self.average)
            self.old_means = self.means.new_tensor(list(self.remembered.values()))

    def prepare(self, pairs: list[tuple[Sample, Sample]], rng: np.random.Generator) -> list:
        crops = [augment(a, b, self.recipe.pixels, self.recipe.variation, rng) for a, b in pairs]
        targets = [make_targets(crop, self.labels) for crop in crops]
        return [np.stack([crop.picture for crop in crops]), np.stack(targets)]

    def loss(self, batch: list) -> Tensor:
        with torch.autocast(self.device, torch.bfloat16, enabled=_has_bfloat16(self.device)):
            return self._loss(*self._move(batch))

    def _loss(self, pictures: Tensor, targets: Tensor) -> Tensor:
        features, before = self.network.look(pictures), None
        if self.before and not targets[..., KNOWN].all():
            before = self.before.answer(features).detach()
        grid = self.network.answer(features)
        loss = compute_loss(grid, targets, before)
        if self.teacher:
            answers, likeness = self.teacher(pictures, features, grid)
            return loss.lerp(answers, self.recipe.imitate) + self.recipe.imitate_features * likeness
        if self.before and self.remembered:
            chosen = torch.randint(len(self.remembered), [len(pictures)]).tolist()
            features = translate(features, targets, self.means, self.old_means[chosen])
            # The stand-ins get their label, and whatever else the starting model says of them.
            before, targets = self.before.answer(features).detach(), targets.clone()
            labels = targets.new_tensor([self.labels.index(name) for name in self.remembered])
            targets[..., :4], targets[..., KNOWN] = distances(before), 0
            targets[..., LABEL] = labels[chosen, None, None]
            loss += compute_loss(self.network.answer(features), targets, before)
        return loss

    def step(self, step: int, total: int) -> None:
        done = (step + 1) / total
        rate = min(done / 0.03, 0.51 + 0.49 * math.cos(math.pi * done))
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate
        nn.utils.clip_grad_norm_(self.learning.parameters(), 5.0)
        self.optimizer.step()
        share = min(1, 20 / total) if step else 1
        get_ema_multi_avg_fn(1 - share)(self._averages, self._latest, step)

    def readable(self) -> nn.Module:
        return Readable(self._result())

    def notes(self) -> dict:
        means = self._mean_features(self._result()).double().round(decimals=3).tolist()
        seen = {label: mean for label, mean in zip(self.labels, means, strict=True) if any(mean)}
        return {"memory": seen | self.remembered}

    def _result(self) -> Network:
        """The running average, moved `keep` of the way back to the starting model."""
        result = copy.deepcopy(self.average)
        for name, old in self.before.named_parameters() if self.before else ():
            rows = slice(5 + self.old_labels if name.startswith("out.") else None)
            result.get_parameter(name).data[rows].lerp_(old[rows], self.recipe.keep)
        return result

    @torch.no_grad()
    def _mean_features(self, network: Network) -> Tensor:
        rng, count = np.random.default_rng(self.recipe.seed), len(self.samples)
        order = np.resize(rng.permutation(count), min(2 * count, _CROPS_FOR_MEANS))
        batches = (
            self._move(self.prepare([(self.samples[i],) * 2 for i in order[at : at + 16]], rng))
            for at in range(0, len(order), 16)
        )
        features = ((network.look(pictures), targets) for pictures, targets in batches)
        return mean_features(features, len(self.labels))

    def _move(self, batch: list) -> list[Tensor]:
        return [torch.as_tensor(each).to(self.device, non_blocking=True) for each in batch]


def _has_bfloat16(device: str) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _make_optimizer(learning: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, weights in learning.named_parameters():
        share = recipe.backbone_share if name.startswith("network.backbone") else 1
        groups.setdefault((share, 0.05 if weights.ndim > 1 else 0), []).append(weights)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak": share * recipe.learning_rate, "weight_decay": decay}
            for (share, decay), weights in groups.items()
        ],
        fused=True,
    )
