"""The snapshot from which each page was last drawn.

While traces arrive, every new snapshot needs new answers, which take seconds in a large store. So a reload or a click
first shows the answers that are ready. `live.status` then sees that they are outdated, and draws the page again.
"""

import time
from typing import NamedTuple

from loupe_app.settings import Revision
from loupe_core.store import Snapshot

LARGE_STEPS = 500_000  # A smaller store is quick enough to be read anew each time.
_OLDEST_SECONDS = 60  # Well below the time for which a writer keeps retired files.


class Taken(NamedTuple):
    snapshot: Snapshot
    revision: Revision
    at: float


_drawn: dict[str, Taken] = {}


def remember(page: str, taken: Taken) -> None:
    is_latest = page not in _drawn or _drawn[page].at <= taken.at
    if is_latest and sum(part.rows for part in taken.snapshot.parts) >= LARGE_STEPS:
        _drawn[page] = taken


def last_drawn(page: str, now: Revision) -> Taken | None:
    """None if it is too old, or if anything but new traces has changed. Erased runs must not be shown again."""
    taken = _drawn.get(page)
    is_usable = taken and taken.revision.rules == now.rules and time.monotonic() - taken.at < _OLDEST_SECONDS
    return taken if is_usable else None
