"""The wheel, made from the sdist, works outside the checkout with only what it asks for."""

import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

from browsing import free_port, go, running, signed_in
from surgiskill.resources import ROOT


def link_requirements(package, site, extras=()):
    """In place of downloading them again."""
    for wanted in map(Requirement, package.requires or []):
        if wanted.marker and not any(wanted.marker.evaluate({"extra": x}) for x in ["", *extras]):
            continue
        found = distribution(wanted.name)
        assert wanted.specifier.contains(found.version, prereleases=True), wanted
        tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
        new = [top for top in tops if not (site / top).exists()]
        for top in new:
            (site / top).symlink_to(found.locate_file(top))
        if new:
            link_requirements(found, site, wanted.extras)


@pytest.fixture
def installed(tmp_path):
    """A new environment's Python."""
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    venv.create(tmp_path / "env", symlinks=True)
    (site,), (wheel,) = tmp_path.glob("env/lib/*/site-packages"), tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as files:
        files.extractall(site)
    link_requirements(Distribution.at(next(site.glob("surgiskill-*.dist-info"))), site)
    assert not (site / "torch").exists()
    return tmp_path / "env" / "bin" / "python"


def test_the_wheel_analyses_a_video_and_serves_the_demo(installed, demo, page, tmp_path):
    command = [installed, "-I", "-m", "surgiskill"]
    video = demo.folder / "simulated" / "sim_A2.mp4"
    subprocess.run([*command, "analyze", video, "--out", "out"], cwd=tmp_path, check=True)
    assert "clipper" in (tmp_path / "out" / "features.json").read_text()
    with running([*command, "demo", "--no-browser", "--study", demo.folder]) as (_, _, link):
        page.goto(link)
        go(page, "Highlights")
        expect(page.locator(".js-plotly-plot")).to_have_count(1)


def test_streamlit_runs_the_checkouts_app_on_the_demo(demo_folder, tmp_path):
    shutil.copytree(demo_folder, tmp_path / ".demo")
    streamlit = Path(sys.executable).with_name("streamlit")
    command = [streamlit, "run", ROOT / "app.py", f"--server.port={free_port()}"]
    with running(command, cwd=tmp_path) as (_, _, link), signed_in(link) as client:
        assert client.get("/api/clips/1/frames").status_code == 200
