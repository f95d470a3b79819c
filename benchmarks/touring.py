"""A served copy of the demo in Chromium, for the scripts that look at its pages."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

import surgiskill

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browsing import free_port, launch, serving
from browsing import seek as seek

DESKTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "is_mobile": True,
    "has_touch": True,
    "user_agent": "Mozilla/5.0 (Linux; Android 14) Mobile",  # Streamlit goes by it
}


@contextmanager
def touring(demo: Path) -> Iterator[tuple[Browser, dict[str, str]]]:
    """A browser, and a link for each role. The demo is made in `demo` if it is not there."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = shutil.copytree(surgiskill.open_demo(demo).folder, Path(scratch) / "demo")
        study = surgiskill.Study(folder)
        with serving(study, "--port", free_port()) as (_, _, link):
            links = {
                "researcher": link,
                "rater": surgiskill.invite(study, "simulated rater 5"),
                "trainee": surgiskill.invite(study, "simulated trainee"),
            }
            clips = ["sim_A1", "sim_B4"]
            surgiskill.create_round(study, "Tour", ["simulated rater 5"], clips=clips)
            yield launch(playwright), links


def settle(page: Page) -> None:
    """Wait until the page has run, and drawn its videos and figures."""
    for _ in range(2):  # a video that has been prepared runs it again
        page.wait_for_timeout(500)
        expect(page.get_by_role("link", name="Sign out")).to_be_attached()
        state = "data-test-script-state"
        expect(page.get_by_test_id("stApp")).to_have_attribute(state, "notRunning")
        expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
        expect(page.get_by_text("being prepared").filter(visible=True)).to_have_count(0)


def visit(page: Page, name: str) -> None:
    page.get_by_role("link", name=name, exact=True).click()
    settle(page)


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("tab", name=name, exact=True).click()
    settle(page)
