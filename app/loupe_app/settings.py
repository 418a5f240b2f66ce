"""What one server serves. Only the command line sets it: no page lets a visitor name a path."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from loupe_core.analysis.selection import Selection, select
from loupe_core.ingestion.watch import Watcher
from loupe_core.store import Store

_CLOCK_SECONDS = 300


@dataclass(frozen=True)
class Site:
    store: Store
    folders: Sequence[Path] = ()
    tz: str = "UTC"
    prices: Path | None = None
    watcher: Watcher | None = None
    is_demo: bool = False

    def selection(self) -> Selection:
        """Every run, as of now. The clock reads the end of its five minutes, so that visits share cached answers."""
        now = datetime.fromtimestamp(math.ceil(time.time() / _CLOCK_SECONDS) * _CLOCK_SECONDS - 0.001, UTC)
        return select(self.store.snapshot(), tz=self.tz, prices=self.prices, now=now)
