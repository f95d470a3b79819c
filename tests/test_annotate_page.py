"""The Annotate page in Chromium: what is drawn is what is stored."""

import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import surgiskill
from browsing import (
    annotator,
    download,
    drag,
    draw_box,
    fingers,
    free_port,
    go,
    on_screen,
    point,
    press,
    seek,
    serving,
    signed_in,
    wait_for,
)
from making import boxes_at, make_video, number_of, numbered, scene, write
from surgiskill import create_batch, get_boxes, get_ranges, invite
from surgiskill.boxes import XYXY, iou
from surgiskill.study.annotation import labels
from surgiskill.study.recordings import get_recording


def saved(page):
    expect(page.locator(".status")).to_have_text("Saved")


def boxes(page, study):
    saved(page)
    return get_boxes(study)[1]


def at_frame(page, frame):
    expect(page.locator(".player")).to_have_attribute("data-frame", str(frame))


def target(frame):
    """A white patch that is somewhere else on each frame, in pixels of a 180 by 320 picture."""
    return np.array([70, 130, 100, 170]) + 2 * frame


def find_target(page):
    """Its corners on the page, read from a screenshot."""
    is_white = on_screen(page, ".stage").min(axis=2) > 128
    ys, xs = np.nonzero(cv2.morphologyEx(is_white.astype("u1"), cv2.MORPH_OPEN, np.ones((15, 15))))
    left, top = np.floor(point(page, ".stage", 0, 0))
    return (left + xs.min(), top + ys.min()), (left + xs.max() + 1, top + ys.max() + 1)


def test_a_box_lands_on_its_target_and_its_frame(study, open_page, tmp_path):
    pictures = np.zeros((12, 320, 180, 3), np.uint8)
    for frame, picture in enumerate(pictures):
        x1, y1, x2, y2 = target(frame)
        picture[y1:y2, x1:x2] = 255
    turned = [np.rot90(picture, -1) for picture in pictures]
    path = make_video(tmp_path / "odd.mov", turned, rotation=90, pixel_aspect=Fraction(4, 3))
    surgiskill.import_path(study, path)
    video = get_recording(study, 1).video
    assert video.height / video.width == pytest.approx(320 / 180 * 4 / 3, rel=0.01)
    with serving(study) as (_, address, link):
        for touch, frames in [(False, (0, 4)), (True, (7, 11))]:
            page = open_page(has_touch=touch)
            page.goto(link)
            page.goto(f"{address}/annotate")
            annotator(page)
            page.get_by_label("Propagate keyframes").uncheck()
            seek(page, frames[0])
            near, far = find_target(page)
            drag(page, near, far, touch=touch)
            seek(page, frames[1])
            x, y = point(page, ".stage", 0.55, 0.55)
            if touch:
                fingers(page, [(x, y - 30), (x, y + 30)], [(x - 9, y - 90), (x - 9, y + 60)])
            else:
                page.keyboard.press("+")
                page.mouse.move(x, y)
                page.mouse.down(button="right")
                page.mouse.move(x - 30, y - 20)
                page.mouse.up(button="right")
            corners = find_target(page)
            assert corners[1][0] - corners[0][0] > 1.9 * (far[0] - near[0])
            drag(page, *corners[::-1], touch=touch)
        wait_for(lambda: len(study.rows("select * from edits")) == 4)
    stored = get_boxes(study)[1]
    assert stored["frame"].tolist() == [0, 4, 7, 11]
    truth = np.array([target(f) for f in stored["frame"]]) * (
        (video.width / 180, video.height / 320) * 2
    )
    assert np.abs(stored[XYXY] - truth).max(axis=None) < 1


