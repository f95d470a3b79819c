"""One recording's folder of results. It counts only with `done.json`, which is written last."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surgiskill.errors import InputError, describe
from surgiskill.features.motion import features_as_dict
from surgiskill.files import remove, replacing

if TYPE_CHECKING:
    from surgiskill.pipeline import Analysis
    from surgiskill.skill.report import Score

DONE, SCORE, OVERLAY, NEW_OVERLAY = "done.json", "score.json", "overlay.mp4", ".overlay.part"
_FILES = ["tracks.csv", "camera.csv", "features.json", "quality.json", SCORE, OVERLAY]
_OF_SCORE = ["score", "low", "high", "withheld", "simulated"]
COLUMNS = [
    *("files", "duration_s", "tracks", "found_share", "too_poor"),
    *_OF_SCORE,
    *("made_by", "rate_hz"),
]


class Scorer(NamedTuple):
    """`name` changes whenever the scores might."""

    name: str
    score: Callable[[Analysis], Score]


def check_out(out: Path) -> None:
    """Raise if a file is in the way of this folder."""
    if not (nearest := next(p for p in (out, *out.absolute().parents) if p.exists())).is_dir():
        raise InputError(f"{nearest.name}: is a file; name a folder to write to.")


def clear_result(place: Path) -> None:
    """Nothing that is there would match new tracks."""
    for name in (DONE, *_FILES):
        (place / name).unlink(missing_ok=True)


def clear_partial(place: Path) -> None:
    """What a run that was killed has left."""
    check_out(place)
    for path in place.glob(".*.part"):
        remove(path)


def save_score(place: Path, score: Score) -> None:
    _write(place / SCORE, asdict(score))


def save_result(place: Path, analysis: Analysis, request: dict, scorer: Scorer | None) -> dict:
    """Write the files, and give what `done.json` holds."""
    try:
        score = scorer.score(analysis) if scorer else None
    except OSError as error:  # the video has gone, which is no reason to stop the rest
        raise InputError(describe(error)) from error
    clear_result(place)
    analysis.save(place)
    if score:
        save_score(place, score)
    with suppress(FileNotFoundError):
        (place / NEW_OVERLAY).replace(place / OVERLAY)
    summary = {
        "files": len(request["files"]),
        "duration_s": analysis.duration_s,
        "tracks": int(analysis.tracks["track_id"].nunique()),
        "found_share": analysis.quality.found_share,
        "too_poor": analysis.quality.why_too_poor(),
        **{name: getattr(score, name, None) for name in _OF_SCORE},
        "made_by": analysis.made_by,
        "rate_hz": analysis.rate_hz,
    }
    result = {
        "request": request | {"made_by": analysis.made_by},
        "scored_by": scorer and scorer.name,
        "written": _measure(place),
        "summary": summary,
        "features": features_as_dict(analysis.features),
    }
    _write(place / DONE, result)
    return result


def find_result(place: Path, request: dict, scorer: Scorer | None, overlay: bool) -> dict | None:
    """What `done.json` holds, if it answers this request and its files are whole."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        result, present = json.loads((place / DONE).read_text()), _measure(place)
        written = {name: size for name, size in result["written"].items() if name != OVERLAY}
        if overlay:
            written[OVERLAY] = result["written"][OVERLAY]
        is_scored = scorer is None or result["scored_by"] == scorer.name
        if result["request"] == request and is_scored and written.items() <= present.items():
            return result
    return None


def _measure(place: Path) -> dict[str, int]:
    return {name: (place / name).stat().st_size for name in _FILES if (place / name).is_file()}


def _write(path: Path, content: dict) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")
