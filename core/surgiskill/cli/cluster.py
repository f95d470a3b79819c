"""Commands that set up a Dask cluster, and give it to a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from surgiskill.cli.study import Folder
from surgiskill.errors import InputError
from surgiskill.words import count

if TYPE_CHECKING:
    from surgiskill.archive.address import Cluster

cluster = typer.Typer(help="Analyse on several machines.", no_args_is_help=True)
Address = Annotated[str, Argument(help="The scheduler, as tls://HOST:PORT.")]
Key = Annotated[Path | None, Option(help="The cluster's key file.")]
Processes = Annotated[
    int | None, Option(min=1, help="Recordings at once. [default: one a core, as memory allows]")
]


@cluster.command("key")
def make_key(out: Annotated[Path, Argument(help="The file to write.")]) -> None:
    """Make the key that the scheduler, the workers and those who send work all need."""
    from surgiskill.archive.address import need_dask

    need_dask()
    from surgiskill.archive import nodes

    nodes.make_key(out)
    print(f"Wrote {out}, good for a year. Whoever has it can run programs on the cluster.")


@cluster.command()
def scheduler(address: Address, key: Key = None) -> None:
    """Run the scheduler, at this address of this computer."""
    found = open_cluster(address, key)
    from surgiskill.archive.nodes import run_scheduler

    run_scheduler(found, lambda at: print(f"The scheduler is at {at}", flush=True))


@cluster.command()
def worker(
    address: Address,
    key: Key = None,
    processes: Processes = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: any free one]")] = None,
) -> None:
    """Give this computer's cores to a scheduler."""
    found = open_cluster(address, key)
    from surgiskill.archive.nodes import run_worker

    run_worker(found, processes, port, lambda at: print(f"This worker is at {at}", flush=True))


@cluster.command()
def status(address: Address, key: Key = None) -> None:
    """List a scheduler's workers."""
    _show_workers(open_cluster(address, key))


@cluster.command()
def use(
    address: Annotated[str, Argument(help="The scheduler, or `local` for this computer.")],
    folder: Folder,
    key: Key = None,
) -> None:
    """Have a study's videos analysed on a cluster, by its server and by commands."""
    import surgiskill
    from surgiskill.study.motion.archives import use_cluster

    study, found = surgiskill.Study(folder), None
    if address != "local":
        _show_workers(found := open_cluster(address, key))
    use_cluster(study, found)
    print(f"The study's videos are analysed on {address if found else 'this computer'}.")


def open_cluster(address: str | None, key: Path | None) -> Cluster:
    from surgiskill.archive.address import Cluster

    if address is None:
        raise InputError("--key goes with --scheduler.")
    found = Cluster(address, key)
    found.check()
    return found


def _show_workers(found: Cluster) -> None:
    from surgiskill.archive.cluster import list_workers

    workers = list_workers(found)
    print(f"{found.scheduler} has {count(len(workers), 'worker')}.")
    for name, (room, fault) in workers.items():
        print(f"{name} {f'cannot be used: it {fault}' if fault else f'takes {room} at once'}.")
