"""Commands for kinematics: highlights, and the second paper's tables."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import surgiskill
from surgiskill.cli.output import SIMULATED, progress_bar, show_table, show_warning
from surgiskill.cli.study import Folder, Target, write_export


def highlights(
    folder: Folder,
    clip: Annotated[str, Option(help="A clip with kinematics or a video.")],
    out: Annotated[Path, Option(help="The CSV file for each window's impact.")],
    model: Annotated[
        Literal["best", "dct", "paper"], Option(help="The default, or the paper's formula.")
    ] = "best",
    target: Target = None,
    window: Annotated[int, Option(help="Its length in frames.")] = 100,
    source: Annotated[
        Literal["kinematics", "video"] | None, Option(help="[default: kinematics, if it has them]")
    ] = None,
) -> None:
    """Find the moments that raised or lowered a clip's score."""
    from surgiskill.skill.experts import describe_difference
    from surgiskill.study.skill.highlights import analyze_for_highlights

    study = surgiskill.Study(folder)
    with progress_bar("Analysing clips") as progress:
        for problem in analyze_for_highlights(study, clip, source, progress):
            show_warning(problem)
    found = surgiskill.compute_highlights(
        study, clip, model=model, target=target, window=window, source=source
    )
    write_export(study, found.impacts, out, "highlights", names=True)
    print(f"{found.score}\nImpacts are in points, by {found.model}.\n")
    for table in (found.moments().set_index("start_frame", drop=True), found.by_gesture()):
        if not table.empty:
            show_table(table.rename_axis(columns=table.index.name))
    for row in found.comparison.worst().itertuples():
        print(f"At {row.start_s + found.frames.offset_s:.1f} s, {describe_difference(row)}")
    print(found.comparison.describe())


def tables(
    folder: Folder,
    out: Annotated[Path, Option(help="The folder to write to.")],
    task: Annotated[str | None, Option(help="[default: all with rated kinematics]")] = None,
) -> None:
    """Rebuild Tables 2 to 4 of Zia and Essa (2018), and their heat maps of fusion weights."""
    from html import escape

    from surgiskill.skill.tables import as_markdown, lay_out
    from surgiskill.ui.signal_figures import fusion_weights

    study = surgiskill.Study(folder)
    with progress_bar("Comparing feature sets") as progress:
        found = surgiskill.compare_features(study, task, progress=progress)
    for part in fields(found):
        write_export(
            study, getattr(found, part.name), out / f"{part.name}.csv", part.name, names=False
        )
    laid_out, note = lay_out(found, published=True), SIMULATED * study.simulated
    (out / "tables.md").write_text(f"{as_markdown(laid_out)}\n{note}", encoding="utf-8")
    maps = [
        f"<h3>{escape(', '.join(key))}</h3>"
        + fusion_weights(rows).to_html(full_html=False, include_plotlyjs=i == 0)
        for i, (key, rows) in enumerate(found.weights.groupby(["task", "model", "scheme"]))
    ]
    page = f"<!doctype html><meta charset=utf-8><title>Fusion weights</title>{note}{''.join(maps)}"
    (out / "weights.html").write_text(page, encoding="utf-8")
    for title, table in laid_out.items():
        print(title)
        show_table(table)
    print(f"Any figures in brackets are the paper's. Wrote the tables and weights to {out}. {note}")
