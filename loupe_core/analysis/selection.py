"""The runs that a report is about, with the prices, time zone and clock to read them by."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from loupe_core.analysis.pricing import GAPS, PriceBook, cost_totals, load_prices, with_costs
from loupe_core.errors import LoupeError
from loupe_core.filter import COLUMNS, DATE_KEYS, Filter, moment, without
from loupe_core.store import Snapshot
from loupe_core.tables import RUNS

IN_FLIGHT = timedelta(hours=1)  # An unfinished run that was active this recently may yet end.
FAILED = pl.col("outcome").is_in(["failed", "unfinished"])
IS_TIMED = ~pl.col("trivial") & (pl.col("outcome") != "unfinished")


@dataclass(frozen=True)
class Selection:
    """Whole runs of one snapshot that pass every filter. Equal selections give equal reports, so one is a cache key."""

    snapshot: Snapshot
    prices: PriceBook = field(default_factory=PriceBook)
    tz: str = "UTC"
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    filters: tuple[Filter, ...] = ()

    def where(self, other: Filter) -> "Selection":
        return replace(self, filters=(*self.filters, other)) if other else self

    def between(self, since: date | None, until: date | None) -> "Selection":
        """Narrow to the runs that started from `since` and before `until`: two days in `tz`, or two datetimes."""
        return self.where(Filter(**{key: day for key, day in zip(DATE_KEYS, (since, until), strict=True) if day}))

    def all_time(self) -> "Selection":
        return replace(self, filters=tuple(filter(None, (without(one, *DATE_KEYS) for one in self.filters))))

    def unfiltered(self) -> "Selection":
        return replace(self, filters=())

    @property
    def bounds(self) -> tuple[datetime | None, datetime | None]:
        """The first instant included and the first one excluded, where the filters set them."""
        since, until = (
            [[moment(value, ZoneInfo(self.tz)) for value in one.params().get(key, ())] for one in self.filters]
            for key in DATE_KEYS
        )
        return max(map(min, filter(None, since)), default=None), min(map(max, filter(None, until)), default=None)

    def runs(self) -> pl.LazyFrame:
        return self.snapshot.runs(*self.bounds).filter(True, *self._tests(on_steps=True), *self._tests(on_steps=False))

    def steps(self) -> pl.LazyFrame:
        steps = self.snapshot.steps(*self.bounds).filter(True, *self._tests(on_steps=True))
        if not self._tests(on_steps=False):
            return steps
        return steps.join(self.runs().select(run_id="id"), on="run_id", how="semi", maintain_order="left")

    def priced_steps(self) -> pl.LazyFrame:
        return with_costs(self.steps(), self.prices)

    def priced_runs(self) -> pl.LazyFrame:
        return with_run_costs(self.runs(), self.steps(), self.prices)

    def timed_runs(self) -> pl.LazyFrame:
        """The runs whose duration is a latency."""
        return self.runs().filter(IS_TIMED)

    def rated_runs(self) -> pl.LazyFrame:
        """The runs that a failure rate is a share of; `FAILED` marks its numerator."""
        return self.runs().filter(self.is_rated)

    @property
    def is_rated(self) -> pl.Expr:
        return ~pl.col("trivial") & ~self.in_flight

    @property
    def in_flight(self) -> pl.Expr:
        return (pl.col("outcome") == "unfinished") & (pl.col("ended_at") > self.now - IN_FLIGHT)

    def day(self, column: str = "started_at") -> pl.Expr:
        """The date in `tz`. On steps, pass `run_started_at`: a run belongs, whole, to the day on which it started."""
        times = pl.col(column) if self.tz == "UTC" else pl.col(column).dt.convert_time_zone(self.tz)
        return times.dt.date().alias("day")

    def _tests(self, *, on_steps: bool) -> list[pl.Expr]:
        """The conditions on `runs` that steps can answer too, or those that they cannot."""
        return [
            _test(key, values)
            for one in self.filters
            for key, values in one.params().items()
            if key not in DATE_KEYS and (key.removesuffix("!") == "agent") == on_steps
        ]


def select(
    snapshot: Snapshot,
    *,
    where: Filter | None = None,
    prices: Path | None = None,
    tz: str = "UTC",
    now: datetime | None = None,
) -> Selection:
    """Check a user's options and make a selection of them. With no price file named, the store's own applies."""
    try:
        ZoneInfo(tz)
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(tz)
    except (ZoneInfoNotFoundError, ValueError, OSError, pl.exceptions.PolarsError):
        raise LoupeError(f"There is no time zone {tz!r}: use a name such as UTC or Europe/Berlin.") from None
    book = load_prices(prices or snapshot.store.price_file())
    return Selection(snapshot, book, tz, now or datetime.now(UTC)).where(where or Filter())


def with_run_costs(runs: pl.LazyFrame, steps: pl.LazyFrame, prices: PriceBook) -> pl.LazyFrame:
    """Add `total_cost_usd` and the `GAPS` to `runs`, from their `steps`."""
    costs = cost_totals(steps, prices, by=["run_id"]).select(*GAPS, id="run_id", total_cost_usd="cost_usd")
    joined = runs.join(costs, on="id", how="left", maintain_order="left")
    return joined.with_columns(pl.col(GAPS).fill_null(0))


def _test(key: str, values: list[str]) -> pl.Expr:
    name = COLUMNS[key.removesuffix("!")]
    column = pl.col(name)
    if RUNS[name] == pl.List:
        matches = pl.any_horizontal(column.list.contains(value) for value in values)
    else:
        matches = column.is_in(values).fill_null(False)
    return ~matches if key.endswith("!") else matches
