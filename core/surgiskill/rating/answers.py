"""What a rater sends about one clip."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from surgiskill.errors import InputError
from surgiskill.rating.rubrics import Rubric

IDENTIFIABLE = "identifiable_patient"
FLAGS = {
    "wrong_clip": "Wrong clip",
    IDENTIFIABLE: "Identifiable patient",
    "critical_error": "Critical error",
}
# Together these keep an answer under the 64 kB that a browser sends from a closing tab.
MAX_COMMENTS, MAX_COMMENT = 20, 500


@dataclass(frozen=True)
class Answer:
    """The whole form as it stands. An item's score is None for "cannot assess"."""

    scores: dict[str, int | None] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    comments: list[dict[str, Any]] = field(default_factory=list)  # each has time_s and text
    seconds_spent: float = 0
    share_watched: float = 0
    playback_speed: float = 1

    def __post_init__(self) -> None:
        """Keep only what can be sent back as JSON. A browser can cut an emoji in half."""
        comments = [
            {"time_s": each["time_s"], "text": str.encode(each["text"], errors="replace").decode()}
            for each in self.comments
        ]
        object.__setattr__(self, "comments", comments)
        object.__setattr__(self, "flags", list(self.flags))

    def check(self, rubric: Rubric) -> None:
        choices = [None, *range(rubric.low, rubric.high + 1)]
        for key, score in self.scores.items():
            if key not in rubric.keys or score not in choices or isinstance(score, bool):
                raise InputError(f"The rubric has no score {score!r} for {key!r}.")
        if not set(self.flags) <= set(FLAGS):
            raise InputError(f"The flags are {', '.join(FLAGS)}.")
        texts = [comment["text"] for comment in self.comments]
        if len(texts) > MAX_COMMENTS or any(len(str.strip(text)) > MAX_COMMENT for text in texts):
            raise InputError(f"A clip takes {MAX_COMMENTS} comments of {MAX_COMMENT} characters.")
        amounts = [self.seconds_spent, self.share_watched, self.playback_speed]
        amounts += [comment["time_s"] for comment in self.comments]
        if not all(math.isfinite(n) and n >= 0 for n in amounts) or self.share_watched > 1:
            raise InputError("Times and speeds cannot be negative, and a share is 1 at most.")

    def keeping(self, earlier: Answer) -> Answer:
        """With the earlier answer's flags and comments too."""
        comments = earlier.comments + [new for new in self.comments if new not in earlier.comments]
        flags = list(dict.fromkeys(earlier.flags + self.flags))
        return replace(self, flags=flags, comments=comments[:MAX_COMMENTS])

    def is_done(self, rubric: Rubric) -> bool:
        return len(self.scores) == len(rubric.items)

    def ratings(self, rubric: Rubric) -> dict[str, int]:
        """The scores of a finished form, with the total if every item has one."""
        given = {key: score for key, score in self.scores.items() if score is not None}
        if len(given) == len(rubric.items):
            return given | {rubric.total: sum(given.values())}
        return given if self.is_done(rubric) else {}
