"""The names that exports use in place of real ones.

Each is made from the name and the study's secret, so it is the same in every export, differs
between studies, and is stored nowhere.
"""

import base64
import datetime
import hmac
import re
from functools import cached_property

import pandas as pd

from surgiskill.formats.dates import read_day
from surgiskill.study.store import Study
from surgiskill.words import fold

PERSON, CLIP, OPERATION, ROUND = "person", "clip", "operation", "round"
VIDEO, STILL, FILE = "video", "still", "file"
_LETTERS = 10  # 50 bits: two of a million names share them once in two thousand studies
PSEUDONYM = re.compile(rf"([a-z]+)_[a-z2-7]{{{_LETTERS}}}")
_KINDS = {
    **dict.fromkeys(["rater", "surgeon", "trainee", "decided_by"], PERSON),
    "clip": CLIP,
    "operation": OPERATION,
    "recording": VIDEO,
}
_FREE_TEXT = ("text", "withheld", "made_by", "proposed_by", "labelled_by")
_PEOPLE = """
    select name from people where role != 'deleted' union select surgeon from people
    union select surgeon from clips union select rater from ratings
"""
_MAKERS = """
    select made_by from drawn_boxes union select made_by from ranges
    union select source from layers
"""
# What each pseudonym is made from, and the name that it stands for.
_KEY = {
    PERSON: f"select name, name from ({_PEOPLE})",
    CLIP: "select name, name from clips",
    OPERATION: "select name, name from (select distinct "
    "coalesce(operation, 'recording ' || recording_id) as name from clips)",
    ROUND: "select name, name from (select name from rounds union select round from ratings)",
    VIDEO: "select id, name from recordings",
    STILL: "select recording_id || ' ' || frame, name from pictures",
    FILE: f"select made_by, made_by from ({_MAKERS}) where made_by not in ({_PEOPLE} except "
    "select null)",
}
_WORD = re.compile(r"[^\W_]+")
_MIN_WORD = 3


