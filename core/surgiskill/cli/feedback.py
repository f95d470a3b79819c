"""Commands for trainees' feedback."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import surgiskill
from surgiskill.cli.output import progress_bar, refuse_overwriting, show_table
from surgiskill.cli.study import Folder, Names, Task, write_export
from surgiskill.errors import InputError
from surgiskill.words import count

release = Typer(help="Release ratings and expert examples to trainees.", no_args_is_help=True)
Withdraw = Annotated[bool, Option("--withdraw", help="Take it back instead.")]


def feedback(
    trainee: Annotated[str, Argument(help="An invited person, or a surgeon of the study.")],
    folder: Folder,
    clip: Annotated[str | None, Option(help="One of their clips. [default: the newest]")] = None,
    upload: Annotated[Path | None, Option(help="Add this video or sensor table first.")] = None,
    task: Annotated[str | None, Option(help="The upload's task.")] = None,
    hz: Annotated[float | None, Option(help="The upload's rate, if it has no clock.")] = None,
    out: Annotated[Path | None, Option(help="Also write the report to this HTML file.")] = None,
) -> None:
    """Print what a trainee sees of an attempt: scores, comments and what to practise."""
    study = surgiskill.Study(folder)
    if upload and clip:
        raise InputError("Give --clip or --upload, not both.")
    if upload:
        refuse_overwriting(upload, out or folder)
        with progress_bar("Analysing") as progress:
            clip = surgiskill.add_upload(
                study, trainee, upload, task, hz=hz, progress=progress
            ).name
    print(found := surgiskill.get_feedback(study, trainee, clip))
    if out:
        surgiskill.write_report(study, found, out)


def cohort(
    folder: Folder,
    task: Task = None,
    item: Annotated[str | None, Option(help="A rubric's item. [default: the total]")] = None,
    out: Annotated[Path | None, Option(help="Write every attempt to this CSV file.")] = None,
    names: Names = False,
) -> None:
    """Show each surgeon's first and latest score, with 90% intervals."""
    from surgiskill.study.trainees.cohort import summarise_surgeons

    study = surgiskill.Study(folder)
    attempts = surgiskill.get_cohort(study, task, item)
    show_table(study.mark(summarise_surgeons(attempts)))
    if out:
        write_export(study, attempts, out, "cohort", names=names)


@release.command()
def ratings(
    folder: Folder,
    task: Annotated[str | None, Option(help="Only this task's clips.")] = None,
    clips: Annotated[list[str] | None, Option("--clip", help="Only this. Repeatable.")] = None,
    comments: Annotated[bool, Option(help="With the comments that name no rater.")] = True,
    withdraw: Withdraw = False,
) -> None:
    """Show trainees the scores and comments on their own clips, as they now are."""
    study = surgiskill.Study(folder)
    if withdraw:
        print(f"Took back {count(surgiskill.withdraw_ratings(study, clips, task=task), 'clip')}.")
    else:
        released = surgiskill.release_ratings(study, clips, task=task, comments=comments)
        print(f"Released {count(released, 'clip')}.")


@release.command()
def example(
    clip: Annotated[str, Argument(help="The clip's name.")],
    folder: Folder,
    video: Annotated[bool, Option(help="With its pictures, or only its paths.")] = True,
    withdraw: Withdraw = False,
) -> None:
    """Let every trainee watch a clip as its task's expert example, without its name."""
    from surgiskill.study.clips import get_clip

    study = surgiskill.Study(folder)
    task = get_clip(study, clip).task
    if withdraw:
        surgiskill.withdraw_example(study, task)
        print(f"{task} has no example now.")
    else:
        surgiskill.release_example(study, clip, video=video)
        print(f"Every trainee can now watch {clip} as the example of {task}.")
