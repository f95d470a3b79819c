"""Print the skill models' figures on a study of JIGSAWS, as Markdown.

python benchmarks/skill.py STUDY [kinematics] [video] [both]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import surgiskill
from surgiskill.features.hands import speed_of
from surgiskill.features.sets import HANDS
from surgiskill.skill.fit import fit_best
from surgiskill.skill.model import NO_BETTER
from surgiskill.skill.novelty import borrow_rivals
from surgiskill.skill.tables import as_markdown
from surgiskill.skill.validation import apart_from
from surgiskill.study.skill.measured import get_rated, measured_table
from surgiskill.track.sides import instrument_rows

TASKS = ("suturing", "knot_tying", "needle_passing")
SHUFFLES, RESAMPLES = 40, 1000


def with_interval(row, style=".2f"):
    return f"{row['value']:{style}} [{row['low']:{style}}, {row['high']:{style}}]"


def over_tasks(predictions):
    """Mean ρ and the error's fall below the constant's, with surgeons resampled in all at once."""

    def measure(surgeons):
        parts = [each.loc[[s for s in surgeons if s in each.index]] for each in indexed]
        rho = [each["truth"].corr(each["predicted"], method="spearman") for each in parts]
        ours, theirs = (
            np.mean([(each[name] - each["truth"]).abs().mean() for each in parts])
            for name in ("predicted", "constant")
        )
        return np.mean(rho), 1 - ours / theirs

    indexed = [
        each.set_index("surgeon")[["truth", "predicted", "constant"]] for each in predictions
    ]
    surgeons, rng = indexed[0].index.unique(), np.random.default_rng(0)
    drawn = [measure(rng.choice(surgeons, len(surgeons))) for _ in range(RESAMPLES)]
    low, high = np.nanquantile(drawn, [0.025, 0.975], axis=0)
    rho, fall = pd.DataFrame({"value": measure(surgeons), "low": low, "high": high}).iloc
    return {"ρ": with_interval(rho), "Error": f"{with_interval(fall, '.0%')} below the constant's"}


def scores(study, source):
    rows = {}
    for scheme in ("loso", "louo"):
        found = [surgiskill.evaluate(study, t, scheme=scheme, source=source) for t in TASKS]
        for each in found:
            metrics = each.metrics.set_index(["model", "metric"])
            values, best = metrics["value"].unstack(), metrics.loc["best"]
            rows[f"{each.task}, {scheme}"] = {
                "ρ": with_interval(best.loc["spearman"]),
                "ρ within folds": f"{best.at['spearman', 'fold_mean']:.2f}",
                "Error": with_interval(best.loc["mean_absolute_error"], ".1f"),
                **{
                    f"`{name}`: ρ, error": "{spearman:.2f}, {mean_absolute_error:.1f}".format(
                        **values.loc[name]
                    )
                    for name in ("constant", "duration")
                },
            }
            if scheme == "louo":
                withheld = each.predictions["withheld"]
                rows[f"{each.task}, {scheme}"] |= {
                    "In the 90% interval": f"{values.at['best', 'coverage']:.0%}",
                    "Its width": f"{values.at['best', 'interval_width']:.1f}",
                    "Withheld: no better, other": f"{(withheld == NO_BETTER).sum()}, "
                    f"{(withheld.dropna() != NO_BETTER).sum()} of {len(withheld)}",
                }
        rows[f"mean, {scheme}"] = over_tasks([each.predictions for each in found])
    return pd.DataFrame.from_dict(rows, orient="index")


def levels(study, source):
    rows = {}
    for task in TASKS:
        for scheme in ("loso", "louo"):
            found = surgiskill.evaluate(study, task, target="level", scheme=scheme, source=source)
            metrics = found.metrics.query("metric == 'level_accuracy'").set_index("model")
            rows[f"{task}, {scheme}"] = {
                name: with_interval(row, ".0%") for name, row in metrics.iterrows()
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def refusals(study, source):
    """Models of shuffled ratings that would give scores, and a new surgeon's trials refused."""
    rows, rng = {}, np.random.default_rng(0)
    for task in TASKS:
        rated = get_rated(study, task, "best", None, source)
        clips, others, scale = rated.clips, rated.others, rated.scale
        passed = sum(
            fit_best(clips.assign(truth=rng.permutation(clips["truth"])), scale, (), others)[
                0
            ].beats_constant
            for _ in range(SHUFFLES)
        )
        refused = {"own": [], "other": [], "other, alone": [], "own, lent": [], "other, lent": []}
        for surgeon, own in clips.groupby("surgeon"):
            train, wrong = clips.drop(own.index), others[others["surgeon"] == surgeon]
            pooled, alone = (
                fit_best(train, scale, (), o)[0] for o in (apart_from(others, own), None)
            )
            lent = borrow_rivals(alone, pooled, train)  # as from a starter without this surgeon
            models, tests = (pooled, pooled, alone, lent, lent), (own, wrong, wrong, own, wrong)
            for name, model, test in zip(refused, models, tests, strict=True):
                refused[name] += model.withhold(test)["withheld"].notna().tolist()
        counts = [f"{sum(each)} of {len(each)}" for each in refused.values()]
        rows[task] = [f"{passed} of {SHUFFLES}", *counts]
    columns = ["Shuffles that score", "Right task refused", "Wrong task refused"]
    columns += [
        "The same, by a study of one task",
        "With a starter's rules: right task",
        "Wrong task",
    ]
    return pd.DataFrame(rows, columns).T


