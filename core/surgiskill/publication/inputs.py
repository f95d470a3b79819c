"""What an export's results rest on, as tidy tables, and back as the tables that models take."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from surgiskill.features.quality import Quality
from surgiskill.skill.data import KINEMATICS, VIDEO, Rated, keep_shared_channels
from surgiskill.words import fold

Tables = dict[str, pd.DataFrame]
_DETAILS = ["clip", "task", "surgeon", "operation", "recording", "level"]
_FOUND = "found."


def tidy(analyses: Sequence[Rated], ratings: pd.DataFrame) -> tuple[Tables, list]:
    """The input tables, and each analysis's settings."""
    parts: dict[str, list] = {name: [] for name in ("clips", "truth", "features", "quality")}
    for rated in analyses:
        rows = pd.concat([rated.clips, rated.others]).sort_index()
        channels = rows["channels"].map(" ".join) if "channels" in rows else None
        details = rows.reindex(columns=_DETAILS).assign(recording=rows["recording_id"].astype(str))
        parts["clips"].append(details.assign(channels=channels))
        parts["truth"].append(rows[["clip", "truth"]].assign(target=rated.target))
        measured = rows.set_index("clip").filter(regex=r"\.|^duration_s$")
        long = measured.melt(var_name="feature", ignore_index=False).reset_index()
        parts["features"].append(long.assign(source=rated.source, hz=_rate_of(rated)))
        if rated.source != KINEMATICS:
            parts["quality"] += [
                (clip, *pair)
                for clip, quality in rows.set_index("clip")["quality"].dropna().items()
                for pair in _flatten(quality).items()
            ]
    # Models take clips in the order of their names, which decides the splits.
    clips = pd.concat(parts["clips"]).groupby("clip", as_index=False).first()
    clips = clips.sort_values("clip", key=lambda column: column.map(fold))
    features = pd.concat(parts["features"]).dropna(subset="value")
    tables = {
        "clips": clips,
        "ratings": ratings[ratings["clip"].isin(clips["clip"])].drop(columns="operation"),
        "truth": pd.concat(parts["truth"])[["clip", "target", "truth"]],
        "features": features[["clip", "source", "hz", "feature", "value"]],
        "quality": pd.DataFrame(parts["quality"], columns=["clip", "measure", "value"]),
    }
    tables = {name: table.drop_duplicates() for name, table in tables.items()}
    return tables, [_describe(each) for each in analyses]


def _describe(rated: Rated) -> dict:
    fields = ("task", "target", "scale", "source", "model", "instruments")
    others = [] if rated.others is None else sorted(rated.others["task"].unique())
    more = {"hz": _rate_of(rated), "other_tasks": others, "detectors": rated.detectors}
    return {name: getattr(rated, name) for name in fields} | more


def _rate_of(rated: Rated) -> float | None:
    return None if rated.source == VIDEO else float(rated.clips["hz"].iloc[0])


def _flatten(quality: Quality) -> dict[str, float]:
    values = {name: value for name, value in asdict(quality).items() if value is not None}
    found = values.pop("found")
    return values | {_FOUND + label: share for label, share in found.items()}


def rebuild(tables: Tables, settings: dict) -> Rated:
    """One analysis's clips, as they came from the study."""
    source, hz = settings["source"], settings["hz"]
    features, truth = tables["features"], tables["truth"]
    features = features[(features["source"] == source) & ((features["hz"] == hz) | (hz is None))]
    wide = features.pivot(index="clip", columns="feature", values="value")
    truth = truth[truth["target"] == settings["target"]].set_index("clip")["truth"]
    clips = tables["clips"].rename(columns={"recording": "recording_id"})
    clips = clips.join(wide[features["feature"].unique()], on="clip", how="inner")
    clips = clips.join(truth.astype(float) if settings["scale"] else truth, on="clip", how="inner")
    if source != VIDEO:
        clips = clips.assign(hz=hz, channels=clips["channels"].str.split().map(tuple))
    if source != KINEMATICS:
        by_clip = tables["quality"].groupby("clip")
        qualities = {clip: _unflatten(rows) for clip, rows in by_clip}
        clips = clips.assign(quality=clips["clip"].map(qualities))
    own = clips[clips["task"] == settings["task"]]
    own = own if source == VIDEO else keep_shared_channels(own)
    own = own.drop(columns=[name for name in wide if name in own and own[name].isna().all()])
    others = pd.concat([clips[:0], *(clips[clips["task"] == t] for t in settings["other_tasks"])])
    fields = {name: settings[name] for name in ("task", "target", "source", "model", "instruments")}
    scale = settings["scale"] and tuple(settings["scale"])
    return Rated(**fields, scale=scale, clips=own, others=others[own.columns])


def _unflatten(rows: pd.DataFrame) -> Quality:
    values = dict(zip(rows["measure"], rows["value"], strict=True))
    found = {n.removeprefix(_FOUND): values.pop(n) for n in list(values) if n.startswith(_FOUND)}
    return Quality(found=found, **values)
