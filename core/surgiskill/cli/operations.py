"""Commands for whole operations and their proposed clip applications."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from surgiskill.cli.output import SIMULATED, exit_if_any, progress_bar, show_table
from surgiskill.cli.study import Folder, Names, write_export
from surgiskill.errors import InputError

operations = typer.Typer(
    help="Instrument use over a whole recording, and its clip applications.", no_args_is_help=True
)
Ids = Annotated[list[int], Argument(help="Proposals, by the ids that `show` lists.")]


@operations.command()
def show(
    recording: Annotated[str, Argument(help="The name of a video or a table of boxes.")],
    folder: Folder,
    out: Annotated[
        Path | None, Option(help="A folder for instrument_use.csv and proposals.csv.")
    ] = None,
    names: Names = False,
) -> None:
    """Track a whole recording if needed, and list its instruments and proposals."""
    import surgiskill

    study = surgiskill.Study(folder)
    with progress_bar("Analysing") as progress:
        surgiskill.analyze_operation(study, recording, progress)
    use = surgiskill.get_instrument_use(study, recording)
    proposals = surgiskill.list_proposals(study, recording)
    if out:
        write_export(study, use, out / "instrument_use.csv", "instrument use", names=names)
        write_export(
            study, proposals.reset_index(), out / "proposals.csv", "proposals", names=names
        )
    if use.empty:
        print("No instrument was found.")
    else:
        lengths = (use["end_s"] - use["start_s"]).groupby(use["label"], sort=False)
        show_table(lengths.agg(stretches="size", in_view_s="sum"))
    if proposals.empty:
        print("No clip application is proposed.")
    else:
        print("Proposed clip applications, by id:")
        show_table(proposals.drop(columns="proposed_by"))
    if study.simulated:
        print(SIMULATED)


@operations.command()
def confirm(
    ids: Ids,
    folder: Folder,
    start: Annotated[float | None, Option(help="Another start, in seconds.")] = None,
    end: Annotated[float | None, Option(help="Another end, in seconds.")] = None,
) -> None:
    """Make proposals into clips, and analyse them."""
    import surgiskill

    if len(ids) > 1 and (start is not None or end is not None):
        raise InputError("--start and --end are for one proposal at a time.")
    study, clips = surgiskill.Study(folder), []
    for proposal_id in ids:
        clip = surgiskill.confirm_proposal(study, proposal_id, start_s=start, end_s=end)
        print(f"Proposal {proposal_id} is the clip {clip.name}.")
        clips.append(clip.id)
    with progress_bar("Analysing") as progress:
        exit_if_any(surgiskill.analyze_clips(study, clips, progress=progress).problems)


@operations.command()
def reject(ids: Ids, folder: Folder) -> None:
    """Reject proposals, and remove any clip that they became."""
    import surgiskill

    study = surgiskill.Study(folder)
    for proposal_id in ids:
        surgiskill.reject_proposal(study, proposal_id)
        print(f"Proposal {proposal_id} is rejected.")
