"""Every route and page, as each role and as nobody, while the server and browser are watched.

One server answers it all, over TLS and under a sub-path. A new route or page needs a rule here.
"""

import re
import runpy
import select
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import MagicMock

import httpx2 as httpx
import pytest
import trustme
from playwright.sync_api import expect
from starlette.routing import Mount, WebSocketRoute
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import surgiskill
from browsing import free_port, serving, signed_in, wait_for
from making import make_video, scene, write_files
from surgiskill import invite
from surgiskill.resources import ROOT
from surgiskill.study import copies, jobs
from surgiskill.study.clips import get_clip
from surgiskill.study.motion.analyses import find_analysis
from surgiskill.study.trainees.examples import find_example
from surgiskill.ui.failures import FROM_ONE_ADDRESS
from watching import Tracer, watch_browser

# The clip is the trainee's and is assigned to the rater. It is nothing to the other two.
RESEARCHER, RATER, TRAINEE = {"researcher"}, {"rater"}, {"trainee"}
RATERS, TRAINEES = RATER | {"other rater"}, TRAINEE | {"other trainee"}
SIGNED_IN, NOBODY = RESEARCHER | RATERS | TRAINEES, {"nobody", "revoked"}
ANYONE, UNUSED = SIGNED_IN | NOBODY, set()
CLIP = "sim_B4"

# Who gets through, and after that any status that they get other than success.
ROUTES = {
    "GET /signin": [ANYONE],
    "POST /signin": [ANYONE, 401, 429],
    "GET /signout": [ANYONE],
    "/api/downloads/{key}": [TRAINEE],  # whoever it was offered to
    "/api/exports/{name}": [RESEARCHER],
    "/api/videos/{id}": [RESEARCHER | TRAINEE],
    "/api/recordings/{id:int}/frames": [RESEARCHER],
    "/api/clips/{id:int}/frames": [RESEARCHER | TRAINEE],
    "POST /api/clips/{id:int}/relabel": [RESEARCHER],
    "/api/operations/{id:int}": [RESEARCHER],
    "POST /api/operations/{id:int}": [RESEARCHER],
    "/api/examples/{key}/video": [RESEARCHER | TRAINEES],
    "/api/examples/{key}/frames": [RESEARCHER | TRAINEES],
    "POST /api/sheets": [RESEARCHER | RATERS],
    "/api/sheets/{key}": [RESEARCHER | RATER],
    "/api/sheets/{key}/labels": [RESEARCHER | RATER],
    "/api/sheets/{key}/video": [RESEARCHER | RATER],
    "/api/sheets/{key}/frames": [RESEARCHER | RATER],
    "/api/sheets/{key}/pictures/{frame:int}": [RESEARCHER | RATER],
    "/api/sheets/{key}/followed": [RESEARCHER | RATER],
    "/api/sheets/{key}/proposed": [RESEARCHER | RATER],
    "/api/rate": [RESEARCHER | RATERS],
    "POST /api/rate": [RESEARCHER | RATERS],
    "/api/rate/{key}/video": [RATER],
    "/api/rate/{key}/frames": [RATER],
    # Streamlit's own.
    "/{path}": [SIGNED_IN],
    "WEBSOCKET /_stcore/stream": [SIGNED_IN],
    "* /_stcore/health": [ANYONE],
    "/_stcore/host-config": [SIGNED_IN],
    "* /_stcore/metrics": [RESEARCHER],
    "* /media/{file_id:path}": [RESEARCHER, 404],
    "* /_stcore/upload_file/{session_id}/{file_id}": [RESEARCHER | TRAINEES, 400],
    "* /component/{path:path}": [UNUSED],
    "* /_stcore/bidi-components/{path:path}": [UNUSED],
    "* /_stcore/agent/interact": [UNUSED],
    "* /_stcore/agent/openapi.json": [UNUSED],
    "* /_stcore/agent/mcp": [UNUSED],
    "/auth/login": [UNUSED],
    "/auth/logout": [UNUSED],
    "/oauth2callback": [UNUSED],
}
PAGES = {
    "rate": RESEARCHER | RATERS,
    "annotate": RESEARCHER | RATER,  # the other rater is in no batch
    "feedback": TRAINEES,
    "highlights": RESEARCHER | TRAINEES,
    **dict.fromkeys(["study", "people", "rubrics", "rounds", "agreement", "cohort"], RESEARCHER),
    **dict.fromkeys(["detector", "operations", "tracking", "motion", "models"], RESEARCHER),
    **dict.fromkeys(["masks", "privacy"], RESEARCHER),
}
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


