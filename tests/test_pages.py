"""The app as people use it: a real server with its worker, in Chromium."""

import re
import socket
from fractions import Fraction

import httpx2 as httpx
import numpy as np
import psutil
import pytest
from filelock import FileLock
from playwright.sync_api import expect

import surgiskill
from browsing import download, free_port, go, on_screen, press, seek, serving, wait_for
from making import make_video, number_of, numbered, read_video, scene, write
from surgiskill.study import copies, jobs
from surgiskill.study.clips import get_clip
from test_video import KINDS


def relabel(page, x, y, label):
    canvas = page.locator(".stage canvas")
    size = canvas.bounding_box()
    canvas.click(position={"x": x * size["width"], "y": y * size["height"]})
    if (choice := page.locator(".menu").get_by_role("button", name=label)).count():
        choice.click()
    else:
        page.get_by_label("Another label").press_sequentially(f"{label}\n")


def test_only_signed_in_people_get_anything(demo):
    clip = get_clip(demo, "sim_A1")
    copy = copies.find_playback(demo, clip.recording_id, clip.frames)
    content = copies.copy_path(demo, copy).read_bytes()
    with (
        serving(demo) as (server, address, link),
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        for path in ("/", "/tracking", f"/api/videos/{copy}", "/api/clips/1/frames", "/media/x"):
            assert client.get(path).status_code == 401
        assert client.post("/api/clips/1/relabel", json={}).status_code == 401
        assert client.get("/signin?token=wrong").status_code == 401
        key = {"sec-websocket-key": "x" * 22 + "==", "sec-websocket-version": "13"}
        upgrade = {"connection": "upgrade", "upgrade": "websocket", **key}
        assert client.get("/_stcore/stream", headers=upgrade).status_code == 403

        assert "httponly" in client.get(link).headers["set-cookie"].lower()
        part = client.get(f"/api/videos/{copy}", headers={"range": "bytes=100-199"})
        assert (part.status_code, part.content) == (206, content[100:200])
        assert client.get("/api/videos/study.db").status_code == 404
        edit = {"id": "1", "track": 1, "label": "hook"}
        foreign = {"origin": "http://127.0.0.1:1"}
        assert client.post("/api/clips/1/relabel", json=[edit], headers=foreign).status_code == 403
        assert client.post("/api/clips/1/relabel", json=edit).status_code == 400
        listening = [
            c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
        ]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}

        (worker,) = wait_for(psutil.Process(server.pid).children)
        server.kill()
        wait_for(lambda: not worker.is_running() or worker.status() == "zombie")


def test_a_port_in_use_is_one_line(study, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, errors = cli("serve", "--study", study.folder, "--port", taken.getsockname()[1])
    assert status == 1 and "is not free" in errors


def test_from_an_empty_study_to_an_overlay(study, page, tmp_path):
    video = make_video(tmp_path / "<b>case*1*.mp4", [scene(0.3 + i / 200)[0] for i in range(75)])
    with serving(study) as (_, _, link):
        page.goto(link)
        for name in ("Tracking", "Motion", "Models"):
            go(page, name)
            expect(page.get_by_text("no clips yet")).to_be_visible()
        go(page, "Study")
        page.locator("input[type=file]").set_input_files(
            [video, write(tmp_path / "**bad**.mp4", "x")]
        )
        expect(page.get_by_text("**bad**.mp4")).to_be_visible()
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text("Added 1 video")).to_contain_text("**bad**.mp4")

        page.get_by_role("tab", name="Cut clips").click()
        seek(page, 10)
        press(page, "Start here")
        expect(page.get_by_label("Start (s)")).to_have_value("0.400")
        seek(page, 59)
        page.keyboard.press("o")
        expect(page.get_by_label("End (s)")).to_have_value("2.400")
        press(page, "Make the clip")
        expect(page.get_by_text("Made <b>case*1*_1")).to_be_visible()
        assert get_clip(study, 2).frames == range(10, 60)

        go(page, "Tracking")
        press(page, "Run the detector")
        expect(page.get_by_text("Click a box")).to_be_visible()
        page.get_by_label("Trails").uncheck()
        seek(page, 42)
        picture = on_screen(page, ".stage")
        _, xs = np.nonzero(np.abs(picture.astype(int) - (0x56, 0xB4, 0xE9)).sum(axis=2) < 30)
        assert (xs.min() + xs.max()) / 2 / picture.shape[1] == pytest.approx(0.51, abs=0.025)
        relabel(page, 0.51, 0.5, "scissors")
        expect(page.locator(".status")).to_have_text("Saved")
        assert "scissors" in surgiskill.get_features(study)["label"].tolist()

        assert ",scissors," in download(page, "tracks.csv").read_text()
        page.locator(".player").press("t")  # the keyboard's way, to the first of the labels
        page.keyboard.press("Enter")
        wait_for(lambda: "scissors" not in surgiskill.get_features(study)["label"].tolist())
        address = page.get_by_role("link", name="tracks.csv").get_attribute("href")
        press(page, "Make an overlay MP4")
        assert len(read_video(download(page, "overlay.mp4"))) == 75
        # A click that a run overtakes still finds its file.
        expect(page.get_by_role("link", name="tracks.csv")).to_have_attribute("href", address)

        go(page, "Motion")
        expect(page.locator(".js-plotly-plot")).to_have_count(3)
        go(page, "Models")
        expect(page.get_by_text("so there is no score")).to_be_visible()
        expect(page.get_by_text("Simulated")).to_have_count(0)


