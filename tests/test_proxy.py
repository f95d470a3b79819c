"""The deployment guide's own service and nginx configuration, tried in a browser."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import surgiskill
from browsing import (
    annotator,
    clip_on_screen,
    download,
    draw_box,
    free_port,
    go,
    serving,
    upload,
    wait_for,
)
from surgiskill import invite
from surgiskill.errors import InputError
from surgiskill.resources import ROOT
from surgiskill.study import sessions
from surgiskill.ui.failures import FROM_ONE_ADDRESS, IN_ALL, WINDOW_S, Failures
from surgiskill.ui.network import Network
from watching import watch_browser


def from_guide(language, changes):
    guide = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    (text,) = re.findall(f"```{language}\n(.*?)```", guide, re.S)
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def nginx(folder, port, behind, path):
    """The guide's configuration, with this test's ports, files and path."""
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    changes = {"listen 443": f"listen 127.0.0.1:{port}", "skill.example.org": "127.0.0.1"}
    changes |= {"8501": behind, "location /": f"location {path}/"}
    site = from_guide("nginx", changes | {"/etc/ssl/surgiskill": folder, "/var/log/nginx": folder})
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    places = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; pid pid; error_log error.log info; events {}\n"
        f"http {{ access_log other.log; {places}\n{site} }}"
    )
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as proxy:
        try:
            wait_for(lambda: is_listening(port))
            yield
        finally:
            proxy.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
@pytest.mark.parametrize("path", ["", "/study-a"])
def test_the_guides_nginx(demo, open_page, tmp_path, path):
    port, behind = free_port(), free_port()
    changes = {"8501": behind, "skill.example.org": f"127.0.0.1:{port}{path}"}
    command = shlex.split(re.search("ExecStart=(.*)", from_guide("ini", changes))[1])
    invite(demo, "Ann")
    surgiskill.create_round(demo, "Proxied", ["Ann"], clips=["sim_B4"])
    surgiskill.create_batch(demo, "Proxied", ["Ann"], clips=["sim_B4"])
    context = open_page(ignore_https_errors=True).context
    with nginx(tmp_path, port, behind, path):
        with serving(demo, *command[command.index("--port") :]) as (_, address, owner):
            strays, page = watch_browser(context, address), context.new_page()
            links = [invite(demo, "Ann"), invite(demo, "simulated trainee"), owner]
            with page.expect_response("**/video") as video:
                page.goto(links[0])
            assert video.value.status == 206
            clip_on_screen(page, 1)
            page.keyboard.press("Space")
            page.locator(".seek").fill("100")
            expect(page.locator(".player")).to_have_attribute("data-frame", "100")
            page.keyboard.press("4")
            expect(page.locator(".saved")).to_have_text("Saved")
            assert surgiskill.get_ratings(demo).query("rater == 'Ann'")["score"].tolist() == [4]

            page.goto(f"{address}/annotate")
            annotator(page)
            draw_box(page, 0.2, 0.2, 0.4, 0.4)
            expect(page.locator(".status")).to_have_text("Saved")
            assert len(surgiskill.get_boxes(demo)[1]) == 1

            page.goto(links[1])
            page.get_by_text("Add a recording").click()
            large, padding = tmp_path / "large.mp4", (3_000_008).to_bytes(4) + b"free"
            content = (demo.folder / "simulated" / "sim_A1.mp4").read_bytes()
            large.write_bytes(content + padding + bytes(3_000_000))  # past nginx's usual limit
            upload(page, large)
            expect(page.locator(".about")).to_have_text([re.compile("attempt 5")])
            expect(page.locator(".card.model")).to_have_text([re.compile("90% interval")])
            assert "<html" in download(page, "Download the report").read_text()

            page.goto(owner)
            go(page, "Rounds")
            go(page, "Study")
            assert page.url == f"{address}/"
            cookies = context.cookies()
            assert all(cookie["secure"] for cookie in cookies)
            page.get_by_role("link", name="Sign out").click()
            expect(page.locator("h1")).to_have_text("Sign in with your link")
            assert page.goto(address).status == 401
            assert not set(strays) - {address}
        assert page.goto(owner).status == 502  # and nginx's error log has the whole request
    logs = "".join(each.read_text() for each in tmp_path.glob("*.log"))
    secrets = [link.split("=")[1] for link in links] + [cookie["value"] for cookie in cookies]
    assert f"GET {path}/signin HTTP" in logs and not any(secret in logs for secret in secrets)
    assert "temporary file" not in logs


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_guides_service_unit_is_sound(tmp_path):
    unit = tmp_path / "surgiskill.service"
    unit.write_text(from_guide("ini", {"/opt/surgiskill/bin/surgiskill": sys.executable}))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("proxy", "address"),
    [
        ("HTTPS://Skill.test:443/", "https://skill.test"),
        ("https://skill.test:8443/Apps/skill/", "https://skill.test:8443/Apps/skill"),
        ("https://[::1]/a", "https://[::1]/a"),
        *((f"https://skill.test{end}", None) for end in ("/../a", "//a", "/a?b", "/a;b", "/a b")),
        ("https://ann@skill.test", None),
    ],
)
def test_a_proxys_address_is_written_as_a_browser_would(proxy, address):
    if address:
        assert Network(proxy=proxy).address(8501) == address
    else:
        with pytest.raises(InputError, match="takes an address"):
            Network(proxy=proxy)


@given(st.integers(1, 5000), st.floats(0, 10))
def test_failures_take_bounded_memory_and_are_forgotten(addresses, every_s):
    failures, tries = Failures(), 2 * IN_ALL
    counted = [i for i in range(tries) if failures.add(str(i % addresses), i * every_s) >= 0]
    assert len(failures.recent) <= IN_ALL
    first = [i for i in counted if i * every_s < WINDOW_S]
    possible = sum(i * every_s < WINDOW_S for i in range(tries))
    assert len(first) == min(possible, IN_ALL, addresses * FROM_ONE_ADDRESS)
    assert failures.add("0", tries * every_s + WINDOW_S + 1) == FROM_ONE_ADDRESS - 1


def test_sessions_are_bounded_and_end_with_their_link(study, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 2)
    token = invite(study, "Ann").split("=")[1]
    started = [sessions.start_session(study, token) for _ in range(3)]
    found = [bool(sessions.find_session(study, secret)) for secret in [*started, token]]
    assert found == [False, True, True, False]
    with study.write() as db:
        db.execute("update links set expires = datetime('now', '-1 second')")
    assert sessions.find_session(study, started[-1]) is None
