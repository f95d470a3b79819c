"""Each fast feature beside a slow, literal one."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline, make_union

from surgiskill import DCT, DFT, SMT, ApEn, InputError, Signal, compute_hand_metrics
from surgiskill.features.hands import log_jerk, sparc
from surgiskill.features.holistic import TRANSFORMERS
from surgiskill.skill.costs import Prices
from surgiskill.skill.impact import dct_impact


def walk(frames, channels=2, seed=0):
    return np.random.default_rng(seed).normal(size=(frames, channels)).cumsum(axis=0)


def cosines(length, count):
    return np.array(
        [
            [
                math.sqrt((2 - (k == 0)) / length) * math.cos(math.pi * (n + 0.5) * k / length)
                for n in range(length)
            ]
            for k in range(count)
        ]
    )


def test_dct_and_dft():
    values = walk(131)
    waves = np.exp(-2j * np.pi * np.outer(range(50), range(131)) / 131) / math.sqrt(131)
    assert DCT().transform([values])[0] == pytest.approx((cosines(131, 50) @ values).T.ravel())
    assert DFT().transform([values])[0] == pytest.approx(np.abs(waves @ values).T.ravel())


@given(st.integers(0, 999), st.integers(3, 300), st.booleans())
def test_apen(seed, frames, has_ties):
    def phi(x, m, radius):
        runs = np.array([x[i : i + m] for i in range(len(x) - m + 1)])
        return np.mean([np.log((np.abs(runs - run).max(axis=1) <= radius).mean()) for run in runs])

    x = walk(frames, 1, seed)[:, 0].round(0 if has_ties else 9)
    expected = [phi(x, 1, r * x.std()) - phi(x, 2, r * x.std()) for r in ApEn().radii]
    assert ApEn().transform([x])[0] == pytest.approx(expected, abs=1e-12)


def test_smt():
    values = walk(200, 3)
    window = (values / values.std(axis=0))[40:60]
    distances = np.array([[((a - b) ** 2).sum() for b in window] for a in window])
    grey = np.minimum(7, (8 * np.exp(-distances / distances.mean())).astype(int)) + 1
    pairs = [pair for row in grey for a, b in itertools.pairwise(row) for pair in [(a, b), (b, a)]]
    i, j = np.array(pairs).T

    def shares(*columns):
        return np.unique(np.column_stack(columns), axis=0, return_counts=True)[1] / len(i)

    def entropy(*columns):
        return -(shares(*columns) * np.log(shares(*columns))).sum()

    gap, total, shared = abs(i - j), i + j, 2 * entropy(i) - entropy(i, j)
    expected = [
        *((i * j).mean(), (gap**2).mean(), np.corrcoef(i, j)[0, 1]),
        *(((total - total.mean()) ** power).mean() for power in (4, 3)),
        *(gap.mean(), (shares(i, j) ** 2).sum(), entropy(i, j), (1 / (1 + gap**2)).mean()),
        *((1 / (1 + gap)).mean(), shares(i, j).max(), i.var(), total.mean(), total.var()),
        *(entropy(total), gap.var(), entropy(gap), -shared / entropy(i)),
        *(math.sqrt(1 - math.exp(-2 * shared)), (1 / (1 + gap / 8)).mean()),
    ]
    assert SMT().transform([values]).reshape(10, 20)[2] == pytest.approx(expected)


def test_they_work_in_a_scikit_learn_pipeline():
    pipeline = make_pipeline(make_union(SMT(), DCT(5), DFT(5), ApEn()), PCA(2))
    assert pipeline.fit_transform([walk(100 + 9 * i, seed=i) for i in range(4)]).shape == (4, 2)


@pytest.mark.parametrize("name", ["smt", "dct", "dft", "apen"])
def test_constant_channels_are_finite_and_short_trials_are_named(name):
    for values in (np.full((120, 2), 0.1), walk(120) * [0, 1]):
        assert np.isfinite(TRANSFORMERS[name].transform([values])).all()
    with pytest.raises(InputError, match="has 2 frames"):
        TRANSFORMERS[name].transform([walk(2)])


def test_smoothness_has_the_reference_values():
    speed = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    assert (round(sparc(speed, 100), 5), round(log_jerk(speed, 100), 5)) == (-1.41403, -5.81636)


@pytest.mark.parametrize("hz", [30, 200])
def test_hand_metrics_by_hand(hz):
    # Three moves of 2 s at 3 units a second, each followed by 2 s of rest. The hands take turns.
    moving = np.arange(12 * hz) // (2 * hz) % 2 == 0
    left, right = (3 * steps.cumsum() / hz for steps in (moving, ~moving))
    channels = ["left_x", "left_y", "right_x", "right_y", "acc_x", "acc_y", "still_x", "still_y"]
    values = np.column_stack([0.6 * left, 0.8 * left, right, *[0 * left] * 5])
    metrics = compute_hand_metrics(Signal(values, channels, hz))
    assert metrics.index.tolist() == ["left", "right", "still"]
    row = metrics.loc["left"]
    assert row[["time_s", "path_length", "mean_speed", "movements"]].tolist() == pytest.approx(
        [12, 18, 1.5, 3], rel=0.01
    )
    assert row[["idle_share", "coordination"]].tolist() == pytest.approx([0.5, -1], abs=0.03)
    assert metrics.loc["still", ["sparc", "coordination"]].isna().all()


@pytest.mark.parametrize(("frames", "window"), [(3000, 100), (1500, 100), (400, 20)])
def test_fast_highlights_match_the_papers_pseudo_inverse(frames, window):
    values, weights, basis = walk(frames, 3), walk(3, 50, seed=1), cosines(frames, 50).T
    impacts = dct_impact(values, weights, window)
    assert len(impacts) == frames - window + 1
    for start in (0, 77, frames // 2, 513 % frames, frames - window):
        kept = np.r_[:start, start + window : frames]
        inferred = np.linalg.pinv(basis[kept]) @ values[kept]
        expected = ((basis.T @ values - inferred).T * weights).sum()
        assert impacts[start] == pytest.approx(expected, rel=1e-5)


def test_a_ridge_keeps_them_stable_on_a_short_trial():
    values, weights = walk(600), walk(2, 50, seed=1)
    exact, stable = (np.abs(dct_impact(values, weights, 100, r)).max() for r in (0, 0.05))
    assert stable < exact / 1000


def test_the_default_impact_is_the_price_of_what_a_window_spent_beyond_its_due():
    spent = pd.DataFrame({"time": np.ones(10), "travel:a": [1, 1, 1, 6, 6, 1, 1, 1, 1, 1]})
    impacts = Prices({"time": 5, "travel:a": 2}).impacts(spent, np.ones((10, 2)), 2)
    # Frames 3 and 4 have 12 of the travel's 20, and are due 4. Without the excess, 12 are left.
    assert impacts[[3, 7]] == pytest.approx(2 * np.log([12 / 20, 22 / 20]))
