"""Turn a command's options into a selection, and run a report on it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from loupe_core.cli.stores import open_for_reading

if TYPE_CHECKING:
    from loupe_core.analysis.selection import Selection

T = TypeVar("T")


def query(
    report: "Callable[[Selection], T]",
    *,
    store: Path | None,
    where: Sequence[str] | None = None,
    tz: str = "UTC",
    prices: Path | None = None,
) -> T:
    """Run `report` on one snapshot. It may be run again on a newer one, so it must print nothing."""
    from loupe_core.analysis.selection import select

    chosen = ",".join(filter(None, where or ()))
    return open_for_reading(store).read(lambda snapshot: report(select(snapshot, where=chosen, tz=tz, prices=prices)))
