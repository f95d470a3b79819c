"""The names by which files know a study's recordings, clips and stills."""

from collections import Counter
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.study.pictures import list_folders, list_stills
from surgiskill.study.privacy.pseudonyms import CLIP, PSEUDONYM, VIDEO, Pseudonyms
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.video.timeline import Timeline, steady_timeline
from surgiskill.words import fold

ADVICE = "Import it first, or give the study's video for it with --video NAME."
_CLIPS = "select name, folded_name, recording_id, start_frame, end_frame from clips"


class Span(NamedTuple):
    """A recording, or a clip that is part of one. A file's frames count from its start."""

    recording_id: int
    name: str
    frames: range


class Sources:
    """`recordings` are those with a video, a signal or boxes. `source` is the name in files.

    That is its file's stem or, where two share one, the name of the clip that spans it. Recordings
    and clips are found by their pseudonyms too.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.pseudonyms = study, Pseudonyms(study)
        self.recordings = recordings = study.table(
            """
            select id, name, videos.width, videos.height, hz, duration_s,
                coalesce(offset_s, 0) as offset_s, signals.frames as signal_frames,
                coalesce(videos.frames, signals.frames, box_tables.frames) as length,
                videos.frames is not null as has_video, (
                    select name from clips where recording_id = recordings.id and start_frame = 0
                        and end_frame = coalesce(videos.frames, signals.frames, box_tables.frames)
                    order by id
                ) as clip
            from recordings left join videos on videos.recording_id = id
                left join signals on signals.recording_id = id
                left join box_tables on box_tables.recording_id = id
            where length is not null order by id
            """
        ).set_index("id")
        rows = recordings.reset_index().to_dict("records")
        stems = [PurePath(row["name"]).stem for row in rows]
        uses, clips = Counter(map(fold, stems)), study.rows(_CLIPS)
        self._spans = {
            c["folded_name"]: Span(
                c["recording_id"], c["name"], range(c["start_frame"], c["end_frame"])
            )
            for c in clips
        }
        self._named = [(CLIP, name, span) for name, span in self._spans.items()]
        sources = []
        for row, stem in zip(rows, stems, strict=True):
            if uses[fold(stem)] == 1:
                names = [stem, row["name"]]
            elif pd.notna(row["clip"]) and uses[fold(row["clip"])] != 1:
                names = [row["clip"]]
            else:
                names = [f"{stem}_{row['id']}"]
            span = Span(row["id"], names[0], range(row["length"]))
            self._spans |= dict.fromkeys(map(fold, names), span)
            self._named.append((VIDEO, row["id"], span))
            sources.append(names[0])
        recordings["source"] = pd.Series(sources, recordings.index, dtype="str")
        self.videos = recordings[recordings["has_video"] == 1]

    @cached_property
    def _hidden(self) -> dict[str, Span]:
        return {self.pseudonyms.of(kind, made_from): span for kind, made_from, span in self._named}

    def find(self, name: str, *, needs_video: bool = False) -> Span | None:
        span = self._spans.get(name := fold(name))
        if span is None and PSEUDONYM.fullmatch(name):
            span = self._hidden.get(name)
        return None if span and needs_video and span.recording_id not in self.videos.index else span

    def get(self, name: str, *, needs_video: bool = False) -> Span:
        if (span := self.find(name, needs_video=needs_video)) is None:
            raise InputError(f"The study has no video or clip named {name!r}.")
        return span

    def match(
        self, names: pd.Series, title: str, video: str | None, *, needs_video: bool
    ) -> dict[str, Span | None]:
        """What each of a file's sources is, if anything.

        A blank one is `video`, or the one that the file is named after, or the only one.
        `video` also takes the place of a file's one source.
        """
        found = {name: self.find(name, needs_video=needs_video) for name in names.unique()}
        if video:
            chosen = [""] if "" in found else list(found)
            if len(set(map(fold, chosen))) != 1:
                raise InputError(f"{title}: is not of one video, so --video does not apply.")
            return found | dict.fromkeys(chosen, self.get(video, needs_video=needs_video))
        if "" in found:
            choices = self.videos if needs_video or len(self.videos) else self.recordings
            only = self.find(choices["source"].iloc[0]) if len(choices) == 1 else None
            found[""] = self.find(PurePath(title).stem, needs_video=needs_video) or only
        return found

    def timeline(self, recording_id: int, *, of_signal: bool = False) -> Timeline:
        """The video's or the signal's, whichever there is."""
        row = self.recordings.loc[recording_id]
        if pd.isna(row["hz"]) or (row["has_video"] and not of_signal):
            return get_recording(self.study, recording_id).timeline
        return steady_timeline(row["signal_frames"], row["hz"])

    def recording_id(self, name: int | str) -> int:
        """Of a recording, a folder of stills, or a clip's recording."""
        if not isinstance(name, str):
            return int(name)
        folders = list_folders(self.study)
        named = folders.index[folders["name"].map(fold) == fold(name)]
        return int(named[0]) if len(named) and not self.find(name) else self.get(name).recording_id


def refuse_unmatched(place: str, source: str) -> InputError:
    if not source:
        return InputError(f"{place}: names no video. Say which it is with --video NAME.")
    return InputError(f"{place}: the study has no video, clip or still named {source!r}. {ADVICE}")


def name_stills(study: Study, sources: Sources) -> pd.DataFrame:
    """The study's stills, with a `source` that nothing else has: mostly just their `name`.

    Each also has its `pseudonym`.
    """
    stills = list_stills(study).astype({"name": "str", "sha256": "str"})
    folded = stills["name"].map(fold)
    is_shared = folded.duplicated(keep=False) | folded.isin(sources.videos["source"].map(fold))
    unique = stills["name"] + "_" + stills["sha256"].str[:8]
    return stills.assign(
        source=stills["name"].mask(is_shared, unique),
        pseudonym=sources.pseudonyms.of_stills(stills),
    )
