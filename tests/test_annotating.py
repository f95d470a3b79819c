"""The store behind the Annotate page: edits, layers, labels, batches and agreement."""

import itertools
import secrets
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlite_utils import Database

import surgiskill
from making import boxes_at, dot, dump, make_video, write
from surgiskill import InputError, create_batch, get_batch, get_boxes, get_ranges, review_sheets
from surgiskill.boxes import XYXY
from surgiskill.rating.overlap import overlap_ranges
from surgiskill.study.annotation import labels
from surgiskill.study.annotation.batches import list_batches, withdraw_batch
from surgiskill.study.annotation.drawn import store_boxes
from surgiskill.study.annotation.edits import apply_edit
from surgiskill.study.annotation.layers import list_layers, person_layer, source_layer
from surgiskill.study.annotation.sheets import find_sheet, open_sheet, own_sheets
from surgiskill.study.annotation.suggestions import follow_sheet
from surgiskill.study.clips import get_clip, remove_clip
from surgiskill.study.migrations import migrations
from surgiskill.study.people import add_person, get_owner

PREPARATION, CLIP_APPLICATION, G1 = 8, 15, 16
HAND_IN = {"type": "hand_in"}


def box(frame, corners=(10, 10, 50, 50), label=1, track=None, origin="drawn"):
    about = {"frame": frame, "label": label, "track": track, "origin": origin}
    return about | {"box": list(corners), "occluded": False}


def span(label, start_s, end_s):
    return {"label": label, "start_s": start_s, "end_s": end_s}


def change(after, before=None, key=None):
    kind = "box" if "box" in (after or before) else "range"
    return {"type": kind, "key": key or secrets.token_hex(8), "before": before, "after": after}


def check(frame):
    return {"type": "check", "key": frame, "before": None, "after": True}


class Tab:
    """A person with a sheet open."""

    def __init__(self, study, person=None, sheet=None, frames=range(100)):
        self.study, self.person = study, person or get_owner(study)
        if sheet is None:
            with study.write() as db:
                layer_id = person_layer(db, self.person)
            sheet = find_sheet(study, get_owner(study), open_sheet(study, layer_id, 1, frames))
        self.sheet = sheet

    def edit(self, *changes, edit_id=None):
        edit_id = edit_id or secrets.token_hex(8)
        return apply_edit(self.study, self.sheet, self.person, list(changes), edit_id)


@pytest.fixture
def tab(study, video):
    surgiskill.import_path(study, video)
    return Tab(study)


def test_only_boxed_and_checked_frames_count(study, tab):
    assert [len(table) for table in get_boxes(study)] == [0, 0] and get_ranges(study).empty
    tab.edit(change(box(0)), check(1), change(box(2), key="gone"))
    tab.edit(change(None, box(2), "gone"))
    frames, boxes = get_boxes(study)
    assert frames[["frame", "is_checked"]].to_numpy().tolist() == [[0, False], [1, True]]
    assert boxes[["frame", "label", "made_by"]].to_numpy().tolist() == [[0, "grasper", "owner"]]


@pytest.mark.parametrize(
    "wrong",
    [
        box(100),
        box(0, (5, 5, 5, 9)),
        box(0, (0, 0, float("nan"), 9)),
        box(0, label=PREPARATION),
        span(G1, 2, 1),
        span(G1, 5, 6),
        span(G1, 0, float("inf")),
        span(1, 0, 1),
    ],
)
def test_an_edit_is_stored_whole_or_not_at_all(study, tab, wrong):
    before = dump(study)
    with pytest.raises(ValueError):
        tab.edit(change(box(3)), change(wrong))
    assert dump(study) == before


def test_an_edit_sent_again_counts_once_and_gets_the_same_answer(study, tab):
    first, moved = box(0), box(0, (20, 20, 60, 60))
    tab.edit(change(first, key="k"), edit_id="a")
    tab.edit(change(moved, first, "k"))
    assert tab.edit(change(first, key="k"), edit_id="a") == ""
    for _ in range(2):
        assert "not deleted" in tab.edit(change(None, first, "k"), edit_id="b")
    assert get_boxes(study)[1]["x1"].tolist() == [20]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 1), st.booleans()), min_size=1, max_size=6))
def test_whatever_two_tabs_do_to_one_box_neither_loses_its_work(study, tab, turns):
    with study.write() as db:
        db.execute("delete from drawn_boxes")
    believed, own = [box(0), box(0)], [None, None]
    tab.edit(change(box(0), key="k"))
    for i, (who, is_delete) in enumerate(turns):
        after = None if is_delete and believed[who] else box(0, (11 + i, 10, 50, 50))
        tab.edit(change(after, believed[who], "k"))
        believed[who] = own[who] = after
    assert {each["box"][0] for each in own if each} <= set(get_boxes(study)[1]["x1"])


