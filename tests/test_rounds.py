from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import surgiskill
from making import dump, write
from surgiskill import InputError, InputWarning, Rubric, RubricItem, create_round, invite
from surgiskill.rating.answers import Answer
from surgiskill.rating.design import assign_raters, order_clips
from surgiskill.study import jobs, people, worker
from surgiskill.study.clips import edit_clips, get_clip
from surgiskill.study.rating.assignments import find_range, get_queue, save_answer
from surgiskill.study.rating.review import clear_flags
from surgiskill.study.rating.rounds import remove_round
from surgiskill.study.rating.rubrics import get_rubric
from surgiskill.study.skill.measured import clip_table


@pytest.fixture
def team(cases):
    return [people.add_person(cases, name) for name in ("Ann", "Bo", "Cy")]


def keys(study, person):
    return [clip["key"] for clip in get_queue(study, person).clips]


def scores(study):
    return surgiskill.get_ratings(study)[["item", "score"]].values.tolist()


@given(st.integers(0, 999), st.integers(2, 9), st.integers(2, 5), st.integers(0, 80))
def test_designs_are_balanced_and_connected(seed, raters, per_clip, more):
    per_clip, allowed = min(per_clip, raters), np.ones((raters - 1 + more, raters), bool)
    chosen = assign_raters(allowed, per_clip, np.random.default_rng(seed))
    shared = chosen.T @ chosen.astype(int)
    assert (chosen.sum(axis=1) == per_clip).all()
    assert np.ptp(shared.diagonal()) <= 1
    assert np.ptp(shared[~np.eye(raters, dtype=bool)]) <= 3
    assert connected_components(shared)[0] == 1


@given(st.integers(0, 999))
def test_designs_stay_balanced_when_raters_are_surgeons(seed):
    rng = np.random.default_rng(seed)
    allowed = rng.choice(5, (100, 1), p=[0.4, 0.2, 0.2, 0.1, 0.1]) != np.arange(5)
    chosen = assign_raters(allowed, 2, rng)
    assert not (chosen & ~allowed).any() and np.ptp(chosen.sum(axis=0)) <= 2


def test_too_few_clips_to_link_the_raters():
    with pytest.raises(InputError, match="too few to link"):
        assign_raters(np.ones((2, 4), bool), 2, np.random.default_rng(0))


@given(st.integers(0, 999), st.integers(10, 200))
def test_repeats_come_well_after_their_first_showing(seed, size):
    entries = order_clips(np.arange(size), 0.1, np.random.default_rng(seed))
    gaps = [i - entries.index((clip, 0)) for i, (clip, repeat) in enumerate(entries) if repeat]
    assert len(entries) - size == len(gaps) == round(0.1 * size) and min(gaps) >= 0.3 * size


def test_a_round_gives_each_their_own_order_and_nobody_their_own_operation(cases, team):
    invite(cases, "Ann", surgeon="surgeon a")
    edit_clips(cases, {get_clip(cases, "secret_4").id: {"surgeon": "Bo"}})
    with pytest.warns(InputWarning, match="6 clips will have fewer than 3"):
        create_round(cases, "One", ["Ann", "bo", "Cy"], seed=0)
    given = surgiskill.get_answers(cases).groupby("rater")["clip"].apply(list)
    assert set(given["Ann"]) == {f"secret_{i}" for i in range(4, 12)}
    assert set(given["Cy"]) - set(given["Bo"]) == {"secret_4", "secret_5"}
    assert len(given["Cy"]) == 13 and given["Cy"][:5] != given["Bo"][:5]
    assert surgiskill.list_rounds(cases).at["One", "short"] == 6

    key = keys(cases, team[2])[0]
    edit_clips(cases, {get_clip(cases, given["Cy"][0]).id: {"surgeon": "CY"}})
    assert key not in keys(cases, team[2]) and find_range(cases, team[2], key) is None


def test_a_round_that_cannot_be_made_leaves_nothing(cases, team):
    invite(cases, "Dee", "trainee")
    invite(cases, "Surgeon A")
    create_round(cases, "One", ["Ann"])
    held = dump(cases)
    for name, raters, options, message in [
        ("one", ["Bo"], {}, "already a round"),
        ("Two", ["Dee"], {}, "is a trainee"),
        ("Two", ["Eve"], {}, "Nobody named"),
        ("Two", ["Bo"], {"per_clip": 2}, "cannot have 2"),
        ("Two", ["Surgeon A"], {}, "secret_0 has no rater"),
        ("Two", ["Bo"], {"practice": {"secret_0": None}}, "needs a reference"),
        ("Two", ["Bo"], {"clips": ["nope"]}, "no clip 'nope'"),
    ]:
        with pytest.raises(InputError, match=message):
            create_round(cases, name, raters, **options)
    assert dump(cases) == held
    remove_round(cases, "One")
    assert get_queue(cases, team[0]).total == 0


