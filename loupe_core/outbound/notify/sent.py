"""What each address has been told. It is a file of its own in the store, so a rebuild does not touch it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec
from filelock import FileLock

from loupe_core.errors import LoupeError
from loupe_core.outbound.notify.message import Item
from loupe_core.store import Store
from loupe_core.store.files import write_durably
from loupe_core.store.location import NOTIFIED, NOTIFY_LOCK

_SHOWN_FOR = timedelta(days=1)  # After that, the address is probably no longer in use.


class Known(msgspec.Struct):
    """An incident that was open at a check.

    Attributes:
        stage: It is announced again when this rises.
        is_told: Whether the address has got the message that it opened.
        ending: The text of the message that it ended, while that is still to be delivered.
    """

    item: Item
    opened_at: datetime
    seen_at: datetime
    stage: int
    is_told: bool = False
    ending: str | None = None


class Channel(msgspec.Struct):
    """One address with one filter. `open` is by the incident's topic. `failed_at` is by the real clock."""

    open: dict[str, Known] = msgspec.field(default_factory=dict)
    ended: list[Known] = msgspec.field(default_factory=list)
    failure: str | None = None
    failed_at: datetime | None = None


@contextmanager
def sending(store: Store) -> Iterator[None]:
    """Hold this while checking and sending, so that two processes send each message once. Ingest never takes it."""
    with FileLock(store.root / NOTIFY_LOCK):
        yield


def load_channels(store: Store) -> dict[str, Channel]:
    path = store.root / NOTIFIED
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Channel])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeError):
        raise LoupeError(f"{path} is damaged. Delete it: Loupe then sends the open incidents once more.") from None


def save_channels(store: Store, channels: dict[str, Channel]) -> None:
    write_durably(store.root / NOTIFIED, msgspec.json.encode(channels))


def failed_deliveries(store: Store) -> list[str]:
    """Why messages are still waiting, for each address that was tried in the last day."""
    try:
        channels = load_channels(store).values()
    except (LoupeError, OSError) as error:
        return [f"Notifications cannot be sent. {error}"]
    recent = datetime.now(UTC) - _SHOWN_FOR
    failed = ((one.failure, one.failed_at) for one in channels if one.failure and one.failed_at)
    return sorted({f"{failure} The last try was at {time:%H:%M} UTC." for failure, time in failed if time > recent})
