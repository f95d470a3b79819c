"""Do highlights fall on errors, and hold across refits? `highlights.py STUDY [PREDICTIONS ...]`

STUDY is an imported JIGSAWS. PREDICTIONS are files of `evaluate --target gestures --scheme louo`,
so that the highlights can be made from gestures that a model predicted for a surgeon left out.

JIGSAWS marks no errors. Here an error is a retry in the transcription, found by a fixed rule: a
step of a stitch or a throw, done again before that is finished. The highlights' rule for repeats
is akin to it, so only the rows without the labelled gestures are a fair test.
"""

import sys
import time
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import surgiskill
from surgiskill.gestures import gesture_at
from surgiskill.skill.costs import Prices, find_dues, measure_spending
from surgiskill.skill.experts import Reference, measure_gestures
from surgiskill.skill.highlights import WINDOW
from surgiskill.skill.impact import dct_impact, fit_dct
from surgiskill.skill.recognition.recogniser import find_runs
from surgiskill.skill.sensors import find_paths
from surgiskill.study.motion.traces import list_traces
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.skill import experts
from surgiskill.study.skill.gestures import COLUMNS
from surgiskill.study.skill.highlights import find_highlights
from surgiskill.study.skill.prices import total_spending

STEPS = {  # those that can be retried, and those that finish a stitch or a throw
    "suturing": ({"G2", "G3", "G8"}, {"G6"}),
    "needle_passing": ({"G2", "G3", "G8"}, {"G6", "G4"}),
    "knot_tying": ({"G13"}, {"G15"}),
}
REFITS = 10


def find_retries(gestures, task):
    (steps, ends), done, is_retry = STEPS[task], set(), []
    for name in gestures["gesture"]:
        is_retry.append(name in done)
        done = set() if name in ends else done | ({name} & steps)
    return gestures[is_retry].reset_index(drop=True)


def as_gestures(rows):
    starts, ends, names = find_runs(rows["predicted"].to_numpy())
    frames = rows["frame"].to_numpy()
    times = {"start_s": frames[starts] / 30, "end_s": (frames[ends - 1] + 1) / 30}
    return pd.DataFrame(times).assign(gesture=names, is_predicted=True, made_by="").astype(COLUMNS)


def impacts_given(study, clip, gestures):
    """The default highlights, were these the clip's gestures."""
    gestures.attrs["missing"], real = "none", experts.find_gestures
    with patch.object(experts, "find_gestures", lambda s, i: gestures if i == clip else real(s, i)):
        return find_highlights(study, clip, fit_score=False).impacts["impact"]


@cache
def fit_paper(study, task, surgeon):
    clips = surgiskill.list_clips(study, task).query("has_signals and surgeon != @surgeon")
    trials = [surgiskill.get_signal(study, clip).values for clip in clips.index]
    truth = get_truth(study, "grs")["truth"][clips.index].to_numpy()
    return fit_dct(trials, truth, pd.factorize(clips["surgeon"])[0])


def locate_errors(study, task, predictions):
    """For each trial with a retry: the AUC of low impact for it, and if the worst window has it."""
    for clip, about in surgiskill.list_clips(study, task).query("has_signals").iterrows():
        gestures = surgiskill.find_gestures(study, clip)
        if (retries := find_retries(gestures, task)).empty:
            continue
        given = {"labelled gestures": gestures, "no gestures": gestures[:0]}
        if len(rows := predictions[predictions["clip"] == about["clip"]]):
            given["predicted gestures"] = as_gestures(rows)
        curves = {name: impacts_given(study, clip, own) for name, own in given.items()}
        weights = fit_paper(study, task, about["surgeon"])
        values = surgiskill.get_signal(study, clip).values
        curves["paper"] = pd.Series(dct_impact(values, weights, WINDOW))
        middles_s = (np.arange(len(curves["paper"])) + WINDOW / 2) / 30
        is_known = gesture_at(gestures, middles_s).notna()
        is_error = gesture_at(retries, middles_s).notna()[is_known]
        for name, curve in curves.items():
            auc, hit = roc_auc_score(is_error, -curve[is_known]), is_error[curve[is_known].idxmin()]
            yield task, name, about["surgeon"], auc, float(hit), is_error.mean()


def plant_errors(signal):
    """The trial with four seconds of each error, at its stillest moment near the middle."""
    values, tools = (
        signal.values,
        np.concatenate([c for n, c in find_paths(signal.channels).items() if "slave" in n]),
    )
    middle = len(values) // 2
    at = middle + np.abs(np.diff(values[middle : middle + 150, tools], axis=0)).sum(axis=1).argmin()
    held, turns = values[[at] * 120], np.linspace(0, 2 * np.pi, 120)[:, None]
    chase, shaky = held.copy(), values.copy()
    chase[:, tools] += 0.02 * np.sin(turns * [1, 2, 1, 2, 1, 2])
    shaky[at : at + 120, tools] += 0.001 * np.sin(24 * turns)
    again = np.vstack([values[at : at - 120 : -4], values[at - 120 : at]])
    for name, part in [("pause", held), ("chase", chase), ("retry", again)]:
        yield (
            name,
            np.insert(values, at, part, axis=0),
            at - 120 * (name == "retry"),
            at + len(part),
        )
    yield "tremor", shaky, at, at + 120


