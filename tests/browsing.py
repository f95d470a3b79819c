"""A real server with its worker, and moves in a real browser."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import httpx2 as httpx
import numpy as np
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def free_port():
    """For a server that has to come back: another test's might take one of the usual ports."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def serving(study, *options, under=()):
    """The server's process, its address and the owner's link. It may run `under` a command."""
    command = [*under, sys.executable, "-m", "surgiskill", "serve", "--study", study.folder]
    return running([*command, *map(str, options)])


@contextmanager
def running(command, **options):
    # Linux shares the processor by session, so other tests do not starve this low-priority worker.
    options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as server:
        try:
            link = next(line.strip() for line in server.stdout if line.startswith("http"))
            yield server, link.split("/signin")[0], link
        finally:
            server.terminate()


@contextmanager
def signed_in(link, **options):
    """An HTTP client that has opened the link."""
    with httpx.Client(base_url=link.split("/signin")[0], trust_env=False, **options) as client:
        assert client.post("/signin", data={"token": link.split("=")[1]}).status_code == 303
        yield client


def wait_for(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def press(page, name):
    page.get_by_role("button", name=name).click()


def download(page, name):
    """Click a download's button, and give the file."""
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def upload(page, path):
    """On the Feedback page."""
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.locator("input[type=file]").set_input_files(path)
    press(page, "Get feedback")


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()


def on_screen(page, selector):
    png = page.locator(selector).screenshot()
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)


def seek(page, index, frame=None):
    page.wait_for_function(
        "video => video.readyState >= 2", arg=page.locator("video").element_handle()
    )
    expect(page.locator(".player")).to_have_attribute("data-frame", re.compile(r"\d"))
    page.locator(".seek").fill(str(index))
    expect(page.locator(".player")).to_have_attribute("data-frame", str(frame or index))


def drag(page, start, end, *, touch=False):
    """From one point of the page to another, with the mouse or a finger."""
    if touch:
        return fingers(page, [start], [end])
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def fingers(page, starts, ends):
    device = page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1), ("touchEnd", 1)]:
        places = np.array(starts) + share * np.subtract(ends, starts)
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places.tolist())]
        event = {"type": kind, "touchPoints": [] if kind == "touchEnd" else points}
        device.send("Input.dispatchTouchEvent", event)


def point(page, selector, x, y):
    """The point of the page at these fractions of an element."""
    page.locator(selector).scroll_into_view_if_needed()
    area = page.locator(selector).bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def annotator(page, kind="boxes", *, proposals=False):
    """Wait until the Annotate page's tool takes input."""
    expect(page.locator(f".annotate.{kind}[data-ready]").first).to_be_visible()
    expect(page.locator(".annotate")).to_have_count(1)  # another tab's stays until the run ends
    expect(page.locator(".player")).to_have_attribute("data-frame", re.compile(r"\d"))
    if kind == "boxes":
        page.get_by_label("Detector's proposals").set_checked(proposals)


def draw_box(page, x1, y1, x2, y2):
    """In fractions of the canvas."""
    drag(page, point(page, ".stage canvas", x1, y1), point(page, ".stage canvas", x2, y2))


def clip_on_screen(page, number):
    """Wait until the Rate page plays the person's nth clip."""
    expect(page.locator("h1")).to_contain_text(f" {number} of ")
    playing = "video => video.readyState >= 2 && !video.paused"
    page.wait_for_function(playing, arg=page.locator("video:visible").element_handle())
