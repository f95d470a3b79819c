"""The export for a paper, and getting its numbers again."""

import json
import shutil
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

import surgiskill
from browsing import download, go, press, serving
from making import write
from surgiskill import InputError
from surgiskill.publication.package import reproduce
from surgiskill.study.clips import edit_clips
from surgiskill.study.skill.publishing import export_paper


def read(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv")


@pytest.mark.parametrize(("source", "model"), [("both", "best"), ("video", "paper")])
def test_the_export_has_the_numbers_of_evaluate_and_no_names(demo, tmp_path, source, model):
    export_paper(demo, out := tmp_path / "paper", source=source, model=model, schemes=["louo"])
    expected = surgiskill.evaluate(demo, source=source, model=model, scheme="louo")
    assert read(out, "predictions")["predicted"].tolist() == pytest.approx(
        expected.predictions["predicted"].tolist(), abs=1e-5
    )
    icc = surgiskill.compute_agreement(surgiskill.get_ratings(demo)).statistics.at["icc2k", "value"]
    methods = (out / "methods.md").read_text()
    assert f"ICC(2,k) was {icc:.2f}" in methods and "Simulated study" in methods
    assert f"pandas {pd.__version__}" in methods and "seed 0" in methods
    assert len(read(out, "clips")) == len(expected.clips) < len(surgiskill.list_clips(demo))
    for path in out.rglob("*.*"):
        assert not any(name in path.read_bytes() for name in (b"sim_A", b"simulated A", b"rater 1"))
    dictionary = pd.read_csv(out / "dictionary.csv").groupby("table")["column"].agg(list)
    for path in (out / "tables").iterdir():
        assert dictionary[path.stem] == list(read(out, path.stem))
    assert sorted(path.suffix for path in (out / "figures").iterdir()) == [".pdf", ".svg"]


def test_one_command_gives_the_numbers_again_and_notices_a_change(trials, tmp_path, cli):
    edit_clips(trials, {i: {"task": "other"} for i in range(1, 25, 4)})
    edit_clips(trials, {i: {"level": "=1+1"} for i in range(1, 13)})
    options = ["--target", "score", "--target", "level", "--scheme", "louo", "--names"]
    assert cli("paper", "--study", trials.folder, "--out", tmp_path / "p", *options)[0] == 0
    expected = surgiskill.evaluate(trials, "loops", scheme="louo").predictions
    found = read(tmp_path / "p", "predictions")
    assert found["clip"][:18].tolist() == expected["clip"].tolist()
    assert found["high"][:18].tolist() == pytest.approx(expected["high"].tolist(), abs=1e-5)
    assert set(found["truth"][18:]) == {"'=1+1", "expert"}
    trials.folder.rename(tmp_path / "gone")
    status, output, _ = cli("reproduce", tmp_path / "p")
    assert status == 0 and "36 of predictions" in output

    truth, settings = tmp_path / "p" / "tables" / "truth.csv", tmp_path / "p" / "settings.json"
    write(truth, truth.read_text().replace("t1,score,1.", "t1,score,4."))
    changed = json.loads(settings.read_text())
    write(settings, json.dumps(changed | {"versions": {"numpy": "0.1"}}))
    status, output, errors = cli("reproduce", tmp_path / "p")
    assert status == 1 and "numpy was 0.1" in output and "predictions.csv differs" in errors
    write(settings, "[]")
    with pytest.raises(InputError, match="p: its tables or settings are not as exported"):
        reproduce(tmp_path / "p")
    with pytest.raises(InputError, match="has no settings"):
        reproduce(tmp_path)


def test_an_export_overwrites_nothing_and_leaves_nothing_on_failing(trials, tmp_path):
    with pytest.raises(InputError, match="study: is in the way"):
        export_paper(trials, trials.folder)
    with pytest.raises(InputError, match="no scheme named"):
        export_paper(trials, tmp_path / "new" / "p.zip", schemes=["all"])
    assert not list((tmp_path / "new").iterdir())


def test_the_models_page_exports_a_zip(trials, tmp_path, page):
    surgiskill.fit_model(trials, model="duration", scheme="louo")
    with serving(trials) as (_, _, link):
        page.goto(link)
        go(page, "Models")
        expect(page.get_by_text("so its scores are withheld")).to_be_visible()
        press(page, "Export for a paper")
        expect(page.get_by_role("link", name="paper-loops.zip")).to_be_visible()
        shutil.copy(download(page, "paper-loops.zip"), tmp_path / "paper.zip")
    assert "methods.md" in zipfile.ZipFile(tmp_path / "paper.zip").namelist()
    assert not reproduce(tmp_path / "paper.zip").differences