def locate_planted(study, task):
    """With the starters, which have seen these trials but not the errors. Every third trial."""
    starter = experts.read_starter(task)
    prices, reference = Prices(starter["prices"]["grs"]), Reference(**starter["reference"])
    for clip in surgiskill.list_clips(study, task).query("has_signals").index[::3]:
        signal = surgiskill.get_signal(study, clip)
        for name, values, start, end in plant_errors(signal):
            flawed = replace(signal, values=values)
            found, spent = surgiskill.recognise_gestures(flawed, task), measure_spending(flawed)
            done = measure_gestures(flawed, found, reference.tools)
            done, times_s = done.assign(needed=reference.needed(done)), (spent.index + 0.5) / 30
            for given, own in [("predicted gestures", done), ("no gestures", done[:0])]:
                impacts = prices.impacts(spent, find_dues(spent, times_s, own), WINDOW)
                hits = []
                for _ in range(3):
                    hits.append(start - WINDOW < (worst := impacts.argmin()) < end)
                    impacts[max(0, worst - WINDOW + 1) : worst + WINDOW] = np.inf
                yield name, given, hits[0], any(hits), (end - start + WINDOW) / len(values)


def measure_stability(study, task):
    """Between refits on resampled surgeons: the curves' ρ, and if their worst windows overlap."""
    clips, traces = surgiskill.list_clips(study, task), list_traces(study, task, "kinematics")
    totals, truth = total_spending(study, list(traces.values())), get_truth(study, "grs")["truth"]
    rng, trials = np.random.default_rng(0), clips.loc[totals.index].groupby("surgeon").groups
    for surgeon, own in trials.items():
        others = [name for name in trials if name != surgeon]
        draws = [
            np.concatenate([trials[n] for n in rng.choice(others, len(others))])
            for _ in range(REFITS)
        ]
        fits = [Prices.fit(totals.loc[rows], truth[rows].to_numpy()) for rows in draws]
        for clip in own:
            spent = measure_spending(traces[clip].load(study))
            needed = surgiskill.compare_with_experts(study, clip).needed
            due = find_dues(spent, (np.arange(len(spent)) + 0.5) / 30, needed)
            curves = pd.DataFrame([fit.impacts(spent, due, WINDOW) for fit in fits]).T
            pairs, worst = np.triu_indices(REFITS, 1), curves.idxmin().to_numpy()
            rho = (
                curves.rank().corr().fillna(0).to_numpy()[pairs].mean()
            )  # a flat curve counts as 0
            yield task, rho, (np.abs(worst[:, None] - worst) < WINDOW)[pairs].mean()


def time_new_trial(study):
    """Gestures, comparison and highlights of a two-minute trial, once the process is warm."""
    clips = surgiskill.list_clips(study, "suturing").query("has_signals")
    clip = (clips["duration_s"] - 120).abs().idxmin()
    signal, started = surgiskill.get_signal(study, clip), time.process_time()
    surgiskill.recognise_gestures(signal, "suturing")
    find_highlights(study, clip, fit_score=False)
    return time.process_time() - started


if __name__ == "__main__":
    study = surgiskill.Study(sys.argv[1])
    held_out = pd.concat(
        [
            pd.DataFrame(columns=["clip"]),
            *(pd.read_csv(path, low_memory=False) for path in sys.argv[2:]),
        ]
    )
    names = ["task", "from", "surgeon", "auc", "worst_is_retry", "by_chance"]
    found = pd.DataFrame([r for t in STEPS for r in locate_errors(study, t, held_out)], None, names)
    for keys in (["task", "from"], ["from"]):
        groups = found.groupby(keys)
        print(groups[names[3:]].mean().assign(trials=groups.size()).round(2), flush=True)
    rows = [row for task in STEPS for row in locate_planted(study, task)]
    planted = pd.DataFrame(rows, None, ["error", "from", "worst", "worst_three", "by_chance"])
    groups = planted.groupby(["from", "error"])
    print(groups.mean().assign(trials=groups.size()).round(2), flush=True)
    rows = [row for task in STEPS for row in measure_stability(study, task)]
    print(pd.DataFrame(rows, None, ["task", "rho", "same_worst"]).groupby("task").mean().round(2))
    time_new_trial(study)
    print(f"A two-minute trial's gestures and highlights: {time_new_trial(study):.2f} s of CPU")
