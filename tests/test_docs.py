"""The docs name everything that users can reach, and their examples run."""

import inspect
import re
import shlex
import shutil

import pytest
import typer

import surgiskill
from making import write
from surgiskill.cli import app
from surgiskill.features.hands import METRICS
from surgiskill.features.motion import ALL_FEATURES
from surgiskill.rating.agreement import STATISTICS
from surgiskill.resources import ROOT
from surgiskill.study.exchange.tables import TABLES
from surgiskill.track.paths import TRACK_COLUMNS
from surgiskill.words import plain_name

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("data/*/README.md")]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_and_option_is_documented():
    text = read("docs/commands.md")
    for name, command in commands(typer.main.get_command(app)):
        assert f"| `{name} " in text
        for option in command.params:
            spellings = [each for each in option.opts + option.secondary_opts if each[0] == "-"]
            assert not spellings or any(each in text for each in spellings), (name, spellings)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api", surgiskill.__all__),
        ("video-methods", ALL_FEATURES),
        ("kinematics-methods", METRICS),
        ("files", [*TRACK_COLUMNS, *STATISTICS, *TABLES]),
    ],
)
def test_every_name_is_documented(page, names):
    text = read(f"docs/{page}.md")
    assert not [name for name in names if not re.search(f"`{name}[`(]", text)]


def test_a_notebook_can_show_every_signature():
    public = [getattr(surgiskill, name) for name in surgiskill.__all__]
    assert all(map(inspect.signature, filter(inspect.isfunction, public)))


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / path if path else page
            assert target.is_file(), (page, path)
            headings = re.findall(r"^#+ (.*)", read(target), re.M) if anchor else []
            names = [plain_name(each.replace("'", "")).replace("_", "-") for each in headings]
            assert not anchor or anchor in names, (page, path)


def test_every_picture_is_small_and_shown_with_its_words():
    shown = re.findall(r"!\[[^]]+\]\(pictures/(.*?)\)", "".join(map(read, PAGES)))
    sizes = {path.name: path.stat().st_size for path in ROOT.glob("docs/pictures/*")}
    assert set(shown) == set(sizes) and max(sizes.values()) < 80_000


def test_the_examples_run(demo, tmp_path, monkeypatch, cli, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    for place in ("case.mp4", "videos"):
        shutil.copy(demo.folder / "simulated" / "sim_A1.mp4", place)
    write(tmp_path / "ratings.csv", "clip,A,B\na,1,2\nb,3,3\nc,5,4")
    lines = re.findall(r"^surgiskill (?!serve)(.*)", read("README.md"), re.M)
    assert lines and all(cli(*shlex.split(line, comments=True))[0] == 0 for line in lines)
    for page in PAGES:
        for code in re.findall(r"```python\n(.*?)```", read(page), re.S):
            exec(code, {})
    printed = capsys.readouterr().out  # results read as words, and not as a dump of their fields
    assert "Agreement on score" in printed and "Model 1 of clip_application" in printed
