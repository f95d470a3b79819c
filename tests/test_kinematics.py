"""Models and highlights on simulated signals. These check the logic, and claim no accuracy."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.decomposition import PCA
from sklearn.svm import SVR

import surgiskill
from browsing import go, on_screen, press, serving
from making import make_video, number_of, write, write_signal
from surgiskill import InputError, InputWarning, Signal, compute_highlights, evaluate, import_path
from surgiskill.simulate.signals import simulate_signal
from surgiskill.skill import svr
from surgiskill.skill.validation import make_splits
from surgiskill.study.clips import edit_clips, get_clip


def add(study, folder, name, signal, more=""):
    write_signal(folder / f"{name}.csv", signal)
    text = f"file,task,hz,score\n{name}.csv,loops,{signal.hz},{more}"
    import_path(study, write(folder / "one.csv", text))


def test_a_fit_is_pca_and_a_linear_svr(monkeypatch):
    monkeypatch.setattr(svr, "SCALINGS", ["feature"])
    monkeypatch.setattr(svr, "PENALTIES", [3.0])
    rng = np.random.default_rng(0)
    inputs, truth = rng.normal(size=(35, 80)) * np.arange(1, 81), rng.normal(size=(30, 1))
    fitted = svr.fit_svr(inputs[:30], np.arange(80), truth, 10, np.arange(30))
    standard = (inputs - inputs[:30].mean(axis=0)) / inputs[:30].std(axis=0)
    pca = PCA(10, svd_solver="full").fit(standard[:30])
    reduced = pca.transform(standard) / np.sqrt(pca.explained_variance_.sum())
    literal = SVR(kernel="linear", C=3).fit(
        reduced[:30], (truth[:, 0] - truth.mean()) / truth.std()
    )
    expected = truth.mean() + truth.std() * literal.predict(reduced[30:])
    assert fitted.predict(inputs[30:])[:, 0] == pytest.approx(expected, abs=0.005)


def test_fusion_is_least_squares():
    parts = np.random.default_rng(0).normal(size=(2, 20, 1))
    weights = svr.fuse(
        [svr.Linear(None, None, part) for part in parts], 0.7 * parts[0] + 0.2 * parts[1]
    )
    assert weights[:, 0] == pytest.approx([0.7, 0.2])


def test_loso_holds_out_one_trial_of_each_surgeon_and_every_trial():
    groups = np.repeat(range(4), [5, 3, 20, 4])
    splits = make_splits(groups, "loso")
    assert len(splits) == 20 and all(groups[test].tolist() == [0, 1, 2, 3] for _, test in splits)
    assert set(np.concatenate([test for _, test in splits])) == set(range(32))


@pytest.mark.parametrize(
    ("model", "target"), [("best", None), ("paper", None), ("dft", "level"), ("best", "level")]
)
def test_a_held_out_surgeons_labels_cannot_reach_their_predictions(trials, tmp_path, model, target):
    def predict():
        found = evaluate(trials, model=model, target=target, scheme="louo").predictions
        return found.set_index("surgeon")[["truth", "predicted"]]

    before, own = predict(), [f"t{i}" for i in range(8, 12)]
    if target:
        assert (before["truth"] == before["predicted"]).mean() > 0.6
    else:
        assert before.corr().iloc[0, 1] > 0.9
    text = "clip,score\n" + "".join(f"{clip},5\n" for clip in own)
    import_path(trials, write(tmp_path / "r.csv", text), replace=True)
    edit_clips(trials, {get_clip(trials, clip).id: {"level": "other"} for clip in own})
    after = predict()
    assert after.loc["S2", "predicted"].tolist() == before.loc["S2", "predicted"].tolist()
    assert (after.loc["S2", "truth"].to_numpy() != before.loc["S2", "truth"].to_numpy()).all()


@pytest.mark.parametrize("model", ["best", "DFT+dct"])
def test_a_new_trial_is_scored_whatever_its_rate_or_column_order(trials, tmp_path, cli, model):
    surgiskill.fit_model(trials, model=model, scheme="louo")
    new = simulate_signal(2, np.random.default_rng(9))
    (score,) = surgiskill.score_signal(new, study=trials)
    assert score.low < score.score < score.high and score.score == pytest.approx(2, abs=0.5)
    faster = new.at_rate(90)
    path = write_signal(
        tmp_path / "new.csv", Signal(faster.values[:, ::-1], new.channels[::-1], 90)
    )
    output = cli("score", path, "--study", trials.folder, "--hz", 90, "--json")[1]
    assert json.loads(output)["score"]["score"] == score.score
    for other, reason in [
        (replace(new, values=1000 * new.values), "other units"),
        (replace(new, channels=list("abcdef")), "missing or constant"),
    ]:
        assert reason in surgiskill.score_signal(other, study=trials)[0].withheld
    (known,) = surgiskill.score_signal(surgiskill.get_signal(trials, "t3"), study=trials)
    assert "the fit without its surgeon" in str(known)
    assert known.score == pytest.approx(surgiskill.score_clip(trials, "t3").score, abs=0.01)


def test_a_rated_clip_in_other_units_gets_no_score(trials, tmp_path):
    new = simulate_signal(3, np.random.default_rng(9))
    add(trials, tmp_path, "wrong", replace(new, values=1000 * new.values), 3)
    with pytest.warns(InputWarning, match="wrong: .* other units"):
        surgiskill.fit_model(trials)
    assert surgiskill.score_clips(trials).set_index("clip")["score"].isna()["wrong"]


def test_levels_alone_give_table_2(trials, tmp_path, cli):
    with trials.write() as db:
        db.execute("delete from ratings")
    output = cli("tables", "--study", trials.folder, "--out", tmp_path / "t")[1]
    assert "Table 2" in output and "Table 3" not in output


def test_a_short_trial_and_a_constant_channel(trials, tmp_path):
    new = simulate_signal(3, np.random.default_rng(9))
    add(trials, tmp_path, "short", replace(new, values=new.values[:40]), 3)
    add(trials, tmp_path, "stuck", replace(new, values=new.values * [1, 1, 1, 1, 1, 0]), 3)
    with pytest.warns(InputWarning, match="short is left out: it has 40 frames, and DCT needs 50"):
        assert np.isfinite(
            evaluate(trials, model="paper", scheme="louo").predictions["predicted"]
        ).all()
    assert np.isfinite(compute_highlights(trials, "stuck").impacts["impact"]).all()
    with pytest.raises(InputError, match="short: it has 40 frames"):
        compute_highlights(trials, "short")


def test_a_burst_of_tremor_is_the_strongest_highlight(trials, tmp_path, cli):
    new = simulate_signal(4.5, np.random.default_rng(9))
    new.values[700:790] += 0.002 * np.sin(2 * np.pi * 8 * np.arange(90) / 30)[:, None]
    add(trials, tmp_path, "shaky", new)
    assert (
        cli("highlights", "--study", trials.folder, "--clip", "shaky", "--out", tmp_path / "i.csv")[
            0
        ]
        == 0
    )
    impacts = pd.read_csv(tmp_path / "i.csv")
    assert list(impacts) == ["start_frame", "end_frame", "impact", "gesture"]
    strongest = impacts.loc[impacts["impact"].abs().idxmax()]
    assert strongest["impact"] < 0 and strongest["start_frame"] == pytest.approx(695, abs=10)


@pytest.mark.parametrize("model", ["best", "dct"])
def test_highlights_do_not_know_the_clips_own_rating(trials, tmp_path, model):
    before = compute_highlights(trials, "t5", model=model)
    import_path(trials, write(tmp_path / "r.csv", "clip,score\nt5,5\nt6,5"), replace=True)
    after = compute_highlights(trials, "t5", model=model)
    assert after.impacts.equals(before.impacts) and after.score == before.score and after.is_stable
    assert after.impacts["gesture"][[0, 549, 550, 1049]].tolist() == ["G1", "G1", "G3", "G3"]
    assert (after.moments()["start_frame"].sort_values().diff().dropna() >= 100).all()


def test_the_tables_agree_with_evaluate(trials, tmp_path, cli):
    status, output, _ = cli("tables", "--study", trials.folder, "--out", tmp_path / "t")
    assert status == 0 and all(f"Table {n}" in output for n in (2, 3, 4))
    scores = pd.read_csv(tmp_path / "t" / "scores.csv").set_index(["scheme", "model"])
    metrics = evaluate(trials, model="paper", scheme="loso").metrics.set_index(["model", "metric"])
    expected = metrics.at[("paper", "mean_absolute_error"), "value"]
    assert scores.at[("loso", "dct+dft+apen"), "error"] == pytest.approx(expected, abs=1e-4)
    assert '<script src="http' not in (tmp_path / "t" / "weights.html").read_text()


def test_clicking_a_highlight_finds_the_video_on_that_frame(trials, tmp_path, page):
    new = simulate_signal(3, np.random.default_rng(9), 30)
    write_signal(tmp_path / "s.csv", new)
    make_video(tmp_path / "filmed.mp4", frames=905, fps=30)
    text = "file,signals,task,hz,offset_s\nfilmed.mp4,s.csv,loops,30,0.1"
    import_path(trials, write(tmp_path / "one.csv", text))
    frames = compute_highlights(trials, "filmed").moments()["start_frame"] + 3
    with serving(trials) as (_, address, link):
        page.goto(link)
        page.goto(f"{address}/highlights?trial=filmed")
        player = page.locator(".player")
        expect(player).to_have_attribute("data-frame", "0")
        for i, frame in enumerate(frames):
            page.locator(".moments button").nth(i).click()
            expect(player).to_have_attribute("data-frame", str(frame))
            assert number_of(on_screen(page, ".stage")) == frame
        size = page.locator(".timeline").bounding_box()
        page.locator(".timeline").click(position={"x": (44 + size["width"]) / 2, "y": 50})
        page.wait_for_function(
            "p => Math.abs(p.dataset.frame - 453) <= 1", arg=player.element_handle()
        )
        left = page.locator(".cursor").bounding_box()["x"]
        press(page, "Play")
        page.wait_for_function("p => p.dataset.frame > 480", arg=player.element_handle())
        assert page.locator(".cursor").bounding_box()["x"] > left + 20


def test_kinematics_without_video_on_every_page(trials, page):
    surgiskill.compare_features(trials)
    with serving(trials) as (_, address, link):
        page.goto(link)
        go(page, "Tracking")
        expect(page.get_by_text("No clip of this task has a video")).to_be_visible()
        go(page, "Motion")
        expect(page.locator(".js-plotly-plot")).to_have_count(3)
        page.get_by_role("tab", name="Metrics against ratings").click()
        expect(page.get_by_text("over 24 clips")).to_be_visible()
        go(page, "Models")
        press(page, "Fit and validate")
        expect(page.get_by_role("heading", name="Predicted against rated")).to_be_visible()
        page.get_by_text("The feature sets compared").click()
        expect(page.get_by_text("Table 3")).to_be_visible()

        page.goto(surgiskill.invite(trials, "S1", "trainee"))
        page.goto(f"{address}/highlights?trial=t20")  # another surgeon's
        expect(page.get_by_label("Clip", exact=True)).to_have_value("t7")  # their own newest
        expect(page.locator(".legend li")).to_have_count(2)
        before = on_screen(page, ".stage")
        press(page, "Play")
        expect(page.locator(".now")).to_contain_text("G1 right hand reaches")
        assert (on_screen(page, ".stage") != before).any()
