"""Train and validate a task's gesture model on the study's own labels."""

import datetime
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.files import replacing
from surgiskill.gestures import gesture_at
from surgiskill.progress import Progress, no_progress
from surgiskill.skill.data import find_groups
from surgiskill.skill.recognition.metrics import METRICS, summarise
from surgiskill.skill.recognition.trials import RECIPE, Recipe, Trial, fit_recogniser
from surgiskill.skill.recognition.validation import BASELINES, predict_folds
from surgiskill.study.clips import find_task, list_clips
from surgiskill.study.remembering import until_changed
from surgiskill.study.signals import list_gestures, list_signals
from surgiskill.study.skill.gestures import model_path, present_names
from surgiskill.study.store import Study
from surgiskill.words import count

HOW_TO_READ = (
    "Each figure is the mean over trials, on labelled frames, out of 100. Brackets are 95% "
    "intervals from resampling surgeons. `constant` always names the commonest gesture, and "
    "`timing` the commonest at that share of a trial."
)


@dataclass(frozen=True)
class GestureEvaluation:
    """`predictions` has `clip, surgeon, fold, truth, predicted, frame, withheld`.

    `metrics` has `model, metric, value, low, high`, for the recogniser and the baselines.
    """

    task: str
    validation: str
    predictions: pd.DataFrame
    metrics: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Text, with a row for each metric and a column for each model."""
        cells: dict[str, dict[str, str]] = {}
        for model, metric, value, low, high in self.metrics.itertuples(index=False):
            cells.setdefault(model, {})[METRICS[metric]] = f"{value:.1f} [{low:.1f}, {high:.1f}]"
        return pd.DataFrame(cells)

    def __str__(self) -> str:
        title = f"{self.task}, gestures from kinematics: {self.validation}."
        return "\n\n".join([title, self.table().to_string(), HOW_TO_READ])

    __repr__ = __str__


def train_gestures(
    study: Study,
    task: str | None = None,
    *,
    recipe: Recipe = RECIPE,
    progress: Progress = no_progress,
) -> str:
    """Train on every labelled clip, in place of the task's last model. Gives the model's name."""
    task = find_task(study, task)
    first_names = {name: first for first, name in present_names(study).items()}
    trials = list(load_trials(study, task, first_names).values())
    name = f"the gesture model of {datetime.date.today()}, from {count(len(trials), 'clip')}"
    model = fit_recogniser(trials, recipe, about={"name": name}, progress=progress)
    with replacing(model_path(study, task)) as partial:
        partial.write_bytes(model)
    return name


def evaluate_gestures(
    study: Study,
    task: str | None = None,
    *,
    scheme: str = "louo",
    recipe: Recipe = RECIPE,
    progress: Progress = no_progress,
) -> GestureEvaluation:
    """Train a model for each fold, and predict every labelled frame of the clips held out."""
    task = find_task(study, task)
    if not (trials := load_trials(study, task)):
        raise InputError(f"No clip of the task {task} has both kinematics and marked gestures.")
    clips = list_clips(study, task).loc[list(trials)]
    groups = find_groups(clips)
    splits = make_folds(groups, scheme)
    found = predict_folds(list(trials.values()), splits, recipe, progress)
    first_frames = {i: kept.frames.start for i, kept in list_signals(study, task).items()}
    about = clips.assign(group=groups, first=pd.Series(first_frames)).set_index("clip")
    found = found.join(about[["surgeon", "group", "first"]], on="clip")
    found = found.assign(frame=found["frame"] + found["first"], recogniser=found["predicted"])
    validation = (
        f"{scheme}, {count(len(splits), 'fold')}, {count(len(trials), 'clip')} "
        f"in {count(len(set(groups)), 'group')}"
    )
    columns = ["clip", "surgeon", "fold", "truth", "predicted", "frame", "withheld"]
    metrics = summarise(found, ["recogniser", *BASELINES])
    return GestureEvaluation(task, validation, found[columns], metrics)


@until_changed
def count_labels(study: Study, task: str) -> pd.DataFrame:
    """The `clips`, `times` and `seconds` of each gesture that the task's model would learn from."""
    clips, signals = list_clips(study, task), list_signals(study, task)
    spans = pd.DataFrame([kept.span_s for kept in signals.values()], signals, ["first", "last"])
    spans = spans.join(clips["recording_id"]).reset_index(names="clip")
    done = list_gestures(study, clips["recording_id"].tolist()).merge(spans, on="recording_id")
    done["seconds"] = done[["end_s", "last"]].min(axis=1) - done[["start_s", "first"]].max(axis=1)
    table = (
        (done := done[done["seconds"] > 0])
        .groupby("gesture")
        .agg(clips=("clip", "nunique"), times=("clip", "size"), seconds=("seconds", "sum"))
    )
    table.attrs["clips"] = done["clip"].nunique()
    return table.sort_values("seconds", ascending=False)


def run_training(study: Study, task: str, *, measure: bool, progress: Progress) -> str:
    """The page's job: train the task's model, or measure its recipe and keep the figures."""
    if not measure:
        return f"Stored {train_gestures(study, task, progress=progress)}."
    found = evaluate_gestures(study, task, progress=progress)
    report = {"validation": f"{found.validation}, on {datetime.date.today()}"}
    study.set_setting(f"gestures {task}", json.dumps(report | {"table": found.table().to_dict()}))
    return ""


def get_report(study: Study, task: str) -> tuple[str, pd.DataFrame] | None:
    """How the page last measured the task's gestures, and the table of figures."""
    report = json.loads(study.setting(f"gestures {task}") or "null")
    return report and (report["validation"], pd.DataFrame(report["table"]))


def make_folds(groups: np.ndarray, scheme: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The scheme's splits, until every clip has been held out: each costs a training."""
    from surgiskill.skill.validation import make_splits  # scikit-learn is slow to import

    splits, untested = [], set(range(len(groups)))
    for train, test in make_splits(groups, scheme):
        if untested & set(test):
            splits.append((train, test))
            untested -= set(test)
    return splits


def load_trials(study: Study, task: str, names: dict[str, str] | None = None) -> dict[int, Trial]:
    """The task's clips that have a signal and labelled gestures, by id. `names` renames those."""
    clips, trials = list_clips(study, task), {}
    gestures = list_gestures(study, clips["recording_id"].tolist())
    gestures["gesture"] = gestures["gesture"].replace(names or {})
    for clip_id, kept in list_signals(study, task).items():
        own = gestures[gestures["recording_id"] == clips.at[clip_id, "recording_id"]]
        times_s = (np.array(kept.frames) + 0.5) / kept.hz
        if (labels := gesture_at(own.reset_index(drop=True), times_s)).notna().any():
            name = str(clips.at[clip_id, "clip"])
            trials[clip_id] = Trial(name, kept.load(study), labels.fillna("").to_numpy(str))
    return trials
