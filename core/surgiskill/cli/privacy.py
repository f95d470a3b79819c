"""Commands for privacy: deleting, the audit log, and the key to pseudonyms."""

import datetime
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import surgiskill
from surgiskill.cli.output import show_table
from surgiskill.cli.study import Folder, write_export
from surgiskill.errors import InputError
from surgiskill.study.audit import ACTIONS
from surgiskill.words import count

commands = typer.Typer()
delete = typer.Typer(
    help="Delete recordings or a person for good, with all that comes from them.",
    no_args_is_help=True,
)
commands.add_typer(delete, name="delete")
Yes = Annotated[bool, Option("--yes", help="Delete without asking.")]
WithModels = Annotated[bool, Option("--with-models", help="Delete the models fitted on it too.")]
_SHOWN = 50


@delete.command()
def recording(
    names: Annotated[
        list[str], Argument(help="Videos, signals or folders of stills; or a clip of each.")
    ],
    folder: Folder,
    with_models: WithModels = False,
    yes: Yes = False,
) -> None:
    """Delete recordings with their clips, ratings, annotations and copies. Source files stay."""
    _delete(folder, yes, recordings=names, with_models=with_models)


@delete.command()
def person(
    name: Annotated[str, Argument(help="Someone invited, a rater or a surgeon.")],
    folder: Folder,
    keep_operations: Annotated[
        bool, Option("--keep-operations", help="Keep what they operated, without their name.")
    ] = False,
    with_models: WithModels = False,
    yes: Yes = False,
) -> None:
    """Delete a person with their ratings, annotations, uploads and operations."""
    _delete(folder, yes, person=name, keep_operations=keep_operations, with_models=with_models)


@delete.command()
def traces(folder: Folder) -> None:
    """Wipe the database's free space, after a deletion that was cut off."""
    from surgiskill.study.privacy.deleting.rows import wipe_free_space

    wipe_free_space(surgiskill.Study(folder))
    print("The database holds nothing that was deleted.")


def _delete(folder: Path, yes: bool, **what: Any) -> None:
    from surgiskill.study.privacy import deleting

    study = surgiskill.Study(folder)
    print(plan := deleting.plan_deletion(study, **what))
    if not (yes or (sys.stdin.isatty() and typer.confirm("Delete this for good?"))):
        raise InputError("Nothing was deleted. --yes deletes it without asking.")
    deleting.delete(study, plan)
    print("Deleted.")


@commands.command()
def audit(
    folder: Folder,
    action: Annotated[str | None, Option(help=f"Only one of: {', '.join(ACTIONS)}.")] = None,
    person: Annotated[str | None, Option(help="Only by or about this invited person.")] = None,
    recording: Annotated[str | None, Option(help="Only about this recording.")] = None,
    since: Annotated[
        datetime.datetime | None, Option(formats=["%Y-%m-%d"], help="Only from this day on.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="Write every entry, with real names, to this CSV file.")
    ] = None,
) -> None:
    """Show who last viewed, changed, exported or deleted what. Times are UTC."""
    from surgiskill.study.privacy.audit_log import get_audit_log

    study = surgiskill.Study(folder)
    log = get_audit_log(
        study,
        action=action,
        person=person,
        recording=recording,
        since=since,
        limit=None if out else _SHOWN,
    )
    if out:
        write_export(study, log, out, "audit log", names=True)
        print(f"Wrote {count(len(log), 'row')} to {out}.")
    elif log.empty:
        print("The log has no such entry.")
    else:
        show_table(log[::-1].set_index("at").fillna(""))


@commands.command()
def key(folder: Folder, out: Annotated[Path, Option(help="A .csv or .xlsx file.")]) -> None:
    """Write which name each pseudonym stands for. Never send it along with an export."""
    from surgiskill.study.exchange.tables import export_key

    print(f"Wrote {count(export_key(surgiskill.Study(folder), out), 'row')} to {out}.")
