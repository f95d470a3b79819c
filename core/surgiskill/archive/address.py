"""Where a cluster's scheduler is, and the key to it. Importing this needs no Dask."""

import ipaddress
import ssl
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from surgiskill.errors import InputError

if TYPE_CHECKING:
    from distributed import Security


@dataclass(frozen=True)
class Cluster:
    """`scheduler` is `tls://HOST:PORT` with the cluster's `key` file, or `tcp://` on loopback."""

    scheduler: str
    key: Path | str | None = None

    def __post_init__(self) -> None:
        if not self.host:
            wanted = "a scheduler's address looks like tls://head.example.org:8786"
            raise InputError(f"{self.scheduler}: {wanted}.")
        if self.scheduler.startswith("tls:") != bool(self.key):
            raise InputError(f"{self.scheduler}: tls:// and the cluster's --key go together.")
        if not self.key and not _is_loopback(self.host):
            raise InputError(
                f"{self.scheduler}: would be unencrypted, and open to anyone on the network. "
                "Use tls:// and --key."
            )

    @property
    def host(self) -> str:
        with suppress(ValueError):
            parts = urlsplit(self.scheduler)
            is_plain = self.scheduler == f"{parts.scheme}://{parts.netloc}" and not parts.username
            if is_plain and parts.scheme in ("tcp", "tls") and parts.port is not None:
                return parts.hostname or ""
        return ""

    def check(self) -> None:
        """Raise unless Dask is installed and the key can be used."""
        need_dask()
        if self.key:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.key, password="")
            except ssl.SSLError as error:
                cause = "not a cluster's key. `surgiskill cluster key` makes one"
                raise InputError(f"{Path(self.key).name}: {cause}.") from error
            except OSError as error:
                raise InputError(f"{Path(self.key).name}: {error.strerror}.") from error

    def security(self) -> Security:
        """Each side shows the key's certificate, and trusts no other."""
        from distributed import Security

        if not self.key:
            return Security(require_encryption=False)
        roles = [f"tls_{r}_{p}" for r in ("client", "scheduler", "worker") for p in ("cert", "key")]
        files = dict.fromkeys(["tls_ca_file", *roles], str(self.key))
        return Security(require_encryption=True, **files)


def need_dask() -> None:
    if not find_spec("distributed"):
        raise InputError('A cluster needs Dask. In the project, run: pip install ".[cluster]"')


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
