"""Look into where our tables differ from Zia and Essa's. Nothing here chooses a setting.

python benchmarks/differences.py STUDY
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import surgiskill
from surgiskill.features.entropy import approximate_entropy
from surgiskill.skill.data import FEATURE_SETS, find_groups, set_columns
from surgiskill.skill.validation import make_splits
from surgiskill.study.motion.kinematics import signal_table


def nearest(inputs, clips, scheme):
    """The accuracy of the nearest neighbour, and how often that is the same surgeon, in %."""
    distances, rows = cdist(inputs, inputs), []
    for train, test in make_splits(find_groups(clips), scheme):
        found = clips.iloc[train[distances[np.ix_(test, train)].argmin(axis=1)]]
        rows.append(
            found[["level", "surgeon"]].to_numpy()
            == clips.iloc[test][["level", "surgeon"]].to_numpy()
        )
    return np.vstack(rows).mean(axis=0).round(2) * 100


def look_at_levels(study, task):
    clips = signal_table(study, task, FEATURE_SETS).query("has_signals")
    inputs = {
        f"{name}, unscaled": clips[set_columns(clips, name)].to_numpy() for name in FEATURE_SETS
    }
    radii, rows = np.array(surgiskill.ApEn().radii), []
    for clip in clips["clip"]:
        channels = surgiskill.get_signal(study, clip).values.T
        rows.append(
            np.ravel([approximate_entropy(x[:, None], radii / (x.std() or 1)) for x in channels])
        )
    inputs["apen, radii in the channels' units"] = np.array(rows)
    for name, values in inputs.items():
        (loso, same), (louo, _) = (nearest(values, clips, scheme) for scheme in ("loso", "louo"))
        fewer = [
            nearest(values[kept], clips[kept], "louo")[0]
            for kept in (clips["surgeon"] != s for s in clips["surgeon"].unique())
        ]
        print(f"  {name}: LOSO {loso:.0f} ({same:.0f} own), LOUO {louo:.0f}, ", end="")
        print(f"without one surgeon {min(fewer):.0f} to {max(fewer):.0f}")


def look_at_scores(study, task):
    for model in ("paper", "dct", "best"):
        for scheme in ("loso", "louo"):
            found = surgiskill.evaluate(study, task, model=model, scheme=scheme)
            metrics, rows = found.metrics.set_index(["metric", "model"]), found.predictions
            rho, errors = metrics.loc["spearman"], metrics.loc["mean_absolute_error", "value"]
            centred = rows["truth"].corr(rows["predicted"] - rows["constant"], method="spearman")
            own = pd.concat(
                [rho.loc[model, ["value", "low", "high", "fold_mean"]], rho["value"][1:]]
            )
            print(
                f"  {model} {scheme}: ρ",
                own.round(2).to_dict(),
                f"less the training mean {centred:.2f};",
                "error",
                errors.round(1).to_dict(),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", surgiskill.InputWarning)
    jigsaws = surgiskill.Study(sys.argv[1])
    for each in ("suturing", "knot_tying", "needle_passing"):
        print(each, flush=True)
        look_at_levels(jigsaws, each)
        look_at_scores(jigsaws, each)