def find_routes():
    """Each method and path that the app answers, as Starlette is given them."""
    app = runpy.run_path(str(ROOT / "app.py"))["app"]
    app._runtime = MagicMock()
    for route in app._build_starlette_app().routes:
        if isinstance(route, Mount):
            yield "GET", f"{route.path}/{{path}}"
        else:
            methods = ["WEBSOCKET"] if isinstance(route, WebSocketRoute) else route.methods
            yield from ((method, route.path) for method in sorted(methods))


def find_pages():
    return sorted(path.stem for path in (ROOT / "pages").glob("*.py"))


def rule_for(method, path):
    names = [f"* {path}", f"{method} {path}"]
    names += [path, f"GET {path}"] if method in ("GET", "HEAD") else []
    return next((ROUTES[name] for name in names if name in ROUTES), None)


@pytest.fixture(scope="module")
def site(demo_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    study = surgiskill.Study(shutil.copytree(demo_folder, folder / "demo"))
    for name in ("rater", "other rater", "revoked"):
        invite(study, name)
    surgiskill.create_round(study, "Walk", ["rater", "revoked"], clips=[CLIP], per_clip=2)
    surgiskill.create_batch(study, "Walk", ["rater"], clips=[CLIP])
    write_files(study.folder / "exports", {"coco.zip": b"whole"})

    authority, pem, trust = trustme.CA(), folder / "server.pem", ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trust)
    # websockets' client reads and writes in two threads, and can stall on TLS 1.3's late tickets.
    trust.maximum_version = ssl.TLSVersion.TLSv1_2
    port, tracer = free_port(), Tracer(folder / "calls.log")
    options = ["--port", port, "--cert", pem, "--proxy", f"https://127.0.0.1:{port}/skill"]
    under = ["env", "-u", "ORT_DISABLE_TELEMETRY", f"XDG_CACHE_HOME={folder / 'cache'}"]
    under += tracer.command if shutil.which("strace") else []
    with serving(study, *options, under=under) as (_, address, link), ExitStack() as stack:
        links = {
            "researcher": link,
            "trainee": invite(study, "trainee", "trainee", surgeon="simulated B"),
            "other trainee": invite(study, "other trainee", "trainee", surgeon="simulated C"),
            **{name: invite(study, name) for name in ("rater", "other rater", "revoked")},
        }
        cookies = {"nobody": ""}
        for name, link in links.items():
            with signed_in(link, verify=trust) as client:
                cookies[name] = "; ".join(map("=".join, client.cookies.items()))
        surgiskill.revoke(study, "revoked")
        client = stack.enter_context(httpx.Client(verify=trust, trust_env=False, timeout=60))
        yield SimpleNamespace(**locals())


def ask(site, who, method, path, **headers):
    """The status that someone gets."""
    site.client.cookies.clear()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if method == "WEBSOCKET":
        try:
            with open_socket(site, who, **headers):
                return 200
        except InvalidStatus as refusal:
            return refusal.response.status_code
    # Streamlit's uploads take any token that is in both places.
    token = "0" * 32
    headers |= {"cookie": f"{site.cookies[who]}; _streamlit_xsrf={token}", "x-xsrftoken": token}
    body = b"[]" if method == "POST" else None
    reply = site.client.request(method, site.address + path, headers=headers, content=body)
    assert "default-src 'self'" in reply.headers["content-security-policy"]
    assert all("; Secure" in cookie for cookie in reply.headers.get_list("set-cookie"))
    return reply.status_code


