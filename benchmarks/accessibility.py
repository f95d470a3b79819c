"""What axe-core finds on every page and tab of the demo, for each role, light and dark.

    npm pack axe-core && tar xzf axe-core-*.tgz
    python benchmarks/accessibility.py package/axe.min.js demo

It fails if anything in surgiskill's own markup is serious or critical.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Page
from touring import DESKTOP, PHONE, open_tab, settle, touring, visit

# Ours is a component's shadow tree, the line with Sign out, and any page without Streamlit.
CHECK = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], elementRef: true });
  const isOurs = (element) => !document.querySelector(".stApp")
    || element.getRootNode() !== document || !!element.closest(".who");
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ impact, element, html }) => [isOurs(element), impact, id, html]));
}"""


def show_pages(page: Page, role: str) -> Iterator[str]:
    """Open each page that the person has, and each of its tabs."""
    links = page.locator("[data-testid=stSidebarNavLink], [data-testid=stTopNavLink]")
    for name in links.filter(visible=True).all_inner_texts() or [""]:
        if name:
            visit(page, name.strip())
        for tab in page.get_by_role("tab").all_inner_texts() or [""]:
            if tab:
                open_tab(page, tab)
            if name.strip() == "Tracking":
                page.locator(".player").press("t")  # its menu of labels
            yield " ".join(f"{role} {name} {tab}".split())


def show_all(browser: Browser, links: dict[str, str]) -> Iterator[tuple[Page, str]]:
    for role, link in links.items():
        page = browser.new_page(**PHONE if role == "rater" else DESKTOP)
        page.goto(link)
        settle(page)
        yield from ((page, view) for view in show_pages(page, role))
        if role == "trainee":
            visit(page, "Feedback")
            address = page.get_by_role("link", name="the report").evaluate("link => link.href")
            report = browser.new_page()
            report.set_content(page.request.get(address).text())
            yield report, "report"
            page.get_by_role("link", name="Sign out").click()
            page.get_by_role("heading", name="Sign in").wait_for()
            yield page, "sign-in"
        page.close()


def main(axe: Path, demo: Path) -> int:
    found, views = defaultdict(dict), 0
    with touring(demo) as (browser, links):
        for page, view in show_all(browser, links):
            views += 1
            if not page.evaluate("'axe' in window"):
                page.evaluate(axe.read_text(encoding="utf-8"))
            for scheme in ("dark", "light"):
                page.emulate_media(color_scheme=scheme)
                page.wait_for_timeout(600)  # colours fade over
                for *fault, html in page.evaluate(CHECK):
                    found[tuple(fault)].setdefault(view, f"{scheme}: {html[:120]}")
    print(f"{views} views, each light and dark.")
    for (is_ours, impact, rule), places in sorted(found.items()):
        print(f"{'ours' if is_ours else 'Streamlit'}, {impact}: {rule}, in {len(places)}")
        for view, html in list(places.items())[: None if is_ours else 1]:
            print(f"    {view}, {html}")
    return any(is_ours and impact in ("serious", "critical") for is_ours, impact, _ in found)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