class Pseudonyms:
    def __init__(self, study: Study) -> None:
        self._study, self._secret = study, bytes.fromhex(study.setting("secret"))

    def of(self, kind: str, name: object) -> str:
        """A video is given by its id, and a still by its recording's id and its frame."""
        if kind in (VIDEO, STILL):  # a study that was restored elsewhere gives ids out again
            name = f"{name} {self._created.get(str(name).partition(' ')[0])}"
        return f"{kind}_{base64.b32encode(self._digest(kind, name))[:_LETTERS].decode().lower()}"

    def of_each(self, kind: str, names: pd.Series) -> pd.Series:
        """Blanks stay blank."""
        hidden = {name: self.of(kind, name) for name in names.dropna().unique()}
        return names.map(lambda name: "" if name == "" else hidden[name], "ignore").astype("str")

    def of_stills(self, stills: pd.DataFrame) -> pd.Series:
        places = stills["recording_id"].astype("str") + " " + stills["frame"].astype("str")
        return self.of_each(STILL, places)

    def of_makers(self, makers: pd.Series) -> pd.Series:
        """A box or a range was made by a person, by propagation, or by whatever a file says."""
        people = {fold(name) for _, name in self.names(PERSON)}
        kinds = {name: PERSON if fold(name) in people else FILE for name in makers.unique()}
        hidden = {name: self.of(kind, name) for name, kind in kinds.items()}
        return makers.map(hidden | {"propagation": "propagation"}).astype("str")

    def hide(self, table: pd.DataFrame, *, rounds: bool = False) -> pd.DataFrame:
        """The table with pseudonyms, and with a `day` counted from a secret one for its `date`.

        A round keeps its name, unless that holds another name or `rounds` is set.
        """
        columns = {}
        for name in table:
            if name in _KINDS:
                columns[name] = self.of_each(_KINDS[name], table[name])
            elif name in ("first", "second"):  # two annotators
                columns[name] = self.of_makers(table[name])
            elif name == "round":
                named = [
                    each
                    for each in table[name].dropna().unique()
                    if rounds or self._scrub(each) != each
                ]
                columns[name] = table[name].mask(
                    table[name].isin(named), self.of_each(ROUND, table[name])
                )
            elif name in _FREE_TEXT:
                texts = table[name].dropna().unique()
                columns[name] = table[name].map({text: self._scrub(text) for text in texts})
            elif name == "date":
                columns[name] = table[name].map(self._count_days, "ignore").astype("Int64")
        return table.assign(**columns).rename(columns={"date": "day"})

    def names(self, kind: str) -> list[tuple[object, str]]:
        with self._study.read() as db:
            return [row for row in db.execute(_KEY[kind]).fetchall() if row[1]]

    def key(self, kind: str) -> dict[str, str]:
        """The real name behind each pseudonym of a kind."""
        return {self.of(kind, made_from): name for made_from, name in self.names(kind)}

    def restore(self, names: pd.Series) -> pd.Series:
        """Real names for the study's own pseudonyms. Anything else stays."""
        found = (PSEUDONYM.fullmatch(str(name)) for name in names.dropna().unique())
        for kind in {match[1] for match in found if match} & set(_KEY):
            names = names.map(self.key(kind)).fillna(names).astype(names.dtype)
        return names

    @cached_property
    def first_day(self) -> datetime.date:
        days = int.from_bytes(self._digest("day", "")) % 36_500
        return datetime.date(1900, 1, 1) + datetime.timedelta(days)

    def _count_days(self, text: str) -> int | None:
        day = read_day(text)
        return (datetime.date.fromisoformat(day[:10]) - self.first_day).days if day else None

    def _digest(self, kind: str, name: object) -> bytes:
        return hmac.digest(self._secret, f"{kind} {fold(str(name))}".encode(), "sha256")

    @cached_property
    def _created(self) -> dict[str, str]:
        with self._study.read() as db:
            return dict(db.execute("select cast(id as text), created from recordings"))

    @cached_property
    def _phrases(self) -> dict[tuple[str, ...], tuple[str, object]]:
        """What each name's pseudonym is made from, by its words.

        One like `2` or `A` is no name.
        """
        phrases = {}
        for kind in (OPERATION, VIDEO, CLIP, PERSON):
            for made_from, name in self.names(kind):
                stem = name.rpartition(".")[0] if kind == VIDEO and "." in name else name
                if len(stem) >= _MIN_WORD or (kind == PERSON and len(stem) > 1):
                    phrases[tuple(_WORD.findall(fold(stem)))] = kind, made_from
        return phrases

    @cached_property
    def _name_parts(self) -> set[str]:
        words = (word for _, name in self.names(PERSON) for word in _WORD.findall(name))
        return {word for word in words if len(word) >= _MIN_WORD and not word.islower()}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._phrases), default=1)

    def _scrub(self, text: str) -> str:
        """Without the names that the study knows, whole or as Ann of Ann Lee."""
        words = list(_WORD.finditer(text))
        folded, parts, done, i = [fold(word[0]) for word in words], [], 0, 0
        while i < len(words):
            ends = range(min(i + self._longest, len(words)), i, -1)
            end = next((end for end in ends if tuple(folded[i:end]) in self._phrases), None)
            if end or words[i][0] in self._name_parts:
                hidden = self.of(*self._phrases[tuple(folded[i:end])]) if end else "[name]"
                parts += [text[done : words[i].start()], hidden]
                done = words[(end or i + 1) - 1].end()
            i = end or i + 1
        return "".join([*parts, text[done:]])


def restore_names(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Rows read from one of the study's own exports, under the names that it has for them."""
    pseudonyms, named = Pseudonyms(study), {"clip", "rater", "round", "made_by"} & set(table)
    return table.assign(**{name: pseudonyms.restore(table[name]) for name in named})


def get_key(study: Study) -> pd.DataFrame:
    """`pseudonym, name` for all that the study holds, and the date of `day 0`."""
    pseudonyms = Pseudonyms(study)
    rows = [pair for kind in _KEY for pair in pseudonyms.key(kind).items()]
    rows.append(("day 0", pseudonyms.first_day.isoformat()))
    return pd.DataFrame(rows, columns=["pseudonym", "name"])