def open_socket(site, who, **headers):
    address = f"ws{site.address.removeprefix('http')}/_stcore/stream"
    headers["cookie"] = site.cookies[who]
    return connect(address, ssl=site.trust, additional_headers=headers, proxy=None, max_queue=None)


def visit(site, open_page, who):
    """A page, signed in, and the list of what it asks for outside the app."""
    context = open_page(ignore_https_errors=True, viewport={"width": 1700, "height": 600}).context
    strays, page = watch_browser(context, site.address), context.new_page()
    page.goto(site.links[who])
    settle(page)
    return page, strays


def settle(page):
    expect(page.get_by_role("link", name="Sign out")).to_be_attached()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stException")).to_have_count(0)


def test_every_route_and_page_has_a_rule():
    routes = list(find_routes())
    assert not [route for route in routes if rule_for(*route) is None]
    assert {path for _, path in routes} == {name.split()[-1] for name in ROUTES}
    assert find_pages() == sorted(PAGES)


def test_every_route_as_each_role_and_as_nobody(site, open_page):
    study, (page, _) = site.study, visit(site, open_page, "trainee")
    clip = get_clip(study, CLIP)
    sql = "select key from assignments join people on people.id = person_id where name = 'rater'"
    real = {
        "downloads": page.get_by_role("link", name="report").get_attribute("href").split("/")[-1],
        "exports": "coco.zip",
        "videos": copies.find_playback(study, clip.recording_id, clip.frames, masked=False),
        "recordings": clip.recording_id,
        "operations": clip.recording_id,
        "clips": clip.id,
        "examples": find_example(study, task=clip.task).key,
        "sheets": surgiskill.get_batch(study, "Walk").index[0],
        "rate": study.row(sql)["key"],
    }
    query, wrong = "?kind=boxes&rate=5&start=0&end=2&frames=0", []
    for method, pattern in find_routes():
        allowed, *usual = rule_for(method, pattern)
        path = re.sub(r"(\w+)/\{.*?\}", lambda at: f"{at[1]}/{real.get(at[1], 0)}", pattern)
        path = re.sub(r"\{.*?\}", "0", path) + query
        if method not in ("GET", "HEAD") or pattern.startswith(("/api/", "/signout")):
            for foreign in ({"origin": "https://127.0.0.1:1"}, {"sec_fetch_site": "same-site"}):
                status = ask(site, next(iter(allowed), "researcher"), method, path, **foreign)
                wrong += [(method, pattern, foreign, status)] * (status != 403)
        for who in NOBODY if pattern == "/signout" else ANYONE:  # the others have more to do
            status = ask(site, who, method, path)
            refusals = (401,) if who in NOBODY and method != "WEBSOCKET" else (403, 404)
            is_through = status < 400 or status in usual
            is_right = is_through if who in allowed else status in refusals and not is_through
            wrong += [(method, pattern, who, status)] * (not is_right)
    assert not wrong


def test_every_page_as_each_role_and_as_nobody(site):
    def navigate(who, **asked):
        """The pages that the server lists, by their hashes, and the one that it runs."""
        with open_socket(site, who) as stream:
            stream.send(BackMsg(rerun_script=asked).SerializeToString())
            while not (message := ForwardMsg.FromString(stream.recv(60))).HasField("navigation"):
                pass
        found = message.navigation
        listed = {page.page_script_hash: page.page_name.lower() for page in found.app_pages}
        return listed, listed[found.page_script_hash]

    lists = {who: navigate(who, page_name="")[0] for who in SIGNED_IN}
    hashes = {name: key for listed in lists.values() for key, name in listed.items()}
    assert sorted(hashes) == find_pages()
    for who, listed in lists.items():
        assert set(listed.values()) == {name for name in PAGES if who in PAGES[name]}
    for name in find_pages():
        assert {ask(site, who, "GET", f"/{name}") for who in NOBODY} == {401}
        for who in (RESEARCHER | RATER | TRAINEE) - PAGES[name]:
            assert navigate(who, page_name=name, page_script_hash=hashes[name])[1] != name


