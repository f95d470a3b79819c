"""50 raters save 10,000 answers while a video is analysed.

    python benchmarks/raters.py VIDEO [--every-s 0.9] [--answers 10000] [--browsers 3]

The clips are generated rows over one simulated video, and the scores are random. Most raters are
threads that ask for what the Rate page does: after each answer the list of clips, then a video and
its frames. The others press keys in Chromium. VIDEO is analysed over and over while they rate.
"""

import argparse
import http.client
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from growing import copy_clips, copy_recordings
from playwright.sync_api import sync_playwright

import surgiskill
from surgiskill.study import copies, jobs
from surgiskill.study.safekeeping.checking import check_study

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import clip_on_screen, launch, serving, signed_in, wait_for
from making import make_video

RATERS, CLIPS, AIM_MS = 50, 260, 100
BROWSER_EVERY_S = 3
# From the request leaving the page to its reply, with the edits that were acknowledged.
WATCH = """const plain = fetch; window.saves = [];
window.fetch = async (address, request) => {
  const start = performance.now(), response = await plain(address, request);
  if (request?.method === "POST" && String(address).includes("api/rate") && response.ok)
    for (const edit of JSON.parse(request.body)) saves.push([edit, performance.now() - start]);
  return response;
};"""


def make_study(folder, video):
    study = surgiskill.Study(folder / "study", create=True)
    study.set_setting("simulated", "1")
    surgiskill.import_path(study, make_video(folder / "rated.mp4", frames=50))
    copies.make_playback(study, 1, range(50))
    with study.write() as db:  # each clip gets a recording of its own, as in a real study
        copy_recordings(study, db, dict.fromkeys(range(2, CLIPS + 1), 1))
        copy_clips(db, surgeon="'S'")
    names = [f"rater {i}" for i in range(RATERS)]
    for name in names:
        surgiskill.invite(study, name)
    surgiskill.create_round(study, "One", names, repeat_share=0, seed=0)
    surgiskill.import_path(study, video)
    with study.write() as db:
        db.execute("delete from jobs")
        clip = db.table("clips").get(CLIPS + 1)
        for i in range(CLIPS + 2, CLIPS + 100):
            db.table("clips").insert(clip | {"id": i, "name": f"c{i}", "folded_name": f"c{i}"})
    return study, names


class Rater:
    """One connection, through the standard library, which leaves the most time to the server."""

    def __init__(self, link, saves):
        with signed_in(link) as client:
            self.headers = {"cookie": "; ".join(f"{k}={v}" for k, v in client.cookies.items())}
            self.address = client.base_url.host, client.base_url.port
        self.saves, self.rng = saves, random.Random(link)

    def rate(self, every_s, is_over):
        """At random moments, on average `every_s` apart, whether or not the server keeps up."""
        due = time.perf_counter() + self.rng.uniform(0, every_s)
        with closing(http.client.HTTPConnection(*self.address)) as self.connection:
            clips = json.loads(self.ask("/api/rate"))["clips"]
            while clips:
                time.sleep(max(0, due - time.perf_counter()))
                if is_over():
                    break
                due += self.rng.uniform(0.5, 1.5) * every_s
                answer = {"scores": {"score": self.rng.randint(1, 5)}}
                edit = {"id": f"{self.rng.random()}", "key": clips[0]["key"], "answer": answer}
                start = time.perf_counter()
                assert json.loads(self.ask("/api/rate", json.dumps([edit]))) == [{}]
                self.saves.append((edit, 1000 * (time.perf_counter() - start)))
                clips = json.loads(self.ask("/api/rate"))["clips"]
                for clip in clips[2:3]:  # the page keeps two ahead
                    self.ask(f"/api/rate/{clip['key']}/video")
                    self.ask(f"/api/rate/{clip['key']}/frames")

    def ask(self, path, body=None):
        for is_last in (False, True):  # the server closes a connection that has been idle
            try:
                self.connection.request("POST" if body else "GET", path, body, self.headers)
                response = self.connection.getresponse()
                break
            except ConnectionError:
                self.connection.close()
                if is_last:
                    raise
        assert response.status == 200, (path, response.status)
        return response.read()


