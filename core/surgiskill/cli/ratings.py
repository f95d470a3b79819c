"""The command that measures agreement."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import SIMULATED, show_table
from surgiskill.errors import InputError
from surgiskill.words import fold, plain_name

if TYPE_CHECKING:
    from surgiskill.rating.agreement import Agreement


def agreement(
    path: Annotated[Path | None, Argument(help="Ratings, as CSV or Excel.")] = None,
    folder: Annotated[Path | None, Option("--study", help="A study, in place of a file.")] = None,
    item: Annotated[str | None, Option(help="[default: the total]")] = None,
    round_: Annotated[str | None, Option("--round", help="[default: all]")] = None,
    scale: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Refuse scores outside this.")
    ] = None,
    reliability: Annotated[float, Option(help="Say how many raters this takes.")] = 0.8,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure how well raters agree: ICC, Krippendorff's α and weighted κ."""
    from surgiskill.rating import report

    if path and not folder:
        ratings = surgiskill.read_ratings(path, scale=scale)
        simulated = "simulated" in ratings and bool(ratings["simulated"].any())
    elif folder and not path:
        study = surgiskill.Study(folder)
        ratings, simulated = surgiskill.get_ratings(study), study.simulated
    else:
        raise InputError("Give a file of ratings, or --study.")
    if round_ is not None:
        ratings = ratings[ratings["round"].map(fold) == fold(round_)]
    source = (path or folder or Path()).name
    if not (items := report.measure_items(ratings)):
        raise InputError(f"{source}: has no ratings{f' in the round {round_!r}' * bool(round_)}.")
    if (item := plain_name(item) if item else next(iter(items))) not in items:
        raise InputError(f"{source}: has no ratings of {item!r}; choose from {', '.join(items)}.")
    if as_json:
        marks = {"simulated": True} if simulated else {}
        print(json.dumps(report.as_json(items, item) | marks, indent=2))
        return
    if isinstance(found := items[item], str):
        print(found)
    else:
        _show(found, reliability)
    if len(items) > 1:
        show_table(report.describe_items(items))
    if simulated:
        print(SIMULATED)


def _show(found: Agreement, reliability: float) -> None:
    from surgiskill.rating import report

    def say(*sentences: str) -> None:
        print(textwrap.fill(" ".join(sentences), 100), end="\n\n")

    needed = report.describe_needed(found, reliability)
    say(f"{found.item}:", report.describe_counts(found))
    say(report.headline(found), needed)
    show_table(report.describe_statistics(found))
    say(report.SCALE, report.BANDS)
    show_table(report.describe_raters(found))
    say(report.RATERS, *[report.APART] * (not found.is_connected))
