"""Who reaches what, and how the server listens."""

import ssl

import httpx2 as httpx
import pytest
import trustme
from playwright.sync_api import expect

import surgiskill
from browsing import clip_on_screen, free_port, press, serving, signed_in
from making import write_files
from surgiskill import create_round, invite
from surgiskill.study import copies, worker
from surgiskill.study.clips import get_clip


def prepare(study):
    invite(study, "Ann")
    invite(study, "Bo")
    create_round(study, "Secret round", ["Ann", "Bo"], per_clip=1)
    worker.run_next(study)


def copy_of(study, name):
    clip = get_clip(study, name)
    return f"/api/videos/{copies.find_playback(study, clip.recording_id, clip.frames)}"


def test_no_role_reaches_anothers_routes(cases):
    prepare(cases)
    write_files(cases.folder / "exports", {"coco.zip": b"whole", ".half.zip": b""})
    own, other = (f"/api/clips/{get_clip(cases, n).id}" for n in ("secret_0", "secret_5"))
    with (
        serving(cases) as (_, _, link),
        signed_in(link) as owner,
        signed_in(invite(cases, "Ann")) as ann,
        signed_in(invite(cases, "Bo")) as bo,
        signed_in(invite(cases, "Tam", "trainee", surgeon="Surgeon A")) as tam,
    ):
        key = ann.get("/api/rate").json()["clips"][0]["key"]
        for path, allowed in {
            f"/api/rate/{key}/video": [ann],
            f"/api/rate/{key}/frames": [ann],
            "/api/rate": [owner, ann, bo],
            f"{own}/frames": [owner, tam],
            copy_of(cases, "secret_0"): [owner, tam],
            f"{other}/frames": [owner],
            copy_of(cases, "secret_5"): [owner],
            "/api/recordings/1/frames": [owner],
            "/api/exports/coco.zip": [owner],
            "/api/exports/.half.zip": [],
            "/_stcore/metrics": [owner],
        }.items():
            for client in (owner, ann, bo, tam):
                expected = [200] if client in allowed else [403, 404]
                assert client.get(path).status_code in expected, path
        for client in (ann, tam):
            assert client.post(f"{own}/relabel", json=[]).status_code == 403
            assert client.get("/media/any.csv").status_code == 403
            # An upload of no stated length could fill the server's memory.
            refusal = client.put("/_stcore/upload_file/a/b", content=iter([b"x"]))
            assert refusal.status_code == 403 and "Not allowed" in refusal.text
        edit = {"id": "1", "key": key, "answer": {"scores": {"score": 3}}}
        assert "error" in bo.post("/api/rate", json=[edit]).json()[0]
        assert tam.post("/api/rate", json=[edit]).status_code == 403
        wrong = [{**edit, "answer": answer} for answer in ([], {"x": 1}, {"comments": [3]})]
        assert all("error" in reply for reply in ann.post("/api/rate", json=wrong).json())
        assert surgiskill.get_ratings(cases).empty
        ann.get("/signout")
        assert ann.get("/api/rate").status_code == 401


def test_no_role_reaches_anothers_pages(cases, open_page):
    prepare(cases)
    with serving(cases) as (_, address, _):
        for name, role, home in [
            ("Ann", "rater", "Clip 1 of"),
            ("Surgeon B", "trainee", "Feedback"),
        ]:
            page = open_page()
            page.goto(invite(cases, name, role))
            page.goto(f"{address}/tracking?clip=secret_0")
            expect(page.locator("h1")).to_contain_text(home)
        expect(page.locator(".player")).to_have_attribute("data-frame", "10")
        page.get_by_label("Attempt", exact=True).click()
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(
            [f"Attempt {i - 3}: secret_{i}" for i in (7, 6, 5, 4)]
        )


def test_a_revoked_link_stops_in_an_open_tab(cases, open_page):
    prepare(cases)
    with serving(cases) as (_, _, link):
        rater, owner = open_page(), open_page()
        rater.goto(invite(cases, "Ann"))
        expect(rater.locator("video:visible")).to_have_count(1)
        owner.goto(link)
        owner.get_by_role("link", name="People").click()
        owner.get_by_label("Person", exact=True).click()
        owner.get_by_role("option", name="Ann").click()
        press(owner, "Revoke their links")
        expect(rater.get_by_text("Your link has ended")).to_be_visible()
        expect(rater.locator("video")).to_have_count(0)
        assert rater.reload().status == 401


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "unencrypted"),
        (["--host", "0.0.0.0", "--proxy", "http://skill.test"], "https://"),
        (["--host", "0.0.0.0", "--cert", __file__], "PEM certificate"),
        (["--host", "skill.test"], "IP address"),
    ],
)
def test_the_network_is_refused_without_tls_or_a_proxy(study, cli, options, message):
    status, _, errors = cli("serve", "--study", study.folder, *options)
    assert status == 1 and message in errors


def test_a_phone_rates_over_tls(cases, tmp_path, open_page):
    prepare(cases)
    authority, pem, trust = trustme.CA(), tmp_path / "server.pem", ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trust)
    with serving(cases, "--host", "0.0.0.0", "--cert", pem, "--name", "127.0.0.1") as (_, _, link):
        with signed_in(link, verify=trust) as client:
            (cookie,) = client.cookies.jar
            assert cookie.secure and cookie.name.startswith("__Host-")
        page = open_page(ignore_https_errors=True)
        page.goto(invite(cases, "Ann"))
        clip_on_screen(page, 1)
        page.keyboard.press("4")
        expect(page.locator(".saved")).to_have_text("Saved")
        assert page.url.startswith("https://")


def test_behind_a_proxy_links_and_origins_are_the_proxys(cases):
    port = free_port()
    with (
        serving(cases, "--port", port, "--proxy", "https://Skill.test/") as (_, address, link),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as proxy,
    ):
        assert address == "https://skill.test" and invite(cases, "Ann").startswith(address)
        token = link.removeprefix(f"{address}/signin#token=")
        cookie = proxy.post("/signin", data={"token": token}).headers["set-cookie"]
        assert "secure" in cookie.lower()
        for origin, status in [(address, 200), ("https://other.test", 403)]:
            headers = {"cookie": cookie.split(";")[0], "origin": origin}
            assert proxy.post("/api/rate", json=[], headers=headers).status_code == status
