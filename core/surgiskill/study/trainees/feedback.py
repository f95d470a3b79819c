"""A trainee's feedback on one attempt, for the page, the report and the command alike."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.feedback.alignment import Span, Step, align_gestures
from surgiskill.feedback.curve import summarise_cohort
from surgiskill.feedback.report import Illustration, render_report
from surgiskill.feedback.summary import Curve, Feedback
from surgiskill.files import replacing
from surgiskill.skill.report import NOT_THE_TASK, Score
from surgiskill.study import audit
from surgiskill.study.clips import Clip, get_clip, list_clips
from surgiskill.study.people import TRAINEE, Person, get_people
from surgiskill.study.privacy.masks import read_masked_frames
from surgiskill.study.rating.items import Item, list_items
from surgiskill.study.recordings import get_recording
from surgiskill.study.signals import list_signals
from surgiskill.study.skill.gestures import find_gestures
from surgiskill.study.store import Study
from surgiskill.study.trainees.attempts import find_attempt, find_shift, list_attempts, to_clip_time
from surgiskill.study.trainees.cohort import choose_scale, number_attempts, tabulate_scores
from surgiskill.study.trainees.estimates import estimate_attempts
from surgiskill.study.trainees.examples import find_example
from surgiskill.study.trainees.practice import find_tips
from surgiskill.study.trainees.releases import Release, get_released_scores, get_releases
from surgiskill.video.encode import fit_size
from surgiskill.words import fold

_AHEAD = 2  # attempts of the cohort's curve after the trainee's last
_STILL_PX = 360


def find_trainee(study: Study, trainee: Person | str) -> Person:
    """By a person's name, or by a surgeon's. One who is not invited is treated as if they were."""
    if isinstance(trainee, Person):
        return trainee
    people = get_people(study)
    for person in [*(each for each in people if each.role == TRAINEE), *people]:
        if fold(trainee) in (fold(person.name), fold(person.surgeon or person.name)):
            return person
    if fold(trainee) not in set(list_clips(study)["surgeon"].dropna().map(fold)):
        raise InputError(f"The study has no trainee or surgeon named {trainee!r}.")
    return Person(0, trainee, TRAINEE, None)


def get_feedback(study: Study, trainee: Person | str, clip: int | str | None = None) -> Feedback:
    """What the trainee sees of one of their clips, by default the newest."""
    person = find_trainee(study, trainee)
    attempts = list_attempts(study, person)
    found = get_clip(study, find_attempt(attempts, clip))
    audit.record(study, audit.VIEW, "feedback", clip=found.id)
    attempts, about = attempts[attempts["task"] == found.task], attempts.loc[found.id]
    ids, totals = attempts.index.tolist(), list_items(study, found.task)[:1]
    estimates, releases = estimate_attempts(study, ids), get_releases(study, ids)
    estimate, release = estimates[found.id], releases.get(found.id, Release({}, []))
    tips, basis = find_tips(study, found, estimate, release.comments)
    steps, is_predicted = (
        _align(study, found) if estimate.cause not in NOT_THE_TASK else ([], False)
    )
    is_total = estimate.withheld or all(estimate.target == each.name for each in totals)
    return Feedback(
        clip_id=found.id,
        title=about["title"],
        task=found.task.replace("_", " "),
        attempt=int(about["attempt"]),
        date=None if pd.isna(about["date"]) else about["date"],
        duration_s=about["duration_s"],
        rated=list(release.scores.values()),
        comments=release.comments,
        estimate=estimate,
        estimated=None if is_total else estimate.target.replace("_", " "),
        tips=tips,
        basis=basis,
        steps=steps,
        is_predicted=is_predicted,
        curve=_make_curve(study, person, attempts, estimates, totals),
        simulated=study.simulated,
    )


def _align(study: Study, clip: Clip) -> tuple[list[Step], bool]:
    if (example := find_example(study, task=clip.task)) is None:
        return [], False
    own, theirs = (
        to_clip_time(study, each, find_gestures(study, each.id)) for each in (clip, example.clip)
    )
    if not set(own["gesture"]) & set(theirs["gesture"]):
        return [], False
    return align_gestures(own, theirs), bool(pd.concat([own, theirs])["is_predicted"].any())


def _make_curve(
    study: Study,
    person: Person,
    attempts: pd.DataFrame,
    estimates: dict[int, Score],
    totals: list[Item],
) -> Curve | None:
    """Of the task's total. Others count by their released scores alone."""
    task = attempts["task"].iloc[0]
    item, scale = choose_scale(totals[0] if totals else None, estimates)
    if scale is None:
        return None
    clips = number_attempts(study, task)
    releases = get_releases(study, attempts.index.tolist())
    rated = {i: each.scores[item] for i, each in releases.items() if item in each.scores}
    own = tabulate_scores(attempts.index, rated, estimates, item).set_axis(attempts["attempt"])
    if own.isna().all(axis=None):
        return None
    is_other = clips["surgeon"].map(fold) != fold(person.surgeon or person.name)
    others = clips[
        is_other & ~clips.index.isin(attempts.index) & (clips["attempt"] <= len(own) + _AHEAD)
    ]
    scores = get_released_scores(study, item)
    return Curve(
        own, summarise_cohort(others.assign(score=scores.reindex(others.index)), scale), scale
    )


def make_report(study: Study, feedback: Feedback) -> str:
    """The feedback as one HTML file, with a picture of each tip's moment."""
    clip = get_clip(study, feedback.clip_id)
    return render_report(feedback, [_illustrate(study, clip, tip.moment) for tip in feedback.tips])


def write_report(study: Study, feedback: Feedback, path: Path | str) -> None:
    with replacing(Path(path)) as partial:
        partial.write_text(make_report(study, feedback), encoding="utf-8")
    audit.record(study, audit.EXPORT, "feedback report", clip=feedback.clip_id)


def _illustrate(study: Study, clip: Clip, moment: Span) -> Illustration:
    try:
        return Illustration(jpeg=_take_still(study, clip, sum(moment) / 2))
    except InputError:  # it has no video, or no longer
        kept = list_signals(study, only=clip.id).get(clip.id)
    if kept is None:
        return Illustration()
    shift_s = find_shift(study, clip)
    first, last = (
        max(0, round((time_s - shift_s) * kept.hz) - kept.frames.start) for time_s in moment
    )
    paths = [path[first : last + 1, :2] for path in kept.load(study).tools().values()]
    return Illustration(paths=paths)


def _take_still(study: Study, clip: Clip, time_s: float) -> str:
    import cv2  # slow to import

    recording = get_recording(study, clip.recording_id)
    recording.check_file()
    video, timeline = recording.video, recording.timeline
    frame = min(clip.frames[-1], timeline.frame_at(timeline.time_at(clip.frames.start) + time_s))
    ((_, whole),) = read_masked_frames(study, clip.recording_id, [frame])
    size = fit_size(video.width, video.height, _STILL_PX)
    rgb = cv2.resize(whole, size, interpolation=cv2.INTER_AREA)
    return base64.b64encode(
        cv2.imencode(".jpg", np.flip(rgb, 2), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    ).decode()
