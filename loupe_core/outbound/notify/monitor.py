"""Check and notify in the background, for `loupe serve` and `loupe watch`."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from polars.exceptions import PanicException

from loupe_core.analysis.selection import select
from loupe_core.errors import LoupeError
from loupe_core.outbound.notify.addresses import TIMEOUT_SECONDS, read_addresses
from loupe_core.outbound.notify.delivery import notify
from loupe_core.outbound.notify.sent import sending
from loupe_core.reports.alerts import Alerts
from loupe_core.store import Store

POLL_SECONDS = 1.0
IDLE_SECONDS = 60  # With no new traces, a check comes this often.
RETRY_SECONDS = 5  # After a failure. It doubles up to `IDLE_SECONDS`.
_REST_FACTOR = 10  # Checks take at most a tenth of the time.
_LONGEST_WAIT_SECONDS = 600


class Monitor:
    """A context manager with a thread of its own, so that a slow address never delays ingest.

    The settings are read for each check, so an address can be added without a restart. No check starts while
    `is_reading`: half of the traces would look like an outage. `error` says why the last check could not be made.
    """

    def __init__(
        self,
        store: Store,
        *,
        is_reading: Callable[[], bool],
        report: Callable[[str], None],
        tz: str = "UTC",
        prices: Path | None = None,
    ) -> None:
        if read_addresses(
            store.settings().notify.urls
        ):  # A wrong address, zone or price file is an error at the start.
            select(store.snapshot(), tz=tz, prices=prices)
        self.error: str | None = None
        self._store, self._is_reading, self._report, self._tz, self._prices = store, is_reading, report, tz, prices
        self._problems: list[str] = []
        self._revision: str | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="loupe-monitor", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join(2 * TIMEOUT_SECONDS)  # A message that is on its way must be recorded as sent.

    def _run(self) -> None:
        earliest, due, retry = 0.0, 0.0, RETRY_SECONDS
        while not self._stop.wait(POLL_SECONDS):
            began = time.monotonic()
            is_overdue = due and began > due + _LONGEST_WAIT_SECONDS  # An ingest that never rests must not stop checks.
            if began < earliest or (self._is_reading() and not is_overdue) or not (began >= due or self._has_news()):
                continue
            worked = self._check()
            now = time.monotonic()
            if worked:
                earliest, due, retry = now + min(_REST_FACTOR * (now - began), 300), now + IDLE_SECONDS, RETRY_SECONDS
            else:
                earliest = due = now + retry
                retry = min(2 * retry, IDLE_SECONDS)

    def _has_news(self) -> bool:
        try:
            return self._revision is not None and self._store.revision() != self._revision
        except (LoupeError, OSError):
            return False

    def _check(self) -> bool:
        """Each problem is reported once, until it is gone."""
        try:
            problems, self.error = self._send(), None
        except (Exception, PanicException) as error:
            reason = str(error) if isinstance(error, LoupeError | OSError) else f"Unexpected {type(error).__name__}."
            self.error = f"Notifications cannot be sent. {reason}"
            problems = [self.error]
        for problem in problems:
            if problem not in self._problems:
                self._report(problem)
        self._problems = problems
        return not problems

    def _send(self) -> list[str]:
        if not (addresses := read_addresses(self._store.settings().notify.urls)):
            self._revision = None
            return []
        with sending(self._store):
            self._revision = self._store.revision()
            alerts = self._store.read(lambda snapshot: Alerts(select(snapshot, tz=self._tz, prices=self._prices)))
            outcome = notify(alerts, addresses)
        for sentence in outcome.sent:
            self._report(sentence)
        return outcome.failed
