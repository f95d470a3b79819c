"""Stage 3 on simulated tables. These check the logic, and are no claim of accuracy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score

import surgiskill
from making import write
from surgiskill import InputError
from surgiskill.skill.data import feature_columns, find_groups
from surgiskill.skill.fit import fit_regression
from surgiskill.skill.metrics import summarise
from surgiskill.skill.model import SkillModel
from surgiskill.skill.report import describe_baselines
from surgiskill.skill.validation import cross_validate, fit_with_interval, make_splits
from surgiskill.study.demo import SKILLS
from surgiskill.ui.figures import against_ratings

COLUMNS, SCALE = feature_columns(["clipper"]), (1, 5)
SCHEMES = ["monte-carlo", "louo"]  # those that keep a surgeon on one side


def simulate(count=120, surgeons=10, seed=0):
    rng = np.random.default_rng(seed)
    clips = pd.DataFrame(rng.uniform(0.2, 1, (count, 10)), columns=COLUMNS)
    return clips.assign(
        clip=[f"c{i}" for i in range(count)],
        surgeon=[f"s{i % surgeons}" for i in range(count)],
        duration_s=rng.uniform(5, 20, count),
        truth=4.8 - 3 * clips["clipper.distance"] + rng.normal(0, 0.2, count),
    )


def test_paper_is_least_squares_on_the_ten_features():
    clips = simulate()
    model = SkillModel.from_json(fit_regression(clips, "paper", (-9, 9)).to_json())
    expected = LinearRegression().fit(clips[COLUMNS], clips["truth"])
    assert model.predict(clips) == pytest.approx(expected.predict(clips[COLUMNS]))
    assert model.coefficients == pytest.approx(expected.coef_ * clips[COLUMNS].std(ddof=0))


@pytest.mark.parametrize("kind", ["best", "paper"])
def test_a_real_signal_beats_both_baselines(kind):
    metrics = summarise(cross_validate(simulate(), kind, SCALE), kind, SCALE)
    errors = metrics[metrics["metric"] == "mean_absolute_error"].set_index("model")
    assert errors.at[kind, "high"] < errors.loc[["constant", "duration"], "low"].min()
    assert describe_baselines(metrics) == ""


def test_a_model_that_clip_length_beats_is_reported():
    clips = simulate().eval("truth = 1 + duration_s / 8 + truth / 2")
    metrics = summarise(cross_validate(clips, "paper", SCALE), "paper", SCALE)
    assert "length alone" in describe_baselines(metrics)


def test_a_scatter_plot_of_many_clips_says_that_it_draws_some():
    few, many = (against_ratings(simulate(n), "duration_s", "score") for n in (1000, 1001))
    assert len(few.data[0].x) == len(many.data[0].x) == 1000
    assert few.layout.title.text is None and "1,000 of 1,001" in many.layout.title.text


people = st.lists(st.tuples(*[st.none() | st.integers(0, 30)] * 2), min_size=12, max_size=40)


@given(people, st.sampled_from(SCHEMES))
def test_no_surgeon_or_operation_is_on_both_sides(rows, scheme):
    clips = pd.DataFrame([*rows, (97, 97), (98, 98), (99, 99)], columns=["surgeon", "operation"])
    tested = set()
    for train, test in make_splits(find_groups(clips), scheme):
        tested |= set(test)
        for column in clips:
            assert not set(clips[column][train].dropna()) & set(clips[column][test].dropna())
    assert tested == set(clips.index)


def test_monte_carlo_is_ten_seeded_70_30_splits():
    predictions = cross_validate(simulate(), "paper", SCALE)
    assert predictions.groupby("fold").size().tolist() == [36] * 10
    pd.testing.assert_frame_equal(predictions, cross_validate(simulate(), "paper", SCALE))
    loose = cross_validate(simulate(), "paper", SCALE, split_clips=True)
    assert loose.groupby("fold")["surgeon"].nunique().min() > 3


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_surgeons_ratings_do_not_touch_their_predictions(scheme):
    clips = simulate()
    changed = clips.assign(truth=clips["truth"].mask(clips["surgeon"] == "s3", 1))
    a, b = (cross_validate(table, "best", SCALE, scheme=scheme) for table in (clips, changed))
    own, columns = a["surgeon"] == "s3", ["predicted", "constant", "duration"]
    pd.testing.assert_frame_equal(a[own][columns], b[own][columns])
    assert not a[~own]["predicted"].equals(b[~own]["predicted"])


def test_metrics_by_hand_on_another_scale():
    # On 6 to 30, good is 18 or more, and one point of five is 6.
    truth, predicted = np.array([10, 18, 24, 30, 24]), np.array([17, 17, 18, 20, 30])
    table = pd.DataFrame(
        {"truth": truth, "predicted": predicted, "constant": 20.0, "duration": 10.0}
    )
    metrics = summarise(table.assign(fold=0, group=range(5), clip=range(5)), "best", (6, 30))
    values = metrics.set_index(["model", "metric"])["value"]
    assert values["best"].to_dict() == pytest.approx(
        {
            "accuracy": 0.8,
            "balanced_accuracy": balanced_accuracy_score(truth >= 18, predicted >= 18),
            "accuracy_within_1": 0.6,
            "mean_absolute_error": 6,
            "spearman": spearmanr(truth, predicted).statistic,
        }
    )
    assert values["constant"][["accuracy", "balanced_accuracy"]].tolist() == [0.8, 0.5]


def test_the_interval_covers_nine_new_clips_in_ten():
    model = fit_with_interval(simulate(400), "best", SCALE).model
    new = simulate(2000, seed=1)
    scores = model.score(new)
    assert new["truth"].between(scores["low"], scores["high"]).mean() == pytest.approx(
        0.9, abs=0.04
    )


def test_a_clip_without_the_instrument_or_of_another_length_gets_no_score():
    model = fit_with_interval(simulate(), "best", SCALE).model
    new = simulate(3)
    new.loc[0, COLUMNS], new.loc[1, "duration_s"] = np.nan, 3600
    scores = model.score(new)
    assert scores[["score", "low", "high"]].notna().sum(axis=1).tolist() == [0, 0, 3]
    assert "clipper" in scores.at[0, "withheld"] and "length" in scores.at[1, "withheld"]


def test_without_a_clipper_the_commonest_instrument_is_used():
    clips = simulate().rename(columns=lambda name: name.replace("clipper", "hook"))
    clips.loc[0, feature_columns(["hook"])] = np.nan
    assert fit_regression(clips, "best", SCALE).instruments == ["hook"]
    predictions = cross_validate(clips, "best", SCALE, scheme="louo")
    assert predictions["predicted"].notna().all()
    assert predictions["withheld"].dropna().index.tolist() == [0]


@pytest.mark.parametrize(
    ("clips", "message"),
    [
        (simulate(9), "needs 10 rated clips"),
        (simulate(surgeons=2), "3 surgeons"),
        (simulate().assign(truth=3), "same rating"),
    ],
)
def test_too_little_to_learn_from_is_explained(clips, message):
    with pytest.raises(InputError, match=message):
        cross_validate(clips, "best", SCALE)


def test_the_demo_goes_from_pixels_to_its_simulated_skill(demo):
    assert demo.simulated
    scores = surgiskill.score_clips(demo)
    # The weakest clip can lie too far from every other surgeon's.
    assert scores["withheld"].count() == scores["score"].isna().sum() <= 1
    scores = scores.dropna(subset="score")
    assert ((scores["low"] <= scores["score"]) & (scores["score"] <= scores["high"])).all()
    assert scores["held_out"].equals(scores["rated"].notna())
    assert spearmanr(scores["surgeon"].str[-1].map(SKILLS), scores["score"]).statistic > 0.7


@pytest.mark.parametrize("source", ["video", "kinematics"])
def test_the_demo_opens_on_clips_with_a_score(demo, source):
    for clip in ("sim_A1", "sim_B4"):  # the first of all, and the trainee's newest
        assert surgiskill.score_clip(demo, clip, source).score


def test_a_model_remembers_what_it_was_fitted_on(demo, tmp_path):
    before = surgiskill.score_clips(demo)
    assert not before.attrs["outdated"]
    surgiskill.import_path(demo, write(tmp_path / "r.csv", "clip,rater,score\nsim_A1,new,5"))
    assert surgiskill.score_clips(demo).attrs["outdated"]
    stored = surgiskill.fit_model(demo, model="paper", instruments=["Clipper", "grasper"])
    assert len(stored.model.coefficients) == 20
    assert not surgiskill.score_clips(demo).attrs["outdated"]
    assert surgiskill.score_clips(demo, model_id=2)["score"].equals(before["score"])
    truths = demo.rows("select truth from model_clips where clip_id = 1 order by model_id")
    assert truths[-2]["truth"] == before["rated"][1] < truths[-1]["truth"]


def test_a_relabelled_clip_loses_the_score_of_its_old_tracks(demo):
    tracks = surgiskill.get_tracks(demo, "sim_A1")
    for track_id in tracks["track_id"].unique():
        surgiskill.relabel_track(demo, "sim_A1", track_id, "hook")
    row = surgiskill.score_clips(demo).iloc[0]
    assert np.isnan(row["score"]) and "clipper" in row["withheld"]
