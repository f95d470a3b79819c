"""Small pieces of wording."""

import re
import unicodedata
from collections.abc import Sequence

_PLURALS = {"analysis": "analyses", "batch": "batches", "box": "boxes", "copy": "copies"}


def count(number: int, noun: str) -> str:
    last = noun.rpartition(" ")[2]
    plural = noun.removesuffix(last) + _PLURALS.get(last, f"{last}s")
    return f"{number:,} {noun if number == 1 else plural}"


def some(names: Sequence[str], most: int = 10) -> str:
    """The first of them, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def fold(name: str) -> str:
    """What all spellings of a name share, whatever their letter case, spaces or keyboard."""
    if name.isascii():  # the same, and several times as fast
        return " ".join(name.lower().replace("\0", "").split())
    letters = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(re.sub("[\0\u200b\ufeff]", "", letters).split())


def plain_name(text: str) -> str:
    """`Start (s)` and ` START_S` are both `start_s`."""
    return re.sub(r"[\W_]+", "_", fold(text)).strip("_")
