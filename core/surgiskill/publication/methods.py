"""An export's settings, and its methods and results in words."""

import platform
from importlib.metadata import version

import pandas as pd

from surgiskill.features.channels import COURSE, STATISTICS
from surgiskill.publication.inputs import Tables, rebuild
from surgiskill.publication.results import ANALYSIS
from surgiskill.skill import calibration, candidates, ensemble
from surgiskill.skill.data import KINEMATICS, SEED, VIDEO, find_groups
from surgiskill.skill.metrics import RESAMPLES
from surgiskill.skill.model import COVERAGE, LIMIT
from surgiskill.skill.report import describe_metrics
from surgiskill.skill.tables import as_markdown
from surgiskill.skill.validation import MAX_FOLDS, REPEATS, SPLITS, TEST_SHARE
from surgiskill.words import count

_PACKAGES = ("surgiskill", "numpy", "scipy", "pandas", "scikit-learn", "onnxruntime", "trackpy")
_SCHEMES = {
    "louo": f"LOUO left out each group in turn (in {MAX_FOLDS} folds at most), from every task.",
    "loso": (
        f"LOSO left out one clip of each group, {REPEATS} times. It has the same surgeons on both "
        "sides, so it rewards recognising the person, and overstates accuracy on someone new."
    ),
    "monte-carlo": f"Each of {SPLITS} random splits left out {TEST_SHARE:.0%} of the groups.",
}
_SIGNALS = (
    f"From kinematics, the inputs were the clip's length, and for each channel {len(STATISTICS)} "
    f"statistics of its range, travel, movements and smoothness, and its {len(COURSE)} lowest DCT "
    "coefficients (its course)."
)
_VIDEOS = (
    "From video, the inputs were the clip's length and the instrument's motion: the ten features "
    "of Lavanchy et al. (2021), those with the camera's motion taken out, and measures of "
    "smoothness, pauses, economy and coordination."
)
_BEST = (
    "The model was a weighted average of ridge regressions with a random level for each surgeon. "
    f"Inputs were standardised within each task, and limited to {LIMIT} SD. Candidates read the "
    "length alone (time); one average of length, travel and movements (effort); or that and each "
    "statistic's mean over channels (statistics), every statistic (everything) or the channels' "
    "course. They also differed in their penalty, in the variance of surgeons' levels, and in "
    f"whether they shared slopes with other tasks. With under {ensemble.SMALL_CLIPS} clips or "
    f"{ensemble.SMALL_GROUPS} groups, only the first three kinds ran. Each was weighted by its "
    "squared error in inner folds of the training clips, which mirrored the outer scheme."
)
_SCORES = (
    f"A score's {COVERAGE:.0%} interval was the conformal quantile of the errors on training "
    "groups left out. It was marked as withheld unless those errors were "
    f"{calibration.LEAST_GAIN:.0%} below the constant's, with evidence of "
    f"{calibration.LEAST_EVIDENCE:g} standard errors, or if its clip was unlike the rest. The "
    "metrics include withheld scores."
)
_LEVELS = "Each level was a target of ones and zeros, and the highest was predicted."


def get_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def get_constants() -> dict:
    """The settings that are fixed in a release."""
    return {
        "seed": SEED,
        "families": list(candidates.FAMILIES),
        "strengths": list(candidates.STRENGTHS),
        "surgeon_effects": list(candidates.SURGEON_EFFECTS),
        "inner_folds": ensemble.INNER_FOLDS,
        "input_limit_sd": LIMIT,
        "coverage": COVERAGE,
        "least_gain": calibration.LEAST_GAIN,
        "least_evidence": calibration.LEAST_EVIDENCE,
        "resamples": RESAMPLES,
    }


def write_methods(tables: Tables, results: Tables, settings: dict) -> str:
    analyses, versions = settings["analyses"], settings["versions"]
    software = ", ".join(f"{name} {number}" for name, number in versions.items())
    validation = [
        "Clips that shared a surgeon, an operation or a recording formed a group.",
        *(_SCHEMES[scheme] for scheme in settings["schemes"]),
        "Everything that was fitted or chosen saw the training side only. The baselines were the "
        "training mean or commonest level (constant), and the clip's length alone (duration). "
        f"Brackets are 95% intervals from {RESAMPLES} resamples of the groups. Pooled ρ is biased "
        "downwards when groups are left out, since leaving out good surgeons lowers the "
        "training mean.",
    ]
    tabled = {
        "{}, {} from {}, {}".format(*key): describe_metrics(rows)
        for key, rows in results["metrics"].groupby(ANALYSIS, sort=False)
    }
    parts = [
        "# Methods",
        "**Simulated study: nothing here says anything about real surgery.**"
        * settings["simulated"],
        "## Data",
        *(_describe_data(tables, results["agreement"], each) for each in analyses),
        "## Model",
        *dict.fromkeys(text for each in analyses for text in _describe_model(each)),
        "## Validation",
        " ".join(validation),
        "## Software",
        f"The analysis used {software}. Every random choice had the seed {SEED}. `settings.json` "
        "has the settings, and `dictionary.csv` explains the tables. `surgiskill reproduce` on "
        "this folder or zip works the results out again from the input tables, and compares them.",
        "# Results",
        as_markdown(tabled),
    ]
    return "\n\n".join(filter(None, parts))


def _describe_data(tables: Tables, agreement: pd.DataFrame, analysis: dict) -> str:
    rated, ratings = rebuild(tables, analysis), tables["ratings"]
    clips = rated.clips
    text = (
        f"**{rated.task}** had {count(len(clips), 'clip')} in "
        f"{count(len(set(find_groups(clips))), 'group')}, with a median length of "
        f"{clips['duration_s'].median():.0f} s. The target was {rated.target}"
    )
    if rated.scale:
        own = ratings[ratings["clip"].isin(clips["clip"]) & (ratings["item"] == rated.target)]
        text += (
            f", on a scale of {rated.scale[0]:g} to {rated.scale[1]:g} (mean "
            f"{clips['truth'].mean():.1f}, SD {clips['truth'].std():.1f}), from "
            f"{count(len(own), 'rating')} by {count(own['rater'].nunique(), 'rater')}"
        )
    text += "."
    found = agreement.query("task == @rated.task and target == @rated.target")
    for row in found[found["statistic"] == "icc2k"].dropna().itertuples():
        text += f" The raters' ICC(2,k) was {row.value:.2f} [{row.low:.2f}, {row.high:.2f}]."
    if rated.source != VIDEO:
        channels = set.intersection(*map(set, clips["channels"]))
        text += f" Signals had {count(len(channels), 'channel')} at {analysis['hz']:g} Hz."
    if rated.source != KINEMATICS:
        text += f" Instruments were tracked from boxes by {', '.join(analysis['detectors'])}."
    if others := analysis["other_tasks"]:
        text += f" The model could also learn from {', '.join(others)}."
    return text


def _describe_model(analysis: dict) -> list[str]:
    """Paragraphs, which several analyses may share."""
    if (model := analysis["model"]) in ("constant", "duration"):
        return [f"The model was the baseline {model}."]
    if model != "best":
        if analysis["source"] == VIDEO:
            return ["The model was least squares on the ten features of Lavanchy et al. (2021)."]
        sets = "dct+dft+apen" if model == "paper" else model
        return [f"The model was that of Zia and Essa (2018), on the features {sets}."]
    inputs = [_SIGNALS] * (analysis["source"] != VIDEO)
    inputs += [_VIDEOS] * (analysis["source"] != KINEMATICS)
    return [*inputs, _BEST, _SCORES if analysis["scale"] else _LEVELS]
