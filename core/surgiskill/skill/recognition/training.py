"""Train a gesture model. No setting is chosen from a score, so no trial is set aside for that."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import torch
from torch.nn import functional

from surgiskill.progress import Progress
from surgiskill.skill.recognition.inputs import MARGIN, Layout, resample, take
from surgiskill.skill.recognition.network import Network, export_networks, write_model
from surgiskill.skill.recognition.recogniser import STRIDE, Recogniser, find_runs
from surgiskill.skill.recognition.trials import Recipe, Trial

_STEPS_A_GESTURE = 40  # sets the rate: about 10 Hz for JIGSAWS
_LEAST_UPDATES = 100


def train(trials: list[Trial], recipe: Recipe, about: dict, progress: Progress) -> bytes:
    """The model's file. The trials have the same channels. Each member trains on its own thread."""
    runs = [find_runs(trial.labels) for trial in trials]
    seconds = [
        (ends - starts)[names != ""] / trial.signal.hz
        for trial, (starts, ends, names) in zip(trials, runs, strict=True)
    ]
    hz = _STEPS_A_GESTURE / np.median(np.concatenate(seconds))
    hz = float(min(hz, *(trial.signal.hz for trial in trials)))
    gestures = sorted({str(name) for _, _, names in runs for name in names} - {""})
    layout = Layout.fit([trial.signal for trial in trials], trials[0].signal.channels, hz)
    inputs = [layout.inputs(trial.signal) for trial in trials]
    targets = [_targets(trial, gestures, hz) for trial in trials]
    crop = min(recipe.crop, STRIDE * round((1.2 * max(map(len, inputs)) + 2 * MARGIN) / STRIDE))
    updates = round(recipe.epochs * sum(map(len, inputs)) / (recipe.batch * crop))
    updates = min(max(updates, _LEAST_UPDATES), recipe.max_updates)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        size = inputs[0].shape[1], len(gestures), recipe.width
        members = [Network(*size) for _ in range(recipe.members)]
    learners = [
        _learner(member, _Batches(inputs, targets, layout, recipe, crop, i), updates)
        for i, member in enumerate(members)
    ]
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(len(members), "gestures", torch.set_num_threads, (1,)) as pool:
            for update in range(updates):
                progress(update / updates)
                list(pool.map(lambda learn: learn(), learners))
    finally:
        torch.set_num_threads(threads)
    about = about | {
        "layout": asdict(layout),
        "gestures": gestures,
        "transitions": _transitions(trials, gestures, hz).tolist(),
        "shortest_s": min(trial.signal.duration_s for trial in trials),
        "recipe": asdict(recipe),
    }
    model = export_networks(members, size[0])
    reader = Recogniser(write_model(model, about))
    sure = [reader.read(trial.signal).confidence for trial in trials[:: len(trials) // 12 + 1]]
    return write_model(model, about | {"confidence": float(np.median(sure))})


def _targets(trial: Trial, gestures: list[str], hz: float) -> np.ndarray:
    """Each step's share of each gesture, and then of a pause.

    Before the first label and after the last is a pause only where the labels span half the trial.
    Otherwise the person may just have stopped marking.
    """
    is_pause = trial.labels == ""
    first, last = np.flatnonzero(~is_pause)[[0, -1]]
    if last - first < len(is_pause) / 2:
        is_pause[:first] = is_pause[last + 1 :] = False
    shares = np.column_stack([trial.labels[:, None] == np.array(gestures), is_pause])
    return resample(shares.astype(float), trial.signal.hz, hz).astype(np.float32)


def _transitions(trials: list[Trial], gestures: list[str], hz: float) -> np.ndarray:
    """The chance of each gesture a step after each. No order is ruled out."""
    follows, steps = np.full((len(gestures),) * 2, 0.25), np.zeros(len(gestures))
    runs = np.zeros(len(gestures))
    for trial in trials:
        starts, ends, order = find_runs(np.searchsorted(gestures, trial.labels[trial.labels != ""]))
        np.add.at(follows, (order[:-1], order[1:]), 1)
        np.add.at(steps, order, (ends - starts) * hz / trial.signal.hz)
        np.add.at(runs, order, 1)
    np.fill_diagonal(follows, 0)
    leaves = (runs / steps).clip(max=0.5)[:, None]
    return leaves * follows / follows.sum(axis=1, keepdims=True) + np.diag(1 - leaves[:, 0])


class _Batches:
    """Stretches of the trials, as another person at another bench might have made them."""

    def __init__(
        self,
        inputs: list[np.ndarray],
        targets: list[np.ndarray],
        layout: Layout,
        recipe: Recipe,
        crop: int,
        member: int,
    ) -> None:
        self.inputs, self.targets, self.recipe, self.crop = inputs, targets, recipe, crop
        self.groups, self.rng = layout.groups(), np.random.default_rng([recipe.seed, member])
        self.are_kin = (self.groups[:, None] == self.groups) & ~np.eye(len(self.groups), dtype=bool)
        known = np.array([each[:, :-1].sum() for each in targets], float)
        self.chances = known / known.sum()

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Trial by input by step, and trial by answer by target."""
        rng, recipe, shape = self.rng, self.recipe, (self.recipe.batch, len(self.groups), 1)
        crops = [self._crop(i) for i in rng.choice(len(self.inputs), shape[0], p=self.chances)]
        inputs, targets, is_inside = (np.array(each) for each in zip(*crops, strict=True))
        # A sensor's axes leak into each other, as when it is turned.
        leaks = self.are_kin / np.sqrt(self.are_kin.sum(axis=1, keepdims=True).clip(1))
        mixing = np.eye(shape[1]) + recipe.turn * leaks * rng.normal(size=leaks.shape)
        kept = rng.random((shape[0], self.groups.max() + 1, 1))[:, self.groups] > recipe.lost
        gains = kept / (1 - recipe.lost) * np.exp(rng.normal(0, recipe.gain, shape))
        inputs = mixing.astype(np.float32) @ inputs.mT
        inputs += rng.normal(0, recipe.shift, shape).astype(np.float32)
        inputs *= gains.astype(np.float32) * is_inside[:, None]
        return inputs, targets.reshape(shape[0], -1, STRIDE, targets.shape[2]).mean(axis=2)

    def _crop(self, trial: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Around a labelled step, at a pace that drifts."""
        rng, length = self.rng, len(self.inputs[trial])
        knots = rng.normal(0, self.recipe.pace) + rng.normal(0, self.recipe.pace, 12)
        places = np.exp(np.interp(np.linspace(0, 11, self.crop), range(12), knots)).cumsum()
        middle = rng.choice(np.flatnonzero(self.targets[trial].any(axis=1)))
        first, last = sorted([-MARGIN, length + MARGIN - places[-1]])
        places += np.clip(middle - places[-1] / 2, first, last)
        is_inside = (places > -0.5) & (places < length - 0.5)
        targets = take(self.targets[trial], places) * is_inside[:, None]
        return take(self.inputs[trial], places), targets, is_inside


def _learner(network: Network, batches: _Batches, updates: int) -> Callable[[], None]:
    """A function that makes one update."""
    recipe, device = batches.recipe, "cuda" if torch.cuda.is_available() else "cpu"
    optimiser = torch.optim.AdamW(
        network.to(device).parameters(), weight_decay=recipe.decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.rate, updates, pct_start=0.15)
    dice = torch.Generator(device).manual_seed(int(batches.rng.integers(2**31)))

    def learn() -> None:
        inputs, targets = (torch.from_numpy(each).to(device) for each in batches.draw())
        logits, shares, pause = network(inputs, dice), targets[..., :-1], targets[..., -1]
        logs, active = logits[..., :-1].log_softmax(-1), shares.sum(-1, keepdim=True)
        soft = (1 - recipe.doubt) * shares + recipe.doubt * active / shares.shape[-1]
        flicker = (logs[:, :, 1:] - logs[:, :, :-1].detach()).square().clamp(max=16)
        is_active = logits[..., -1]
        pauses = active[..., 0] * functional.softplus(-is_active)
        pauses = pauses + pause * functional.softplus(is_active)
        loss = -(soft * logs).sum(-1).mean() + 0.15 * flicker.mean() + 0.3 * pauses.mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()

    return learn
