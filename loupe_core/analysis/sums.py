"""The sums of a selection: the stored ones where they give the exact answer, and else new ones from its steps and runs.

`schema/sums.py` describes their columns. Reports must add up their rows, as several rows can have the same keys.
"""

from datetime import UTC, datetime
from functools import lru_cache

import polars as pl

from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.pricing import GAPS, PriceBook, fits_sums, known_sum, summed_charges
from loupe_core.analysis.selection import Selection
from loupe_core.schema.aliases import renamed_runs, renamed_steps
from loupe_core.schema.dimensions import Dimension
from loupe_core.schema.sums import RUN_COUNTS, SLOT, USAGE_SUMS, Subject, single_calls, usage_by_run
from loupe_core.schema.tables import RUN_SUMS
from loupe_core.store import Snapshot

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ON_SUMS = ("agent", "model", "provider")


def sums(selection: Selection, subject: Subject) -> pl.LazyFrame:
    """The rows of one subject. For usage that is to be priced, call `usage`."""
    since, until = selection.bounds
    first, end = since and since + (_EPOCH - since) % SLOT, until and until - (until - _EPOCH) % SLOT
    if not _are_stored(selection) or (first and end and first >= end):
        return _summed_now(selection, subject)
    stored = _stored(selection.snapshot, subject, first, end).filter(
        True, *(one.test() for one in selection.conditions)
    )
    edges = [selection.between(None, first)] * (first != since) + [selection.between(end, None)] * (end != until)
    rows = [renamed_steps(stored, selection.settings.aliases), *(_summed_now(edge, subject) for edge in edges)]
    return pl.concat(rows, how="diagonal")


def run_counts(selection: Selection) -> pl.LazyFrame:
    """Like `Selection.runs`, but a row stands for its number of `runs`. `started_at` is that of the first."""
    return sums(selection, RUN_COUNTS)


def count_runs(selection: Selection) -> int:
    return int(run_counts(selection).select(pl.col("runs").sum()).collect().item())


def usage(selection: Selection, *by: Dimension) -> pl.LazyFrame:
    """The usage of billable steps, for `summed_charges`. Like `Selection.steps`, it has each dimension's column."""
    if _are_stored(selection) and all(one.name in _ON_SUMS for one in by) and _can_be_priced(selection):
        return sums(selection, USAGE_SUMS)
    return run_usage(selection, *by)


def run_usage(selection: Selection, *by: Dimension, is_priced: bool = True) -> pl.LazyFrame:
    """Like `usage`, but a row is of one run. It has the run's `run_id` and `parent_run_id`, and its number in `run`."""
    runs, of_runs = _numbered_runs(selection), [one for one in by if not (one.is_on_steps or one.belongs_to_calls)]
    for dimension in of_runs:
        runs = dimension.one_row_per_value(runs)
    facts = ("run", "agent", "parent_run_id", *(one.name for one in of_runs))
    rows = _numbered_usage(_days_of(selection), is_stored=not is_priced or _can_be_priced(selection))
    named = renamed_steps(rows.drop_nulls("calls"), selection.settings.aliases)
    return named.join(runs.select(*facts, run_id="id", run_started_at="started_at"), on="run")


def costed_runs(selection: Selection) -> pl.LazyFrame:
    """`Selection.runs`, with each run's number in `run`, its `cost_usd` and the `GAPS`."""
    return _numbered_runs(selection, _run_costs(_days_of(selection), selection.prices).lazy())


def forget() -> None:
    _run_costs.cache_clear()
    _fits.cache_clear()


def _are_stored(selection: Selection) -> bool:
    return selection.snapshot.has_sums and all(one.dimension.is_on_steps for one in selection.conditions)


def _stored(snapshot: Snapshot, subject: Subject, since: datetime | None, until: datetime | None) -> pl.LazyFrame:
    """Rows without durations are small, and a report reads them many times, so they stay in memory."""
    if "durations_us" in subject.columns:
        return snapshot.sums(subject, since, until)
    days = kept_by_day(_read_days, Selection(snapshot.within(since, until)), subject)
    return days.lazy().filter(True, *_between("run_started_at", since, until))


def _read_days(selection: Selection, subject: Subject) -> pl.DataFrame:
    return selection.snapshot.sums(subject).with_columns(PART_DAY).collect()


def _summed_now(selection: Selection, subject: Subject) -> pl.LazyFrame:
    if subject.source == "usage_by_run":
        rows = subject.summed(run_usage(selection, is_priced=False))
    else:  # Sum under the recorded names, as the store does: they decide the price.
        source = selection.recorded_runs() if subject.source == "runs" else selection.recorded_steps()
        rows = renamed_steps(subject.summed(source), selection.settings.aliases)
    return rows.select("run_started_at", "agent", *subject.columns, pl.selectors.starts_with("recorded_"))


def _between(column: str, since: datetime | None, until: datetime | None) -> list[pl.Expr]:
    return [*([pl.col(column) >= since] if since else []), *([pl.col(column) < until] if until else [])]


def _days_of(selection: Selection) -> Snapshot:
    return selection.snapshot.within(*selection.bounds)


def _can_be_priced(selection: Selection) -> bool:
    return _fits(_days_of(selection), selection.prices)


@lru_cache(maxsize=64)
def _fits(days: Snapshot, prices: PriceBook) -> bool:
    return days.has_sums and fits_sums(_stored(days, USAGE_SUMS, None, None), prices)


def _numbered_runs(selection: Selection, *columns: pl.LazyFrame) -> pl.LazyFrame:
    """`columns` have a row for each run of the selection's days, in the stored order."""
    runs = pl.concat([_days_of(selection).runs().with_row_index("run"), *columns], how="horizontal")
    selected = runs.filter(
        True, *_between("started_at", *selection.bounds), *(one.test() for one in selection.conditions)
    )
    return renamed_runs(selected, selection.settings.aliases)


def _numbered_usage(days: Snapshot, *, is_stored: bool) -> pl.LazyFrame:
    """A run with no billable step has a row of nulls."""
    if is_stored and days.has_sums:
        rows = days.run_sums()
    else:
        rows = usage_by_run(single_calls(days.steps()), days.runs()).select(*RUN_SUMS)
    return rows.with_columns(run=pl.col("is_first").cum_sum() - 1)


@lru_cache(maxsize=6)
def _run_costs(days: Snapshot, prices: PriceBook) -> pl.DataFrame:
    lines = summed_charges(_numbered_usage(days, is_stored=_fits(days, prices)), prices, by=["run"])
    costs = lines.select("run", "cost_usd", *GAPS).collect().sort("run")
    return costs.group_by("run", maintain_order=True).agg(known_sum("cost_usd"), pl.col(GAPS).sum()).drop("run")
