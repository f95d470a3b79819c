"""The demo: a simulated study that goes through the same import, detector and fit as a real one."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.tables import write_csv
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.rating.answers import Answer
from surgiskill.simulate.clips import FPS, render_clip, simulate_path
from surgiskill.simulate.signals import sense_path, simulate_gestures
from surgiskill.skill.data import SOURCES
from surgiskill.study.clips import get_clip
from surgiskill.study.copies import make_playback
from surgiskill.study.importing import import_path
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.people import TRAINEE, add_person, get_owner, get_person
from surgiskill.study.privacy.mask_review import clear_mask, list_masks
from surgiskill.study.rating.assignments import save_answer
from surgiskill.study.rating.rounds import create_round
from surgiskill.study.store import Study
from surgiskill.study.trainees.examples import release_example
from surgiskill.study.trainees.releases import release_ratings

# Each simulated surgeon's. Pages open on A, and the weakest clip of all may get no score.
SKILLS = {"D": 1.8, "B": 2.0, "C": 2.7, "A": 3.1, "E": 3.5, "F": 3.9, "G": 4.3, "H": 4.7}
CLIPS_EACH = 4
GAIN = 0.2  # in skill, from one clip to a surgeon's next
BIASES = [-0.4, 0, 0.1, 0.3]  # one for each simulated rater
_COMMENTS = {  # by the rater's number, and whether the clip is good
    ("1", False): (2.4, "Missed the target here. Slow down as you get close."),
    ("2", False): (4.6, "Several tries before closing. Line up once, then commit."),
    ("3", True): (1.2, "Direct approach."),
}


def open_demo(folder: Path | str, progress: Progress = no_progress) -> Study:
    """The simulated study in this folder, made first if the folder is absent or empty."""
    folder = Path(folder).resolve()
    if not folder.exists() or not any(folder.iterdir()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".surgiskill-", dir=folder.parent) as scratch:
            _build(Study(Path(scratch) / "demo", create=True), progress)
            (Path(scratch) / "demo").replace(folder)
    if not (study := Study(folder)).simulated:
        raise InputError(f"{folder.name}: a real study, not the demo. Open it with `serve`.")
    return study


def _build(study: Study, progress: Progress) -> None:
    from surgiskill.study.skill.fitting import fit_model  # slow to import, and needed only once

    study.set_setting("simulated", "1")
    rng, files = np.random.default_rng(0), study.folder / "simulated"
    manifest, rated = [], {}
    for number in range(len(SKILLS) * CLIPS_EACH):
        progress(0.6 * number / (len(SKILLS) * CLIPS_EACH))
        person, turn = divmod(number, CLIPS_EACH)
        letter = list(SKILLS)[person]
        usual = SKILLS[letter] + GAIN * (turn - (CLIPS_EACH - 1) / 2)
        name, skill = f"sim_{letter}{turn + 1}", np.clip(rng.normal(usual, 0.25), 1, 5)
        render_clip(files / f"{name}.mp4", path := simulate_path(skill, rng), rng)
        write_csv(sense_path(path, FPS, rng), files / f"{name}.csv")
        write_csv(simulate_gestures(len(path) / FPS), files / f"{name}_gestures.csv")
        manifest.append(
            {
                "file": f"{name}.mp4",
                "signals": f"{name}.csv",
                "gestures": f"{name}_gestures.csv",
                "offset_s": 0,
                "level": "trainee" if SKILLS[letter] < 3.3 else "consultant",
                "task": "clip_application",
                "surgeon": f"simulated {letter}",
                "operation": f"{letter}{turn // 2 + 1}",
            }
        )
        if turn < CLIPS_EACH - 1 or person % 2:  # a few stay unrated, for the model to score
            rated[name] = skill
    write_csv(pd.DataFrame(manifest).sort_values("file"), files / "manifest.csv")
    import_path(study, files / "manifest.csv")
    for recording_id in list_masks(study).index:  # their one caption says that they are simulated
        clear_mask(study, recording_id)
    _simulate_round(study, rated, rng)
    analyze_clips(study, progress=part_of(progress, 0.6, 0.95))
    for source in reversed(SOURCES):
        # The weakest clip can be too far from the others to be scored, and the pages say so.
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            fit_model(study, source=source)
    clips = list(rated)[:: len(rated) // 5]
    create_round(
        study, "Try it", [get_owner(study).name], clips=clips[1:], practice={clips[0]: None}
    )
    add_person(study, "simulated trainee", TRAINEE, "simulated B")
    release_ratings(study)
    release_example(study, example := max(rated, key=rated.__getitem__))
    with study.write() as db:
        db.execute("delete from jobs")  # the other clips are copied when someone opens them
    for name in [*clips, example, f"sim_B{CLIPS_EACH}"]:
        clip = get_clip(study, name)
        make_playback(study, clip.recording_id, clip.frames)


def _simulate_round(study: Study, skills: dict[str, float], rng: np.random.Generator) -> None:
    raters = {f"simulated rater {i}": bias for i, bias in enumerate(BIASES, 1)}
    for name in raters:
        add_person(study, name)
    create_round(study, "Simulated", list(raters), clips=list(skills), per_clip=3, seed=0)
    for row in study.rows(
        "select key, people.name as rater, clips.name as clip from assignments "
        "join people on people.id = person_id join clips on clips.id = clip_id "
        "order by assignments.id"
    ):
        score = round(np.clip(rng.normal(skills[row["clip"]] + raters[row["rater"]], 0.5), 1, 5))
        time_s, text = _COMMENTS.get((row["rater"][-1], skills[row["clip"]] >= 3), (0, ""))
        comments = [{"time_s": time_s, "text": f"{text} (simulated)"}] if text else []
        answer = Answer({"score": score}, [], comments, rng.uniform(8, 16), share_watched=1)
        save_answer(study, get_person(study, row["rater"]), row["key"], answer, row["key"])