def test_editing_boxes(study, video, page):
    surgiskill.import_path(study, video)
    with serving(study) as (_, address, link):
        page.goto(link)
        go(page, "Annotate")
        annotator(page)
        runs = []
        page.on("websocket", lambda socket: socket.on("framesent", runs.append))
        page.reload()
        annotator(page)
        runs.clear()
        draw_box(page, 0.1, 0.1, 0.3, 0.4)
        draw_box(page, 0.2, 0.25, 0.3, 0.35)  # from the inside: it moves
        draw_box(page, 0.4, 0.5, 0.5, 0.7)  # from a corner: it grows
        page.keyboard.type("2o]]]]]")
        row = boxes(page, study).iloc[0]
        assert row[XYXY].tolist() == pytest.approx([64, 36, 160, 126], abs=0.6)
        assert row[["label", "occluded", "origin", "made_by"]].tolist() == [
            *("clipper", True, "drawn", "owner")
        ]
        assert page.locator("video").evaluate("v => v.style.filter") == "brightness(1.5)"

        page.keyboard.type("cllk")
        at_frame(page, 5)
        first, copy = boxes(page, study)[XYXY].to_numpy()
        assert copy - first == pytest.approx([2, 1, 2, 1])
        page.keyboard.press("Delete")
        assert boxes(page, study)["frame"].tolist() == [0]
        page.keyboard.type("zzzzz")
        at_frame(page, 0)
        page.keyboard.press("Control+y")
        assert boxes(page, study)[XYXY].to_numpy().tolist() == [first.tolist()] * 2
        assert not runs  # the page never ran again

        # Labels change under someone who goes on using them.
        labels.rename_label(study, "instrument", "clipper", "clip applier")
        labels.remove_label(study, "instrument", "hook")
        seek(page, 99)
        page.keyboard.type("bs3")
        seek(page, 20)
        page.keyboard.down("e")
        page.keyboard.press("e")  # held down, it still empties one frame
        assert boxes(page, study)["label"].tolist() == ["clip applier"] * 2 + ["hook"]
        assert get_boxes(study)[0]["frame"].tolist() == [0, 5, 20, 99]

        # Two tabs: a new box is merged, and a box that both moved is kept twice.
        other = page.context.new_page()
        other.goto(f"{address}/annotate")
        annotator(other)
        expect(other.get_by_role("button", name="clip applier")).to_be_visible()
        seek(page, 0)
        draw_box(other, 0.7, 0.7, 0.9, 0.9)
        draw_box(other, 0.3, 0.4, 0.3, 0.5)
        saved(other)
        draw_box(page, 0.3, 0.4, 0.2, 0.4)
        expect(page.get_by_text("Both versions are kept")).to_be_visible()
        corners = boxes(page, study).query("frame == 0")[["x1", "y1"]].to_numpy().tolist()
        assert np.allclose(sorted(corners), [[32, 36], [64, 54], [224, 126]], atol=1)


@pytest.mark.parametrize("ending", ["the tab closes", "the server restarts"])
def test_thirty_rapid_boxes_are_all_there_once_each(study, video, page, ending):
    surgiskill.import_path(study, video)
    with serving(study, "--port", free_port()) as (server, address, link):
        page.goto(link)
        go(page, "Annotate")
        annotator(page)
        for edit in range(30):
            if edit == 15 and ending == "the server restarts":
                server.kill()
            page.keyboard.press("b")
            page.keyboard.press("ArrowRight")
        if ending == "the tab closes":
            page.close()
            page.context.new_page().goto(f"{address}/annotate")  # it sends what is left
            wait_for(lambda: len(study.rows("select * from edits")) == 30)
    if ending == "the server restarts":
        expect(page.locator(".status")).to_contain_text("Not saved yet")
        with serving(study, "--port", address.rsplit(":")[-1]):
            saved(page)
    assert get_boxes(study)[1]["frame"].tolist() == list(range(30))


def test_proposals_and_propagation(study, page, tmp_path):
    scenes = [scene(0.3 + i / 150, 0.6 - 0.25 * np.sin(np.pi * i / 40)) for i in range(41)]
    surgiskill.import_path(study, make_video(tmp_path / "arc.mp4", [each[0] for each in scenes]))
    truth = np.array([each[1] for each in scenes])
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Annotate")
        annotator(page, proposals=True)
        expect(page.get_by_role("button", name="Accept", exact=True)).to_be_enabled()
        assert get_boxes(study)[1].empty
        page.keyboard.press("a")
        assert boxes(page, study)[["label", "origin"]].to_numpy().tolist() == [
            ["clipper", "proposed"]
        ]
        page.get_by_label("Detector's proposals").uncheck()
        seek(page, 40)
        page.keyboard.press("2")
        draw_box(page, *truth[40] / (480, 270, 480, 270))
        page.keyboard.press("w")
        expect(page.get_by_text("The most doubtful box")).to_be_visible()
        worst = wait_for(lambda: int(page.locator(".player").get_attribute("data-frame")) % 40)
        page.keyboard.press("l")
        assert boxes(page, study)["frame"].tolist() == [0, worst, 40]
        page.keyboard.press("g")
        expect(page.locator(".count")).to_contain_text("9 of 9 done")
        stored = boxes(page, study).set_index("frame")
        assert set(stored.index) == {*range(0, 41, 5), worst} and set(stored["track_id"]) == {1}
        between = stored.drop([0, worst, 40])
        assert set(between["origin"]) == {"propagated"}
        assert iou(between[XYXY].to_numpy(), truth[between.index]).mean() > 0.65

        # Another instrument over a propagated box is a track of its own.
        page.keyboard.press("v")
        expect(page.locator(".count")).to_contain_text("0 of 9 done")
        seek(page, free := 12 + (worst == 12))
        expect(page.get_by_role("button", name="Accept", exact=True)).to_be_enabled()
        page.keyboard.press("Escape")
        page.keyboard.press("3")
        page.keyboard.down("Shift")
        draw_box(page, *truth[free] / (480, 270, 480, 270))
        both = boxes(page, study).query("frame == @free")[["label", "track_id"]]
        assert sorted(both.to_numpy().tolist()) == [["clipper", 1], ["hook", 2]]


