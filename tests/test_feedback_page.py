"""A trainee's way from their link to their feedback, in Chromium."""

import re

from playwright.sync_api import expect

import surgiskill
from browsing import download, go, press, serving, signed_in, upload
from making import write
from surgiskill import invite
from surgiskill.study import copies
from surgiskill.study.clips import get_clip
from surgiskill.study.trainees.examples import find_example
from test_feedback import MARKUP, answer

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
STOPPED_AT = "([video, end]) => video.paused && Math.abs(video.currentTime - end) < 0.3"


def wait_for_stop(page, side, end_s):
    video = page.locator(f"figure.{side} video").element_handle()
    page.wait_for_function(STOPPED_AT, arg=[video, end_s], polling=200, timeout=60_000)


def wait_for_attempt(page, number):
    """Alone: the one before stays until the run ends."""
    expect(page.locator(".about")).to_have_text([re.compile(f"attempt {number}")])


def check_routes(demo, link, page, uploaded):
    """The example can be watched, but not as the clip that it is; nor can the upload's twin."""
    example = find_example(demo, task="clip_application")
    with signed_in(link) as own, signed_in(invite(demo, "simulated C", "trainee")) as other:
        for clip, allowed in [
            (uploaded, own),
            (get_clip(demo, "sim_A1"), None),
            (example.clip, None),
        ]:
            copy = copies.find_playback(demo, clip.recording_id, clip.frames, masked=False)
            for path in (f"/api/clips/{clip.id}/frames", f"/api/videos/{copy}"):
                for client in (own, other):
                    assert client.get(path).status_code == (200 if client is allowed else 404)
        report = page.get_by_role("link", name="Download the report").get_attribute("href")
        assert other.get(report).status_code == 404
        assert own.get(f"/api/examples/{example.key}/video").status_code == 200
        surgiskill.withdraw_example(demo)
        assert own.get(f"/api/examples/{example.key}/video").status_code == 404


def test_from_a_link_to_an_upload_to_feedback_and_to_nobody_elses(demo, open_page, tmp_path):
    surgiskill.withdraw_ratings(demo)
    surgiskill.create_round(demo, "Late", ["simulated rater 1"], clips=["sim_B4"])
    answer(demo, "simulated rater 1", "sim_B4", 3, MARKUP)
    files, page, received = demo.folder / "simulated", open_page(**PHONE), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: received.append(f)))
    with serving(demo) as (_, _, owner_link):
        page.goto(link := invite(demo, "simulated trainee"))
        expect(page.locator(".card.raters")).to_contain_text("No raters' scores")
        step = surgiskill.get_feedback(demo, "simulated trainee").steps[2]
        page.locator(".steps button").nth(2).click()
        wait_for_stop(page, "own", step.own[1])
        wait_for_stop(page, "example", step.example[1])
        assert b"Missed the target" not in b"".join(received)

        owner = open_page()
        owner.goto(owner_link)
        go(owner, "Cohort")
        expect(owner.locator(".js-plotly-plot")).to_have_count(1)
        owner.get_by_role("tab", name="Release").click()
        press(owner, "Release 28 clips")
        expect(owner.get_by_role("button", name="Take back")).to_be_enabled()
        owner.close()

        page.get_by_text("Add a recording").click()
        upload(page, write(tmp_path / "grip.csv", "force\n" + "1\n2\n" * 99))
        expect(page.get_by_text("has the channels force")).to_contain_text("cannot be scored")
        expect(page.locator(".card.raters")).to_have_text([re.compile("The mean of 3 raters")])
        expect(page.locator(".curve rect.cohort")).to_have_count(3)  # few have a fourth rated
        page.locator(".comments li", has_text="<img src=").get_by_role("button").click()
        expect(page.locator("figure.own .player")).to_have_attribute("data-frame", "5")
        expect(page.locator("figure.own .player")).to_be_in_viewport()

        upload(page, files / "sim_A1.mp4")
        wait_for_attempt(page, 5)
        expect(page.locator(".card.model")).to_have_text([re.compile("90% interval")])
        expect(page.locator(".watch")).to_have_count(3)
        wait_for_attempt(page, 5)
        expect(page.locator(".card.raters")).to_contain_text("No raters' scores")
        found = surgiskill.get_feedback(demo, "simulated trainee")
        page.locator(".watch").last.click()
        wait_for_stop(page, "own", found.tips[-1].moment[1])
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") == 390
        assert found.tips[0].title in download(page, "Download the report").read_text()

        check_routes(demo, link, page, get_clip(demo, found.clip_id))
        press(page, "Remove this upload")
        press(page, "Delete it")
        wait_for_attempt(page, 4)
    assert not list(demo.folder.glob("uploads/*"))
    assert b"Missed the target" in (sent := b"".join(received))
    assert not re.search(rb"simulated ([AC-H]\b|rater)|sim_[C-H]\d|sim_A[2-4]", sent)
