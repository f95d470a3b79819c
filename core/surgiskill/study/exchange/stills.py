"""Find or add the stills that come with annotations, or by themselves."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.files import replacing
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.names import safe_names
from surgiskill.formats.images import read_image
from surgiskill.progress import Progress
from surgiskill.study.exchange.sources import Sources, name_stills
from surgiskill.study.pictures import Still, inspect_stills
from surgiskill.study.privacy.pseudonyms import PSEUDONYM
from surgiskill.study.recordings import UPLOADS
from surgiskill.study.store import Study
from surgiskill.words import fold

PICTURES = "pictures"
_THUMBNAIL = (64, 64)
_SAME_SHADES = 6  # of 255. Saving again changes no part of a thumbnail by more


class Stills:
    """The stills of one import. `wanted` are those that come as pictures."""

    def __init__(self, study: Study, sources: Sources, dataset: Dataset) -> None:
        self.study, self.dataset, self.wanted = study, dataset, list[Still]()
        self._known: dict[str, list[Still]] = {}
        for row in name_stills(study, sources).itertuples():
            still = Still(study.folder / row.path, row.sha256, row.width, row.height, row.name)
            for name in {fold(row.name), fold(row.source), row.pseudonym}:
                self._known.setdefault(name, []).append(still)
        self._is_passing = dataset.is_unpacked or dataset.root.resolve().is_relative_to(
            study.folder / UPLOADS
        )
        title = Path(dataset.title).stem if dataset.is_unpacked else UPLOADS
        own = study.folder / PICTURES / safe_names([title])[0]
        self.folder = own if self._is_passing else dataset.root.resolve()

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._known

    def add(
        self, names: Sequence[str], paths: Sequence, places: Sequence[str], progress: Progress
    ) -> None:
        """Each name is a picture that came along, or else one of the study's stills."""
        given = [path for path in paths if pd.notna(path)]
        inspected = iter(inspect_stills(given, self.dataset.root, progress))
        for name, path, place in zip(names, paths, places, strict=True):
            known = self._known.get(fold(name), [])
            new = replace(next(inspected), name=name) if pd.notna(path) else None
            if known and PSEUDONYM.fullmatch(name) and known[0].name != name:
                self.wanted.append(known[0])  # the export's picture may have been masked
            elif new:
                self.wanted.append(_choose(new, known))
            elif len(known) == 1:
                self.wanted.append(known[0])
            else:
                cause = f"the study has {len(known)} stills named {name!r}; send the picture along"
                raise InputError(f"{place}: {cause}.")

    @contextmanager
    def keeping(self) -> Iterator[list[Still]]:
        """The wanted stills. Those of a zip or an upload are copied, unless the block fails."""
        made, kept = list[Path](), []
        try:
            for still in self.wanted:
                if self._is_passing and still.path.is_relative_to(self.dataset.root):
                    copy = self.folder / f"{still.sha256[:24]}{still.path.suffix.lower()}"
                    if not copy.exists():
                        with replacing(copy) as partial:
                            shutil.copyfile(still.path, partial)
                        made.append(copy)
                    still = replace(still, path=copy)
                kept.append(still)
            yield kept
        except BaseException:
            for copy in made:
                copy.unlink()
            raise


def _choose(new: Still, known: list[Still]) -> Still:
    """The study's own still of that name, if it shows the same. Other tools save pictures anew."""
    for old in known:
        if old.sha256 == new.sha256:
            return old if old.path.is_file() else replace(new, name=old.name)
    for old in known:
        with suppress(InputError, OSError):
            if np.abs(_thumbnail(old) - _thumbnail(new)).max() <= _SAME_SHADES:
                return old
    return new


def _thumbnail(still: Still) -> np.ndarray:
    grey = cv2.cvtColor(read_image(still.path), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(int)
