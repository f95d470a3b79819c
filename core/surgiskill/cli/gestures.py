"""Commands that train a gesture model, and recognise gestures."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import surgiskill
from surgiskill.cli.output import SIMULATED, progress_bar, refuse_overwriting, show_table
from surgiskill.cli.study import Folder, Task, write_export
from surgiskill.errors import InputError

gestures = Typer(help="Recognise gestures from kinematics.", no_args_is_help=True)


@gestures.command()
def train(folder: Folder, task: Task = None) -> None:
    """Train the task's gesture model on the study's labelled clips."""
    study = surgiskill.Study(folder)
    with progress_bar("Training") as progress:
        name = surgiskill.train_gestures(study, task, progress=progress)
    print(f"Stored {name}. `evaluate --target gestures` measures it on surgeons left out.")


@gestures.command()
def find(
    path: Annotated[Path | None, Argument(help="One new trial's sensor table.")] = None,
    folder: Annotated[Path | None, Option("--study", help="The study whose model to use.")] = None,
    clip: Annotated[str | None, Option(help="A clip of the study, in place of a file.")] = None,
    task: Task = None,
    hz: Annotated[float | None, Option(help="The rate of a table with no time column.")] = None,
    out: Annotated[Path | None, Option(help="Write the gestures to this CSV file.")] = None,
) -> None:
    """Give a trial's gestures, and say which are predicted.

    Without a study, kinematics in JIGSAWS's layout are read by the starter models.
    """
    from surgiskill.formats.tables import write_csv
    from surgiskill.study.clips import find_task

    study = surgiskill.Study(folder) if folder else None
    if study and clip and not path:
        if (found := surgiskill.find_gestures(study, clip)).empty:
            raise InputError(f"{clip}: no gestures: {found.attrs['missing']}.")
    elif path and not clip and (task or study):
        name = find_task(study, None) if study and not task else str(task)
        if out:
            refuse_overwriting(path, out)
        signal = surgiskill.read_signal(path, hz)
        try:
            found = surgiskill.recognise_gestures(signal, name, study)
        except InputError as error:
            raise InputError(f"{path.name}: no gestures: {error}.") from error
    else:
        raise InputError("Give a file and its --task, or --study and --clip.")
    show_table(found)
    if out and study:
        write_export(study, found, out, "gestures", names=False)
    elif out:
        write_csv(found, out)


def report_evaluation(
    study: surgiskill.Study, task: str | None, scheme: str | None, out: Path
) -> None:
    """What `evaluate --target gestures` does."""
    from surgiskill.study.skill.gesture_models import evaluate_gestures

    with progress_bar("Training a model for each fold") as progress:
        result = evaluate_gestures(study, task, scheme=scheme or "louo", progress=progress)
    write_export(study, result.predictions, out, "predictions", names=True)
    print(result)
    if study.simulated:
        print(SIMULATED)