def test_the_player_names_the_frame_that_it_shows(study, page, tmp_path):
    kinds = KINDS | {
        "dropped.mp4": {"slots": [*range(30), *range(40, 160, 2)]},
        "turned.mov": {"pictures": [np.rot90(numbered(i), -1) for i in range(90)], "rotation": 90},
        "wide.mp4": {"pixel_aspect": Fraction(4, 3)},
    }
    for name, kind in kinds.items():
        surgiskill.import_path(study, make_video(tmp_path / name, frames=90, **kind))
    surgiskill.cut_clip(study, get_clip(study, "29.97-b").recording_id, "part", 0.2, 2.9)
    clips = [get_clip(study, name) for name in surgiskill.list_clips(study)["clip"]]
    for clip in clips:
        copies.make_playback(study, clip.recording_id, clip.frames, masked=False)
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Tracking")
        for clip in clips:
            copy = copies.find_playback(study, clip.recording_id, clip.frames, masked=False)
            name, first = clip.name, clip.frames.start
            if clip is not clips[0]:
                page.get_by_label("Clip", exact=True).fill(name)
                page.get_by_role("option", name=name, exact=True).click()
            expect(page.locator("video")).to_have_attribute("src", re.compile(copy))
            for index in (67, 29):
                seek(page, index, first + index)
                assert number_of(on_screen(page, ".stage")) == first + index, name
            for key, index in [("ArrowRight", 30), ("ArrowLeft", 29)]:
                page.keyboard.press(key)
                expect(page.locator(".player")).to_have_attribute("data-frame", str(first + index))
                assert number_of(on_screen(page, ".stage")) == first + index, name


def test_the_demo_is_marked_on_every_page_and_fits_a_model(demo, page):
    with serving(demo) as (_, _, link):
        page.goto(link)
        for name, plots in [
            ("Study", 0),
            ("Tracking", 0),
            ("Motion", 6),
            ("Highlights", 1),
            ("Models", 2),
        ]:
            go(page, name)
            expect(page.get_by_text("Simulated study")).to_be_visible()
            expect(page.locator(".js-plotly-plot")).to_have_count(plots)
        expect(page.get_by_role("columnheader", name="duration")).to_be_visible()
        page.get_by_label("Model", exact=True).click()
        page.get_by_role("option", name="paper").click()
        press(page, "Fit and validate")
        expect(page.get_by_role("columnheader", name="paper")).to_be_visible()
        assert download(page, "scores.csv").read_text().splitlines()[0].endswith("simulated")
        go(page, "Tracking")
        expect(page.get_by_text("90% interval")).to_be_visible()
        go(page, "Motion")
        page.get_by_role("tab", name="Features against ratings").click()
        expect(page.get_by_text("over 28 clips")).to_be_visible()

        with demo.write() as db:
            db.execute("delete from links")
        page.get_by_role("tab", name="Clips side by side").click()
        expect(page.get_by_text("no longer signed in")).to_be_visible()


def test_work_can_be_cancelled_and_goes_on_when_the_tab_closes(study, page, tmp_path):
    surgiskill.import_path(study, make_video(tmp_path / "case.mp4"))
    copies.make_playback(study, 1, range(40))
    # While the test holds the worker's lock, jobs wait.
    with FileLock(study.folder / ".worker.lock") as lock, serving(study) as (_, address, link):
        page.goto(link)
        go(page, "Tracking")
        press(page, "Run the detector")
        expect(page.get_by_text("Analysing case")).to_contain_text("waiting")
        press(page, "Cancel")
        expect(page.get_by_role("progressbar")).to_have_count(0)
        assert jobs.last_job(study, "analyze", clips=[1]).state == "cancelled"
        press(page, "Run the detector")
        expect(page.get_by_role("progressbar")).to_have_count(1)
        page.goto("about:blank")
        lock.release()
        wait_for(lambda: jobs.last_job(study, "analyze", clips=[1]).state == "done")
        page.goto(f"{address}/tracking")
        expect(page.get_by_text("no instrument was found")).to_be_visible()


def test_a_relabel_survives_a_stopped_server_and_a_closed_tab(demo, page):
    with serving(demo, "--port", free_port()) as (server, address, link):
        page.goto(link)
        go(page, "Tracking")
        seek(page, 5)
        server.kill()
        server.wait()
        box = (
            surgiskill.get_tracks(demo, "sim_A1").query("frame == 5 and label == 'clipper'").iloc[0]
        )
        relabel(page, box["x"], box["y"], "retractor")
        expect(page.locator(".status")).to_contain_text("Not saved yet")
        page.goto("about:blank")
    with serving(demo, "--port", address.rsplit(":")[-1]) as (_, address, _):
        page.goto(f"{address}/tracking")
        expect(page.locator(".status")).to_have_text("Saved")
    assert demo.rows("select label from relabels") == [{"label": "retractor"}]
