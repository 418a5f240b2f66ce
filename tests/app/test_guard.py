"""Against a real server on loopback."""

import base64
import http.client
import os

import pytest

from loupe_app.guard import Access
from loupe_app.sign_in import COOKIE_SECONDS, Guesses, is_valid_cookie, new_cookie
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


def test_a_cookie_expires_and_cannot_be_extended():
    cookie = new_cookie(b"token", 1000)
    assert [is_valid_cookie(cookie, b"token", 1000 + age) for age in (COOKIE_SECONDS - 1, COOKIE_SECONDS)] == [
        True,
        False,
    ]
    assert not is_valid_cookie(f"9{cookie}", b"token", 1000)
    assert not is_valid_cookie(cookie, b"another token", 1000)


def test_after_ten_wrong_tokens_an_address_must_wait(locked_server):
    def status(token, address):
        return request(locked_server, headers={"Authorization": f"Bearer {token}", "X-Forwarded-For": address}).status

    assert [status(f"guess-{n}", "192.0.2.1") for n in range(11)] == [401] * 10 + [429]
    assert (status(TOKEN, "192.0.2.1"), status(TOKEN, "192.0.2.2")) == (429, 200)


def test_one_wrong_token_counts_once_and_guesses_are_forgotten():
    guesses = Guesses()
    for n in range(20):
        guesses.add("exporter", b"old token", 0)
        guesses.add("guesser", bytes([n]), 0)
    asked = (("exporter", 1), ("guesser", 1), ("guesser", 60))
    assert [guesses.are_used_up(*one) for one in asked] == [False, True, False]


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
