"""Rubrics: the questions that raters answer, and the names under which answers are stored."""

import functools
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from surgiskill.errors import InputError
from surgiskill.resources import ROOT
from surgiskill.words import plain_name

MAX_ITEMS = 30
MAX_SCORE = 10
MAX_NAME, MAX_TEXT = 80, 1000
TOTAL = "total"  # of items that no rubric knows


@dataclass(frozen=True)
class RubricItem:
    """A question, with what its lowest, middle and highest score mean."""

    title: str
    low: str = ""
    middle: str = ""
    high: str = ""
    key: str = ""  # the item's name in ratings; given when the rubric is saved


@dataclass(frozen=True)
class Rubric:
    """Every item is scored in whole points from `low` to `high`. `total` names their sum."""

    name: str
    items: list[RubricItem]
    low: int = 1
    high: int = 5
    credit: str = ""
    total: str = ""
    version: int = 1

    @property
    def keys(self) -> list[str]:
        return [item.key for item in self.items]

    @property
    def scales(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest score of each item, and of the total."""
        total = self.low * len(self.items), self.high * len(self.items)
        return dict.fromkeys(self.keys, (self.low, self.high)) | {self.total: total}

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Rubric:
        fields = json.loads(text)
        return cls(**fields | {"items": [RubricItem(**item) for item in fields["items"]]})


@functools.cache
def builtin_rubrics() -> tuple[Rubric, ...]:
    paths = (ROOT / "data" / "rubrics").glob("*.json")
    rubrics = [Rubric.from_json(path.read_text(encoding="utf-8")) for path in paths]
    return tuple(sorted(rubrics, key=lambda rubric: (len(rubric.items) > 1 and rubric.name) or ""))


def parts_of(total: str, items: Iterable[str]) -> list[str]:
    """The items that are named after it, as `knots_grip` is after `knots`."""
    is_version = re.compile(rf"{re.escape(total)}_v\d+(_|$)").match
    return [item for item in items if item.startswith(f"{total}_") and not is_version(item)]


def order_items(items: Iterable[str], rubrics: Iterable[Rubric] = ()) -> list[str]:
    """Totals first, then the items as their rubrics list them, then the rest by name."""
    rubrics, items = [*builtin_rubrics(), *rubrics], sorted(items)
    known = [*(each.total for each in rubrics), TOTAL, *(i for i in items if parts_of(i, items))]
    known += [key for each in rubrics for key in each.keys]
    return sorted(items, key=lambda item: known.index(item) if item in known else len(known))


def next_version(rubric: Rubric, before: Rubric | None) -> Rubric:
    """The rubric, checked and with its keys, as the version after `before`.

    New wording keeps the keys, so its ratings are pooled with the earlier ones. Other items or
    another scale get new keys, so theirs never are.
    """
    _check(rubric)
    version = before.version + 1 if before else 1
    titles = [plain_name(item.title) for item in rubric.items]
    keys = {plain_name(item.title): item.key for item in before.items} if before else {}
    if before and (set(titles), rubric.low, rubric.high) == (set(keys), before.low, before.high):
        total = before.total
    else:
        total = plain_name(rubric.name) + (f"_v{version}" if before else "")
        keys = {title: f"{total}_{title}" if len(titles) > 1 else total for title in titles}
    items = [
        replace(item, key=keys[title]) for item, title in zip(rubric.items, titles, strict=True)
    ]
    name = before.name if before else rubric.name.strip()
    return replace(rubric, name=name, items=items, total=total, version=version)


def _check(rubric: Rubric) -> None:
    names = [rubric.name, *(item.title for item in rubric.items)]
    if not all(plain_name(name) and len(name) <= MAX_NAME for name in names):
        raise InputError(
            f"A rubric and each of its items need a name of 1 to {MAX_NAME} characters."
        )
    if not 0 < len(rubric.items) <= MAX_ITEMS:
        raise InputError(f"A rubric needs 1 to {MAX_ITEMS} items.")
    if len(set(map(plain_name, names[1:]))) < len(rubric.items):
        raise InputError("Two items of the rubric have the same name.")
    if rubric.low not in range(MAX_SCORE) or rubric.high not in range(
        rubric.low + 1, MAX_SCORE + 1
    ):
        raise InputError(f"A scale rises in whole points, between 0 and {MAX_SCORE}.")
    texts = [
        rubric.credit,
        *(t for item in rubric.items for t in (item.low, item.middle, item.high)),
    ]
    if max(map(len, texts)) > MAX_TEXT:
        raise InputError(f"A rubric's texts can be {MAX_TEXT} characters each at most.")


def match_titles(names: Iterable[str], rubrics: Iterable[Rubric]) -> dict[str, str]:
    """The keys for items that a file names by their titles, if it has all of a rubric's."""
    names, best = set(names), dict[str, str]()
    for rubric in rubrics:
        keys = {plain_name(item.title): item.key for item in rubric.items}
        if len(keys) > max(1, len(best) - 1) and set(keys) <= names:
            best = keys | {TOTAL: rubric.total}
    return best
