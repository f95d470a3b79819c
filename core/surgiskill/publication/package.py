"""Write an export's folder, and check that its results follow from its inputs."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.archives import unpack
from surgiskill.formats.tables import tidy_cells, to_csv
from surgiskill.progress import Progress, no_progress
from surgiskill.publication.dictionary import make_dictionary
from surgiskill.publication.inputs import Tables, tidy
from surgiskill.publication.methods import get_constants, get_versions, write_methods
from surgiskill.publication.results import RESULTS, compute_results
from surgiskill.skill.data import Rated
from surgiskill.words import count

SETTINGS = "settings.json"
TOLERANCE = 1e-4  # other processors and libraries round in other ways
_INPUTS = ("clips", "ratings", "truth", "features", "quality")
_NUMBERS = dict.fromkeys(("hz", "value", "score"), float) | {"repeat": int}


@dataclass(frozen=True)
class Reproduction:
    """The results as worked out again, how they differ from the export's, and other changes."""

    results: Tables
    differences: list[str]
    changes: list[str]

    def __repr__(self) -> str:
        lines = [f"Since the export: {'; '.join(self.changes)}."] * bool(self.changes)
        sizes = ", ".join(f"{len(table):,} of {name}" for name, table in self.results.items())
        same = f"Every row is the same, within {TOLERANCE:g}: {sizes}."
        differing = f"The results are not the same: {count(len(self.differences), 'difference')}."
        return "\n".join([*lines, differing if self.differences else same])


def write_package(
    folder: Path,
    analyses: Sequence[Rated],
    ratings: pd.DataFrame,
    schemes: Sequence[str],
    *,
    hide: Callable[[pd.DataFrame], pd.DataFrame] | None,
    simulated: bool,
    progress: Progress = no_progress,
) -> Tables:
    """Into an empty folder. The results, which it returns, come from the tables as written.

    `hide` gives a table with pseudonyms, and its rows in the same order.
    """
    from surgiskill.publication.figures import draw_figures  # matplotlib is slow to import

    def write(tables: Tables) -> Tables:
        tables = {k: t.assign(simulated=True) if simulated else t for k, t in tables.items()}
        for name, table in tables.items():
            _path_of(folder, name).write_text(to_csv(table, digits=None), encoding="utf-8")
        return tables

    inputs, described = tidy(analyses, ratings)
    inputs = {name: hide(table) if hide else table for name, table in inputs.items()}
    settings = {"analyses": described, "schemes": list(schemes), "simulated": simulated}
    settings |= {"constants": get_constants(), "versions": get_versions()}
    (folder / SETTINGS).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    (folder / "tables").mkdir()
    written, inputs = write(inputs), _read_inputs(folder)
    results = compute_results(inputs, settings, progress)
    dictionary = make_dictionary(written | write(results))
    (folder / "dictionary.csv").write_text(to_csv(dictionary), encoding="utf-8")
    (folder / "methods.md").write_text(write_methods(inputs, results, settings), encoding="utf-8")
    draw_figures(results, settings, folder / "figures")
    return results


def reproduce(path: Path | str, progress: Progress = no_progress) -> Reproduction:
    """Work out the results of an export, a folder or a zip, from its inputs. It needs no study."""
    if not (path := Path(path)).exists():
        raise InputError(f"{path.name}: there is no such file or folder.")
    if path.is_dir():
        return _reproduce(path, path.name, progress)
    with tempfile.TemporaryDirectory() as folder:
        unpack(path, Path(folder))
        return _reproduce(Path(folder), path.name, progress)


def _reproduce(folder: Path, name: str, progress: Progress) -> Reproduction:
    paths = [folder / SETTINGS, *(_path_of(folder, table) for table in (*_INPUTS, *RESULTS))]
    if missing := [path.relative_to(folder).as_posix() for path in paths if not path.is_file()]:
        raise InputError(f"{name}: has no {missing[0]}, so it is not an export for a paper.")
    try:
        settings = json.loads(paths[0].read_text(encoding="utf-8"))
        now, then = get_versions() | get_constants(), settings["versions"] | settings["constants"]
        results = compute_results(_read_inputs(folder), settings, progress)
        found = [_compare(table, results[table], _read(folder, table)) for table in RESULTS]
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"{name}: its tables or settings are not as exported ({cause})."
        ) from error
    changes = [
        f"{key} was {then[key]} and is {now.get(key)}" for key in then if then[key] != now.get(key)
    ]
    return Reproduction(results, list(filter(None, found)), changes)


def _path_of(folder: Path, table: str) -> Path:
    return folder / "tables" / f"{table}.csv"


def _read(folder: Path, name: str) -> pd.DataFrame:
    """As text, without the apostrophe that keeps a spreadsheet from running it."""
    table = pd.read_csv(_path_of(folder, name), dtype="str", keep_default_na=False, na_values="")
    return table.drop(columns="simulated", errors="ignore").apply(tidy_cells)


def _read_inputs(folder: Path) -> Tables:
    tables = {name: _read(folder, name) for name in _INPUTS}
    return {
        name: table.astype({key: kind for key, kind in _NUMBERS.items() if key in table})
        for name, table in tables.items()
    }


def _compare(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> str | None:
    if list(ours) != list(theirs) or len(ours) != len(theirs):
        return f"{name}.csv has other rows or columns."
    for column in ours:
        pair = ours[column], theirs[column]  # a column can hold both scores and levels
        a, b = (pd.to_numeric(each, errors="coerce").astype(float) for each in pair)
        texts = [each.astype("str").fillna("").to_numpy() for each in pair]
        is_same = np.isclose(a, b, rtol=0, atol=TOLERANCE) | (texts[0] == texts[1])
        if not is_same.all():
            row = is_same.argmin()
            then, now = theirs[column].iloc[row], ours[column].iloc[row]
            return (
                f"{name}.csv differs in {np.sum(~is_same):,} of its {column} values. On line "
                f"{row + 2} it has {then}, and that is now {now}."
            )
    return None
