"""The only way in which Loupe sends anything: one POST to a URL that the user named."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from loupe_core.errors import LoupeError

_LONGEST_ANSWER = 64 << 20
_SHORTEST_KEY = 6


class NoAnswer(LoupeError):
    """The server could not be reached, or closed the connection."""


class Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes
    keys: list[str]  # The values in the request that may be secret.

    @property
    def retry_after(self) -> float | None:
        """In seconds. The header holds seconds or a date."""
        value = self.headers.get("Retry-After", "").strip()
        with suppress(ValueError):
            is_seconds = value.replace(".", "", 1).isdecimal()
            return float(value) if is_seconds else max(0, parsedate_to_datetime(value).timestamp() - time.time())
        return None

    def quote(self, text: str | None = None) -> str:
        """The server's message, by default its body, as one short line.

        Keys are removed, in case the server repeats them.
        """
        text = self.body[:10_000].decode(errors="replace") if text is None else text
        for key in self.keys:
            text = text.replace(key, "***")
        return " ".join(text[:300].split())


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuse redirects.

    One could send prompts and keys to a host that the user did not name, or turn the POST into a GET.
    """

    def redirect_request(self, *_: object) -> None:
        return None


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return
    except ValueError:
        pass
    raise LoupeError("The URL must be http://HOST[:PORT][/PATH], or the same with https, with no password in it.")


def shown(url: str) -> str:
    """The URL without its query, which may hold a key."""
    return url.partition("?")[0]


def post(url: str, body: bytes, headers: Mapping[str, str], *, timeout_seconds: float) -> Answer:
    """Return the answer for any status except a redirect."""
    check_url(url)
    request = urllib.request.Request(url, body, {"User-Agent": "agent-loupe", **headers})
    try:
        try:
            response = urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout_seconds)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            answer = Answer(response.status, response.headers, response.read(_LONGEST_ANSWER), _keys(url, headers))
    except (ValueError, http.client.InvalidURL):  # Its text may quote a key.
        raise LoupeError("The URL, a header or the key holds a character that HTTP does not allow.") from None
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise NoAnswer(f"No answer from {shown(url)}: {reason}. Check the address.") from error
    if 300 <= answer.status < 400:
        target = shown(answer.headers.get("Location", "another place"))
        raise LoupeError(f"{shown(url)} redirects to {target}. If you trust that address, name it instead.")
    return answer


def _keys(url: str, headers: Mapping[str, str]) -> list[str]:
    values = [value.rpartition(" ")[2] for name, value in headers.items() if name != "Content-Type"]
    values += [value for _, value in parse_qsl(urlsplit(url).query)]
    return [value for value in values if len(value) >= _SHORTEST_KEY]