def test_answers_count_once_and_only_undo_takes_one_back(cases, team):
    create_round(cases, "One", ["Ann", "Bo"], rubric="GOALS")
    ann, items = team[0], get_rubric(cases, "goals").keys
    key, draft, full = keys(cases, ann)[0], Answer({items[0]: 2}), Answer(dict.fromkeys(items, 4))
    save_answer(cases, ann, key, draft, "1")
    assert (
        scores(cases) == [] and get_queue(cases, ann).clips[0]["answer"]["scores"] == draft.scores
    )
    save_answer(cases, ann, key, full, "2")
    save_answer(cases, ann, key, draft, "late, from another device")
    assert scores(cases) == [*([item, 4] for item in items), ["goals", 20]]
    assert get_queue(cases, ann).last["key"] == key
    save_answer(cases, ann, key, draft, "3", undo=True)
    save_answer(cases, ann, key, full, "2")  # a retry
    assert scores(cases) == []
    save_answer(cases, ann, key, Answer(full.scores | {items[0]: None}), "4")
    assert scores(cases) == [[item, 4] for item in items[1:]]

    with pytest.raises(LookupError):
        save_answer(cases, team[1], key, full, "5")
    with pytest.raises(InputError, match="no score 6"):
        save_answer(cases, ann, key, Answer({items[0]: 6}), "6")
    with pytest.raises(InputError, match="has answers"):
        remove_round(cases, "One")


def test_a_closed_round_shows_nothing_but_keeps_an_answer_that_was_on_its_way(cases, team):
    create_round(cases, "One", ["Ann"])
    key = keys(cases, team[0])[0]
    surgiskill.close_round(cases, "One")
    assert keys(cases, team[0]) == [] and find_range(cases, team[0], key) is None
    save_answer(cases, team[0], key, Answer({"score": 3}), "1")
    assert scores(cases) == [["score", 3]]


def test_a_device_that_is_behind_drops_no_flag_or_comment(cases, team):
    create_round(cases, "One", ["Ann"])
    key, comments = keys(cases, team[0])[0], [{"time_s": 0, "text": "A name"}]
    save_answer(cases, team[0], key, Answer(flags=["wrong_clip"], comments=comments), "1")
    save_answer(cases, team[0], key, Answer({"score": 3}), "2")
    kept = get_queue(cases, team[0]).last["answer"]
    assert (kept["flags"], kept["comments"]) == (["wrong_clip"], comments)


def test_a_rating_of_what_proves_ones_own_operation_stops_counting(cases, team):
    create_round(cases, "One", ["Ann", "Bo"], clips=["secret_0"])
    for person, score in zip(team, (5, 2), strict=False):
        save_answer(cases, person, keys(cases, person)[0], Answer({"score": score}), "1")
    invite(cases, "Ann", surgeon="surgeon a.")
    assert surgiskill.get_ratings(cases)["kind"].tolist() == ["own", "rating"]
    assert surgiskill.get_consensus(cases, "score")["consensus"].item() == 2


def test_practice_shows_its_reference_afterwards_and_never_counts(cases, team):
    create_round(cases, "One", ["Ann"], practice={"secret_0": 4})
    first = get_queue(cases, team[0]).clips[0]
    assert first["practice"] and "reference" not in first
    assert save_answer(cases, team[0], first["key"], Answer(), "1") is None
    assert save_answer(cases, team[0], first["key"], Answer({"score": 1}), "2") == {"score": 4}
    assert surgiskill.get_consensus(cases, "score").empty
    with pytest.raises(InputError, match="secret_0 has no rater"):
        create_round(cases, "Two", ["Ann"])


def test_a_clip_that_may_identify_a_patient_is_held_back(cases, team):
    create_round(cases, "One", ["Ann", "Bo"], clips=["secret_0"])
    (own,), (other,) = keys(cases, team[0]), keys(cases, team[1])
    save_answer(cases, team[0], own, Answer(flags=["identifiable_patient"]), "1")
    assert keys(cases, team[0]) == [own]
    assert keys(cases, team[1]) == [] and find_range(cases, team[1], other) is None
    clear_flags(cases, get_clip(cases, "secret_0").id)
    assert keys(cases, team[1]) == [other]


