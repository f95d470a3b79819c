"""The `surgiskill` command. Commands import what they need when run, so `--help` is quick."""

import gc
import sys
import warnings

import typer

from surgiskill.cli import (
    backup,
    cluster,
    detector,
    export,
    feedback,
    gestures,
    kinematics,
    masks,
    models,
    operations,
    paper,
    people,
    privacy,
    ratings,
    score,
    server,
    study,
    video,
)
from surgiskill.cli.output import show_warning
from surgiskill.errors import InputError, InputWarning, describe
from surgiskill.study import audit

app = typer.Typer(
    help="Assess surgical skill from video.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(server.demo, server.serve, video.detect, video.analyze, video.propagate),
    *(study.import_, export.export, ratings.agreement),
    *(
        models.evaluate,
        models.fit,
        score.score,
        kinematics.highlights,
        kinematics.tables,
        feedback.feedback,
        feedback.cohort,
        paper.paper,
        paper.reproduce,
        detector.train,
    ),
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(backup.commands)
app.add_typer(privacy.commands)
app.add_typer(masks.commands, name="masks")
app.add_typer(cluster.cluster, name="cluster")
app.add_typer(people.people, name="people")
app.add_typer(people.rounds, name="rounds")
app.add_typer(operations.operations, name="operations")
app.add_typer(gestures.gestures, name="gestures")
app.add_typer(feedback.release, name="release")


def run() -> None:
    """The program. Collecting garbage among the libraries' own objects only slows it down."""
    gc.set_threshold(50_000, 20, 100)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    audit.act_as("command")
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = show_warning  # type: ignore[assignment]
        try:
            app(arguments, prog_name="surgiskill")
        except (InputError, OSError) as error:
            print(describe(error), file=sys.stderr)
            sys.exit(1)
