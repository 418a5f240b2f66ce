"""The time that analyses read, and how long their answers stay right.

The dashboard reuses an answer until it expires. Each way of reading the clock sets that time, so an answer that never
read it is kept for as long as its data. Prefer the narrower methods of `Selection` to `Selection.now`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

MAX_AGE = timedelta(minutes=1)  # Of an answer that used the exact time.
NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass
class Expiry:
    at: datetime = NEVER

    def limit(self, moment: datetime | None) -> None:
        self.at = min(self.at, moment or NEVER)


@dataclass(frozen=True)
class Clock:
    """A clock with an `expiry` is *running*: its answers will be reused later. One without it names a fixed time."""

    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    expiry: Expiry | None = field(default=None, compare=False)

    def read(self, *, valid_until: Callable[[], datetime | None]) -> datetime:
        """The time. `valid_until` says when a later time would change the answer, and may run a query to find out."""
        if self.expiry:
            self.expiry.limit(valid_until())
        return self.time