def test_a_clip_whose_file_is_gone_does_not_block_the_rest(cases, team, tmp_path):
    create_round(cases, "One", ["Ann"], clips=["secret_0", "secret_2"], repeat_share=0)
    (tmp_path / "patient_0.mp4").unlink()
    assert [clip["ready"] for clip in get_queue(cases, team[0]).clips] == [False, False]
    while worker.run_next(cases):
        pass
    assert [clip["ready"] for clip in get_queue(cases, team[0]).clips] == [True]
    assert "patient_0.mp4: has moved" in jobs.open_jobs(cases)[0].message


def test_adjudication_sets_what_models_learn_from(cases, tmp_path):
    titles = ",".join(item.title for item in get_rubric(cases, "goals").items)
    text = f"clip,rater,{titles}\nsecret_0,Ann,1,2,2,2,2\nsecret_0,Bo,5,2,2,2,2"
    surgiskill.import_path(cases, write(tmp_path / "r.csv", text))

    def truth():
        return clip_table(cases, "general", "goals")["truth"].dropna().item()

    assert truth() == 11
    surgiskill.adjudicate(cases, "secret_0", {"goals_depth_perception": 5})
    assert truth() == 13
    with pytest.raises(InputError, match="from 1 to 5"):
        surgiskill.adjudicate(cases, "secret_0", {"goals_depth_perception": 6})
    surgiskill.adjudicate(cases, "secret_0", {"goals_depth_perception": None})
    assert truth() == 11


def test_the_built_in_rubrics(study):
    rubrics = surgiskill.list_rubrics(study)
    sizes = {"score": 1, "osats": 7, "grs": 6, "goals": 5, "gears": 6}
    assert {rubric.total: len(rubric.items) for rubric in rubrics} == sizes
    assert all("not the validated" in rubric.credit for rubric in rubrics)
    assert all(surgiskill.save_rubric(study, rubric) == rubric for rubric in rubrics)


def test_a_rubric_in_use_is_versioned_never_edited(cases, team):
    own = surgiskill.save_rubric(cases, Rubric("Knots", [RubricItem("Grip"), RubricItem("Pace")]))
    create_round(cases, "One", ["Ann"], rubric="knots")
    reworded = replace(own, items=[RubricItem("Grip", low="Slips"), RubricItem("Pace")])
    second = surgiskill.save_rubric(cases, reworded)
    third = surgiskill.save_rubric(cases, replace(own, high=7))
    assert (second.version, second.keys) == (2, ["knots_grip", "knots_pace"])
    assert (third.version, third.total) == (3, "knots_v3")
    assert get_queue(cases, team[0]).clips[0]["rubric"]["version"] == 1
    for wrong in (
        replace(own, items=[]),
        replace(own, low=5),
        replace(own, name="GRS"),
        replace(own, name="Knots grip", items=own.items[:1]),
    ):
        with pytest.raises(InputError):
            surgiskill.save_rubric(cases, wrong)


def test_links_are_hashed_expire_and_can_be_revoked(study):
    def token(*arguments):
        return invite(study, "Ann", *arguments).split("=")[1]

    first = token()
    assert people.find_person(study, first).role == "rater"
    assert people.find_person(study, first[:-1]) is None
    assert first not in "".join(dump(study))
    second = token("researcher")
    assert people.find_person(study, first) is None  # it was a rater's link
    assert surgiskill.revoke(study, "ann") == 1 and people.find_person(study, second) is None
    third = token()
    with study.write() as db:
        db.execute("update links set expires = datetime('now', '-1 second')")
    assert people.find_person(study, third) is None


def test_people_and_rounds_from_the_command_line(cases, cli):
    study = ("--study", cases.folder)
    link, *code = cli("people", "invite", "Ann", *study, "--qr")[1].splitlines()
    assert people.find_person(cases, link.split("=")[1]).name == "Ann" and len(code) > 15
    assert "13 ratings" in cli("rounds", "start", "One", *study, "--rater", "Ann")[1]
    cli("rounds", "close", "One", *study)
    assert "False" in cli("rounds", "list", *study)[1]
    assert cli("people", "revoke", "Ann", *study)[1] == "Revoked 1 link.\n"
    assert "rater" in cli("people", "list", *study)[1]