def path_in_view(study, side, arm, clip_id):
    signal = surgiskill.get_signal(study, clip_id)
    steps = speed_of(signal.paths()[arm], signal.hz) / signal.hz
    seen = instrument_rows(surgiskill.get_tracks(study, clip_id), f"robot_{side}")["sample"]
    return steps[np.isin(np.rint(5 * np.arange(len(steps)) / signal.hz), seen)].sum()


def paths(study, source):
    """How the length of each tool's path in the video goes with the robot's own record of it."""
    rows = {}
    for task in TASKS:
        clips = measured_table(study, task, "both", [HANDS]).query("has_signals")
        seconds = clips["duration_s"]
        # JIGSAWS's "slave right" is the tool on the picture's left.
        for side, arm in (("left", "slave_right"), ("right", "slave_left")):
            robot = clips[f"{arm}.path_length"]
            seen, steady = (clips[f"robot_{side}.{n}"] for n in ("distance", "steady_distance"))
            in_view = clips.index.to_series().map(partial(path_in_view, study, side, arm))
            pairs = {
                "`distance`": (seen, robot),
                "`steady_distance`": (steady, robot),
                "The clip's length": (seconds, robot),
                "`distance` a second": (seen / seconds, robot / seconds),
                "`distance`, with the robot's path while the tool is seen": (seen, in_view),
            }
            rows[f"{task}, {side}"] = {
                name: f"{a.corr(b, method='spearman'):.2f}" for name, (a, b) in pairs.items()
            }
            shares = {
                "Time seen": clips[f"robot_{side}.count"] / (5 * seconds),
                "Path seen": in_view / robot,
            }
            rows[f"{task}, {side}"] |= {name: f"{each.mean():.0%}" for name, each in shares.items()}
    return pd.DataFrame.from_dict(rows, orient="index")


def speed(study, source):
    """With the features at hand, beside the paper's model."""
    rows = {}
    for model in ("best", "paper"):
        get_rated(study, TASKS[0], model, None, source)
        for scheme in ("louo", "loso"):
            start = time.perf_counter()
            surgiskill.evaluate(study, TASKS[0], model=model, scheme=scheme, source=source)
            seconds = time.perf_counter() - start
            rows.setdefault(f"evaluate {TASKS[0]}, {scheme}", {})[model] = f"{seconds:.1f} s"
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    warnings.simplefilter("ignore", surgiskill.InputWarning)
    jigsaws = surgiskill.Study(sys.argv[1])
    for each_source in sys.argv[2:] or ("kinematics", "video", "both"):
        parts = {
            "kinematics": (scores, levels, refusals, speed),
            "video": (scores, refusals, paths),
        }
        for part in parts.get(each_source, [scores]):
            title = f"{part.__name__.capitalize()} from {each_source}"
            print(as_markdown({title: part(jigsaws, each_source)}), flush=True)