def test_the_timeline(study, video, page):
    surgiskill.import_path(study, video, surgeon="Surgeon A")

    def marked(kind):
        saved(page)
        own = get_ranges(study).query("kind == @kind")
        return [(r.label, round(25 * r.start_s), round(25 * r.end_s)) for r in own.itertuples()]

    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Annotate")
        page.get_by_role("tab", name="Timeline").click()
        annotator(page, "ranges")
        for frame, keys in [(10, "i"), (59, "okt3"), (0, "i"), (29, "o4"), (99, "o"), (60, "s")]:
            seek(page, frame)
            page.keyboard.type(keys)
        assert marked("event") == [("clip application", 10, 60)]
        assert marked("gesture") == [("G3", 0, 30), ("G4", 30, 60), ("G4", 60, 100)]
        drag(page, point(page, ".strip", 0.295, 0.9), point(page, ".strip", 0.395, 0.9))
        assert marked("gesture") == [("G3", 0, 40), ("G4", 40, 60), ("G4", 60, 100)]
        page.keyboard.type("m1")
        assert marked("gesture") == [("G1", 0, 60), ("G4", 60, 100)]
        drag(page, point(page, ".strip", 0.2, 0.53), point(page, ".strip", 0.5, 0.53))
        drag(page, point(page, ".strip", 0.3, 0.53), point(page, ".strip", 0.9, 0.53))
        assert marked("phase") == [("preparation", 70, 100)]
        page.keyboard.press("z")
        assert marked("phase") == [("preparation", 20, 50)]

        def first_thumbnail():
            return number_of(on_screen(page, ".strip")[20:69, :92])

        assert wait_for(first_thumbnail) < 10
        wait_for(lambda: surgiskill.list_clips(study)["analysis_id"].count())

        # In the clip, frames 10 to 59, a new gesture leaves what lies before the clip.
        page.reload()
        page.get_by_role("tab", name="Timeline").click()
        annotator(page, "ranges")
        page.get_by_label("Clip or video").click()
        page.get_by_role("option", name="case_clip_application").click()
        at_frame(page, 10)
        annotator(page, "ranges")
        press(page, "gestures")
        page.keyboard.type("2i")
        seek(page, 9, 19)
        page.keyboard.press("o")
        assert marked("gesture")[:3] == [("G1", 0, 10), ("G2", 10, 20), ("G1", 20, 60)]
    clip = surgiskill.list_clips(study, "clip_application").iloc[0]
    assert clip[["start_s", "end_s", "surgeon"]].tolist() == [0.4, 2.4, "Surgeon A"]
    assert surgiskill.get_gestures(study, "case")["gesture"].tolist() == ["G1", "G2", "G1", "G4"]


