"""The table that skill models learn from: one row a clip, one column a feature.

For video, a column is `label.feature` or `label axis.statistic`. For kinematics it is
`channel.statistic` or `channel.set_number`, and the table has the rate of its signals as `hz`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.features.motion import FEATURES
from surgiskill.features.sets import CHANNELS
from surgiskill.labels import PAPER_INSTRUMENT
from surgiskill.words import fold

MODELS = ("best", "paper", "constant", "duration")
BASELINES = ("constant", "duration")
FEATURE_SETS = ("smt", "dct", "dft", "apen")
COMBINATIONS = (  # those that Zia and Essa report
    *FEATURE_SETS,
    *("smt+dct", "smt+dft", "smt+apen", "smt+dct+dft", "dct+dft", "dct+dft+apen"),
    "smt+dct+dft+apen",
)
SCHEMES = ("monte-carlo", "louo", "loso")
VIDEO, KINEMATICS = SOURCES = ("video", "kinematics")
BOTH = "both"
LEVEL = "level"
MIN_CLIPS = 10  # a 90% interval needs nine errors to stand on
MIN_GROUPS = 3
SEED = 0  # of every split and resample
LINKS = ["surgeon", "operation", "recording_id"]  # what keeps clips on one side of a split


@dataclass(frozen=True)
class Rated:
    """What a model learns from: a task's rated clips, and for `best` the other tasks' too."""

    task: str
    target: str
    scale: tuple[float, float] | None  # a level has none
    source: str
    model: str
    instruments: list[str]  # those named; with none, each fit chooses its own
    clips: pd.DataFrame
    others: pd.DataFrame | None = None

    @property
    def detectors(self) -> list[str]:
        """What made the boxes of its clips."""
        return [] if self.source == KINEMATICS else sorted(self.clips["detector"].unique())


def check_model(kind: str, source: str) -> str:
    """The model's name in its usual spelling."""
    parts = kind.lower().replace(" ", "").split("+")
    if source == KINEMATICS and set(parts) <= set(FEATURE_SETS):
        return "+".join(name for name in FEATURE_SETS if name in parts)
    if "+".join(parts) not in MODELS:
        more = f", or {', '.join(FEATURE_SETS)} joined by +" * (source == KINEMATICS)
        raise InputError(
            f"There is no {source} model {kind!r}; choose from {', '.join(MODELS)}{more}."
        )
    if source == BOTH and parts[0] == "paper":
        raise InputError("Neither paper joins video and kinematics. Choose one, or the best model.")
    return parts[0]


def default_source(clips: pd.DataFrame) -> str:
    """For one row of `list_clips` or many: kinematics, if half of them or more have them."""
    return KINEMATICS if clips["has_signals"].mean() >= 0.5 else VIDEO


def source_of(clips: pd.DataFrame) -> str:
    if "hz" not in clips:
        return VIDEO
    return BOTH if "quality" in clips else KINEMATICS


def feature_sets(kind: str) -> list[str]:
    """What a model needs to have measured of a signal."""
    named = {"best": CHANNELS, "paper": "dct+dft+apen"}.get(kind, kind)
    return [] if kind in BASELINES else named.split("+")


def set_columns(clips: pd.DataFrame, name: str) -> list[str]:
    return clips.columns[clips.columns.str.contains(f".{name}_", regex=False)].tolist()


def keep_shared_channels(clips: pd.DataFrame) -> pd.DataFrame:
    """Without the features of the channels that only some of the clips have."""
    layouts = [set(channels) for channels in clips["channels"]]
    odd = set().union(*layouts) - set.intersection(*layouts) if layouts else set()
    return clips.drop(columns=columns_of(clips, odd))


def channels_of(columns: Sequence[str]) -> np.ndarray:
    """A number for each column, shared by those of one channel."""
    return np.unique([column.partition(".")[0] for column in columns], return_inverse=True)[1]


def widen(features: pd.DataFrame) -> pd.DataFrame:
    """From rows of `clip_id, label` and features, to a row a clip with columns `label.feature`."""
    names = features.columns.drop(["clip_id", "clip", "label", "reason"], errors="ignore")
    wide = features.pivot(index="clip_id", columns="label", values=list(names)).astype(float)
    return wide.set_axis([f"{label}.{feature}" for feature, label in wide.columns], axis=1)


def feature_columns(instruments: Sequence[str]) -> list[str]:
    return [f"{label}.{feature}" for label in instruments for feature in FEATURES]


def columns_of(clips: pd.DataFrame, owners: Iterable[str]) -> list[str]:
    """All that was measured of some instruments or channels."""
    wanted = set(owners)
    return [column for column in clips if column.rpartition(".")[0] in wanted]


def instruments_in(clips: pd.DataFrame) -> list[str]:
    """The labels measured in any clip, the one in most clips first."""
    counts = clips.filter(regex=r"\.count$")
    seen = pd.DataFrame({"clips": counts.count(), "samples": counts.sum()})
    order = seen[seen["clips"] > 0].sort_values(["clips", "samples"], ascending=False).index
    return [name.removesuffix(".count") for name in order]


def choose_instruments(clips: pd.DataFrame) -> list[str]:
    """The clipper, as in the paper, where four clips in five show one; else the commonest."""
    count = f"{PAPER_INSTRUMENT}.count"
    if count in clips and clips[count].notna().mean() >= 0.8:
        return [PAPER_INSTRUMENT]
    return instruments_in(clips)[:1] or [PAPER_INSTRUMENT]


def find_groups(clips: pd.DataFrame) -> np.ndarray:
    """A number for each clip, shared by clips that a surgeon, operation or recording joins."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and the pages seldom need it

    rows, keys, size = [np.empty(0, int)], [np.empty(0, int)], len(clips)
    for name in filter(clips.columns.__contains__, LINKS):
        codes, values = pd.factorize(clips[name])
        if values.dtype.kind not in "iuf":
            values = np.array([fold(str(each)) for each in values.tolist()], object)
        merged, names = pd.factorize(values)
        rows.append(np.flatnonzero(codes >= 0))
        keys.append(size + merged[codes[codes >= 0]])
        size += len(names)
    ends = np.concatenate(rows), np.concatenate(keys)
    graph = coo_array((np.ones(len(ends[0])), ends), (size, size))
    return csgraph.connected_components(graph, directed=False)[1][: len(clips)]
