"""The runs that a report is about, with the prices, settings, time zone and clock to read them by."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names, check_attribute, suggesting_attributes
from loupe_core.analysis.clock import MAX_AGE, Clock
from loupe_core.analysis.pricing import GAPS, PriceBook, cost_totals, load_prices, with_costs
from loupe_core.errors import LoupeError
from loupe_core.schema.aliases import renamed_runs, renamed_steps, with_new_names, with_old_names
from loupe_core.schema.dimensions import ATTRIBUTE, Dimension, dimension_named
from loupe_core.schema.filter import DATE_KEYS, Condition, Filter, conditions, moment, without
from loupe_core.schema.settings import Settings
from loupe_core.schema.sums import RUN_COUNTS
from loupe_core.schema.tables import MATCH_KEYS
from loupe_core.store import Snapshot
from loupe_core.store.reader import Rows
from loupe_core.store.scores import current_scores

IN_FLIGHT = timedelta(hours=1)  # An unfinished run that was active this recently may still be running.
FAILED = pl.col("outcome").is_in(["failed", "unfinished"])
_IS_UNFINISHED = pl.col("outcome") == "unfinished"
_IS_WORK = ~pl.col("trivial")
IS_TIMED = _IS_WORK & ~_IS_UNFINISHED


@dataclass(frozen=True)
class Selection:
    """The runs of one snapshot that pass every filter.

    Equal selections give equal reports, so it can be a cache key.
    """

    snapshot: Snapshot
    prices: PriceBook = field(default_factory=PriceBook)
    tz: str = "UTC"
    clock: Clock = field(default_factory=Clock)
    filters: tuple[Filter, ...] = ()
    settings: Settings = field(default_factory=Settings)
    horizon: datetime | None = None  # See `as_of`.

    def where(self, other: Filter | str) -> "Selection":
        """Narrow the selection. A name that the store does not have is an error."""
        with suggesting_attributes(self.snapshot):
            other = Filter(other) if isinstance(other, str) else other
        for condition in conditions(other):
            check_attribute(condition.dimension, self.snapshot)
        return replace(self, filters=(*self.filters, other)) if other else self

    def dimension(self, name: str) -> Dimension:
        """The dimension that a user named. A name that the store does not have is an error."""
        if name != name.strip() and name.removeprefix(ATTRIBUTE) not in attribute_names(self.snapshot):
            name = name.strip()
        with suggesting_attributes(self.snapshot):
            dimension = dimension_named(name)
        check_attribute(dimension, self.snapshot)
        return dimension

    def between(self, since: date | None, until: date | None) -> "Selection":
        """Narrow to the runs that started from `since` and before `until`: two days in `tz`, or two datetimes."""
        return self.where(Filter(**{key: day for key, day in zip(DATE_KEYS, (since, until), strict=True) if day}))

    def all_time(self) -> "Selection":
        return replace(self, filters=tuple(filter(None, (without(one, *DATE_KEYS) for one in self.filters))))

    def unfiltered(self) -> "Selection":
        return replace(self, filters=())

    def at(self, time: datetime) -> "Selection":
        """The same runs, with the clock set to a fixed time."""
        return replace(self, clock=Clock(time))

    def as_of(self, time: datetime) -> "Selection":
        """Like `at`, but runs and scores from then on do not exist. Unlike a filter's date, no method removes that."""
        last_day = str((time - timedelta.resolution).astimezone(UTC).date())
        parts = tuple(part for part in self.snapshot.parts if str(part.day) <= last_day)
        return replace(self.at(time), snapshot=replace(self.snapshot, parts=parts), horizon=time)

    @property
    def now(self) -> datetime:
        """The exact time. The dashboard works out an answer that uses it again every minute."""
        return self.clock.read(valid_until=lambda: self.clock.time + MAX_AGE)

    def has_passed(self, time: datetime) -> bool:
        return self.clock.read(valid_until=lambda: time if time > self.clock.time else None) >= time

    def latest_start(self, margin: timedelta = timedelta()) -> datetime:
        """The time plus `margin`. Use it only to tell which runs start later than that."""

        def next_run_is_reached() -> datetime | None:
            later = self.snapshot.runs(self.clock.time + margin)
            start: datetime | None = later.select(pl.col("started_at").min()).collect().item()
            return start and start - margin

        return self.clock.read(valid_until=next_run_is_reached) + margin

    @property
    def bounds(self) -> tuple[datetime | None, datetime | None]:
        """The first instant included and the first one excluded, where the filters set them."""
        since, until = (
            [[moment(value, ZoneInfo(self.tz)) for value in one.params().get(key, ())] for one in self.filters]
            for key in DATE_KEYS
        )
        ends = filter(None, [*map(max, filter(None, until)), self.horizon])
        return max(map(min, filter(None, since)), default=None), min(ends, default=None)

    @property
    def conditions(self) -> list[Condition]:
        """The tests for stored rows, which have the names from before any alias."""
        aliases = self.settings.aliases
        asked = (condition for one in self.filters for condition in conditions(one))
        return [with_old_names(with_new_names(condition, aliases), aliases) for condition in asked]

    def runs(self) -> pl.LazyFrame:
        return renamed_runs(self.recorded_runs(), self.settings.aliases)

    def recorded_runs(self) -> pl.LazyFrame:
        """With the names from before any alias."""
        return self.snapshot.runs(*self.bounds).filter(True, *(one.test() for one in self.conditions))

    def recorded_steps(self) -> pl.LazyFrame:
        steps = self._steps_of_agents()
        if all(one.dimension.is_on_steps for one in self.conditions):
            return steps
        return steps.join(self.recorded_runs().select(run_id="id"), on="run_id", how="semi", maintain_order="left")

    def _steps_of_agents(self) -> pl.LazyFrame:
        tests = (one.test() for one in self.conditions if one.dimension.is_on_steps)
        return self.snapshot.steps(*self.bounds).filter(True, *tests)

    def steps(self, *by: Dimension) -> pl.LazyFrame:
        """The steps of the selected runs, with a column named after each dimension in `by`.

        The column has the call's own value if the dimension belongs to calls, and the run's value otherwise.
        """
        of_runs = [one for one in by if not (one.is_on_steps or one.belongs_to_calls)]
        if not of_runs:
            return renamed_steps(self.recorded_steps(), self.settings.aliases)
        steps = renamed_steps(self._steps_of_agents(), self.settings.aliases)
        runs = self.runs()
        for dimension in of_runs:
            runs = dimension.one_row_per_value(runs)
        values = runs.select(*(one.name for one in of_runs), run_id="id")
        steps = steps.drop((one.name for one in of_runs), strict=False)  # A step has a `tool` of its own.
        return steps.join(values, on="run_id", maintain_order="left")

    def of_runs(self, run_ids: Iterable[str]) -> Rows:
        """The rows of a few runs, whatever the filters are."""
        runs, steps, spans = self.snapshot.of_runs(run_ids)
        return Rows(renamed_runs(runs, self.settings.aliases), renamed_steps(steps, self.settings.aliases), spans)

    def priced_steps(self, *by: Dimension) -> pl.LazyFrame:
        return with_costs(self.steps(*by).drop(*MATCH_KEYS), self.prices)

    def priced_runs(self) -> pl.LazyFrame:
        return with_run_costs(self.runs(), self.steps(), self.prices)

    def scores(self) -> pl.LazyFrame:
        """Each score of the selected runs. With no filter, also those that match no run: see `is_matched`."""
        scores = self._given_scores()
        return (
            scores.join(self.runs().select(run_id="id"), on="run_id", how="semi", maintain_order="left")
            if self.filters
            else scores
        )

    def run_scores(self) -> pl.LazyFrame:
        """`run_id, name, value, at, is_binary`: one row for each selected run and each name that it has a number for.

        `value` is the mean of the run's scores of that name. `at` is when the first of them was given, or the run's
        end if the source does not say. `is_binary` is true if every score of that name in the store is 0 or 1.
        """
        numbers = self._given_scores().drop_nulls("value")
        means = (
            numbers.with_columns(is_binary=pl.col("value").is_in([0.0, 1.0]).all().over("name"))
            .group_by("run_id", "name", "is_binary", maintain_order=True)
            .agg(pl.col("value").mean(), pl.col("at").min())
        )
        scored = self if self.snapshot.score_files else replace(self, snapshot=replace(self.snapshot, parts=()))
        ends = scored.runs().select("ended_at", run_id="id")
        joined = means.join(ends, on="run_id", maintain_order="left")
        return joined.select("run_id", "name", "value", pl.coalesce("at", "ended_at"), "is_binary")

    def _given_scores(self) -> pl.LazyFrame:
        scores = current_scores(self.snapshot).lazy()
        return scores.filter((pl.col("at") < self.horizon).fill_null(True)) if self.horizon else scores

    def timed_runs(self) -> pl.LazyFrame:
        """The runs that count in latency figures."""
        return self.runs().filter(IS_TIMED)

    def rated_runs(self) -> pl.LazyFrame:
        """The runs that count in the failure rate. `FAILED` marks the failed ones."""
        return self.runs().filter(self.is_rated)

    @property
    def is_rated(self) -> pl.Expr:
        return _IS_WORK & ~self.in_flight

    @property
    def in_flight(self) -> pl.Expr:
        def next_run_times_out() -> datetime | None:
            times = _time_outs(self.snapshot)
            return times.filter(times > self.clock.time).first()  # type: ignore[return-value]

        return _IS_UNFINISHED & (pl.col("ended_at") > self.clock.read(valid_until=next_run_times_out) - IN_FLIGHT)

    def day(self, column: str = "started_at") -> pl.Expr:
        """The date in `tz`. On steps, pass `run_started_at`: a run belongs, whole, to the day on which it started."""
        times = pl.col(column) if self.tz == "UTC" else pl.col(column).dt.convert_time_zone(self.tz)
        return times.dt.date().alias("day")


@lru_cache(maxsize=4)
def _time_outs(snapshot: Snapshot) -> pl.Series:
    """When each unfinished run stops being in flight, in order."""
    runs = snapshot.sums(RUN_COUNTS) if snapshot.has_sums else snapshot.runs()
    return runs.filter(_IS_UNFINISHED).select(pl.col("ended_at").sort() + IN_FLIGHT).collect().to_series()


def select(
    snapshot: Snapshot,
    *,
    where: Filter | str = "",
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
    settings = snapshot.store.settings()
    book = replace(load_prices(prices or snapshot.store.price_file()), aliases=settings.aliases)
    return Selection(snapshot, book, tz, Clock(now) if now else Clock(), settings=settings).where(where)


def with_run_costs(runs: pl.LazyFrame, steps: pl.LazyFrame, prices: PriceBook) -> pl.LazyFrame:
    """Add `total_cost_usd` and the `GAPS` to `runs`, from their `steps`."""
    costs = cost_totals(steps, prices, by=["run_id"]).select(*GAPS, id="run_id", total_cost_usd="cost_usd")
    joined = runs.join(costs, on="id", how="left", maintain_order="left")
    return joined.with_columns(pl.col(GAPS).fill_null(0))
