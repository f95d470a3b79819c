"""Gestures, experts and highlights on a simulated exercise. They check logic, not accuracy."""

import itertools
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import surgiskill
from browsing import annotator, drag, point, press, serving, wait_for
from making import write, write_signal
from surgiskill import InputError, Signal, compute_highlights, import_path
from surgiskill.formats.signals import JIGSAWS_CHANNELS
from surgiskill.gestures import STARTERS, fill_gaps, gesture_at
from surgiskill.skill.experts import describe_difference
from surgiskill.skill.recognition.metrics import measure_trial
from surgiskill.skill.recognition.recogniser import decode
from surgiskill.skill.recognition.trials import Recipe
from surgiskill.study import jobs
from surgiskill.study.annotation.batches import create_batch, get_batch
from surgiskill.study.annotation.labels import rename_label
from surgiskill.study.clips import get_clip
from surgiskill.study.people import get_owner
from surgiskill.study.signals import find_signal
from surgiskill.study.skill import prices
from surgiskill.study.skill.experts import compare_with_experts, read_starter
from surgiskill.study.skill.gesture_models import (
    evaluate_gestures,
    get_report,
    load_trials,
    train_gestures,
)
from surgiskill.study.skill.gestures import (
    find_gestures,
    is_other_task,
    model_path,
    open_model,
    recognise_gestures,
)
from surgiskill.study.worker import run_next

HZ, CHANNELS = 20, ["tip_x", "tip_y", "tip_z", "jaw"]
QUICK = Recipe(members=1, width=24, max_updates=70, crop=128, rate=0.02)
MOVES = {
    "reach": (1, 0, 0, 0),
    "grip": (0, 0, -1, 1),
    "carry": (-1, 1, 1, 0),
    "drop": (0, -1, 0, -1),
}
ROUTINE = list(MOVES) * 3


def perform(skill, seed, steps=ROUTINE, slow=None):
    """Pick and place, after a second's rest. With less skill, it is slower and shakier."""
    rng, speeds, names = np.random.default_rng(seed), [np.zeros((HZ, 4))], []
    for i, step in enumerate(steps):
        seconds = (3.6 - 0.4 * skill) * rng.uniform(0.9, 1.1) * (3 if i == slow else 1)
        bell = np.sin(np.linspace(0, np.pi, round(seconds * HZ))) + 0.3
        speeds.append(np.outer(bell / bell.sum(), MOVES[step]) * rng.uniform(0.9, 1.1))
        names.append(step)
    edges = np.cumsum([len(each) for each in speeds]) / HZ
    values = np.vstack([*speeds, speeds[0]]).cumsum(axis=0)
    values += rng.normal(0, 0.0004 * (6 - skill), values.shape)
    gestures = pd.DataFrame({"start_s": edges[:-1], "end_s": edges[1:], "gesture": names})
    return Signal(values, CHANNELS, HZ), gestures


def save(folder, name, signal, gestures=None, surgeon="New", score=""):
    write_signal(folder / f"{name}.csv", signal)
    if gestures is not None:
        gestures.to_csv(folder / f"{name}_g.csv", index=False)
    labels = "" if gestures is None else f"{name}_g.csv"
    return f"{name}.csv,pegs,{surgeon},{signal.hz},{score},{labels}"


def add(study, folder, *trial, others=()):
    rows = ["file,task,surgeon,hz,score,gestures", *others, save(folder, *trial)]
    import_path(study, write(folder / "manifest.csv", "\n".join(rows)))


def accuracy(found, truth):
    times_s = np.arange(truth["start_s"].min(), truth["end_s"].max(), 0.05) + 0.02
    return (gesture_at(found, times_s) == gesture_at(truth, times_s)).mean()