def test_two_tabs_that_make_the_same_thing_are_told(study, tab):
    accepted = [box(0, track=i, origin="proposed") for i in (1, 2)]
    assert ["kept once" in tab.edit(change(each)) for each in accepted] == [False, True]
    assert "Both" in tab.edit(change(box(0, (20, 20, 60, 60), track=2)))
    assert get_boxes(study)[1]["track_id"].isna().tolist() in ([True, False], [False, True])
    notices = [tab.edit(change(span(G1, start, start + 1))) for start in (0, 1, 1.5)]
    assert ["overlaps" in notice for notice in notices] == [False, False, True]


def test_one_layer_cannot_change_anothers_box(study, tab):
    tab.edit(change(box(0), key="k"))
    with pytest.raises(ValueError):
        Tab(study, add_person(study, "Ann")).edit(change(None, box(0), "k"))
    assert len(get_boxes(study)[1]) == 1


def test_an_import_never_takes_the_place_of_a_persons_work(study, tab):
    tab.edit(change(box(0)), check(0))
    frames, mine = get_boxes(study)
    frames = pd.concat([frames, frames.assign(frame=1)])
    filed = pd.concat([mine, mine.assign(frame=1)]).assign(x1=0.0, origin="imported", made_by="f")

    def bring():
        with study.write() as db:
            return store_boxes(db, source_layer(db, "f"), frames, filed)

    assert [bring(), bring()] == [2, 0]
    assert get_boxes(study)[1]["made_by"].tolist() == ["owner", "f"]
    (row,) = study.rows("select * from drawn_boxes where frame = 1")
    sheet = find_sheet(study, tab.person, open_sheet(study, row["layer_id"], 1, range(100)))
    old = box(1, (0, 10, 50, 50), origin="imported")
    assert Tab(study, sheet=sheet).edit(change(box(1, (7, 10, 50, 50)), old, row["key"])) == ""
    assert bring() == 0 and get_boxes(study)[1]["x1"].tolist() == [10, 7]


def test_a_keyframe_carries_the_other_tracks_that_pass_through_it(study, tmp_path):
    pictures = [dot(40 + 4 * i, 90, radius=12) for i in range(40)]
    surgiskill.import_path(study, make_video(tmp_path / "dot.mp4", pictures))
    tab = Tab(study, frames=range(40))
    keys = [box(i, (26 + 4 * i, 76, 54 + 4 * i, 104), track=7) for i in (0, 20, 39)]
    tab.edit(*map(change, keys), change(box(10, label=2, track=9)))
    passing = get_boxes(study)[1].query("frame == 10").set_index("origin")
    assert passing.loc["propagated", XYXY].tolist() == pytest.approx([66, 76, 94, 104], abs=2)
    # The instrument is absent from a checked frame, so it is not followed across it.
    tab.edit(check(30))
    assert follow_sheet(study, tab.sheet, range(40))["frame"].tolist() == list(range(1, 20))


def test_labels_are_added_merged_and_removed_without_loss(study, tab):
    tab.edit(change(box(0, label=1)), change(box(1, label=2)))
    labels.add_label(study, "instrument", " Stapler ")
    labels.rename_label(study, "instrument", "Clipper", "grasper")
    for name in ("grasper", "hook"):
        labels.remove_label(study, "instrument", name)
    listed = surgiskill.list_vocabulary(study).set_index("label")
    assert listed.loc["grasper", ["uses", "is_removed"]].tolist() == [2, True]
    assert "stapler" in listed.index and not {"hook", "clipper"} & set(listed.index)
    assert get_boxes(study)[1]["label"].tolist() == ["grasper", "grasper"]
    labels.add_label(study, "instrument", "clipper")
    assert "clipper" in surgiskill.list_vocabulary(study)["label"].tolist()
    with pytest.raises(InputError, match="no instrument 'saw'"):
        labels.rename_label(study, "instrument", "saw", "knife")


def test_ranges_become_clips_once(study, tab):
    tab.edit(*(change(span(CLIP_APPLICATION, start, start + 1)) for start in (0, 3)))
    names = surgiskill.make_clips(study, "Clip application")
    assert names == surgiskill.make_clips(study, "clip application") and len(set(names)) == 2
    assert surgiskill.list_clips(study, "clip_application")["start_s"].tolist() == [0, 3]


def test_a_batch_is_even_seeded_and_partly_shared(cases):
    team = [add_person(cases, name).name for name in ("Ann", "Bo", "Cy")]
    for name in ("One", "Two"):
        create_batch(cases, name, team, sample=9, shared=0.6, seed=4)
    one, two = (get_batch(cases, name).reset_index(drop=True) for name in ("One", "Two"))
    assert one.equals(two) and one["person"].value_counts().tolist() == [5, 5, 5]
    people = one.groupby("part")["person"].agg(frozenset)
    assert len(people) == 9 and set(one["frames"]) == {2}
    assert {p for p in people if len(p) > 1} == set(map(frozenset, itertools.combinations(team, 2)))
    withdraw_batch(cases, "two")
    assert list_batches(cases).index.tolist() == ["One"]
    for wrong in [{"sample": 13}, {"kind": "masks"}, {"folder": "none"}, {"rate_hz": 0}]:
        with pytest.raises(InputError):
            create_batch(cases, "Three", team, **wrong)


