"""A trained gesture model: from a signal to its gestures, with ONNX Runtime."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.runtime import open_session
from surgiskill.signals import Signal
from surgiskill.skill.recognition.inputs import MARGIN, Layout, take

ABOUT = "surgiskill"  # the key of a file's metadata
STRIDE = 2  # the network answers once for this many steps
OTHER_TASK = "its motion is unlike what the gesture model learnt from, as in another task"
_PACES = (0.8, 1, 1.25)  # a trial is also read a little slower and faster
_EVIDENCE = 0.5  # of a step, since its neighbours say much the same
_PAUSE_COST = 8.0
_UNSURE = 0.68  # of its confidence on the trials that it learnt from
_OTHER_UNITS = 8  # times the usual spread


@dataclass(frozen=True)
class Reading:
    """For each frame: the likeliest gesture, its probability, and whether any is under way."""

    gestures: np.ndarray
    chances: np.ndarray
    is_active: np.ndarray
    hz: float

    @property
    def confidence(self) -> float:
        return float(self.chances[self.is_active].mean()) if self.is_active.any() else 0

    def ranges(self) -> pd.DataFrame:
        """`start_s, end_s, gesture`, from the signal's first frame."""
        starts, ends, names = find_runs(np.where(self.is_active, self.gestures, ""))
        table = pd.DataFrame({"start_s": starts / self.hz, "end_s": ends / self.hz})
        return table.assign(gesture=names)[names != ""].reset_index(drop=True)


class Recogniser:
    """`about` has the `layout`, the `gestures`, and the `transitions` between steps."""

    def __init__(self, model: bytes) -> None:
        try:
            self._session = open_session(model, gpu=False)
            self.about = json.loads(self._session.get_modelmeta().custom_metadata_map[ABOUT])
            self.layout = Layout(**self.about["layout"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError("the gesture model cannot be read. Train it again") from error

    def read(self, signal: Signal) -> Reading:
        """Whatever the signal is like, given the channels. See `doubt`."""
        if lacking := [name for name in self.layout.channels if name not in signal.channels]:
            raise InputError(
                f"it lacks channels that the gesture model needs, such as {lacking[0]}"
            )
        inputs = self.layout.inputs(signal)
        logits = np.mean([self._logits(inputs, pace) for pace in _PACES], axis=0)
        chances = np.exp(logits[:, :-1] - logits[:, :-1].max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        path = decode(_EVIDENCE * np.log(chances + 1e-6), np.log(self.about["transitions"]))
        pauses = np.column_stack([np.zeros(len(logits)), logits[:, -1]])
        is_active = decode(_EVIDENCE * pauses, _PAUSE_COST * (np.eye(2) - 1)) == 1
        steps = ((np.arange(len(signal.values)) + 0.5) * len(path) / len(signal.values)).astype(int)
        names = np.array(self.about["gestures"])[path]
        return Reading(names[steps], chances[steps, path[steps]], is_active[steps], signal.hz)

    def doubt(self, signal: Signal, reading: Reading) -> str | None:
        """Why the reading should not be shown, if there is a reason."""
        if signal.duration_s < (shortest_s := self.about["shortest_s"]) / 3:
            return (
                f"it lasts {signal.duration_s:.1f} s, and the shortest trial that the gesture "
                f"model learnt from lasts {shortest_s:.0f} s"
            )
        sizes = self.layout.sizes(signal)
        is_odd = (sizes > _OTHER_UNITS) | (sizes < 1 / _OTHER_UNITS)
        if is_odd.sum() > np.isfinite(sizes).sum() / 8:
            name = self.layout.channels[is_odd.argmax()]
            return f"channels such as {name} are still, or in other units than the gesture model's"
        if reading.confidence <= _UNSURE * self.about["confidence"]:
            return OTHER_TASK
        return None

    def _logits(self, inputs: np.ndarray, pace: float) -> np.ndarray:
        paced = take(inputs, np.arange(0, len(inputs), pace))
        padded = np.pad(paced, [(MARGIN, MARGIN), (0, 0)])
        logits = self._session.run(None, {"inputs": np.ascontiguousarray(padded.T[None])})[0][0]
        return take(logits, (np.arange(len(inputs)) / pace + MARGIN + 0.5) / STRIDE - 0.5)


def decode(evidence: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Viterbi's path: the states with the highest sum of evidence and transitions."""
    before, totals = np.zeros(evidence.shape, int), evidence[0]
    for step in range(1, len(evidence)):
        reached = totals[:, None] + transitions
        before[step], totals = reached.argmax(axis=0), reached.max(axis=0) + evidence[step]
    path = np.full(len(evidence), totals.argmax())
    for step in range(len(evidence) - 1, 0, -1):
        path[step - 1] = before[step, path[step]]
    return path


def find_runs(names: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, the end and the name of each run of equal names."""
    starts = np.flatnonzero(np.append(len(names) > 0, names[1:] != names[:-1]))
    return starts, np.append(starts, len(names))[1:], names[starts]