@pytest.fixture(scope="module")
def trained_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pegs")
    study, rows = surgiskill.Study(folder / "study", create=True), []
    for i in range(18):
        skill = round(1.2 + 0.7 * (i // 3) + 0.1 * (i % 3), 1)
        rows.append(save(folder, f"p{i}", *perform(skill, i), f"S{i // 3}", skill))
    add(study, folder, "new", perform(3, 99)[0], others=rows)
    train_gestures(study, recipe=QUICK)
    return study.folder


@pytest.fixture
def pegs(trained_folder, tmp_path):
    """`p0` to `p17` are rated and labelled, and have trained a model. `new` is neither."""
    return surgiskill.Study(shutil.copytree(trained_folder, tmp_path / "pegs"))


def test_the_three_metrics_by_hand():
    found = measure_trial(np.array(list("aaaabbbbcc")), np.array(list("aaabbabbbb")))
    # Runs a b a b against a b c: two edits in four. The first a and the first b are hits.
    assert found == pytest.approx({"accuracy": 60, "edit": 50, "f1_10": 200 * 2 / 7})
    barely = measure_trial(np.array(list("a" * 20)), np.array(list("a" + "b" * 19)))
    assert barely["f1_10"] == 0 and barely["edit"] == 50


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_decoding_finds_the_best_of_all_paths(seed, steps):
    rng = np.random.default_rng(seed)
    evidence, moves = rng.normal(size=(steps, 3)), rng.normal(size=(3, 3))
    best = max(
        itertools.product(range(3), repeat=steps),
        key=lambda path: evidence[range(steps), path].sum() + moves[path[:-1], path[1:]].sum(),
    )
    assert tuple(decode(evidence, moves)) == best


def test_predictions_fill_only_what_people_have_not_dealt_with():
    def table(*rows):
        return pd.DataFrame(rows, columns=["start_s", "end_s", "gesture"])

    marked, predicted = table((2.0, 5.0, "a")), table((0.0, 4.0, "a"), (4.0, 9.0, "b"))
    assert fill_gaps(marked, predicted, 0.5).to_numpy().tolist() == [[2, 5, "a"], [5, 9, "b"]]


def test_a_new_trial_gets_predicted_gestures_that_are_not_labels(pegs, tmp_path, cli):
    signal, truth = perform(3, 99)
    found = find_gestures(pegs, "new")
    assert accuracy(found, truth) > 0.85 and found["gesture"].tolist() == ROUTINE
    assert found["is_predicted"].all() and "from 18 clips" in found["made_by"][0]
    assert surgiskill.get_gestures(pegs, "new").empty and len(load_trials(pegs, "pegs")) == 18
    assert not find_gestures(pegs, "p0")["is_predicted"].any()

    faster = signal.at_rate(50)
    other = Signal(
        np.c_[faster.values[:, ::-1], faster.values[:, 0]], [*CHANNELS[::-1], "more"], 50
    )
    path, out = write_signal(tmp_path / "other.csv", other), tmp_path / "g.csv"
    assert cli("gestures", "find", path, "--study", pegs.folder, "--hz", 50, "--out", out)[0] == 0
    assert accuracy(pd.read_csv(out), found) > 0.97

    rename_label(pegs, "gesture", "grip", "pinch")
    assert find_gestures(pegs, "new")["gesture"][1] == "pinch"
    assert "pinch" in compare_with_experts(pegs, "new").differences["gesture"].tolist()


def test_a_strange_signal_gets_a_reason_and_no_gestures(pegs, tmp_path):
    signal = perform(3, 99)[0]
    noise = np.random.default_rng(0).normal(0, 0.4, signal.values.shape)
    for name, strange, reason in [
        ("renamed", replace(signal, channels=list("abcd")), "lacks channels .* such as jaw"),
        ("millimetres", replace(signal, values=1000 * signal.values), "other units"),
        ("brief", replace(signal, values=signal.values[:3]), "lasts 0.1 s"),
        ("noise", replace(signal, values=noise), "another task"),
    ]:
        add(pegs, tmp_path, name, strange)
        assert (found := find_gestures(pegs, name)).empty, name
        assert re.search(reason, found.attrs["missing"])
        assert compare_with_experts(pegs, name).missing == found.attrs["missing"]
        assert is_other_task(pegs, "pegs", find_signal(pegs, name)) == (name == "noise")
    model_path(pegs, "pegs").write_bytes(b"cut short")
    assert "cannot be read" in find_gestures(pegs, "new").attrs["missing"]


def test_a_held_out_surgeons_gestures_cannot_reach_their_predictions(
    pegs, tmp_path, cli, monkeypatch
):
    with pegs.write() as db:
        db.execute("update clips set task = 'other' where surgeon not in ('S2', 'S3', 'S4')")
    monkeypatch.setitem(evaluate_gestures.__kwdefaults__, "recipe", replace(QUICK, max_updates=25))
    arguments = ["--task", "pegs", "--target", "gestures", "--scheme", "louo"]
    status, output, errors = cli(
        "evaluate", "--study", pegs.folder, *arguments, "--out", tmp_path / "p.csv"
    )
    assert status == 0, errors
    before = pd.read_csv(tmp_path / "p.csv")
    assert list(before) == ["clip", "surgeon", "fold", "truth", "predicted", "frame", "withheld"]
    right = (before["truth"] == before["predicted"]).groupby(before["clip"]).mean().mean()
    assert right > 0.6 and re.search(rf"Frame accuracy +{100 * right:.1f}", output)
    assert before["frame"].min() == HZ and (before.groupby("fold")["surgeon"].nunique() == 1).all()

    with pegs.write() as db:
        db.execute(
            "update ranges set label_id = (select id from labels where name = 'G1') "
            "where recording_id in (select recording_id from clips where surgeon = 'S2')"
        )
    jobs.submit(pegs, "gestures", "Measuring", task="pegs", measure=True)
    found = []
    monkeypatch.setattr(
        "surgiskill.study.skill.gesture_models.evaluate_gestures",
        lambda *given, **more: found.append(evaluate_gestures(*given, **more)) or found[0],
    )
    assert run_next(pegs, ["gestures"]) and get_report(pegs, "pegs")[1].equals(found[0].table())
    after, is_own = found[0].predictions, before["surgeon"] == "S2"
    assert (after["truth"][is_own] == "G1").all()
    assert after["predicted"][is_own].tolist() == before["predicted"][is_own].tolist()


def test_training_says_what_it_lacks(study, tmp_path, cli):
    signal, gestures = perform(3, 0)
    add(study, tmp_path, "a", signal, gestures.assign(gesture="same"))
    assert "needs 2 clips" in cli("gestures", "train", "--study", study.folder)[2]
    add(study, tmp_path, "b", perform(3, 1)[0], gestures.assign(gesture="same"))
    with pytest.raises(InputError, match="the clips have 1"):
        train_gestures(study)
    with pytest.raises(InputError, match="no gesture model has been trained"):
        recognise_gestures(signal, "pegs", study)


def test_the_starters_run_without_torch_and_hold_only_aggregates():
    for task in ("suturing", "knot_tying", "needle_passing"):
        model, reference = open_model(STARTERS / f"{task}.onnx"), read_starter(task)["reference"]
        assert model.layout.channels == sorted(JIGSAWS_CHANNELS)
        assert set(reference["ranges"]) <= set(model.about["gestures"])
        assert {len(r) for each in reference["ranges"].values() for r in each.values()} == {3}
    script = """if True:
        import sys, numpy, surgiskill
        from surgiskill.formats.signals import JIGSAWS_CHANNELS as names
        from surgiskill.study.skill.gestures import find_model, open_model
        sys.modules["torch"] = sys.modules["onnx"] = None
        signal = surgiskill.Signal(numpy.random.default_rng(0).normal(size=(900, 76)), names, 30)
        print(len(open_model(find_model(None, "Suturing")).read(signal).gestures))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "900\n"


AGAIN = [*ROUTINE[:6], "reach", "grip", *ROUTINE[6:]]


def plant(error):
    """An expert's trial with one error, its gestures, and when the error starts and ends."""
    steps, slow = AGAIN if error == "repeats" else ROUTINE, 6 if error == "time" else None
    signal, gestures = perform(4.3, 50, steps, slow)
    start_s, end_s = gestures["start_s"][6], gestures["end_s"][7 if error == "repeats" else 6]
    frames = slice(round(start_s * HZ), round(end_s * HZ))
    turns = np.linspace(0, 2 * np.pi, frames.stop - frames.start)[:, None]
    signal.values[frames, :3] += {
        "path": 0.5 * np.sin(2 * turns) * [1, 1, 0],  # as when something is dropped and chased
        "tremor": 0.03 * np.sin(11 * turns),
    }.get(error, 0)
    return signal, gestures, start_s, end_s


@pytest.mark.parametrize("error", ["time", "path", "repeats"])
def test_the_most_unusual_difference_is_the_planted_error(pegs, tmp_path, error):
    signal, gestures, start_s, _ = plant(error)
    add(pegs, tmp_path, "flawed", signal, gestures)
    with pegs.write() as db:  # so that there can be no score
        db.execute("delete from ratings")
        db.execute("update clips set level = 'Consultant' where surgeon in ('S4', 'S5')")
    found = compare_with_experts(pegs, "flawed")
    rows = found.differences.query("measure == @error")
    worst = rows.loc[rows["unusual"].idxmax()]
    assert found.experts == "6 expert trials by 2 other surgeons"
    assert worst["start_s"] == pytest.approx(start_s) and worst["value"] > worst["high"]
    assert found.worst(1)["start_s"].item() == pytest.approx(start_s)
    assert re.search(r"took [56]\.\d s|\d times as far|again 1 time", describe_difference(worst))
    assert "2 other surgeons" in compare_with_experts(pegs, "p17").missing  # not its own surgeon


@pytest.mark.parametrize(
    ("error", "labels"),
    [*itertools.product(["time", "path", "repeats", "tremor"], [True]), ("repeats", False)],
)
def test_the_lowest_impact_falls_on_the_planted_error(pegs, tmp_path, error, labels):
    signal, gestures, start_s, end_s = plant(error)
    add(pegs, tmp_path, "flawed", signal, gestures if labels else None)
    found = compute_highlights(pegs, "flawed", window=40)
    worst = found.moments().iloc[0]
    assert worst["impact"] < 0 and start_s < found.time_s(worst["start_frame"] + 20) < end_s
    assert labels != ("gesture_is_predicted" in found.impacts)


def test_highlights_hold_across_refits_and_are_fitted_once(pegs, tmp_path, monkeypatch):
    add(pegs, tmp_path, "flawed", *plant("repeats")[:2])
    before = compute_highlights(pegs, "flawed").impacts["impact"]
    with monkeypatch.context() as patch:
        patch.delattr(prices.Prices, "fit")
        assert compute_highlights(pegs, "flawed").impacts["impact"].equals(before)
    with pegs.write() as db:
        db.execute("delete from ratings where clip_id in (1, 2, 3, 8, 16)")
    after = compute_highlights(pegs, "flawed").impacts["impact"]
    assert not after.equals(before) and after.corr(before) > 0.95


@pytest.mark.parametrize("model", ["best", "paper"])
def test_a_clip_with_only_video_has_highlights_in_its_frames(demo, tmp_path, cli, model):
    with demo.write() as db:
        db.execute("delete from signals")
    clip, out = get_clip(demo, "sim_A1"), tmp_path / "i.csv"
    options = ["--clip", "sim_A1", "--model", model, "--window", 25, "--out", out]
    assert cli("highlights", "--study", demo.folder, *options)[0] == 0
    impacts = pd.read_csv(out)
    assert impacts["start_frame"].tolist() == list(clip.frames[:-24])
    assert impacts["impact"].min() < 0 < impacts["impact"].max()
    assert impacts["gesture"].iloc[[0, -1]].tolist() == ["approach", "withdraw"]


def test_predictions_are_corrected_on_a_signal_with_no_video(pegs, page):
    def labelled(count):
        return wait_for(
            lambda: len(own := surgiskill.get_gestures(pegs, "new")) == count and [own]
        )[0]

    predicted = find_gestures(pegs, "new")
    create_batch(pegs, "Marks", [get_owner(pegs).name], kind="ranges", clips=["p0"])
    assert get_batch(pegs, "Marks")["part"].tolist() == ["p0"]
    with serving(pegs) as (_, address, link):
        page.goto(link)
        page.goto(f"{address}/highlights?trial=new")
        expect(page.locator(".legend")).to_contain_text("striped: predicted")
        press(page, "Correct the gestures")
        annotator(page, "ranges")
        expect(page.locator(".source")).to_contain_text("come from the gesture model")
        assert surgiskill.get_gestures(pegs, "new").empty

        page.mouse.click(*point(page, ".strip", 0.06, 0.92))
        page.keyboard.press("a")
        assert labelled(1).iloc[0].tolist() == pytest.approx(predicted.iloc[0].tolist()[:3])
        expect(page.locator(".count")).to_contain_text(re.compile(r"grip.*\(predicted\)"))
        page.locator(".labels").get_by_role("button", name="drop", exact=True).click()
        assert labelled(2)["gesture"].tolist() == ["reach", "drop"]
        assert find_gestures(pegs, "new")["is_predicted"].tolist() == [False] * 2 + [True] * 10

        share = predicted["end_s"][5] / surgiskill.get_signal(pegs, "new").duration_s
        drag(page, *(point(page, ".strip", share + x, 0.92) for x in (-0.003, 0.03)))
        assert labelled(3)["end_s"][2] > predicted["end_s"][5] + 0.5
        page.keyboard.press("g")
        assert (np.diff(labelled(12)[["start_s", "end_s"]].to_numpy().ravel()) > -0.01).all()
        assert set(find_gestures(pegs, "new")["made_by"]) == {get_owner(pegs).name}
        page.keyboard.press("z")
        labelled(3)

        # With no model fitted, a trainee has no score, and so sees no impact and no rating.
        page.goto(surgiskill.invite(pegs, "S0", "trainee"))
        page.goto(f"{address}/highlights")
        expect(page.locator(".differences button").first).to_contain_text("experts")
        expect(page.get_by_text("There are no impacts")).to_be_visible()
        expect(page.locator(".moments button")).to_have_count(0)
        expect(page.get_by_text(re.compile(r"Rated \d"))).to_have_count(0)
