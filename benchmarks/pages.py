"""Time the Rate page and the researcher's pages in Chromium, on a study of 1,000 clips.

    python benchmarks/pages.py [VIDEO]

The clips are generated rows over VIDEO, or else over a simulated clip. Ratings are random.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import surgiskill
from surgiskill.simulate.clips import render_clip, simulate_path
from surgiskill.study import copies, jobs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import clip_on_screen, launch, serving

RATERS, RATED = ["A", "B", "C", "D"], 21
PAGES = ["People", "Rubrics", "Rounds", "Agreement", "Annotate", "Detector", "Tracking", "Motion"]
PAGES += ["Models", "Study"]
# From the key going down to the first new frame of the next clip.
NEXT_CLIP = """video => {
  const root = video.getRootNode();
  window.waited = new Promise((done) => addEventListener("keydown", ({ timeStamp }) => {
    const next = root.querySelector(".player:not([hidden]) video");
    const check = (now, { mediaTime }) =>
      mediaTime > 0 ? done(performance.now() - timeStamp) : next.requestVideoFrameCallback(check);
    next.requestVideoFrameCallback(check);
  }, { once: true }));
}"""
FRESH = """video => new Promise((done) => {
  const start = performance.now();
  const check = (now, { mediaTime }) =>
    mediaTime > 0 ? done(performance.now() - start) : video.requestVideoFrameCallback(check);
  video.src += "?afresh";
  video.play();
  video.requestVideoFrameCallback(check);
})"""


def make_study(folder, video, clips):
    rng, study = np.random.default_rng(0), surgiskill.Study(folder / "study", create=True)
    if video is None:
        render_clip(video := folder / "video.mp4", simulate_path(3, rng), rng)
    study.set_setting("simulated", "1")
    surgiskill.import_path(study, video)
    surgiskill.analyze_clips(study)
    with study.write() as db:

        def copy(table, row, **changes):
            return db.table(table).insert(row | changes).last_pk

        tables = ("recordings", "videos", "clips", "analyses")
        recording, about, clip, analysis = (next(db.table(name).rows) for name in tables)
        features = list(db.table("features").rows)
        boxes = [name for name in db.table("boxes").columns_dict if name != "analysis_id"]
        for i in range(2, clips + 1):
            copy("recordings", recording, id=i, sha256=str(i))
            copy("videos", about, recording_id=i)
            who = {"surgeon": f"S{i // 4 % 40}", "operation": f"O{i // 4}"}
            copy("clips", clip, id=i, name=f"c{i}", folded_name=f"c{i}", recording_id=i, **who)
            if i > clips - 100:  # these are left for the detector
                continue
            copy("analyses", analysis, id=i, clip_id=i)
            db.execute(
                f"insert into boxes select {i}, {', '.join(boxes)} from boxes where analysis_id = 1"
            )
            for row in features:
                values = json.loads(row["measured"]).items()
                varied = {
                    k: v * rng.uniform(0.5, 1.5) if isinstance(v, float) else v for k, v in values
                }
                copy("features", row, analysis_id=i, measured=json.dumps(varied))
    names = [f"c{i}" for i in range(2, clips - 100)]
    ratings = pd.DataFrame(
        rng.integers(1, 6, (len(names), 4)), pd.Index(names, name="clip"), RATERS
    )
    ratings.to_csv(folder / "ratings.csv")
    timed("import ratings", surgiskill.import_path, study, folder / "ratings.csv")
    timed("fit", surgiskill.fit_model, study)
    for name in RATERS:
        surgiskill.invite(study, name)
    timed("start a round", lambda: surgiskill.create_round(study, "One", RATERS, per_clip=2))
    jobs.cancel(study, jobs.open_jobs(study)[0].id)  # one playback copy stands in for them all
    frames = range(about["frames"])
    copies.make_playback(study, 1, frames)
    first = copies.copy_path(study, copies.find_playback(study, 1, frames))
    for i in range(2, clips + 1):
        copies._reserve(study, [i, 0, len(frames), "plain"]).hardlink_to(first)
    return study


def timed(name, call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    print(f"{name}: {time.perf_counter() - start:.2f} s", flush=True)


def time_pages(page, names):
    times = {}
    for name in names * 4:
        start = time.perf_counter()
        page.get_by_role("link", name=name, exact=True).click()
        page.wait_for_function(
            """name => document.querySelector("h1")?.textContent === name
                && document.querySelector("[data-test-script-state=notRunning]")""",
            arg=name,
        )
        times.setdefault(name, []).append(time.perf_counter() - start)
        page.wait_for_timeout(700)
    for name, (first, *later) in times.items():
        print(f"{name}: {statistics.median(later):.2f} s (first visit {first:.2f} s)", flush=True)


def time_rating(study, page):
    """The baseline is what a page without preloading would wait: the same video, fetched afresh."""
    link, waits, fresh = surgiskill.invite(study, RATERS[0]), [], []
    page.goto(link)
    clip_on_screen(page, 1)
    jobs.submit(study, "analyze", "Analysing", clips=None)
    for number in range(1, RATED + 1):
        clip_on_screen(page, number)
        page.wait_for_timeout(2000)  # the rater watches
        page.locator("video:visible").evaluate(NEXT_CLIP)
        page.keyboard.press("3")
        waits.append(page.evaluate("window.waited"))
        if number % 4 == 0:
            fresh.append(page.locator("video:visible").evaluate(FRESH))
    if jobs.last_job(study, "analyze", clips=None).state != "running":
        print("The detector finished early: use a longer video.")
    median, worst, baseline = statistics.median(waits), max(waits), statistics.median(fresh)
    print(f"Next clip playing: {median:.0f} ms at the median, {worst:.0f} ms at worst")
    print(f"  {baseline / median:.1f} times as fast as loading it afresh ({baseline:.0f} ms)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--clips", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        large = make_study(Path(scratch), options.video, options.clips)
        with serving(large) as (_, _, owner_link):
            tab = launch(playwright).new_page(viewport={"width": 1400, "height": 900})
            tab.goto(owner_link)
            time_pages(tab, PAGES)
            time_rating(large, tab)
