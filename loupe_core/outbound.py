"""The only way in which Loupe sends anything: one POST to a URL that the user named."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Mapping
from email.message import Message
from typing import NamedTuple
from urllib.parse import urlsplit

from loupe_core.errors import LoupeError

_LONGEST_ANSWER = 64 << 20


class NoAnswer(LoupeError):
    """The server could not be reached, or hung up."""


class Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes

    @property
    def excerpt(self) -> str:
        return " ".join(self.body[:300].decode(errors="replace").split())


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take prompts and keys to a place that nobody named, or turn the POST into an empty GET."""

    def redirect_request(self, *_: object) -> None:
        return None


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return
    except ValueError:
        pass
    raise LoupeError("The URL must be http://HOST[:PORT][/PATH], or the same with https, with no password in it.")


def post(url: str, body: bytes, headers: Mapping[str, str], *, timeout_seconds: float) -> Answer:
    """Any status but a redirect is an answer."""
    check_url(url)
    request = urllib.request.Request(url, body, {"User-Agent": "agent-loupe", **headers})
    try:
        try:
            response = urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout_seconds)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            answer = Answer(response.status, response.headers, response.read(_LONGEST_ANSWER))
    except (ValueError, http.client.InvalidURL):  # Its text may quote a key.
        raise LoupeError("The URL, a header or the key holds a character that HTTP does not allow.") from None
    except (OSError, http.client.HTTPException) as error:
        raise NoAnswer(f"No answer from {url}: {getattr(error, 'reason', error)}. Check the address.") from error
    if 300 <= answer.status < 400:
        raise LoupeError(
            f"{url} redirects to {answer.headers['Location']}. If you trust that address, name it instead."
        )
    return answer
