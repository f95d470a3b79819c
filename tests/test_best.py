"""The `best` model on simulated data. These check the logic, and claim no accuracy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.fft import dct

from surgiskill import Signal
from surgiskill.features.boxes import measure_boxes, name_measures
from surgiskill.features.channels import COURSE, MEASURES, STATISTICS, measure_channels
from surgiskill.skill.data import Rated
from surgiskill.skill.ensemble import weigh_habits
from surgiskill.skill.fit import fit_best
from surgiskill.skill.model import NO_BETTER
from surgiskill.skill.ridge import HeldOut, solve
from surgiskill.skill.validation import cross_validate, validate
from surgiskill.track.paths import add_paths

SCALE = (0, 100)
CHANNELS = tuple(f"sensor_{i}" for i in range(8))
COLUMNS = [f"{channel}.{name}" for channel in CHANNELS for name in STATISTICS]


def simulate(task="a", surgeons=8, each=4, seed=0, *, bias=3, shift=0):
    """Clips whose tremor falls with skill. Each surgeon has a style, and a `bias` in ratings."""
    rng, who = np.random.default_rng(seed), np.repeat(range(surgeons), each)
    skill = rng.normal(size=surgeons)[who] + rng.normal(0, 0.5, len(who))
    inputs = rng.normal(size=(surgeons, len(COLUMNS)))[who] + rng.normal(0, 0.4, (len(who), 80))
    inputs[:, [name.endswith("tremor") for name in COLUMNS]] -= 2 * skill[:, None]
    inputs[:, ::2] += shift
    return pd.DataFrame(inputs, 1000 * seed + np.arange(len(who)), COLUMNS).assign(
        clip=[f"{task}{i}" for i in range(len(who))],
        task=task,
        surgeon=[f"s{i}" for i in who],
        hz=30.0,
        channels=[CHANNELS] * len(who),
        duration_s=rng.uniform(50, 70, len(who)),
        truth=50 + 8 * skill + rng.normal(0, bias, surgeons)[who] + rng.normal(0, 2, len(who)),
    )


def error_of(rows, name="predicted"):
    return (rows[name] - rows["truth"]).abs().mean()


def test_the_statistics_of_a_wave():
    wave = 5 + 2 * np.cos(2 * np.pi * 0.2 * np.arange(3000) / 50)  # twelve turns in a minute
    signal = Signal(np.column_stack([wave, 1000 * wave, 0 * wave + 0.1]), list("abc"), 50)
    own, larger, still = (pd.Series(row, MEASURES) for row in measure_channels(signal))
    assert own["mean"] == pytest.approx(5)
    amounts = np.exp(own[["log_sd", "log_travel", "log_swings", "log_bursts", "log_abruptness"]])
    expected = [2**0.5, 12 * 8, 1 + 12, np.pi / 8**0.5, 2 * np.pi * 0.2]
    assert amounts.tolist() == pytest.approx(expected, rel=0.03)
    assert larger[3:10].tolist() == pytest.approx(own[3:10].tolist()) and still.isna().all()
    assert own[list(COURSE)].tolist() == pytest.approx(dct(wave, norm="ortho")[:16])


def test_the_channels_of_a_box_that_sways_and_is_lost_for_a_while():
    samples = np.delete(np.arange(300), [100, 101, 102])
    x = 320 + 64 * np.sin(2 * np.pi * samples / 50)
    boxes = pd.DataFrame({"x1": x - 32, "y1": 96.0, "x2": x + 32, "y2": 144.0, "sample": samples})
    names = {"label": "hook", "detected_label": "hook", "track_id": 1, "scene": 1, "score": 0.9}
    boxes = boxes.assign(frame=samples, time_s=samples / 5, entry_deg=0.0, **names)
    tracks = add_paths(boxes, 640, 480)
    found = measure_boxes(tracks, (640, 480), 60, 5)
    row = pd.Series(found["hook"], name_measures(found))
    assert row["hook picture x.mean"] == pytest.approx(0.5, abs=0.002)
    # Six sways of a tenth of the picture, which is one length of the box.
    travel = np.exp(row[["hook picture x.log_travel", "hook x.log_travel"]])
    assert travel.tolist() == pytest.approx([2.4, 24], rel=0.06)
    assert row.filter(like="height").isna().all()  # it never changes
    assert measure_boxes(tracks[:15], (640, 480), 3, 5) == {}


def test_a_habit_counts_for_likeness_and_noise_does_not():
    inputs = np.array([[0, 1, 0], [0.1, -1, 0], [2, 1, 0], [2.1, -1, 0]])
    assert weigh_habits(inputs, np.array([0, 0, 1, 1])).tolist() == [3, 0, 0]
    assert weigh_habits(inputs, np.arange(4)).tolist() == [1, 1, 1]


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([3, 40]), st.sampled_from([0.0, 1.5]))
def test_the_closed_form_is_a_refit(seed, width, effect):
    rng, cells = np.random.default_rng(seed), np.repeat(range(6), [3, 2, 4, 3, 1, 3])
    inputs, truth, tasks = rng.normal(size=(16, width)), rng.normal(size=(16, 2)), cells // 4
    held_out = HeldOut((inputs @ inputs.T)[None], truth, tasks, cells, np.array([effect]))

    def refit(rows):
        rest = np.setdiff1d(range(16), rows)
        weights, mean, levels = solve(inputs[rest], truth[rest], tasks[rest], cells[rest], effect)
        return inputs[rows] @ weights + mean, levels

    rows = np.flatnonzero(np.isin(cells, [0, 2]))
    assert held_out.cells_out(rows)[0] == pytest.approx(refit(rows)[0], abs=1e-6)
    plain, levels = refit([0])
    looks_like_the_sixth = np.eye(16)[[5] * 16]
    found = held_out.each_out(looks_like_the_sixth)[0, 0]
    assert found == pytest.approx(plain[0] + levels[4], abs=1e-6)


def test_names_and_order_of_channels_change_nothing():
    clips, order = simulate(), np.random.default_rng(0).permutation(COLUMNS)
    names = {old: f"left_{new}" for old, new in zip(CHANNELS, "zyxwvuts", strict=True)}
    other = clips[[*clips.columns.drop(COLUMNS), *order]].assign(
        channels=[tuple(names.values())] * len(clips)
    )
    other = other.rename(columns={c: names[c[:8]] + c[8:] for c in COLUMNS})
    a, b = (fit_best(each[4:], SCALE)[0].predict(each[:4]) for each in (clips, other))
    assert a == pytest.approx(b)


@pytest.mark.parametrize("scheme", ["louo", "monte-carlo"])
def test_a_surgeons_ratings_in_any_task_do_not_touch_their_results(scheme):
    def predict(changed):
        own, others = (
            each.assign(truth=each["truth"].mask(each["surgeon"] == changed, 99))
            for each in (simulate(surgeons=5), simulate("b", seed=1))
        )
        rows = cross_validate(own, "best", SCALE, scheme=scheme, others=others)
        return rows[rows["surgeon"] == "s3"].drop(columns="truth")

    before = predict("nobody")
    pd.testing.assert_frame_equal(before, predict("s3"))
    assert not before["predicted"].equals(predict("s7")["predicted"])  # who did task b alone


def test_other_tasks_help_a_small_one():
    own, new = simulate(surgeons=3, each=4), simulate(surgeons=60, each=1, seed=2)
    others = simulate("b", 30, seed=1, shift=3).assign(truth=lambda t: t["truth"] - 20)
    alone, pooled = (fit_best(own, SCALE, others=each)[0] for each in (None, others))
    assert list(alone.shares.values())[-2:] == [0, 0]  # too small for the larger families
    errors = [error_of(new.assign(predicted=each.predict(new))) for each in (alone, pooled)]
    assert errors[1] < 0.9 * errors[0]


def test_loso_gains_from_recognising_the_surgeon_and_louo_cannot():
    clips = simulate(bias=12)
    loso, louo = (cross_validate(clips, "best", SCALE, scheme=each) for each in ("loso", "louo"))
    assert error_of(loso) < error_of(louo) / 2
    assert (loso["high"] - loso["low"]).mean() > 8 * error_of(loso)  # a new surgeon's interval


def test_intervals_hold_nine_in_ten_clips_of_new_surgeons():
    new = simulate(surgeons=400, each=1, seed=99)
    covered = []
    for seed in range(12):
        model = fit_best(simulate(seed=seed), SCALE)[0]
        covered.append((new["truth"] - model.predict(new)).abs().le(model.margin).mean())
    assert np.mean(covered) == pytest.approx(0.9, abs=0.05)


def test_shuffled_ratings_give_no_scores():
    clips, rng = simulate(), np.random.default_rng(0)
    assert fit_best(clips, SCALE)[0].score(clips)["score"].notna().all()
    shuffled = [clips.assign(truth=rng.permutation(clips["truth"])) for _ in range(30)]
    models = [fit_best(each, SCALE)[0] for each in shuffled]
    assert sum(model.beats_constant for model in models) <= 2
    scores = replace(models[0], beats_constant=False).score(clips)
    assert scores["score"].isna().all() and set(scores["cause"]) == {"no_better"}
    for kind in ("best", "duration"):
        rows = validate(
            Rated("t", "score", SCALE, "kinematics", kind, [], shuffled[0]), "monte-carlo"
        )
        assert rows["predicted"].notna().all() and (rows["withheld"] == NO_BETTER).mean() > 0.8


def test_another_task_is_named_and_a_stranger_one_refused():
    others = pd.concat([simulate("near", seed=1, shift=1.5), simulate("same", seed=2)])
    model = fit_best(simulate(), SCALE, others=others)[0]
    assert list(model.rivals) == ["near"]
    own, near, far = (
        model.score(simulate(surgeons=40, each=1, seed=3, shift=shift)) for shift in (0, 1.5, -4)
    )
    assert own["score"].notna().mean() >= 0.9
    assert (near["withheld"] == "it looks like another task, near").mean() >= 0.9
    assert set(far["cause"]) == {"unlike"}
