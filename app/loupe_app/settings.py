"""What one server serves. Only the command line sets it: no page lets a visitor name a path."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from loupe_core.analysis.clock import Clock, Expiry
from loupe_core.analysis.selection import Selection, select
from loupe_core.ingestion.discovery import Root
from loupe_core.ingestion.watch import Watcher
from loupe_core.outbound.notify import Monitor
from loupe_core.store import Store
from loupe_core.store.location import PRUNED


class Revision(NamedTuple):
    traces: str  # It changes with every commit.
    rules: Hashable  # It changes when the price file or the settings are saved, and with a prune.


@dataclass(frozen=True)
class Site:
    store: Store
    folders: Sequence[Root] = ()
    tz: str = "UTC"
    prices: Path | None = None
    watcher: Watcher | None = None
    monitor: Monitor | None = None
    is_demo: bool = False

    def selection(self) -> Selection:
        """Every run, as of now. A mistake in the price file or the settings is an error."""
        return _running(select(self.store.snapshot(), tz=self.tz, prices=self.prices))

    def selection_with_defaults(self) -> Selection:
        """Every run, with list prices and no settings."""
        return _running(Selection(self.store.snapshot(), tz=self.tz))

    def revision(self) -> Revision:
        files = (self.prices or self.store.price_file(), self.store.settings_file(), self.store.root / PRUNED)
        return Revision(self.store.revision(), tuple(map(_last_saved, files)))


def _running(selection: Selection) -> Selection:
    return replace(selection, clock=Clock(expiry=Expiry()))


def _last_saved(path: Path | None) -> tuple[int, int] | None:
    try:
        stat = path.stat() if path else None
    except OSError:
        return None
    return (stat.st_mtime_ns, stat.st_size) if stat else None
