"""What is missing from the figures: prices and refused input. These need no test."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from loupe_core.analysis.alerts.incident import Incident, UnpricedCalls
from loupe_core.analysis.alerts.sums import Sums
from loupe_core.analysis.alerts.timeline import WEEK
from loupe_core.analysis.selection import Selection
from loupe_core.store.ledger import MissingInput


def unpriced_models(sums: Sums) -> Iterator[Incident]:
    """A model is an incident until it gets a price, or has not been called for a week."""
    timeline, slot = sums.timeline, pl.col("slot")
    unpriced = sums.charges.filter(pl.col("unpriced_calls") > 0).sort("slot")
    for (model,), rows in unpriced.filter(slot.max().over("model") >= timeline.slots - WEEK).group_by("model"):
        stretch = (slot.diff().fill_null(0) > WEEK).cum_sum()
        latest = rows.filter(stretch == stretch.max())
        calls = UnpricedCalls(int(latest["unpriced_calls"].sum()), timeline.time(latest["slot"][-1]))
        yield Incident("unpriced", None, model, timeline.time(latest["slot"][0]), calls)


def refused_input(selection: Selection) -> Iterator[Incident]:
    """One incident for all the files. A file counts from the time at which it was last written."""
    refused = (source for source in selection.snapshot.store.sources(with_problems=True) if source.is_refused)
    written = {source.path: datetime.fromtimestamp(source.modified_ns / 1e9, UTC) for source in refused}
    if paths := tuple(path for path, time in written.items() if selection.has_passed(time)):
        # A file that could never be opened has no time.
        since = min((written[path] for path in paths if written[path].timestamp()), default=selection.clock.time)
        yield Incident("refused", None, None, since, MissingInput(paths, (), 0, (), 0))
