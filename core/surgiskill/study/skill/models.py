"""The skill models that a study keeps, each with its fits without some of the surgeons."""

import functools
import hashlib
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.features.channels import STATISTICS
from surgiskill.skill.data import LINKS
from surgiskill.skill.model import SkillModel
from surgiskill.skill.report import describe_baselines, describe_metrics, describe_model
from surgiskill.study.clips import find_task
from surgiskill.study.store import Study
from surgiskill.words import fold

UNSEEN, NO_FOLD = 0, -1


@dataclass(frozen=True)
class Chosen:
    """A model to score with. `detectors` made the boxes that it learnt from."""

    model: SkillModel
    name: str
    target: str
    source: str
    detectors: list[str]


@dataclass(frozen=True)
class StoredModel:
    """A fitted model with its validation."""

    id: int
    task: str
    target: str
    source: str
    validation: str
    created: str
    model: SkillModel
    detectors: list[str]
    data_hash: str
    metrics: pd.DataFrame
    correlations: pd.DataFrame

    def __repr__(self) -> str:
        title = f"Model {self.id} of {self.task}, {self.target} from {self.source}"
        metrics = describe_metrics(self.metrics).to_string()
        verdict = f"{describe_model(self.model)} {describe_baselines(self.metrics)}".strip()
        return f"{title}: {self.validation}.\n\n{metrics}\n\n{verdict}"

    @property
    def chosen(self) -> Chosen:
        name = f"{self.model.kind} {self.id}"
        return Chosen(self.model, name, self.target, self.source, self.detectors)

    @property
    def coefficients(self) -> pd.Series:
        """The twenty largest at most, in the model's order.

        `best` spreads a statistic's weight over the channels, so those are summed. A channel's mean
        and course have a sign of their own, and are left out.
        """
        coefficients = pd.Series(self.model.coefficients, self.model.columns, dtype=float)
        if self.model.limit:
            statistics = coefficients.index.str.rpartition(".").get_level_values(2)
            names = coefficients.index.where(~statistics.isin(STATISTICS), statistics)
            summed = coefficients.groupby(names, sort=False).sum()
            coefficients = summed[~summed.index.str.fullmatch(r"mean|.*\.course_\d+")]
        return coefficients[coefficients.abs().rank(method="first", ascending=False) <= 20]

    @property
    def features(self) -> pd.DataFrame:
        """Each feature's `rho` with the ratings, and its `coefficient` if the model uses it."""
        return self.correlations.set_index("feature").assign(coefficient=self.coefficients)


def list_models(study: Study, task: str) -> pd.DataFrame:
    """The task's models, newest first."""
    sql = "select id, kind, source, target, created from models where task = ? order by id desc"
    return study.table(sql, [task]).set_index("id")


def get_model(
    study: Study, task: str | None = None, model_id: int | None = None, *, source: str | None = None
) -> StoredModel:
    """A model by its id, or the task's newest, of any source or of the one named."""
    task = find_task(study, task)
    sql = (
        "select * from models where task = ?1 and (?2 is null or id = ?2) "
        "and (?3 is null or source = ?3) order by id desc limit 1"
    )
    if (row := study.row(sql, [task, model_id and int(model_id), source])) is None:
        model = f"{source} model" if source else "model"
        raise InputError(f"The task {task} has no fitted {model}. Import ratings, then fit one.")
    return StoredModel(
        **{name: row[name] for name in ("id", "task", "target", "source", "validation", "created")},
        model=SkillModel.from_json(row["parameters"]),
        detectors=json.loads(row["detectors"]),
        data_hash=row["data_hash"],
        metrics=pd.DataFrame(json.loads(row["metrics"])).fillna(float("nan")),
        correlations=pd.DataFrame(json.loads(row["correlations"])).fillna(float("nan")),
    )


def get_held_out(study: Study, stored: StoredModel) -> pd.DataFrame:
    """`clip, rated, score, low, high` at the fit, each without its surgeon, withheld or not."""
    sql = (
        "select clip_id, name as clip, truth as rated, held_out as score "
        "from model_clips join clips on clips.id = clip_id where model_id = ?"
    )
    rows, margin = study.table(sql, [stored.id]).set_index("clip_id"), stored.model.margin or 0
    low, high = ((rows["score"] + side * margin).clip(*stored.model.scale) for side in (-1, 1))
    return rows.assign(low=low, high=high)


def find_folds(study: Study, stored: StoredModel, clips: pd.DataFrame) -> pd.Series:
    """For each clip, the id of the fit without its surgeon, or else its operation or recording.

    It is `UNSEEN` where the whole model knows none of them, and `NO_FOLD` where every fit does,
    as after surgeons were renamed.
    """
    rows = study.rows("select id, left_out from model_folds where model_id = ?", [stored.id])
    folds = {row["id"]: set(json.loads(row["left_out"])) for row in rows}
    known = study.rows(
        f"select id, {', '.join(LINKS)} from clips where id in (select value from json_each(?)) "
        "or id in (select clip_id from model_clips where model_id = ?)",
        [json.dumps(sorted(set().union(*folds.values()))), stored.id],
    )

    @functools.cache
    def link(name: str) -> dict[str, set[int]]:
        linked: dict[str, set[int]] = {}
        for row in known:
            if row[name] is not None:
                linked.setdefault(fold(str(row[name])), set()).add(row["id"])
        return linked

    @functools.cache
    def find_by(name: str, value: object) -> int | None:
        if pd.isna(value) or not (own := link(name).get(fold(str(value)))):
            return None
        return next((number for number, left_out in folds.items() if own <= left_out), NO_FOLD)

    def find(*values: object) -> int:
        return next(
            (each for each in map(find_by, LINKS, values, strict=True) if each is not None), UNSEEN
        )

    return pd.Series(
        map(find, *(clips[name].tolist() for name in LINKS), strict=True), clips.index, int
    )


def get_fold(study: Study, fold_id: int) -> SkillModel:
    row = study.rows("select parameters from model_folds where id = ?", [int(fold_id)])[0]
    return SkillModel.from_json(row["parameters"])


def hash_data(clips: pd.DataFrame, model: SkillModel) -> str:
    """Changes when a rating, a feature or a grouping that the model rests on does."""
    is_measured = clips["problem"].isna() if model.hz else clips["analysis_id"].notna()
    rated = clips[clips["truth"].notna() & is_measured]
    numbers = np.nan_to_num(rated.reindex(columns=["truth", *model.columns]).to_numpy(float))
    return hashlib.sha256(
        numbers.tobytes() + rated[["surgeon", "operation"]].to_json().encode()
    ).hexdigest()
