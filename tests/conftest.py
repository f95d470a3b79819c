import os
import shutil

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

import surgiskill
from browsing import QUIET
from making import make_video, numbered, write, write_signal
from surgiskill.cli import main
from surgiskill.simulate.signals import simulate_signal

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # tests load torch before training can say so
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
SCREEN = {"width": 1400, "height": 1200}


@pytest.fixture
def study(tmp_path):
    return surgiskill.Study(tmp_path / "study", create=True)


@pytest.fixture
def video(tmp_path):
    """Four numbered seconds at 25 fps."""
    return make_video(tmp_path / "case.mp4", frames=100)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory, worker_id):
    """Made once, also when tests run side by side."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    with FileLock(shared / "demo.lock"):
        return surgiskill.open_demo(shared / "demo").folder


@pytest.fixture
def demo(demo_folder, tmp_path):
    """A copy of the demo, which a test may change."""
    return surgiskill.Study(shutil.copytree(demo_folder, tmp_path / "demo"))


@pytest.fixture
def cli(capsys):
    """Run a command, and give its status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """A browser that keeps Streamlit's scripts compiled on disk, which saves seconds a test."""
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            tmp_path_factory.getbasetemp() / "profile",
            executable_path=shutil.which("chromium"),
            args=[*QUIET, "--disable-gpu", "--js-flags=--no-opt --no-maglev"],
            viewport=SCREEN,
        )
        yield context
        context.close()


@pytest.fixture
def open_page(profile):
    """Pages, each a person's own, that end with no script error, traceback or outside request."""
    pages, faults, origins = [], [], set()

    def check(request):
        if request.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")):
            origins.add("/".join(request.url.split("/")[:3]))
        elif not request.url.startswith(("blob:", "data:")):
            faults.append(request.url)

    listeners = {"weberror": lambda error: faults.append(error.error), "request": check}

    def open_one(**options):
        context = profile
        if options or any(page.context is profile for page in pages):
            context = profile.browser.new_context(**{"viewport": SCREEN} | options)
        for event, listener in listeners.items():
            context.on(event, listener)
        pages.append(context.new_page())
        return pages[-1]

    yield open_one
    try:
        for page in (page for page in pages if not page.is_closed()):
            expect(page.get_by_test_id("stException")).to_have_count(0, timeout=1000)
    finally:
        for context in {page.context for page in pages}:
            for event, listener in listeners.items():
                context.remove_listener(event, listener)
            forget(profile, origins) if context is profile else context.close()
    assert not faults


def forget(profile, origins):
    """All that a test left in the browser, but for its cache."""
    blank, *pages = profile.pages
    for page in pages:
        page.close()
    profile.unroute_all(behavior="ignoreErrors")
    profile.clear_cookies()
    device = profile.new_cdp_session(blank)
    for origin in origins:
        device.send(
            "Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"}
        )


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def cases(study, tmp_path):
    """A study of twelve clips. `secret_i` shows the frames from 10 i, by Surgeon A, B or C."""
    for number in range(6):
        frames = range(20 * number, 20 * number + 20)
        make_video(tmp_path / f"patient_{number}.mp4", [numbered(i) for i in frames])
    rows = [
        f"patient_{i // 2}.mp4,secret_{i},Surgeon {'ABC'[i // 4]},op{i // 2},{times}"
        for i, times in enumerate(["0,0.4", "0.4,0.8"] * 6)
    ]
    text = "\n".join(["file,clip,surgeon,operation,start_s,end_s", *rows])
    surgiskill.import_path(study, write(tmp_path / "manifest.csv", text))
    return study


@pytest.fixture
def trials(study, tmp_path):
    """A study of simulated kinematics with no video: `t0` to `t23`, four by each surgeon."""
    rng, rows = np.random.default_rng(0), ["file,task,surgeon,hz,level,score,gestures"]
    write(tmp_path / "gestures.txt", "31 600 G1\r\n601 1100 G3\r\n")
    for i in range(24):
        skill = round(1.3 + 0.66 * (i // 4) + rng.uniform(-0.3, 0.3), 1)
        write_signal(tmp_path / f"t{i}.csv", simulate_signal(skill, rng, rng.uniform(38, 42)))
        level = "expert" if i >= 12 else "novice"
        rows.append(f"t{i}.csv,loops,S{i // 4},30,{level},{skill},{'gestures.txt' * (i > 0)}")
    surgiskill.import_path(study, write(tmp_path / "trials.csv", "\n".join(rows)))
    return study