def test_a_team_annotates_stills_and_is_reviewed(study, open_page, tmp_path):
    (folder := tmp_path / "secret stills").mkdir()
    for i, size in enumerate([(320, 180), (400, 300)]):
        cv2.imwrite(str(folder / f"secret_{i}.png"), numbered(i + 5, *size))
    surgiskill.import_path(study, folder)
    invite(study, "Ann")
    invite(study, "Bo")
    with serving(study) as (_, _, link):
        owner, seen = open_page(), []
        owner.goto(link)
        go(owner, "Annotate")
        owner.get_by_role("tab", name="New batch").click()
        press(owner, "Start the batch")
        expect(owner.get_by_text("No two people have finished")).to_be_visible()
        for name, left in [("Ann", 0.1), ("Bo", 0.2)]:
            page = open_page()
            page.on("websocket", lambda socket: socket.on("framereceived", seen.append))
            page.goto(invite(study, name))
            annotator(page)
            expect(page.get_by_role("button", name="Hand in")).to_be_disabled()
            page.keyboard.press("e")
            at_frame(page, 1)
            assert number_of(on_screen(page, ".stage")) == 6
            draw_box(page, left, 0.1, 0.6, 0.4)
            page.keyboard.press("Enter")
            press(page, "Hand in")
            expect(page.get_by_text("All your work is handed in")).to_be_visible()
        assert seen and not [message for message in seen if b"secret" in message]

        owner.reload()
        owner.get_by_role("tab", name="Team").click()
        expect(owner.locator("td", has_text="IoU of paired boxes")).to_be_attached()
        annotator(owner)
        press(owner, "Approve")
        wait_for(lambda: len(get_boxes(study, approved=True)[0]) == 2)
    stored = get_boxes(study, approved=True)[1]
    assert stored[["y1", "x2", "y2"]].to_numpy() == pytest.approx(np.array([[30, 240, 120]]), abs=1)
    agreement = surgiskill.compare_annotators(study).set_index("measure")["value"]
    assert agreement["IoU of paired boxes"] == pytest.approx(0.8, abs=0.01)


def test_boxes_go_in_and_out_through_the_page(study, video, page, tmp_path):
    surgiskill.import_path(study, video)
    table = boxes_at([(0.5, 0.5)] * 2, [0, 99]).drop(columns="score")
    with serving(study) as (_, _, link):
        page.goto(link)
        go(page, "Annotate")
        annotator(page)  # until then, the Study page's uploader can still be there
        page.get_by_role("tab", name="Import and export").click()
        page.locator("input[type=file]").set_input_files(write(tmp_path / "drawn.csv", table))
        expect(page.get_by_text("drawn.csv")).to_be_visible()
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("Added 2")).to_be_visible()
        page.get_by_role("button", name="Export", exact=True).click()
        zipped = shutil.copy(download(page, "coco.zip"), tmp_path / "coco.zip")
    found = surgiskill.read_annotations(zipped).boxes
    assert (
        found[["frame", *XYXY]].to_numpy().tolist() == table[["frame", *XYXY]].to_numpy().tolist()
    )


def test_a_rater_reaches_only_their_own_sheets(cases):
    invite(cases, "Ann")
    invite(cases, "Bo")
    create_batch(cases, "Boxes", ["Ann"], clips=["secret_1"])
    (key,) = surgiskill.get_batch(cases, "Boxes").index
    box = {"label": 1, "track": 1, "box": [1, 2, 3, 4], "occluded": False, "origin": "drawn"}

    def edit(frame):
        change = {"type": "box", "key": "k", "before": None, "after": box | {"frame": frame}}
        return [{"id": str(frame), "sheet": key, "changes": [change]}]

    with (
        serving(cases) as (_, _, link),
        signed_in(link) as owner,
        signed_in(invite(cases, "Ann")) as ann,
        signed_in(invite(cases, "Bo")) as bo,
        signed_in(invite(cases, "Tam", "trainee", surgeon="Surgeon A")) as tam,
    ):
        paths = ["?kind=boxes&rate=5", "/labels", "/frames", "/pictures/10"]
        for path in [*paths, "/followed?start=0&end=99", "/proposed?frames=0,10"]:
            replies = [each.get(f"/api/sheets/{key}{path}") for each in (owner, ann, bo, tam)]
            assert [reply.status_code for reply in replies] == [200, 200, 404, 403], path
            assert b"secret" not in replies[1].content and b"patient" not in replies[1].content
        assert ann.get(f"/api/sheets/{key}/pictures/9").status_code == 404
        assert ann.get(f"/api/sheets/{key}/followed?start=x").status_code == 400
        assert "error" in bo.post("/api/sheets", json=edit(10)).json()[0]
        assert "not part of" in ann.post("/api/sheets", json=edit(9)).json()[0]["error"]
        cut = [{"id": "1", "sheet": key, "clip": "k"}]
        assert "researcher" in ann.post("/api/sheets", json=cut).json()[0]["error"]
        assert get_boxes(cases)[1].empty
        assert ann.post("/api/sheets", json=edit(10)).json() == [{"notice": ""}]
