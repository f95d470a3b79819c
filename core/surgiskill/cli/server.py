"""Commands that start the app."""

from pathlib import Path
from typing import Annotated

from typer import Option

import surgiskill
from surgiskill.cli.output import progress_bar
from surgiskill.cli.study import Folder

Port = Annotated[
    int | None, Option(min=1, max=65535, help="[default: the first free port from 8501]")
]


def demo(
    folder: Folder = Path(".demo"),
    port: Port = None,
    browser: Annotated[bool, Option(help="Open the link in a browser, if there is one.")] = True,
) -> None:
    """Open the app on a simulated study, which is made on the first run."""
    from surgiskill.ui.launch import launch
    from surgiskill.ui.network import Network

    with progress_bar("Making the simulated study") as progress:
        study = surgiskill.open_demo(folder, progress)
    launch(study, Network(port=port), open_browser=browser)


def serve(
    folder: Folder,
    port: Port = None,
    host: Annotated[str, Option(help="0.0.0.0 listens on the network.")] = "127.0.0.1",
    cert: Annotated[Path | None, Option(help="A TLS certificate, in PEM.")] = None,
    key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    name: Annotated[str | None, Option(help="This computer's name in the certificate.")] = None,
    proxy: Annotated[str | None, Option(help="A proxy's https address, with any path.")] = None,
) -> None:
    """Open the app on a study, and print the owner's link.

    It listens on this computer only. Any other --host needs --cert and --key, or --proxy.
    """
    from surgiskill.ui.launch import launch
    from surgiskill.ui.network import Network

    network = Network(host, port, cert, key, name, proxy)
    launch(surgiskill.Study(folder, create=True), network)
