"""Who may reach the server. One middleware guards pages, the WebSocket, downloads and `/v1/traces` alike."""

import base64
import hmac
import ipaddress
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from loupe_app.sign_in import COOKIE_SECONDS, GUESS_SECONDS, Guesses, is_valid_cookie, new_cookie
from loupe_core.errors import LoupeError

# A second defence, in case trace text ever reaches a page as markup: the page can load nothing from another host.
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        "connect-src 'self'; worker-src 'self' blob:; object-src 'none'; base-uri 'self'; form-action 'self'; "
        "frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    token: str | None = field(default=None, repr=False)
    any_host_name: bool = False

    @classmethod
    def checked(cls, host: str, port: int, *, token: str | None, no_auth: bool) -> "Access":
        is_local = _is_loopback(host)
        token = (token or "").strip() or None  # A token from a file ends in a line break, which a header cannot hold.
        if not (is_local or token or no_auth):
            raise LoupeError(
                f"--host {host} would show your traces to anyone who can reach it. "
                "Set LOUPE_TOKEN, or pass --no-auth behind a proxy that signs people in."
            )
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            socket.create_server(address, family=family).close()
        except (OSError, UnicodeError) as error:
            raise LoupeError(
                f"Cannot listen on {host} port {port}: {error}. Choose another --port or --host."
            ) from None
        return cls(host, port, token, any_host_name=no_auth or not is_local)

    @property
    def url(self) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._token = (access.token or "").encode()
        # Browsers do not all send a password with a WebSocket, so a sign-in earns a cookie.
        self._cookie_name = f"loupe_{access.port}"
        self._guesses = Guesses()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        now, client = time.time(), request.client.host if request.client else ""
        offered = _offered_token(request) if self._token else b""
        # The right token is refused too while a client must wait. Otherwise the answer would still tell a good guess.
        must_wait = bool(offered) and self._guesses.are_used_up(client, now)
        signs_in = bool(offered) and not must_wait and hmac.compare_digest(offered, self._token)
        if offered and not (signs_in or must_wait):
            self._guesses.add(client, offered, now)
        has_cookie = bool(self._token) and is_valid_cookie(request.cookies.get(self._cookie_name, ""), self._token, now)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if signs_in and not has_cookie:
                    flags = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
                    flags += "; Secure" * (scope["scheme"] == "https")
                    headers.append("Set-Cookie", f"{self._cookie_name}={new_cookie(self._token, now)}; {flags}")
            await send(message)

        answer = self._app
        if reason := self._foreign(request):
            answer = PlainTextResponse(reason, 403)
        elif must_wait and not has_cookie:
            reason = "Too many wrong tokens came from this address. Try again in a minute."
            answer = PlainTextResponse(reason, 429, {"Retry-After": str(GUESS_SECONDS)})
        elif self._token and not (signs_in or has_cookie):
            answer = PlainTextResponse(
                "Sign in with any user name and LOUPE_TOKEN as the password, or send it as a Bearer token.",
                401,
                {"WWW-Authenticate": 'Basic realm="Agent Loupe", charset="UTF-8"'},
            )
        if answer is not self._app and scope["type"] == "websocket":
            answer = WebSocketClose(1008)
        await answer(scope, receive, send_with_headers)

    def _foreign(self, request: HTTPConnection) -> str | None:
        """Stop other sites from reading traces through the visitor's browser, including by DNS rebinding."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            if not self._access.any_host_name and not _is_loopback(urlsplit(f"//{host}").hostname or ""):
                return "This server answers only to localhost. Behind a proxy, start it with --no-auth."
            # Compare exactly, as Streamlit does. If they differ, Streamlit asks a web service for this machine's
            # address.
            if origin is not None and urlsplit(origin).netloc != host:
                return "Requests from other sites are refused. A proxy must pass the Host header on unchanged."
        except ValueError:
            return "The Host or Origin header cannot be read."
        return None


def _offered_token(request: HTTPConnection) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