def test_review_decides_whose_boxes_count(study, tab):
    people = [add_person(study, name) for name in ("Ann", "Bo")]
    create_batch(study, "Boxes", ["Ann", "Bo"], rate_hz=1)
    ann, bo = (Tab(study, person, own_sheets(study, person)[0]) for person in people)
    ann.edit(change(box(25)), change(box(25, (100, 10, 140, 50))), check(25), check(26))
    bo.edit(change(box(25, (10, 10, 50, 40), label=2)), check(25))

    def counted(**options):
        return get_boxes(study, **options)[0]["layer"].tolist()

    progress = get_batch(study, "Boxes").set_index("person").loc["Ann"]
    assert progress[["frames", "checked", "boxes"]].tolist() == [4, 1, 2]
    assert counted() == ["Bo", "Ann"] and counted(approved=True) == []
    review_sheets(study, [ann.sheet.key], approve=True)
    assert counted() == counted(approved=True) == ["Ann", "Ann"]
    agreement = surgiskill.compare_annotators(study)["value"]
    assert agreement.tolist() == pytest.approx([2 / 3, 0.75, 0, 0])
    assert "Hand it in again" in ann.edit(check(27))
    assert counted(approved=True) == []
    ann.edit(HAND_IN, edit_id="once")
    review_sheets(study, [ann.sheet.key], approve=False, note="Tips only")
    ann.edit(HAND_IN, edit_id="once")
    assert counted() == ["Bo"]
    ann.edit(HAND_IN)
    assert counted() == ["Bo", "Ann", "Ann"]


def test_two_peoples_ranges_are_compared_and_never_overlap(study, tab):
    people = [add_person(study, name) for name in ("Ann", "Bo")]
    create_batch(study, "Phases", ["Ann", "Bo"], kind="ranges")
    ann, bo = (Tab(study, person, own_sheets(study, person)[0]) for person in people)
    ann.edit(change(span(PREPARATION, 0, 2)), change(span(PREPARATION, 3, 4)))
    bo.edit(change(span(PREPARATION, 1, 3)))
    assert get_ranges(study)["layer"].tolist() == ["Bo", "Ann"]
    ann.edit(HAND_IN)
    assert surgiskill.compare_annotators(study).empty
    bo.edit(HAND_IN)
    row = surgiskill.compare_annotators(study).iloc[0]
    assert (row["measure"], row["value"], row["count"]) == ("phase overlap", 0.25, 4)
    review_sheets(study, [ann.sheet.key], approve=True)
    create_batch(study, "Boxes", ["Ann"])
    Tab(study, people[0], own_sheets(study, people[0])[1]).edit(change(box(0)))
    assert get_ranges(study)["layer"].tolist() == ["Ann", "Ann"]
    with pytest.raises(InputError, match="batch"):
        remove_clip(study, get_clip(study, "case"))


@given(*[st.lists(st.sampled_from(["", "a", "b"]), min_size=8, max_size=8)] * 2)
def test_overlap_is_the_count_of_seconds_alike(first, second):
    seconds = pd.DataFrame({"start_s": range(8), "end_s": range(1, 9)})
    a, b = (seconds.assign(label=each).query("label != ''") for each in (first, second))
    pairs = list(zip(first, second, strict=True))[2:7]
    expected = sum(x == y != "" for x, y in pairs), sum(map(any, pairs))
    assert overlap_ranges(a, b, 2, 7) == expected


def test_gestures_stored_in_the_first_format_are_kept(tmp_path):
    db = Database(sqlite3.connect(tmp_path / "study.db"))
    migrations.apply(db, stop_before="m002_annotations")
    db.executescript(
        """
        insert into recordings values (1, 't', '', 'hash', 0, 0, '');
        insert into signals values (1, 'hash', '[]', 30, 90, 0.5);
        insert into clips values (1, 't', 't', 1, 0, 90, 0, 3, 'x', null, null, null, null, '');
        insert into gestures values (1, 0, 1, 'G2', 'g.txt'), (1, 1, 2.5, 'rinse', 'g.txt');
        """
    )
    db.close()
    study = surgiskill.Study(tmp_path)
    assert surgiskill.get_gestures(study, "t").to_numpy().tolist() == [
        [0, 1, "G2"],
        [1, 2.5, "rinse"],
    ]
    assert np.allclose(get_ranges(study)["start_s"], [0.5, 1.5])  # by the video's clock


def test_a_detectors_boxes_count_only_once_checked(study, tab, tmp_path):
    with pytest.warns(surgiskill.InputWarning, match="detector's boxes"):
        surgiskill.import_path(study, write(tmp_path / "found.csv", boxes_at([(0.5, 0.5)] * 3)))
    assert get_boxes(study)[1].empty
    key = open_sheet(study, list_layers(study, 1).index[0], 1, range(100))
    Tab(study, sheet=find_sheet(study, tab.person, key)).edit(check(1))
    assert get_boxes(study)[1][["frame", "origin"]].to_numpy().tolist() == [[1, "proposed"]]
