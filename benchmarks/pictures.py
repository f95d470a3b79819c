"""Make the guides' pictures again, from the simulated study.

python benchmarks/pictures.py demo
"""

import io
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect
from touring import DESKTOP, PHONE, seek, settle, touring, visit

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
TALL = {"viewport": {"width": 1100, "height": 1040}}


def save(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    Image.open(io.BytesIO(page.screenshot())).save(FOLDER / f"{name}.webp", quality=70, method=6)


def main(demo: Path) -> None:
    FOLDER.mkdir(exist_ok=True)
    with touring(demo) as (browser, links):

        def sign_in(role: str, size: dict) -> Page:
            page = browser.new_page(**size)
            page.goto(links[role])
            settle(page)
            return page

        page = sign_in("researcher", DESKTOP)
        for name in ("Study", "Agreement", "Annotate", "Tracking", "Models"):
            visit(page, name)
            if name == "Tracking":
                page.goto(page.url.split("?")[0] + "?clip=sim_C2")
                settle(page)
                seek(page, 100)
            if name == "Models":
                page.get_by_text("Related features").evaluate("p => p.scrollIntoView(false)")
            save(page, name.lower())

        visit(page, "Masks")
        page.get_by_role("button", name="Search again").click()  # the demo's masks are empty
        expect(page.get_by_text("Nobody has confirmed it yet")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Hide this").evaluate("b => b.scrollIntoView(false)")
        save(page, "masks")

        page = sign_in("trainee", TALL)
        save(page, "feedback")
        visit(page, "Highlights")
        save(page, "highlights")

        page = sign_in("rater", PHONE)
        expect(page.locator("video:visible")).to_have_js_property("paused", False)
        save(page, "rate")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