def rate_in_browsers(pages, every_s, is_over):
    number = 0
    while not is_over():
        number += 1
        for page in pages:
            due = time.perf_counter() + every_s / len(pages)
            clip_on_screen(page, number)
            page.keyboard.press(str(random.randint(1, 5)))
            time.sleep(max(0, due - time.perf_counter()))
    for page in pages:
        page.wait_for_function("n => window.saves.length >= n", arg=number)
    return [save for page in pages for save in page.evaluate("window.saves")]


def show(title, saves):
    times = np.array([ms for _, ms in saves])
    median, most, worst = np.percentile(times, [50, 95, 100])
    print(
        f"{title}: {len(times):,} saves, median {median:.0f} ms, 95% within {most:.0f} ms, "
        f"worst {worst:.0f} ms; {np.mean(times <= AIM_MS):.1%} within {AIM_MS} ms",
        flush=True,
    )
    return most


def verify(study, saves):
    """Each answer is in the log once, and in the ratings once, with its score."""
    logged = [row["edit_id"] for row in study.rows("select edit_id from answers")]
    assert sorted(logged) == sorted(edit["id"] for edit, _ in saves)
    rated = study.rows(
        "select key, score from ratings join people on name = rater join assignments "
        "on (person_id, assignments.clip_id) = (people.id, ratings.clip_id)"
    )
    sent = [(edit["key"], edit["answer"]["scores"]["score"]) for edit, _ in saves]
    assert sorted((row["key"], row["score"]) for row in rated) == sorted(sent)
    print(f"All {len(sent):,} are stored, each once. {check_study(study, quick=True)}")


def main(folder, options):
    (study, names), alone, saves = make_study(folder, options.video), [], []
    with serving(study), sync_playwright() as playwright, ThreadPoolExecutor(RATERS) as pool:
        links = [surgiskill.invite(study, name) for name in names]
        Rater(links[-1], alone).rate(0.02, lambda: len(alone) >= 40)
        raters = [Rater(link, saves) for link in links[options.browsers :]]
        browser, pages = launch(playwright), []
        for link in links[: options.browsers]:
            pages.append(page := browser.new_context().new_page())
            page.add_init_script(WATCH)
            page.goto(link)
            clip_on_screen(page, 1)
        for clip_id in range(CLIPS + 1, CLIPS + 100):
            jobs.submit(study, "analyze", "Analysing", clips=[clip_id])
        wait_for(lambda: study.row("select 1 from jobs where progress > 0"))
        analysed = "select total(iif(state = 'done', 1, progress)) as videos from jobs"
        start, before = time.perf_counter(), study.row(analysed)["videos"]

        def is_over():
            return len(saves) >= options.answers or any(each.done() for each in running)

        running = []
        running += [pool.submit(rater.rate, options.every_s, is_over) for rater in raters]
        clicked = rate_in_browsers(pages, max(BROWSER_EVERY_S, options.every_s), is_over)
        for each in running:
            each.result()
        seconds, videos = time.perf_counter() - start, study.row(analysed)["videos"] - before
        assert study.row("select 1 from jobs where state = 'running'"), "Use a longer video."
    print(
        f"{RATERS} raters saved {len(saves + clicked) / seconds:.0f} a second for {seconds:.0f} s."
    )
    video_s = videos * surgiskill.list_clips(study)["duration_s"].max()
    print(f"Meanwhile {video_s:.0f} s of video were analysed.")
    baseline, most = show("One rater, idle server", alone), show("All", saves + clicked)
    if clicked:
        show("In browsers", clicked)
    print(f"The 95th percentile is {most / baseline:.1f} times that of one rater alone.")
    verify(study, alone + saves + clicked)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--every-s", type=float, default=0.9, help="between a rater's answers")
    parser.add_argument("--answers", type=int, default=10_000)
    parser.add_argument("--browsers", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