@needs_strace
def test_no_connection_leaves_the_server_the_worker_or_the_browser(site, open_page, tmp_path):
    study = site.study
    surgiskill.import_path(study, make_video(tmp_path / "new.mp4", [scene(0.5)[0]] * 25))
    clip = get_clip(study, "new")
    jobs.submit(study, "analyze", "Analysing", clips=[clip.id])
    left = set(PAGES)
    for who in ("researcher", "trainee", "rater"):
        if not (names := sorted(name for name in left if who in PAGES[name])):
            continue
        page, strays = visit(site, open_page, who)
        left -= set(names)
        for name in names:
            (link := page.get_by_role("link", name=name.title(), exact=True)).click()
            expect(link).to_have_attribute("aria-current", "page")
            settle(page)
        assert not strays, who
        page.close()
    wait_for(lambda: find_analysis(study, clip.id))
    assert "surgiskill.study.worker" in site.tracer.programs()
    assert not site.tracer.connections()
    assert not (site.folder / "cache" / "Microsoft").exists()  # where ONNX Runtime queues reports


@needs_strace
def test_the_watchers_see_a_connection_and_pages_cannot_make_one(site, open_page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, tracer = listener.getsockname()[1], Tracer(tmp_path / "calls.log")
        page, strays = visit(site, open_page, "other rater")
        markup = f"<img src='https://127.0.0.1:{port}/' onerror='window.ran = true'>"
        page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", markup)
        expected = {f"blocked https://127.0.0.1:{port}/", "blocked inline"}
        wait_for(lambda: page.evaluate("true") and expected <= set(strays))
        assert not page.evaluate("window.ran") and not select.select([listener], [], [], 0)[0]

        child = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
        parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
        subprocess.run([*tracer.command, sys.executable, "-c", parent], check=True)
        (line,) = wait_for(tracer.connections)
        assert f"htons({port})" in line and select.select([listener], [], [], 0)[0]

        page.goto("about:blank")  # which has no policy
        with page.expect_request(f"**:{port}/free"):
            page.evaluate(f"new Image().src = 'http://127.0.0.1:{port}/free'")
        assert f"http://127.0.0.1:{port}/free" in strays


def test_wrong_links_are_limited_and_lock_nobody_out(site):
    def sign_in(token, address):
        site.client.cookies.clear()
        headers = {"x-forwarded-for": address}
        return site.client.post(f"{site.address}/signin", data={"token": token}, headers=headers)

    def logged():
        return len(site.study.rows("select * from audit where what like 'refused%'"))

    before, good = logged(), site.links["rater"].split("=")[1]
    statuses = [sign_in("wrong", "127.0.0.2").status_code for _ in range(FROM_ONE_ADDRESS + 2)]
    assert statuses == [401] * FROM_ONE_ADDRESS + [429] * 2
    assert logged() - before == FROM_ONE_ADDRESS
    assert sign_in("wrong", "127.0.0.3").status_code == 401
    cookie = sign_in(good, "127.0.0.2").headers["set-cookie"]
    assert cookie.startswith("__Secure-") and good not in cookie
    assert {"HttpOnly", "Path=/skill/", "SameSite=lax", "Secure"} <= set(cookie.split("; "))


def test_signing_out_ends_this_browsers_other_tabs_and_no_other_browser(site, open_page):
    page, _ = visit(site, open_page, "researcher")
    other, asked = page.context.new_page(), []
    other.on("request", lambda request: asked.append(f"{request.url} {request.headers}"))
    other.goto(site.links["researcher"])  # opening the link again leaves the first tab signed in
    settle(other)
    assert other.url == f"{site.address}/"
    assert site.links["researcher"].split("=")[1] not in "".join(asked)
    page.get_by_role("link", name="People").click()
    expect(page.locator("h1")).to_have_text("People")
    other.get_by_role("link", name="Sign out").click()
    expect(other.locator("h1")).to_have_text("Sign in with your link")
    page.get_by_role("link", name="Rounds").click()
    expect(page.get_by_text("You are no longer signed in")).to_be_visible()
    assert ask(site, "researcher", "GET", "/api/rate") == 200
