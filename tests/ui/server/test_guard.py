"""The guard, on a real server on loopback, with requests from this account and from a second one."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import requests
import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from clinaudit.ui.server import guard, owner
from clinaudit.ui.server.access import Access
from tests.accounts import needs_a_second_account, status_for_another_account

WAYS = [owner.by_process, *([owner.by_socket_table] if sys.platform == "linux" else [])]


@pytest.fixture(scope="module")
def port():
    async def greet(websocket):
        await websocket.accept()
        await websocket.send_text("hello")
        await websocket.close()

    routes = [Route("/{page:path}", lambda _: PlainTextResponse("hello")), WebSocketRoute("/stream", greet)]
    server = uvicorn.Server(uvicorn.Config(guard.Guard(Starlette(routes=routes), Access()), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        yield listening.getsockname()[1]
        server.should_exit = True
        thread.join()


@pytest.fixture
def browser():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@contextmanager
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server, server.getsockname()


@pytest.mark.parametrize("way", WAYS)
def test_the_owner_needs_no_token_and_gets_no_cookie(port, browser, monkeypatch, way):
    monkeypatch.setattr(owner, "is_owner", way)
    assert browser.get(f"http://127.0.0.1:{port}/media/plot.png").text == "hello"
    assert browser.get(f"http://127.0.0.1:{port}/?token={guard.TOKEN}").text == "hello" and not browser.cookies
    with connect(f"ws://127.0.0.1:{port}/stream", proxy=None) as websocket:
        assert websocket.recv() == "hello"


@needs_a_second_account
@pytest.mark.parametrize("way", WAYS)
def test_another_account_is_refused(port, monkeypatch, way):
    monkeypatch.setattr(owner, "is_owner", way)
    assert status_for_another_account(port, "GET /") == 403
    assert status_for_another_account(port, "GET /?token=guess") == 403
    assert status_for_another_account(port, "GET /stream", websocket=True) == 403


@needs_a_second_account
def test_a_forwarding_header_cannot_borrow_the_owners_connection(port):
    with socket.create_connection(("127.0.0.1", port)) as owners:
        header = f"X-Forwarded-For: 127.0.0.1:{owners.getsockname()[1]}"
        assert status_for_another_account(port, "GET /", header) == 403


@needs_a_second_account
def test_a_connection_that_another_account_has_closed_is_not_taken_for_roots():
    with listener() as (server, address):
        subprocess.run([shutil.which("bash"), "-c", f": >/dev/tcp/127.0.0.1/{address[1]}"], user="nobody", check=True)
        connection, client = server.accept()
        with connection:
            assert os.geteuid() == 0 and not any(way(client, address) for way in WAYS)


@pytest.mark.parametrize("way", WAYS)
def test_an_ipv6_socket_that_reaches_127_0_0_1_is_recognised(way):
    try:
        client = socket.socket(socket.AF_INET6)
    except OSError:
        pytest.skip("no IPv6")
    with client, listener() as (server, address):
        client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        client.connect(("::ffff:127.0.0.1", address[1]))
        connection, seen = server.accept()
        with connection:
            assert way(seen, address)


def test_where_accounts_cannot_be_told_the_printed_token_becomes_a_cookie(port, browser, monkeypatch, capsys):
    monkeypatch.setattr(owner, "is_owner", lambda *_: False)
    address, stream = f"http://127.0.0.1:{port}", f"ws://127.0.0.1:{port}/stream"
    assert {browser.get(url).status_code for url in (address, f"{address}/?token=", f"{address}/?token=é")} == {403}
    with pytest.raises(InvalidStatus):
        connect(stream, proxy=None)

    guard.print_token(address)
    page = browser.get(capsys.readouterr().out.split()[-1])
    assert (page.text, page.url) == ("hello", f"{address}/") and "HttpOnly" in page.history[0].headers["Set-Cookie"]
    assert browser.get(f"{address}/media/plot.png").text == "hello"
    assert browser.get(address, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    ((name, value),) = browser.cookies.items()
    with connect(stream, proxy=None, additional_headers={"Cookie": f"{name}={value}"}) as websocket:
        assert websocket.recv() == "hello"


def test_a_token_that_is_not_needed_stays_out_of_logs(capsys):
    guard.print_token("http://localhost:8501")
    assert capsys.readouterr().out == ""
