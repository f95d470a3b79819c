"""The training loop, for either network."""

import functools
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from surgiskill.detect import checkpoint
from surgiskill.detect.recipes import Recipe
from surgiskill.detect.samples import Sample, SampleStore
from surgiskill.errors import InputError
from surgiskill.progress import Progress


class Learner(Protocol):
    """A network with its way of learning."""

    state: nn.Module  # all that changes, apart from the optimiser
    optimizer: torch.optim.Optimizer

    def prepare(self, pairs: list[tuple[Sample, Sample]], rng: np.random.Generator) -> Any:
        """A batch of arrays, from the first sample of each pair. The second may be mixed in."""

    def loss(self, batch: Any) -> Tensor:
        """The loss on a prepared batch, whose arrays are now tensors."""

    def step(self, step: int, total: int) -> None:
        """Update the weights from their gradients."""

    def readable(self) -> nn.Module:
        """What has been learnt, ready to export."""

    def notes(self) -> dict:
        """What else the model's file should hold, for more training."""


def choose_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class Batches(Dataset):
    """Each step's batch. It depends on the step alone, so any process can prepare it."""

    def __init__(self, learner: Learner, samples: SampleStore, recipe: Recipe) -> None:
        self.learner, self.samples, self.seed = learner, samples, recipe.seed
        self.crops = recipe.crops or len(samples)
        self.steps = math.ceil(self.crops / recipe.batch)  # in an epoch

    def __getitem__(self, step: int) -> Any:
        epoch, number = divmod(step, self.steps)
        chosen = _deal(self.seed, epoch, len(self.samples), self.crops, self.steps)[number]
        pairs = [(self.samples[i], self.samples[j]) for i, j in chosen]
        return self.learner.prepare(pairs, np.random.default_rng([self.seed, epoch, number + 1]))


@functools.lru_cache(1)
def _deal(seed: int, epoch: int, count: int, crops: int, steps: int) -> list[np.ndarray]:
    """The pairs of samples for each step of an epoch."""
    rng = np.random.default_rng([seed, epoch])
    order = np.column_stack([np.resize(rng.permutation(count), crops) for _ in range(2)])
    return np.array_split(order, steps)


def run_epochs(
    learner: Learner, samples: SampleStore, recipe: Recipe, saved: Path, progress: Progress
) -> Iterator[tuple[int, float]]:
    """Train, and give each epoch's number and mean loss. Goes on from the checkpoint `saved`."""
    batches = Batches(learner, samples, recipe)
    first = checkpoint.resume(saved, learner.state, learner.optimizer) * batches.steps
    total, losses = recipe.epochs * batches.steps, []
    for step, batch in enumerate(_load(batches, range(first, total)), first):
        torch.default_generator.manual_seed(recipe.seed * total + step)
        loss = learner.loss(batch)
        loss.backward()
        learner.step(step, total)
        learner.optimizer.zero_grad()
        losses.append(loss.detach())  # reading it now would make a GPU wait
        progress((step + 1) / total)
        if len(losses) == batches.steps:
            epoch, mean, losses = (step + 1) // batches.steps, torch.stack(losses).mean(), []
            if not mean.isfinite():
                raise InputError("Training diverged. Try a lower learning rate.")
            checkpoint.save(saved, learner.state, learner.optimizer, epoch)
            yield epoch, mean.item()


def _load(batches: Batches, steps: range) -> DataLoader:
    """A GPU learns faster than one core prepares. The helpers are forked, to share the samples."""
    is_gpu = choose_device() == "cuda"
    helpers = min(torch.get_num_threads(), 8) if is_gpu and sys.platform == "linux" else 0
    return DataLoader(
        batches,
        batch_size=None,
        sampler=steps,
        num_workers=helpers,
        multiprocessing_context="fork" if helpers else None,
        worker_init_fn=lambda _: cv2.setNumThreads(0),
        pin_memory=is_gpu,
    )
