"""The study that this server process serves, and its sign-in cookie."""

import functools
import os
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from surgiskill.study.people import Person
from surgiskill.study.sessions import find_session
from surgiskill.study.store import Study

STUDY_VARIABLE = "SURGISKILL_STUDY"
ADDRESS_VARIABLE = "SURGISKILL_ADDRESS"
_open = functools.cache(Study)


def current_study() -> Study:
    return _open(os.environ[STUDY_VARIABLE])


def served_address() -> str:
    """The address at which people reach this server."""
    return os.environ[ADDRESS_VARIABLE]


def served_parts() -> SplitResult:
    """Its `path` is blank, or a proxy's sub-path with no slash at the end."""
    return urlsplit(served_address())


def is_encrypted() -> bool:
    return served_parts().scheme == "https"


def cookie_name() -> str:
    """Browsers share cookies between ports, so each study has its own.

    With a prefix, they take it over https only, and with __Host- from no other host of the domain.
    """
    prefix = "__Secure-" if served_parts().path else "__Host-"
    return f"{prefix * is_encrypted()}surgiskill_{current_study().id}"


def person_from(cookies: Mapping[str, str]) -> Person | None:
    return find_session(current_study(), cookies.get(cookie_name(), ""))
