"""Grow the demo to any size by copying its rows. It is all simulated, and shows no accuracy."""

import json
import os
import shutil

import numpy as np

import surgiskill
from surgiskill.study import copies
from surgiskill.study.annotation.layers import person_layer
from surgiskill.study.clips import get_clip
from surgiskill.study.motion.box_measures import box_table
from surgiskill.study.motion.traces import trace_videos
from surgiskill.study.people import get_owner
from surgiskill.study.rating.ratings import get_truth

# Lavanchy et al. had 949 clips of 242 operations.
CLIPS, OPERATIONS, SURGEONS = 949, 242, 40
ROUND, TRAINEE = "Large", "simulated trainee"
RATERS = [f"simulated rater {i}" for i in range(1, 5)]
LEFT_TO_RATE = 30  # for each rater


def make_small(folder):
    """The demo with every playback copy, and boxes on some frames."""
    study = surgiskill.open_demo(folder)
    for clip_id in surgiskill.list_clips(study).index:
        clip = get_clip(study, clip_id)
        copies.make_playback(study, clip.recording_id, clip.frames)
    with study.write() as db:
        layer_id = person_layer(db, get_owner(study))
        db.execute(
            "insert into drawn_boxes select hex(randomblob(8)), ?, recording_id, frame, labels.id, "
            "track_id, x1, y1, x2, y2, 0, 'drawn', 'owner' from boxes "
            "join analyses on analyses.id = analysis_id join clips on clips.id = clip_id "
            "join labels on labels.name = label where sample % 10 = 0 and clip_id % 4 = 0",
            [layer_id],
        )
        db.execute(
            "insert into seen_frames "
            "select distinct recording_id, frame, layer_id, 1, 1, 0 from drawn_boxes"
        )
    return study


def copy_study(source, folder):
    """With a database of its own. Other files are never changed in place, so they are links."""

    def copy(old, new):
        (shutil.copy if "study.db" in old else os.link)(old, new)

    return surgiskill.Study(shutil.copytree(source, folder, copy_function=copy))


def grow(study, times):
    """From `make_small` to so many times the paper's size: analysed, rated, fitted and released."""
    rng, small = np.random.default_rng(0), surgiskill.list_clips(study)
    ids = range(len(small) + 1, CLIPS * times + 1)
    originals = dict(zip(ids, rng.choice(small.index, len(ids)).tolist(), strict=True))
    operations = OPERATIONS * times - small["operation"].nunique()
    surgeons = SURGEONS * times - small["surgeon"].nunique()
    with study.write() as db:
        copy_recordings(study, db, originals)
        operation = f"(new * {operations} / {len(ids)} % {operations})"
        surgeon = f"'simulated ' || ({operation} % {surgeons})"
        copy_clips(db, operation=f"'O' || {operation}", surgeon=surgeon)
        for table in ("ranges", "drawn_boxes"):
            copy_rows(db, table, "recording_id", key="hex(randomblob(8))")
        copy_rows(db, "seen_frames", "recording_id")
        _copy_analyses(db, rng)
    _copy_measures(study, originals)
    _rate(study, originals, rng)
    surgiskill.fit_model(study, source="video")
    surgiskill.release_ratings(study)


def plan_copies(db, originals):
    """From each new id to the old."""
    db.execute("create temp table copied (new integer primary key, old integer)")
    db.conn.executemany("insert into copied values (?, ?)", originals.items())


def copy_clips(db, **changes):
    name = "'copy' || new"
    copy_rows(db, "clips", "id", recording_id="new", name=name, folded_name=name, **changes)


def copy_rows(db, table, by, **changes):
    """After `plan_copies`: the rows with each `old` id, for each `new`. `changes` are SQL."""
    changes = {"id": "null", by: "new"} | changes
    columns = ", ".join(changes.get(name, name) for name in db.table(table).columns_dict)
    db.execute(
        f"insert into {table} select {columns} from copied join {table} on {by} = old order by new"
    )


