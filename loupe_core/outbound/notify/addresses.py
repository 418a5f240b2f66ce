"""Where messages go. An address is a secret, so no error, log or file may hold any part of it."""

import json
import os
import re
import socket
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from loupe_core.errors import LoupeError
from loupe_core.outbound import http
from loupe_core.outbound.notify.message import Message

TIMEOUT_SECONDS = 15
_VARIABLE = re.compile(r"\$\{(\w+)\}|^\$(\w+)$")


class NotDelivered(LoupeError):
    """Its text is the reason, without the address."""


@dataclass(frozen=True)
class Address:
    """`name` is what Loupe calls it in front of people."""

    name: str
    url: str = field(repr=False)

    @property
    def is_webhook(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))

    def send(self, message: Message) -> None:
        (_post if self.is_webhook else _send_with_apprise)(self, message)


def read_addresses(texts: Iterable[str]) -> list[Address]:
    """`${NAME}` in an address, or `$NAME` as a whole address, is read from the environment."""
    found: dict[str, Address] = {}
    for position, text in enumerate(map(str.strip, texts), 1):
        variables = [braced or bare for braced, bare in _VARIABLE.findall(text)]
        name = f"address {position}" + (f" (${variables[0]})" if variables else "")
        if unset := [variable for variable in variables if not os.environ.get(variable)]:
            raise LoupeError(f"Notification address {position} needs the environment variable {unset[0]}. Set it.")
        address = Address(name, _VARIABLE.sub(lambda match: os.environ[match[1] or match[2]].strip(), text))
        _check(address)
        found.setdefault(address.url, address)
    return list(found.values())


def _check(address: Address) -> None:
    if address.is_webhook:
        try:
            http.check_url(address.url)
        except LoupeError as error:
            raise LoupeError(f"Notification {address.name} is not valid. {error}") from None
    elif "://" in address.url:
        _apprise(address)
    else:
        raise LoupeError(
            f"Notification {address.name} is not a URL. Give one such as https://hooks.slack.com/services/…."
        )


def _post(address: Address, message: Message) -> None:
    body, headers = json.dumps(message.payload()).encode(), {"Content-Type": "application/json"}
    try:
        answer = http.post(address.url, body, headers, timeout_seconds=TIMEOUT_SECONDS)
    except http.NoAnswer as error:
        raise NotDelivered(_why_no_answer(error.__cause__)) from None
    except LoupeError:
        raise NotDelivered("the address redirects, or holds a character that HTTP does not allow") from None
    if answer.status >= 300:  # The server's own words may repeat the address.
        raise NotDelivered(f"the server answered with HTTP {answer.status}")


def _why_no_answer(error: BaseException | None) -> str:
    match getattr(error, "reason", error):
        case ssl.SSLError():
            return "the TLS connection failed"
        case socket.gaierror():
            return "the host name was not found"
        case TimeoutError():
            return f"there was no answer in {TIMEOUT_SECONDS} seconds"
        case ConnectionRefusedError():
            return "the connection was refused"
        case _:
            return "the connection failed"


def _send_with_apprise(address: Address, message: Message) -> None:
    kind = "warning" if message.opened else "info"
    sender = _apprise(address)
    if not sender.notify(message.body, message.title, kind, body_format="text", timeout=TIMEOUT_SECONDS):
        raise NotDelivered("Apprise could not deliver it")


def _apprise(address: Address) -> Any:
    try:
        import apprise
    except ImportError:
        remedy = "Install it with `pip install 'agent-loupe[notify]'`, or use an http(s) address"
        raise LoupeError(f"Notification {address.name} needs Apprise. {remedy}.") from None
    # By default, messages link to logos on GitHub.
    asset = apprise.AppriseAsset(app_id="Loupe", image_url_mask="", image_url_logo="", http_redirects=False)
    sender = apprise.Apprise(asset=asset)
    if not sender.add([address.url]):
        raise LoupeError(f"Apprise cannot read notification {address.name}. Its documentation lists the URL formats.")
    return sender
