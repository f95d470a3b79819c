"""A Dask scheduler and workers that open one port each, and the key that they share.

Dask's own commands also serve HTTP, with no sign-in, even when told to show no dashboard.
"""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, Security, Worker
from distributed.utils import get_ip

from surgiskill.archive.address import Cluster
from surgiskill.archive.cluster import connect
from surgiskill.archive.local import count_processes
from surgiskill.errors import InputError

_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # its threads only wait for other processes
}


class _Scheduler(Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class _Worker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


def make_key(path: Path) -> None:
    """Write a private key and its certificate, good for a year, for the owner's eyes only."""
    made = Security.temporary()
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(made.tls_client_key + made.tls_client_cert)


def run_scheduler(cluster: Cluster, started: Callable[[str], object] = print) -> None:
    """Until it is interrupted. `started` is told its address."""
    if cluster.host in ("0.0.0.0", "::"):
        raise InputError(f"{cluster.scheduler}: give the name or address that workers will use.")
    _run(lambda: _Scheduler(host=cluster.scheduler, security=cluster.security()), started)


def run_worker(
    cluster: Cluster,
    processes: int | None = None,
    port: int | None = None,
    started: Callable[[str], object] = print,
) -> None:
    """Until it is interrupted or the scheduler ends. It listens on the way to the scheduler."""

    def make() -> Worker:
        return _Worker(
            cluster.scheduler,
            security=cluster.security(),
            nthreads=processes or count_processes(),
            host=get_ip(cluster.host),  # by itself, it would listen on every interface
            port=port,
            memory_limit=0,  # or else Dask may spill results to the disk
        )

    connect(cluster).close()  # a worker would try for ever, also with the wrong key
    _run(make, started)


def _run(make: Callable[[], Scheduler | Worker], started: Callable[[str], object]) -> None:
    async def serve() -> None:
        async with make() as node:
            started(node.address)
            await node.finished()

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with dask.config.set(_SETTINGS), suppress(KeyboardInterrupt):
            asyncio.run(serve())
    except RuntimeError as error:  # how Dask wraps a failure to start
        raise InputError(f"Cannot listen: {error.__cause__ or error}.") from error
