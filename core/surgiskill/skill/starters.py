"""The models that ship for JIGSAWS's three tasks, from kinematics and from video."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from surgiskill.errors import InputError
from surgiskill.resources import ROOT
from surgiskill.skill.data import KINEMATICS
from surgiskill.skill.model import SkillModel
from surgiskill.words import plain_name

STARTERS = ROOT / "data" / "skill"
DIGEST_LENGTH = 12
SEEN = "The model was fitted on this trial, so its score is closer than a new trial's would be."


@dataclass(frozen=True)
class Starter:
    """A model for each target, and the start of the hash of each trial that they learnt from."""

    models: dict[str, SkillModel]
    trials: list[str]
    detectors: list[str]

    def knows(self, digest: str) -> bool:
        return digest[:DIGEST_LENGTH] in self.trials


def find_starter(task: str, source: str = KINEMATICS) -> Starter | None:
    path = STARTERS / source / f"{plain_name(task)}.json"
    return _read(path) if path.is_file() else None


def need_starter(task: str | None, source: str) -> Starter:
    if task is None:
        raise InputError("Name the task (--task), or a study.")
    if starter := find_starter(task, source):
        return starter
    tasks = ", ".join(sorted(path.stem for path in (STARTERS / source).glob("*.json")))
    raise InputError(f"There are starter models for {tasks} only. For {task!r}, give a study.")


@cache
def _read(path: Path) -> Starter:
    stored = json.loads(path.read_text())
    models = {name: SkillModel(**stored["shared"], **own) for name, own in stored["models"].items()}
    return Starter(models, stored["trials"], stored["detectors"])


def write_starter(
    path: Path, models: dict[str, SkillModel], digests: Iterable[str], detectors: list[str]
) -> None:
    """With what the models share written once, and lengths rounded so that none is a trial's."""
    fields = {name: dict(vars(model)) for name, model in models.items()}
    for own in fields.values():
        shortest, longest = own["durations_s"]
        own["durations_s"] = [shortest // 10 * 10, longest // 10 * 10 + 10]
    first = next(iter(fields.values()))
    shared = {k: v for k, v in first.items() if all(own[k] == v for own in fields.values())}
    rest = {name: {k: own[k] for k in own if k not in shared} for name, own in fields.items()}
    trials = sorted(digest[:DIGEST_LENGTH] for digest in digests)
    text = json.dumps({"trials": trials, "detectors": detectors, "shared": shared, "models": rest})
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.6g}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rounded) + "\n")
