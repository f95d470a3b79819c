"""Time a two-minute kinematic trial from upload to feedback, in Chromium.

    python benchmarks/feedback.py JIGSAWS

The study is the suturing kinematics without surgeon B, with a model, released ratings and an
example. Five two-minute ranges of B's first trial are uploaded in turn, to a new server. The
baseline is a file of the same size that the page refuses unread: the cost of the browser and
Streamlit alone.
"""

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import surgiskill

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import launch, serving, upload

FRAMES, UPLOADS = 3600, 5


def make_study(task, scratch):
    (folder := scratch / "Suturing").mkdir()
    for name in ("kinematics", "transcriptions"):
        (folder / name).symlink_to(task.resolve() / name)
    lines = (task / "meta_file_Suturing.txt").read_text().splitlines()
    others = [line for line in lines if not line.startswith("Suturing_B")]
    (folder / "meta_file_Suturing.txt").write_text("\n".join(others))
    study = surgiskill.Study(scratch / "study", create=True)
    with warnings.catch_warnings(action="ignore"):
        surgiskill.import_path(study, folder)
        surgiskill.fit_model(study)
    surgiskill.release_ratings(study)
    surgiskill.release_example(study, "Suturing_C004")
    return study


def time_upload(page, path, shown):
    """From choosing the file until that text is on the page."""
    if not page.get_by_role("button", name="Get feedback").is_visible():
        page.get_by_text("Add a recording", exact=True).click()
    page.wait_for_timeout(2000)  # the trainee looks for their file
    start = time.perf_counter()
    upload(page, path)
    page.get_by_text(shown).wait_for()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jigsaws", type=Path)
    suturing = parser.parse_args().jigsaws / "Suturing"
    rows = next(suturing.glob("kinematics/**/Suturing_B001.txt")).read_text().splitlines()
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        study, times, baselines = make_study(suturing, Path(name)), [], []
        with serving(study):
            tab = launch(playwright).new_page(viewport={"width": 390, "height": 844})
            tab.goto(surgiskill.invite(study, "B", "trainee"))
            expect(tab.get_by_role("button", name="Get feedback")).to_be_visible()
            for i in range(UPLOADS):
                trial, refused = (Path(name) / f"trial{i}.{end}" for end in ("txt", "bin"))
                for path in (trial, refused):
                    path.write_text("\n".join(rows[100 * i :][:FRAMES]))
                times.append(time_upload(tab, trial, f"· attempt {i + 1} ·"))
                baselines.append(time_upload(tab, refused, f"{refused.name}:"))
        print(surgiskill.get_feedback(study, "B"), end="\n\n")
    later, baseline = statistics.median(times[1:]), statistics.median(baselines)
    print(f"Upload to feedback: {times[0]:.2f} s on a new server, then {later:.2f} s at the median")
    print(f"  {later / baseline:.1f} times a refused upload of the same size ({baseline:.2f} s)")
