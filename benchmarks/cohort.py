"""Time fitting, and the pages that use a model, on a study that is grown to 1,000 clips.

    python benchmarks/cohort.py [STUDY TASK] [--clips N] [--sources kinematics video]

The task's clips are copied to 50 made-up surgeons, with three noisy ratings for each. By default
they are the demo's. The study itself is not changed, and nothing here says anything of accuracy.
"""

import argparse
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pages import time_pages
from playwright.sync_api import sync_playwright

import surgiskill
from surgiskill.skill.data import SOURCES
from surgiskill.study.rating.items import find_item
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.skill.measured import get_rated

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import launch, serving

SURGEONS = 50


def copy_rows(db, table, key, value, **changes):
    """Gives the id of the last copy."""
    names = [name for name in db.table(table).columns_dict if name != "id"]
    chosen = ", ".join(f":{name}" if name in changes else name for name in names)
    sql = f"insert into {table} ({', '.join(names)}) select {chosen} from {table} where {key} = :of"
    return db.execute(sql, changes | {"of": value}).lastrowid


def grow(study, task, size):
    item, rng = find_item(study, task, None), np.random.default_rng(0)
    clips = surgiskill.list_clips(study, task).join(get_truth(study, item.name), how="inner")
    ratings = {}
    with study.write() as db:
        for i, old in enumerate(clips.sample(size, replace=True, random_state=0).itertuples()):
            name, surgeon = f"copy{i}", f"S{i % SURGEONS}"
            new = copy_rows(db, "recordings", "id", old.recording_id, sha256=name)
            for table in ("videos", "signals"):
                copy_rows(db, table, "recording_id", old.recording_id, recording_id=new)
            # A rate of its own, so that no copy's features are found ready.
            db.execute("update signals set hz = hz + ? * 1e-9 where recording_id = ?", [i, new])
            who = {"name": name, "folded_name": name, "surgeon": surgeon, "operation": None}
            clip = copy_rows(db, "clips", "id", old.Index, recording_id=new, **who)
            if pd.notna(old.analysis_id):
                new = copy_rows(db, "analyses", "id", old.analysis_id, clip_id=clip)
                for table in ("boxes", "camera", "features"):
                    copy_rows(db, table, "analysis_id", old.analysis_id, analysis_id=new)
            for rater in "ABC":
                score = rng.normal(old.truth, np.ptp(item.scale) / 10)
                ratings[name, rater] = round(np.clip(score, *item.scale))
    table = pd.Series(ratings, name="score").rename_axis(["clip", "rater"]).reset_index()
    table.assign(item=item.name).to_csv(path := study.folder.parent / "ratings.csv", index=False)
    surgiskill.import_path(study, path)
    study.set_setting("simulated", "1")
    surgiskill.release_ratings(study)
    surgiskill.release_example(study, clips["truth"].idxmax())


def time_fits(study, task, source):
    """In processor time. The baseline is evaluating `duration` on the same clips."""
    steps = {
        "measuring, once": lambda: get_rated(study, task, "best", None, source),
        "evaluate duration": lambda: surgiskill.evaluate(
            study, task, source=source, model="duration"
        ),
        "evaluate": lambda: surgiskill.evaluate(study, task, source=source),
        "fit": lambda: surgiskill.fit_model(study, task, source=source),
    }
    for name, step in steps.items():
        start = time.process_time()
        step()
        print(f"{source}, {name}: {time.process_time() - start:.1f} s", flush=True)


def time_visits(study, task, browser):
    with serving(study) as (_, _, owner_link):
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto(owner_link)
        page.get_by_role("link", name="Motion", exact=True).click()
        if len(surgiskill.list_clips(study)["task"].unique()) > 1:
            page.get_by_label("Task").fill(task)
            page.keyboard.press("Enter")
        time_pages(page, ["People", "Cohort", "Models", "Highlights"])
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto(surgiskill.invite(study, "S1", role="trainee"))
        print("As a trainee:")
        time_pages(page, ["Highlights", "Feedback"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, nargs="?")
    parser.add_argument("task", nargs="?", default="clip_application")
    parser.add_argument("--clips", type=int, default=1000)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    options = parser.parse_args()
    warnings.simplefilter("ignore", surgiskill.InputWarning)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch) / "study"
        if options.study:
            large = surgiskill.Study(shutil.copytree(options.study, folder))
        else:
            large = surgiskill.open_demo(folder)
        grow(large, options.task, options.clips)
        for each in options.sources:
            time_fits(large, options.task, each)
        time_visits(large, options.task, launch(playwright))
