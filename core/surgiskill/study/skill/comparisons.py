"""The second paper's tables for a study's tasks, kept so that a page can show them."""

import json
from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.skill.data import FEATURE_SETS, MIN_CLIPS
from surgiskill.skill.tables import Comparison
from surgiskill.study.clips import find_task, list_clips
from surgiskill.study.motion.kinematics import signal_table, usable_clips
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.store import Study


def compare_features(
    study: Study, task: str | None = None, *, progress: Progress = no_progress
) -> Comparison:
    """Validate every feature set and fusion on a task, or on each that has rated kinematics."""
    from surgiskill.skill.comparison import compare_models  # scikit-learn is slow to import

    clips = list_clips(study)
    known = [
        name
        for name, levels in clips[clips["has_signals"]].groupby("task")["level"]
        if list_items(study, name) or levels.nunique() > 1
    ]
    if not (tasks := [find_task(study, task)] if task else known):
        raise InputError("No task has both kinematics and ratings or levels.")
    for i, name in enumerate(tasks):
        start, middle, end = ((i + share) / len(tasks) for share in (0, 0.25, 1))
        table = signal_table(study, name, FEATURE_SETS, progress=part_of(progress, start, middle))
        scales = {item.name: item.scale for item in list_items(study, name)}
        known_for = get_truth(study, next(iter(scales))) if scales else table["level"].dropna()
        table = usable_clips(table[table.index.isin(known_for.index)])
        if len(table) < MIN_CLIPS:
            raise InputError(
                f"{name} needs {MIN_CLIPS} rated clips with kinematics; it has {len(table)}."
            )
        truth = pd.DataFrame(
            {item: get_truth(study, item)["truth"] for item in scales}, table.index
        )
        found = compare_models(table, truth.dropna(axis=1), scales, part_of(progress, middle, end))
        parts = {each.name: getattr(found, each.name).to_dict("list") for each in fields(found)}
        with study.write() as db:
            db.execute(
                "replace into comparisons (task, result) values (?, ?)", [name, json.dumps(parts)]
            )
    return get_comparison(study, tasks)


def list_comparisons(study: Study) -> dict[str, str]:
    """When each task's was made."""
    return {
        row["task"]: row["created"] for row in study.rows("select task, created from comparisons")
    }


def get_comparison(study: Study, tasks: Sequence[str]) -> Comparison:
    sql = "select result from comparisons where task = ?"
    stored = {task: json.loads(study.rows(sql, [task])[0]["result"]) for task in tasks}
    return Comparison(
        *(
            pd.concat(
                pd.DataFrame(parts[each.name]).assign(task=task) for task, parts in stored.items()
            )
            for each in fields(Comparison)
        )
    )
