"""The model's estimates as a trainee gets them."""

from dataclasses import replace
from functools import partial

from surgiskill.skill.report import NOT_THE_TASK, Score
from surgiskill.study.access import upload_ids
from surgiskill.study.remembering import last_change, remember
from surgiskill.study.signals import list_signals
from surgiskill.study.skill.gestures import is_other_task
from surgiskill.study.skill.scores import score_attempts
from surgiskill.study.store import Study

_OTHER_TASK = "its motion is unlike this task's, as if it were of another"


def estimate_attempts(
    study: Study, clips: list[int], target: str | None = None
) -> dict[int, Score]:
    """As `score_attempts`, with each upload checked."""
    key, score_all = (
        ("estimates", tuple(clips), target),
        partial(score_attempts, study, clips, target=target),
    )
    scores, uploads = remember(study, key, score_all, stamp=last_change(study)), upload_ids(study)
    return {
        i: check_upload(study, i, score) if i in uploads else score for i, score in scores.items()
    }


def check_upload(study: Study, clip_id: int, score: Score) -> Score:
    """Withhold an upload's score if the gesture model finds it to be of another task.

    Nobody has checked an upload's task, and a skill model that knows only one task may not notice.
    """
    if score.cause in NOT_THE_TASK or clip_id not in upload_ids(study):
        return score
    kept = list_signals(study, only=clip_id).get(clip_id)
    if kept is None or not is_other_task(study, score.task, kept):
        return score
    return replace(score, score=None, low=None, high=None, withheld=_OTHER_TASK, cause="other_task")