def copy_recordings(study, db, originals):
    """Each gets a file beside the study, and its playback copies."""
    plan_copies(db, originals)
    (folder := study.folder.with_suffix(".videos")).mkdir()
    paths = dict(db.execute("select id, path from recordings"))
    for new, old in originals.items():
        os.link(study.folder / paths[old], folder / f"copy{new}.mp4")
    playback = study.folder / copies.COPIES
    for name, new in db.execute("select id, new from copied join copies on recording_id = old"):
        os.link(playback / f"{name}.mp4", playback / f"{name}{new}.mp4")
    name = "'copy' || new || '.mp4'"
    path = f"{db.quote(str(folder) + os.sep)} || {name}"
    copy_rows(db, "recordings", "id", name=name, path=path, sha256="sha256 || ' ' || new")
    for table in ("videos", "signals", "masks", "mask_searches"):
        copy_rows(db, table, "recording_id")
    copy_rows(db, "copies", "recording_id", id="id || new")


def _copy_analyses(db, rng):
    """No two copies have the same features."""

    def vary(text):
        values = json.loads(text).items()
        return json.dumps(
            {k: v * rng.uniform(0.9, 1.1) if type(v) is float else v for k, v in values}
        )

    db.conn.create_function("vary", 1, vary)
    db.execute("update copied set old = (select id from analyses where clip_id = old)")
    copy_rows(db, "analyses", "id", clip_id="new")
    for table in ("boxes", "camera"):
        copy_rows(db, table, "analysis_id")
    copy_rows(db, "features", "analysis_id", measured="vary(measured)")


def _copy_measures(study, originals):
    """What analysing a clip would have kept of its boxes."""
    clips = surgiskill.list_clips(study)
    traces = trace_videos(study, clips)
    box_table(study, clips.drop(list(originals)))
    sql = "select key, measured from signal_features where key like 'boxes %'"
    kept = {row["key"]: row["measured"] for row in study.rows(sql)}
    name = " ".join(next(iter(kept)).split()[:2])
    with study.write() as db:
        db.conn.executemany(
            "insert into signal_features values (?, ?)",
            [
                (f"{name} {traces[new].key}", kept[f"{name} {traces[old].key}"])
                for new, old in originals.items()
            ],
        )


def _rate(study, originals, rng):
    """Two noisy ratings a clip, a comment with one in five, and their entries in the audit log."""
    truth = get_truth(study, "score")["truth"]
    names = [f"copy{i}" for i in originals]
    surgiskill.create_round(study, ROUND, RATERS, clips=names, per_clip=2, seed=0)

    def answer(clip_id):
        score = round(np.clip(rng.normal(truth.get(originals[clip_id], 3), 0.6), 1, 5))
        comments = [{"time_s": 2.0, "text": f"Comment on {clip_id} (simulated)"}]
        said = {
            "scores": {"score": score},
            "flags": [],
            "comments": comments * (rng.random() < 0.2),
        }
        return json.dumps(said | {"seconds_spent": 12, "share_watched": 1, "playback_speed": 1})

    own = "round_id = (select max(id) from rounds)"
    done = f"from assignments where is_done and {own}"
    with study.write() as db:
        db.conn.create_function("answer", 1, answer)
        db.execute(
            f"update assignments set answer = answer(clip_id), is_done = 1 where {own} "
            f"and position < (select max(position) from assignments) - {LEFT_TO_RATE}"
        )
        db.execute(
            f"insert into answers (edit_id, assignment_id, answer) select key, id, answer {done}"
        )
        db.execute(
            "insert into ratings (clip_id, rater, item, score, round, repeat, kind, source) "
            "select clip_id, (select name from people where id = person_id), 'score', "
            f"json_extract(answer, '$.scores.score'), ?, repeat, 'rating', 'round' {done}",
            [ROUND],
        )
        db.execute(
            "insert into audit (person_id, account, via, action, what, clip_id) "
            f"select person_id, '', 'app', 'change', 'ratings', clip_id {done}"
        )
        db.execute("delete from jobs")
