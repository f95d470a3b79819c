"""The part of scale.py that runs in Chromium: each page and tab, and the Rate page's next clip."""

import statistics
import sys
from pathlib import Path

import psutil
from growing import RATERS, TRAINEE

import surgiskill
from surgiskill.study import jobs
from surgiskill.study.people import get_person
from surgiskill.study.rating.assignments import get_queue

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import clip_on_screen, go, serving

SCREEN, RATED = {"width": 1400, "height": 900}, 13
# A page, and after a colon each of its other tabs.
RESEARCHER = """
    People; Study; Study: Add videos and ratings; Study: Cut clips; Masks; Privacy; Privacy: Delete;
    Rubrics; Rounds; Rounds: New round; Rate; Agreement; Agreement: Raters;
    Agreement: Disputed clips; Annotate; Annotate: Timeline; Annotate: Gesture model;
    Annotate: Team; Annotate: Import and export; Detector; Detector: Train; Operations; Tracking;
    Motion; Motion: Features against ratings; Models; Highlights; Cohort; Cohort: Release;
    Cohort: Expert example; Cohort: As a trainee sees it
"""
# From the last click, or else the request, until the script has run and the browser has drawn it.
WATCH = """window.times = { start: 0, ran: 0, drawn: 0 };
addEventListener("click", (event) => (times = { start: event.timeStamp, ran: 0, drawn: 0 }), true);
new MutationObserver(([{ target }]) => {
  times.ran = target.dataset.testScriptState === "notRunning" ? performance.now() : 0;
}).observe(document, { subtree: true, attributeFilter: ["data-test-script-state"] });
new PerformanceObserver((tasks) => {
  for (const task of tasks.getEntries()) times.drawn = task.startTime + task.duration;
}).observe({ type: "longtask" });"""
SETTLED = """() => {
  const end = Math.max(times.ran, times.drawn);
  return times.ran && performance.now() > end + 120 && (end - times.start) / 1000;
}"""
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


def time_pages(study, browser, is_wanted):
    """By name: seconds for the first visit and a later one, and the server's processor for each."""
    views = [" ".join(name.split()) for name in RESEARCHER.split(";")]
    with serving(study) as (server, _, link):
        visitor = Visitor(psutil.Process(server.pid), browser)
        page = visitor.sign_in(link, "Signing in")
        for _ in range(2):
            for name in filter(is_wanted, views):
                title, _, tab = name.partition(": ")
                if tab and page.locator("h1").first.text_content() != title:
                    visitor.time(None, page, open_page, title)
                visitor.time(name, page, *((open_tab, tab) if tab else (open_page, title)))
            visitor.time(None, page, open_page, "Rubrics")
        page.close()
        if is_wanted("Trainee"):
            page = visitor.sign_in(surgiskill.invite(study, TRAINEE), "Trainee: signing in")
            for title in ["Highlights", "Feedback"] * 2:
                visitor.time(f"Trainee: {title}", page, open_page, title)
            page.close()
    return visitor.times


def open_page(page, title):
    if title == "Rate":  # its heading is the clip's number
        return page.get_by_role("link", name=title, exact=True).click()
    go(page, title)


def open_tab(page, tab):
    page.get_by_role("tab", name=tab).click()


class Visitor:
    def __init__(self, server, browser):
        self.server, self.browser, self.times = server, browser, {}

    def sign_in(self, link, name):
        page = self.browser.new_page(viewport=SCREEN)
        page.add_init_script(WATCH)
        self.time(name, page, type(page).goto, link)
        return page

    def time(self, name, page, move, where):
        before = sum(self.server.cpu_times()[:2])
        move(page, where)
        wall_s = page.wait_for_function(SETTLED, polling=40, timeout=120_000).json_value()
        if page.locator("[data-testid=stException]").count():
            raise RuntimeError(f"{where} failed.")
        if name:
            used_s = sum(self.server.cpu_times()[:2]) - before
            self.times.setdefault(name, []).append((wall_s, used_s))


def time_rating(study, browser):
    """While the detector runs. The baseline is the wait without preloading: the video afresh."""
    with study.write() as db:
        db.execute("update analyses set method = 0")  # so that every clip is analysed again
    with serving(study):
        page = browser.new_page(viewport=SCREEN)
        page.goto(surgiskill.invite(study, RATERS[0]))
        jobs.submit(study, "analyze", "Analysing", clips=None)
        _rate(study, page)
        page.close()


def _rate(study, page):
    first = get_queue(study, get_person(study, RATERS[0])).clips[0]["number"]
    waits, fresh = [], []
    for number in range(first, first + RATED):
        clip_on_screen(page, number)
        page.wait_for_timeout(2000)  # the rater watches
        page.locator("video:visible").evaluate(NEXT_CLIP)
        page.keyboard.press("3")
        waits.append(page.evaluate("window.waited"))
        if number % 4 == 0:
            fresh.append(page.locator("video:visible").evaluate(FRESH))
    if jobs.last_job(study, "analyze", clips=None).state != "running":
        print("The detector finished early.")
    median, worst, baseline = statistics.median(waits), max(waits), statistics.median(fresh)
    print(f"Next clip playing: {median:.0f} ms at the median, {worst:.0f} ms at worst")
    print(f"  {baseline / median:.1f} times as fast as loading it afresh ({baseline:.0f} ms)")
