"""What one server serves. Only the command line sets it: no page lets a visitor name a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from loupe_core.analysis.selection import Selection, select
from loupe_core.store import Store
from loupe_core.watch import Watcher


@dataclass(frozen=True)
class Site:
    store: Store
    folders: Sequence[Path] = ()
    tz: str = "UTC"
    prices: Path | None = None
    watcher: Watcher | None = None
    is_demo: bool = False

    def selection(self) -> Selection:
        """Every run, as of now. The clock is rounded up to the minute, so that visits can share cached answers."""
        now = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(minutes=1)
        return select(self.store.snapshot(), tz=self.tz, prices=self.prices, now=now)
