"""The player's outbox in Chromium, against a server that misbehaves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from surgiskill.ui import player

SCRIPT = player._read("outbox.js", "player.js").replace("RETRY_MS = 1000", "RETRY_MS = 20")
OPEN = "address => { window.box = Outbox.open(address, document.querySelector('p'), () => {}) }"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, f"<!doctype html><meta charset=utf-8><script>{SCRIPT}</script><p>Here</p>")

    def do_POST(self):
        edits = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if trouble := self.server.trouble(edits):
            return self.reply(*trouble)
        self.server.got += [(self.path, edit["n"]) for edit in edits]
        self.reply(200, json.dumps([{"error": "No."} if edit["n"] < 0 else {} for edit in edits]))

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def server(page):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.trouble = [], lambda _: None
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            page.evaluate(OPEN, "a?person=1")
            yield server
            page.close()
        finally:
            server.shutdown()


def add(page, *numbers):
    page.evaluate("numbers => numbers.forEach((n) => box.add({ n }))", numbers)


def test_edits_wait_out_a_portal_a_full_disk_and_a_limit_on_size(server, page):
    for trouble, words in [((200, "{}"), "Trying again"), ((507, ""), "disk is full")]:
        server.trouble = lambda _, trouble=trouble: trouble
        add(page, 1, 2, 3)
        expect(page.locator("p")).to_contain_text(words)
    server.trouble = lambda edits: len(edits) > 1 and (413, "")
    expect(page.locator("p")).to_have_text("Saved")
    assert [n for _, n in server.got] == [1, 2, 3, 1, 2, 3]
    assert page.evaluate("localStorage.length") == 0


def test_the_next_edit_does_not_hide_a_refusal(server, page):
    add(page, -1)
    expect(page.locator("p")).to_have_text("Not saved: No.")
    add(page, 1)
    expect(page.locator("p")).to_have_text("Saved, but not an earlier change: No.")


def test_leaving_warns_and_another_page_sends_this_persons_edits(server, page):
    server.trouble, asked = lambda _: (502, ""), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.evaluate("navigator.sendBeacon = () => false")
    page.locator("p").click()  # browsers warn only on a page that has been touched
    for address in ("a?person=2", "a?person=1"):
        page.evaluate(OPEN, address)
        add(page, 1)
    expect(page.locator("p")).to_contain_text("Not saved yet")
    page.reload()
    assert asked == ["beforeunload"]
    server.trouble = lambda _: None
    page.evaluate(OPEN, "b?person=1")
    page.wait_for_function("localStorage.length === 1")
    assert server.got == [("/a?person=1", 1)]
