"""Time ApEn and highlights beside their literal forms, and the whole job on long signals.

    python benchmarks/kinematics.py JIGSAWS

It also checks every trial's highlights, and rebuilds the tables from nothing.
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.fft
from analyze import SURGISKILL, run
from sklearn.neighbors import KDTree

import surgiskill
from surgiskill.skill.highlights import WINDOW
from surgiskill.skill.impact import dct_impact


def seconds(call, repeat=3):
    return min(timeit.repeat(call, number=1, repeat=repeat))


def kd_tree_entropy(values, radii):
    def phi(points, radius):
        counts = KDTree(points, metric="chebyshev").query_radius(points, radius, count_only=True)
        return np.log(counts / len(points)).mean()

    return [
        [phi(x[:, None], r) - phi(np.column_stack([x[:-1], x[1:]]), r) for r in radii * x.std()]
        for x in values.T
    ]


def time_against_peers(values):
    apen, slow = surgiskill.ApEn(), []
    theirs = seconds(lambda: slow.extend(kd_tree_entropy(values, np.array(apen.radii))), 1)
    ours, apart = seconds(lambda: apen.measure(values)), np.abs(apen.measure(values) - slow).max()
    print(
        f"ApEn of {values.shape}: {ours:.2f} s, "
        f"{theirs / ours:.0f} times a KD-tree's speed, within {apart:.0e}"
    )
    weights = np.random.default_rng(0).normal(size=(values.shape[1], 50))
    basis = scipy.fft.idct(np.eye(len(values), 50), norm="ortho", axis=0)
    kept = np.r_[:500, 500 + WINDOW : len(values)]
    theirs = seconds(lambda: np.linalg.pinv(basis[kept]) @ values[kept], 9) * (
        len(values) - WINDOW + 1
    )
    ours = seconds(lambda: dct_impact(values, weights, WINDOW))
    print(
        f"Highlights: {ours:.2f} s, {theirs / ours:.0f} times a pseudo-inverse for each window",
        flush=True,
    )


def time_longest(study):
    clips = surgiskill.list_clips(study).query("has_signals")
    longest = clips.loc[clips["duration_s"].idxmax()]
    signal = surgiskill.get_signal(study, longest["clip"])
    for model in ("best", "paper"):
        surgiskill.fit_model(study, longest["task"], model=model, scheme="louo")

        def job(model=model):
            for transformer in (surgiskill.SMT, surgiskill.DCT, surgiskill.DFT, surgiskill.ApEn):
                transformer().transform([signal.values])
            surgiskill.compute_hand_metrics(signal)
            surgiskill.score_signal(signal, longest["task"], study)
            surgiskill.compute_highlights(study, longest["clip"], model=model)

        taken = seconds(job)
        print(
            f"{longest['clip']}, {model}: {taken:.2f} s, "
            f"1/{signal.duration_s / taken:.0f} of its length"
        )
    largest = {
        c: surgiskill.compute_highlights(study, c).impacts["impact"].abs().max(skipna=False)
        for c in clips["clip"]
    }
    print(f"Largest default impact, {len(largest)} trials: {np.max(list(largest.values())):.2f}")
    return signal, longest["task"]


def measure_an_hour(folder, signal, task):
    values = np.resize(signal.values, (108_000, len(signal.channels)))
    pd.DataFrame(values, columns=signal.channels).to_csv(folder / "hour.csv", index=False)
    (folder / "hour_manifest.csv").write_text(f"file,task,hz\nhour.csv,{task},30")
    return [
        ["import", folder / "hour_manifest.csv"],
        ["highlights", "--clip", "hour", "--model", "paper", "--out", folder / "impact.csv"],
        [
            "evaluate",
            "--task",
            task,
            "--model",
            "smt+dct+dft+apen",
            "--scheme",
            "louo",
            "--out",
            folder / "p.csv",
        ],
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(scratch)
        for command in (["import", sys.argv[1]], ["tables", "--out", place / "tables"]):
            print(
                f"{command[0]}: {run(SURGISKILL, *command, '--study', place / 'study')[0]:.0f} s",
                flush=True,
            )
        jigsaws = surgiskill.Study(place / "study")
        time_against_peers(surgiskill.get_signal(jigsaws, "Suturing_B001").values)
        for command in measure_an_hour(place, *time_longest(jigsaws)):
            taken_s, peak_mb = run(SURGISKILL, *command, "--study", place / "study")
            print(f"One hour, {command[0]}: {taken_s:.1f} s, {peak_mb:.0f} MB")
