"""A study's rubrics. A stored one is never edited: a change is a new version."""

from dataclasses import replace

from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.rating.rubrics import Rubric, builtin_rubrics, next_version
from surgiskill.study.store import Study
from surgiskill.words import plain_name


def all_rubrics(study: Study) -> list[Rubric]:
    """Every version of every rubric, the built-in ones too. Later versions come later."""
    rows = study.rows("select definition from rubrics order by id")
    stored = [Rubric.from_json(row["definition"]) for row in rows]
    return list(
        {(each.name, each.version): each for each in [*builtin_rubrics(), *stored]}.values()
    )


def list_rubrics(study: Study) -> list[Rubric]:
    """The newest version of each."""
    return list({each.name: each for each in all_rubrics(study)}.values())


def get_rubric(study: Study, name: str) -> Rubric:
    """The newest version of the rubric with this name, or whose total has this name."""
    rubrics = list_rubrics(study)
    owners = [each.name for each in all_rubrics(study) if each.total == plain_name(name)]
    if rubric := _named(rubrics, name) or _named(rubrics, "".join(owners[:1])):
        return rubric
    raise InputError(
        f"There is no rubric {name!r}; choose from {', '.join(r.name for r in rubrics)}."
    )


def save_rubric(study: Study, rubric: Rubric) -> Rubric:
    """Store a new rubric, or a new version of the one with its name. Rounds keep their own."""
    with study.write() as db:
        before = _named(list_rubrics(study), rubric.name)
        saved = next_version(rubric, before)
        if before and replace(saved, version=before.version) == before:
            return before
        for other in all_rubrics(study):
            if other.name != saved.name and set(other.scales) & set(saved.scales):
                raise InputError(f"That name is too like the rubric {other.name}; choose another.")
        store_rubric(db, saved)
    return saved


def store_rubric(db: Database, rubric: Rubric) -> int:
    """The id of this version, which is stored now if it is built in and was never used."""
    key = [rubric.name, rubric.version]
    db.execute(
        "insert or ignore into rubrics (name, version, definition) values (?, ?, ?)",
        [*key, rubric.to_json()],
    )
    return db.execute("select id from rubrics where name = ? and version = ?", key).fetchone()[0]


def _named(rubrics: list[Rubric], name: str) -> Rubric | None:
    return next((each for each in rubrics if plain_name(each.name) == plain_name(name)), None)
