"""A trainee's way from their link to their feedback, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import surgiskill
from browsing import download, go, press, serving, signed_in, upload
from surgiskill import invite
from surgiskill.study import copies
from surgiskill.study.clips import get_clip
from surgiskill.study.examples import find_example
from test_feedback import MARKUP, answer

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def test_from_a_link_to_an_upload_to_feedback_and_no_further(demo, open_page):
    files, page, received = demo.folder / "simulated", open_page(**PHONE), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: received.append(f)))
    example = find_example(demo, task="clip_application")
    with serving(demo) as (_, address, _):
        page.goto(link := invite(demo, "Tam", "trainee"))
        expect(page.get_by_text("no clip of yours yet")).to_be_visible()
        upload(page, files / "manifest.csv")
        expect(page.get_by_role("alert").last).to_contain_text("manifest.csv")

        upload(page, files / "sim_A1.mp4")
        expect(page.locator(".model .number")).to_be_visible()
        expect(page.locator(".model").first).to_contain_text("90% interval")
        expect(page.locator(".raters").first).to_contain_text("No raters' scores")
        expect(page.locator(".tip")).to_have_count(3)
        found = surgiskill.get_feedback(demo, "Tam")
        page.locator(".watch").last.click()
        own = page.locator("figure.own .player")
        expect(own).to_be_in_viewport()
        last = round(25 * found.tips[-1].moment[1])
        page.wait_for_function(
            "([own, last]) => own.querySelector('video').paused && own.dataset.frame >= last - 3",
            arg=[own.element_handle(), last],
        )
        expect(page.locator("figure.example .player")).to_have_attribute("data-frame", "0")
        assert page.locator(".feedback").bounding_box()["width"] <= 390
        assert found.tips[0].title in download(page, "Download the report").read_text()

        # The example is theirs to watch, but not as the clip that it is. Nor is the file's twin.
        with signed_in(link) as tam, signed_in(invite(demo, "simulated trainee")) as other:
            mine, twin = get_clip(demo, found.clip_id), get_clip(demo, "sim_A1")
            for clip, allowed in [(mine, tam), (twin, None), (example.clip, None)]:
                copy = copies.find_playback(demo, clip.recording_id, clip.frames)
                for path in (f"/api/clips/{clip.id}/frames", f"/api/videos/{copy}"):
                    for client in (tam, other):
                        assert client.get(path).status_code == (200 if client is allowed else 404)
            report = page.get_by_role("link", name="Download the report").get_attribute("href")
            assert other.get(report).status_code == 404
            assert tam.get(f"/api/examples/{example.key}/video").status_code == 200
            surgiskill.withdraw_example(demo)
            assert tam.get(f"/api/examples/{example.key}/video").status_code == 404
        for path in ("cohort", "highlights?trial=sim_A2"):
            page.goto(f"{address}/{path}")
            expect(page.locator("h1")).to_contain_text(re.compile("Feedback|Highlights"))
            expect(page.get_by_test_id("stApp")).to_have_attribute(
                "data-test-script-state", "notRunning"
            )
        sent = b"".join(received)
        assert b"What to practise" in sent
        assert not re.search(rb"simulated ([A-H]\b|rater)|sim_[B-H]\d|sim_A[34]", sent)

        page.goto(address)
        press(page, "Remove this upload")
        press(page, "Delete it")
        expect(page.get_by_text("no clip of yours yet")).to_be_visible()
    assert not list(demo.folder.glob("uploads/*"))


def test_a_researcher_releases_and_the_trainee_watches_step_by_step(demo, open_page):
    surgiskill.withdraw_ratings(demo)
    surgiskill.create_round(demo, "Late", ["simulated rater 1"], clips=["sim_B4"])
    answer(demo, "simulated rater 1", "sim_B4", 3, MARKUP)
    with serving(demo) as (_, _, link):
        owner, page = open_page(), open_page()
        page.goto(invite(demo, "simulated trainee"))
        expect(page.locator(".raters").first).to_contain_text("No raters' scores")
        expect(page.locator(".comments")).to_have_count(0)

        owner.goto(link)
        go(owner, "Cohort")
        expect(owner.locator(".js-plotly-plot")).to_have_count(1)
        owner.get_by_role("tab", name="Release").click()
        press(owner, "Release 28 clips")
        expect(owner.get_by_role("button", name="Take back")).to_be_enabled()

        page.reload()
        expect(page.locator(".raters").first).to_contain_text("The mean of 3 raters")
        expect(page.locator(".curve rect.cohort")).to_have_count(3)  # few have a fourth rated
        comment = page.locator(".comments li", has_text="<img src=")
        comment.get_by_role("button").click()
        expect(page.locator("figure.own .player")).to_have_attribute("data-frame", "5")

        step = surgiskill.get_feedback(demo, "simulated trainee").steps[2]
        page.locator(".steps button").nth(2).click()
        for side, (_, end_s) in [("own", step.own), ("example", step.example)]:
            video = page.locator(f"figure.{side} video").element_handle()
            arrived = "([video, end]) => video.paused && video.currentTime > end - 0.2"
            page.wait_for_function(arrived, arg=[video, end_s])
            assert video.evaluate("video => video.currentTime") == pytest.approx(end_s, abs=0.9)
