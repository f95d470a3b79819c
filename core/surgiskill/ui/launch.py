"""Start the server with its worker, and print the owner's link."""

import gc
import os
import runpy
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import streamlit as st
import uvicorn
from streamlit.web import bootstrap

import surgiskill
from surgiskill.errors import InputError
from surgiskill.resources import ROOT
from surgiskill.study.people import OWNER, TRAINEE, get_people, invite
from surgiskill.study.store import Study
from surgiskill.study.worker import running_worker
from surgiskill.ui.network import LOOPBACK, Network
from surgiskill.ui.served import ADDRESS_VARIABLE, STUDY_VARIABLE, current_study, served_address

_BROWSER_VARIABLE = "SURGISKILL_OPEN_BROWSER"


def launch(study: Study, network: Network, *, open_browser: bool = False) -> None:
    """Serve the study until interrupted."""
    listener = network.listen()
    port = listener.getsockname()[1]
    os.environ[STUDY_VARIABLE] = str(study.folder)
    os.environ[ADDRESS_VARIABLE] = address = network.address(port)
    os.environ[_BROWSER_VARIABLE] = "1" * open_browser
    settings = _flatten(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text()))
    # Told its own name, Streamlit never asks a service on the internet for it.
    settings |= {"server.port": port, "browser.serverAddress": urlsplit(address).hostname}
    bootstrap.load_config_options(settings)
    config = uvicorn.Config(
        runpy.run_path(str(ROOT / "app.py"))["app"],
        log_level="warning",
        access_log=False,  # a sign-in link would end up in it
        proxy_headers=bool(network.proxy),  # believed from this computer only
        server_header=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=network.cert,
        ssl_keyfile=network.key,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[listener])


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    if st.get_option("server.address") != LOOPBACK:  # only `streamlit run` listens by this option
        raise InputError("To listen on the network, start the app with `surgiskill serve`.")
    if STUDY_VARIABLE not in os.environ:  # `streamlit run app.py`
        print(f"Opening the demo. Set {STUDY_VARIABLE} to open a study's folder.", flush=True)
        os.environ[STUDY_VARIABLE] = str(surgiskill.open_demo(".demo").folder)
    study = current_study()
    os.environ.setdefault(ADDRESS_VARIABLE, Network().address(st.get_option("server.port")))
    study.set_setting("address", served_address())
    link = invite(study, OWNER)
    print(f"Open this link, and keep it to yourself. Ctrl+C stops the app.\n\n{link}\n", flush=True)
    if study.simulated:
        _show_trainee_link(study)
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if os.environ.get(_BROWSER_VARIABLE) and has_screen:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    gc.freeze()  # Streamlit collects after each run, and would go through every library's objects
    with study.keeping_open(), running_worker(study):
        yield


def _show_trainee_link(study: Study) -> None:
    for person in [each for each in get_people(study) if each.role == TRAINEE][:1]:
        link = invite(study, person.name)
        print(
            f"For a trainee's feedback, open this one in a private window.\n\n{link}\n", flush=True
        )


def _flatten(table: dict, prefix: str = "") -> dict:
    flat: dict = {}
    for name, value in table.items():
        is_section = isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{name}.") if is_section else {prefix + name: value}
    return flat
