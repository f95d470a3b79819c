"""Where the server listens. Beyond this computer, that is over TLS or behind a proxy only."""

import ipaddress
import re
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surgiskill.errors import InputError

LOOPBACK = "127.0.0.1"
_PORTS = range(8501, 8601)
_PROXY = re.compile(
    r"https://(?P<host>[\w.-]+|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?(?P<path>(/\w[\w.~-]*)*)/?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Network:
    """`name` is what the certificate calls this computer. `proxy` is the proxy's public address."""

    host: str = LOOPBACK
    port: int | None = None
    cert: Path | None = None
    key: Path | None = None
    name: str | None = None
    proxy: str | None = None

    def __post_init__(self) -> None:
        if not (self._ip.is_loopback or self.cert or self.proxy):
            raise InputError(
                f"Listening on {self.host} would send videos and links unencrypted. "
                "Give --cert and --key, or --proxy with the https address of a proxy in front."
            )
        if (self.key or self.name) and not self.cert:
            raise InputError("--key and --name go with --cert.")
        if self.cert:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.cert, self.key, password="")
            except OSError as error:
                cause = "needs to be a PEM certificate, with its unencrypted key as --key"
                raise InputError(f"{self.cert.name}: {cause}.") from error
        if self.proxy:
            self.address(0)

    @property
    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        try:
            return ipaddress.ip_address(LOOPBACK if self.host == "localhost" else self.host)
        except ValueError as error:
            wrong = (
                f"--host takes an IP address of this computer, such as 0.0.0.0, not {self.host}."
            )
            raise InputError(wrong) from error

    def address(self, port: int) -> str:
        """The start of every link, written as a browser writes its Origin."""
        if self.proxy:
            if not (parts := _PROXY.fullmatch(self.proxy)):
                raise InputError(
                    "--proxy takes an address like https://skill.example.org "
                    "or https://example.org/skill."
                )
            return _origin("https", parts["host"], int(parts["port"] or 443)) + parts["path"]
        name = f"[{self._ip}]" if self._ip.version == 6 else str(self._ip)
        name = self.name or (socket.gethostname() if self._ip.is_unspecified else name)
        return _origin("https" if self.cert else "http", name, port)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if self._ip.version == 6 else socket.AF_INET
        for port in [self.port] if self.port else _PORTS:
            with suppress(OSError):
                listener = socket.create_server((str(self._ip), port), family=family)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return listener
        raise InputError(
            f"Port {self.port or _PORTS[0]} of {self.host} is not free; choose another with --port."
        )


def _origin(scheme: str, host: str, port: int) -> str:
    usual = 443 if scheme == "https" else 80
    return f"{scheme}://{host.lower()}:{port}".removesuffix(f":{usual}")
