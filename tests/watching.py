"""Watch what processes and browsers try to reach."""

import re
from urllib.parse import urlsplit


class Tracer:
    """Sees each address that a command's processes ask the kernel for, from C libraries too."""

    def __init__(self, log):
        self._log = log
        calls = "trace=connect,sendto,sendmsg,sendmmsg,execve"
        self.command = ["strace", "-D", "-f", "-qq", "--seccomp-bpf", "-s200", "-e", calls]
        self.command += ["-o", log]

    def _lines(self, pattern):
        return [line for line in self._log.read_text().splitlines() if re.search(pattern, line)]

    def connections(self):
        """Loopback counts, since a name server or a proxy can be there."""
        return self._lines("sa_family=AF_INET")

    def programs(self):
        return "\n".join(self._lines(r"execve\("))


def watch_browser(context, address):
    """A list that grows by whatever a page asks for outside `address`, even if it is blocked."""
    strays = []
    own = (f"{address}/", f"ws{address.removeprefix('http')}/")

    def note(url):
        if urlsplit(url).scheme not in ("blob", "data") and not url.startswith(own):
            strays.append(url)

    context.on("request", lambda request: note(request.url))
    context.on("page", lambda page: page.on("websocket", lambda socket: note(socket.url)))
    context.expose_function("blocked", lambda url: strays.append(f"blocked {url}"))
    context.add_init_script(
        "addEventListener('securitypolicyviolation', (event) => blocked(event.blockedURI))"
    )
    return strays
