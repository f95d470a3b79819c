"""Rounds as raters and researchers meet them, in Chromium."""

import re

import openpyxl
import pytest
from playwright.sync_api import expect

import surgiskill
from browsing import clip_on_screen, download, free_port, go, on_screen, press, serving, wait_for
from making import number_of
from surgiskill import create_round, get_answers, get_ratings, invite
from surgiskill.study import worker

PHONE = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}


def start(study, raters=("Ann", "Bo"), **options):
    for name in raters:
        invite(study, name)
    create_round(study, "Secret round", raters, **options)
    worker.run_next(study)


def saved(page):
    expect(page.locator(".saved")).to_have_text("Saved")


def scores(study):
    return get_ratings(study)["score"].tolist()


def test_a_round_from_invitation_to_icc(cases, open_page):
    with serving(cases) as (_, _, link):
        owner, links = open_page(), {}
        owner.goto(link)
        go(owner, "People")
        for name in ("Ann", "Bo", "Cy"):
            owner.get_by_label("Name", exact=True).fill(name)
            press(owner, "Invite")
            expect(owner.get_by_text(f"The link for {name}")).to_be_visible()
            expect(owner.locator("img[src^='data:image/png']")).to_be_visible()
            links[name] = wait_for(
                lambda: {owner.locator("pre").inner_text()} - set(links.values())
            ).pop()
        go(owner, "Rounds")
        owner.get_by_label("Ratings per clip").fill("2")
        owner.keyboard.press("Tab")
        press(owner, "Start the round")
        expect(owner.get_by_text("12 clips on Single score (version 1), 2 ratings")).to_be_visible()

        given, heard = set(), []
        for name, options in [("Ann", {}), ("Bo", {}), ("Cy", PHONE)]:
            page = open_page(**options)
            page.on(
                "websocket", lambda ws: ws.on("framereceived", lambda data: heard.append(str(data)))
            )
            page.on("response", lambda reply: heard.append(f"{reply.url} {reply.headers}"))
            page.goto(links[name])
            clip_on_screen(page, 1)
            heard.append(page.request.get(page.url + "api/rate").text())
            for number in range(1, 10):
                clip_on_screen(page, number)
                expect(page.locator("[aria-pressed=true]")).to_have_count(0)
                clip = number_of(on_screen(page, ".stage:visible")) // 10
                score = min(5, 1 + clip // 3 + (name == "Bo"))
                given.add((f"secret_{clip}", name, score))
                if options:
                    button = page.get_by_role("button", name=str(score), exact=True)
                    expect(button).to_be_in_viewport(ratio=1)
                    expect(page.locator(".stage:visible")).to_be_in_viewport(ratio=1)
                    page.wait_for_timeout(300)  # any sooner would be a double tap
                    button.tap()
                else:
                    page.keyboard.press(str(score))
            expect(page.get_by_text("That was the last clip")).to_be_visible()
            saved(page)
        assert set(get_ratings(cases)[["clip", "rater", "score"]].itertuples(index=False)) == given
        assert not re.search(
            r"secret_|Secret|patient_\d|Surgeon [ABC]|op\d\b|repeat\":", "".join(heard)
        )

        go(owner, "Agreement")
        icc = surgiskill.compute_agreement(get_ratings(cases)).statistics.at["icc1", "value"]
        expect(owner.get_by_text(f"ICC(1,1) is {icc:.2f}")).to_be_visible()
        expect(owner.get_by_text("24 ratings of 12 clips by 3 raters")).to_be_visible()
        owner.get_by_role("tab", name="Raters").click()
        expect(owner.locator(".js-plotly-plot")).to_have_count(2)
        owner.get_by_role("tab", name="Disputed clips").click()
        expect(owner.locator("video")).to_be_visible()
        owner.get_by_label("Settled score").fill("5")
        press(owner, "Adjudicate")
        wait_for(lambda: surgiskill.get_consensus(cases, "score")["adjudicated"].max() == 5)


def test_the_form(cases, page):
    start(
        cases,
        rubric="goals",
        practice={"secret_0": dict.fromkeys(surgiskill.list_rubrics(cases)[2].keys, 2)},
    )
    with serving(cases) as (_, _, link):
        page.goto(invite(cases, "Ann"))
        clip_on_screen(page, 1)
        page.keyboard.type("1234")
        expect(page.get_by_text("reference 2")).to_have_count(0)
        page.keyboard.press("5")
        expect(page.get_by_text("reference 2")).to_have_count(5)
        page.keyboard.press("Enter")

        clip_on_screen(page, 2)
        player = page.locator(".player:visible")
        page.keyboard.press("Space")
        player.locator(".seek").fill("4")
        page.keyboard.press("ArrowRight")
        expect(player).to_have_attribute("data-frame", "5")
        for text in ("=1+1", "<b>rc 33</b>"):
            page.keyboard.press("n")
            page.keyboard.type(f"{text}\n")
        expect(page.locator(".comments span")).to_have_text(["=1+1", "<b>rc 33</b>"])
        press(page, "Critical error")
        page.keyboard.type("33")
        saved(page)
        page.reload()
        clip_on_screen(page, 2)
        expect(page.locator("[aria-pressed=true]")).to_have_text(["3", "3", "Critical error"])
        page.keyboard.type("..331")
        clip_on_screen(page, 3)
        assert player.locator("video").evaluate("v => [v.playbackRate, v.loop]") == [2, True]
        page.keyboard.press("z")
        clip_on_screen(page, 2)
        page.keyboard.press("4")
        clip_on_screen(page, 3)
        page.wait_for_timeout(1200)
        page.keyboard.press("x")
        clip_on_screen(page, 4)
        saved(page)
        assert get_ratings(cases, item="goals")["score"].tolist() == [15, 16]
        skipped = get_answers(cases).iloc[2]
        assert skipped["cannot_assess"] and skipped["playback_speed"] == 2
        assert skipped["seconds_spent"] > 1 and skipped["share_watched"] > 0.5
        assert surgiskill.get_comments(cases)["time_s"].tolist() == [0.2, 0.2]

        page.goto(link)
        go(page, "Rounds")
        page.get_by_role("tab", name="Flags").click()
        expect(page.get_by_text("Ann: <b>rc 33</b>")).to_be_visible()
        page.get_by_role("tab", name="Export").click()
        page.get_by_text("comments", exact=True).click()
        with download(page, "comments.xlsx").open("rb") as file:
            cell = openpyxl.load_workbook(file).active["F2"]
        assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize("ending", ["the tab closes", "the server restarts"])
def test_thirty_rapid_edits_are_all_there_once_each(cases, page, ending):
    start(cases)
    with serving(cases, "--port", free_port()) as (server, address, _):
        page.goto(invite(cases, "Ann"))
        clip_on_screen(page, 1)
        for edit in range(30):
            if edit == 15 and ending == "the server restarts":
                server.kill()
            page.get_by_role("button", name="Wrong clip").dispatch_event("click")
        if ending == "the tab closes":
            page.goto("about:blank")  # as closing does, but never cut short on a slow machine
            page.close()
            wait_for(lambda: len(cases.rows("select * from answers")) == 30)
    if ending == "the server restarts":
        expect(page.locator(".saved")).to_contain_text("Not saved yet")
        expect(page.get_by_test_id("stApp")).to_have_attribute(
            "data-test-connection-state", "PINGING_SERVER"
        )
        page.get_by_role("button", name="4", exact=True).click()
        clip_on_screen(page, 2)
        page.keyboard.press("2")
        with serving(cases, "--port", address.rsplit(":")[-1]):
            saved(page)
        assert scores(cases) == [4, 2]
    flags = cases.rows("select json_array_length(answer, '$.flags') as n from answers order by id")
    assert [row["n"] for row in flags] == [1, 0] * 15 + [0] * len(scores(cases))


def test_a_second_rater_in_the_same_browser_gets_a_blank_form(cases, page):
    start(cases, clips=["secret_0"])
    with serving(cases):
        page.goto(invite(cases, "Ann"))
        clip_on_screen(page, 1)
        page.context.route("**/api/rate?*", lambda route: route.abort())
        page.evaluate("navigator.sendBeacon = () => false")
        press(page, "Critical error")
        page.keyboard.press("5")
        expect(page.locator(".saved")).to_contain_text("Not saved yet")
        other = page.context.new_page()
        other.goto(invite(cases, "Bo"))
        page.context.unroute("**/api/rate?*")
        clip_on_screen(other, 1)
        expect(other.locator("[aria-pressed=true]")).to_have_count(0)
        expect(other.get_by_role("button", name="Undo")).to_be_disabled()
        expect(page.locator(".saved")).to_contain_text("Open your own link")
        assert scores(cases) == []
        other.goto(invite(cases, "Ann"))
        wait_for(lambda: scores(cases))
        assert get_ratings(cases)[["rater", "score"]].values.tolist() == [["Ann", 5]]


def test_a_held_key_or_a_double_tap_rates_one_clip_and_a_draft_is_kept(cases, page):
    start(cases)
    with serving(cases):
        page.goto(invite(cases, "Ann"))
        clip_on_screen(page, 1)
        page.keyboard.down("3")
        clip_on_screen(page, 2)
        page.keyboard.down("3")
        page.keyboard.up("3")
        page.get_by_role("button", name="4", exact=True).dblclick()
        clip_on_screen(page, 3)
        saved(page)
        page.get_by_label("Comment", exact=True).fill("typed, and never added")
        page.reload()
        expect(page.locator(".comments span")).to_have_text("typed, and never added")
    assert scores(cases) == [3, 4]


def test_a_rubric_is_reworded_in_the_editor(study, page):
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Rubrics")
        page.get_by_label("Highest score").fill("7")
        press(page, "Save")
        expect(page.get_by_text("Single score is at version 2")).to_be_visible()
    assert surgiskill.list_rubrics(study)[0].scales == {"single_score_v2": (1, 7)}
