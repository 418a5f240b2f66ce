"""Against a real server on loopback."""

import base64
import http.client
import os

import pytest

from loupe_app.guard import Access
from tests.support.browser import free_port, serve

TOKEN = "s3cret-token"
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": base64.b64encode(b"sixteen bytes ok").decode(),
}
DOORS = [
    ("GET", "/", {}, 200),
    ("GET", "/runs", {}, 200),
    ("GET", "/media/report.csv", {}, 404),
    ("GET", "/_stcore/stream", WEBSOCKET, 101),
    ("POST", "/v1/traces", {"Content-Type": "application/json"}, 200),
]


def request(url, method="GET", path="/", headers=None):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        connection.request(method, path, b"{}" if method == "POST" else None, headers or {})
        return connection.getresponse()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    with serve("--store", tmp_path_factory.mktemp("open"), env=os.environ | {"LOUPE_TOKEN": ""}) as url:
        yield url


@pytest.fixture(scope="module")
def locked_server(tmp_path_factory):
    as_read_from_a_file = os.environ | {"LOUPE_TOKEN": f"{TOKEN}\n"}
    with serve("--store", tmp_path_factory.mktemp("locked"), "--no-auth", env=as_read_from_a_file) as url:
        yield url


@pytest.mark.parametrize(("method", "path", "headers", "status"), DOORS)
def test_on_loopback_other_sites_are_refused(open_server, method, path, headers, status):
    assert request(open_server, method, path, headers | {"Origin": open_server}).status == status
    for foreign in ({"Host": "rebound.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}):
        assert request(open_server, method, path, headers | foreign).status == 403


@pytest.mark.parametrize(("method", "path", "headers", "status"), DOORS)
def test_the_token_guards_every_door(locked_server, method, path, headers, status):
    cookie = f"loupe_{locked_server.rpartition(':')[2]}"
    for wrong in (
        {},
        *({"Authorization": value} for value in ("Bearer s3cret", "Bearer", "Basic !")),
        *({"Cookie": f"{cookie}={value}"} for value in ("", "é", "0" * 64, TOKEN)),
    ):
        assert request(locked_server, method, path, headers | wrong).status == (403 if "Upgrade" in headers else 401)
    assert request(locked_server, method, path, headers | {"Authorization": f"Bearer {TOKEN}"}).status == status


def test_signing_in_earns_a_cookie_that_is_not_the_token(locked_server):
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    cookie = request(locked_server, headers={"Authorization": f"Basic {password}"}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    behind_proxy = {"Cookie": cookie.split(";")[0], "Host": "loupe.example", "Origin": "https://loupe.example"}
    assert request(locked_server, path="/_stcore/stream", headers=WEBSOCKET | behind_proxy).status == 101


def test_a_cookie_earned_over_tls_is_not_sent_without_it(locked_server):
    for scheme in ("http", "https"):
        answer = request(locked_server, headers={"Authorization": f"Bearer {TOKEN}", "X-Forwarded-Proto": scheme})
        assert ("Secure" in answer.headers["Set-Cookie"]) == (scheme == "https")


def test_the_origin_must_spell_the_host_to_the_letter(open_server):
    assert request(open_server, headers={"Host": "localhost", "Origin": "http://LOCALHOST"}).status == 403


def test_pages_carry_a_content_security_policy(open_server):
    assert "default-src 'self'" in request(open_server).headers["Content-Security-Policy"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "loupe.example"])
@pytest.mark.parametrize("token", [None, "", " \n"])
def test_beyond_loopback_there_must_be_a_token(host, token):
    with pytest.raises(ValueError, match="LOUPE_TOKEN"):
        Access.checked(host, free_port(), token=token, no_auth=False)
