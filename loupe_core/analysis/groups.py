"""Spend, runs, failure rate and latency for each value of one or two dimensions."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from loupe_core.analysis.pricing import GAPS, known_sum, summed_charges
from loupe_core.analysis.sampling import DROPPED_PER_CALL, IS_SAMPLED, may_be_sampled, with_rates
from loupe_core.analysis.scores.figures import PREFIX, measured_names, score_columns
from loupe_core.analysis.selection import FAILED, IS_TIMED, Selection
from loupe_core.analysis.sums import costed_runs, run_usage
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import NO_VALUE, Dimension

MAX_DIMENSIONS = 2
TOP_GROUPS = 30
MAX_SCORES = 20

# A group with no cost spent $0, unless it has calls whose cost is unknown.
_SPENT = pl.when(pl.sum_horizontal(GAPS) == 0).then(pl.col("cost_usd").fill_null(0)).otherwise("cost_usd")
_COST = (known_sum("cost_usd"), pl.col(GAPS).sum())
_SCORES = pl.selectors.starts_with(PREFIX)
_SAMPLED_OUT = pl.selectors.by_name("sampled_out_usd", require_all=False)  # The earlier period lacks it.
_PREVIOUS = ("previous_cost_usd", *(f"previous_{gap}" for gap in GAPS))


@dataclass(frozen=True, eq=False)
class Groups:
    """Groups, with the highest spend first.

    A row has a column named after each dimension (null for no value), `runs`, `trivial_runs`, `cost_usd`, the `GAPS`,
    `share`, `cost_per_run_usd`, `failure_rate`, `p95_ms`, `previous_cost_usd` with its gaps, and `change_usd`.
    `sampled_out_usd` estimates the spend that sampling left out of the traces. No other figure includes it.

    Attributes:
        rows: Every group. One that had runs only in the earlier period has 0 `runs`.
        top: The first `TOP_GROUPS` rows and the row with no value, then one for all the rest if there are any.
            `others` is the number of groups in that last row, and null in every other.
        is_compared: There is an earlier period. Without one, its columns are null.
        score_names: The most used scores. A row has the mean over its runs of each, as `score:NAME`.
    """

    by: tuple[Dimension, ...]
    rows: pl.DataFrame
    top: pl.DataFrame
    is_compared: bool
    score_names: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [dimension.name for dimension in self.by]

    @property
    def is_sampled(self) -> bool:
        return bool(self.rows["sampled_out_usd"].sum())

    @property
    def is_cut(self) -> bool:
        return self.top.height < self.rows.height

    @property
    def overlapping(self) -> list[Dimension]:
        """The dimensions that repeat a run's whole spend under each of its values."""
        return [one for one in self.by if one.is_list and not one.belongs_to_calls]


def parse_by(selection: Selection, texts: Iterable[str]) -> tuple[Dimension, ...]:
    """The dimensions in texts such as `attr.tenant.id,agent`. A name that holds a comma is in double quotes."""
    rows = csv.reader((" ".join(text.splitlines()) for text in texts), skipinitialspace=True)
    by = tuple(dict.fromkeys(selection.dimension(name) for row in rows for name in row if name.strip()))
    if len(by) > MAX_DIMENSIONS:
        raise LoupeError(f"Cannot group by {len(by)} dimensions: name one or two, or use `loupe sql`.")
    return by


def by_text(names: Iterable[str]) -> str:
    """The text from which `parse_by` reads these names."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return text.getvalue()


def group_runs(selection: Selection, by: tuple[Dimension, ...], before: Selection | None = None) -> Groups:
    """`before` is the period to compare spend with."""
    names = [dimension.name for dimension in by]
    scores = tuple(measured_names(selection)[:MAX_SCORES])
    now = _with_sampled_out(_members(selection, by, with_ids=bool(scores)), selection, by)
    if scores:
        now = now.join(score_columns(selection, scores).collect(), on="id", how="left")
    earlier = None if before is None else _members(before, by, with_ids=False)
    total_usd = _each_call_once(now, by)["cost_usd"].sum()

    def figures(members: pl.DataFrame, previous: pl.DataFrame | None, keys: Sequence[str]) -> pl.DataFrame:
        found = _compared(_figures(members, keys), previous, keys)
        return found.with_columns(share=pl.col("cost_usd") / pl.lit(total_usd or None, pl.Float64))

    order = ["cost_usd", "previous_cost_usd", "runs"]
    descending = [True] * len(order) + [False] * len(names)
    rows = figures(now, earlier, names).sort(*order, *names, descending=descending, nulls_last=True)
    has_no_value = pl.all_horizontal(pl.col(names).is_null())
    top = rows.filter((pl.int_range(pl.len()) < TOP_GROUPS) | has_no_value)
    if rows.height - top.height <= 1:
        return Groups(by, rows, rows.with_columns(others=pl.lit(None, pl.Int64)), before is not None, scores)

    def rest(members: pl.DataFrame) -> pl.DataFrame:
        unlisted = _each_call_once(members.join(top.select(names), on=names, how="anti", nulls_equal=True), by)
        of_run = (pl.col("trivial", "failed", "duration_ms").first(), _SCORES.first())
        runs = unlisted.group_by("run").agg(*_COST, _SAMPLED_OUT.sum(), *of_run)
        return runs.with_columns(others=pl.lit(rows.height - top.height, pl.Int64))

    others = figures(rest(now), None if earlier is None else rest(earlier), ["others"])
    return Groups(by, rows, pl.concat([top, others], how="diagonal"), before is not None, scores)


def _members(selection: Selection, by: Sequence[Dimension], *, with_ids: bool) -> pl.DataFrame:
    """One row for each run in each of its groups, with the part of its spend that belongs to that group."""
    runs, of_runs = costed_runs(selection), [one for one in by if not one.belongs_to_calls]
    for dimension in of_runs:
        runs = dimension.one_row_per_value(runs)
    members = runs.select(
        *("run", "trivial", "cost_usd", *GAPS, *["id"] * with_ids),
        *(pl.col(one.name).replace(NO_VALUE, None) for one in of_runs),  # A filter cannot tell these apart either.
        failed=pl.when(selection.is_rated).then(FAILED),
        duration_ms=pl.when(IS_TIMED).then("duration_ms"),
    )
    if of_calls := _call_columns(by):
        lines = summed_charges(run_usage(selection).with_columns(**of_calls), selection.prices, by=["run", *of_calls])
        costs = lines.group_by("run", *of_calls).agg(_COST).rename(of_calls)
        members = members.drop("cost_usd", *GAPS).join(costs, on="run", how="left")
    return members.with_columns(pl.col(GAPS).fill_null(0)).collect()


def _with_sampled_out(members: pl.DataFrame, selection: Selection, by: Sequence[Dimension]) -> pl.DataFrame:
    if not may_be_sampled(selection):
        return members.with_columns(sampled_out_usd=0.0)
    of_calls = _call_columns(by)
    calls = with_rates(run_usage(selection), selection).filter(IS_SAMPLED).with_columns(**of_calls)
    lines = summed_charges(calls, selection.prices, by=["run", *of_calls, "sample_rate"])
    runs = lines.group_by("run", *of_calls).agg(sampled_out_usd=(pl.col("cost_usd") * DROPPED_PER_CALL).sum())
    return members.join(runs.rename(of_calls).collect(), on=["run", *of_calls.values()], how="left", nulls_equal=True)


def _call_columns(by: Sequence[Dimension]) -> dict[str, str]:
    """Pricing reads `model` and `provider` under their recorded names, so groups use copies of those columns."""
    return {f"call_{one.name}": one.name for one in by if one.belongs_to_calls}


def _each_call_once(members: pl.DataFrame, by: Sequence[Dimension]) -> pl.DataFrame:
    repeats = any(one.is_list and not one.belongs_to_calls for one in by)
    return members.unique(["run", *(one.name for one in by if one.belongs_to_calls)]) if repeats else members


def _figures(members: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    groups = members.group_by(keys).agg(
        *_COST,
        _SCORES.mean(),
        _SAMPLED_OUT.sum(),
        runs=pl.len(),
        trivial_runs=pl.col("trivial").sum(),
        failure_rate=pl.col("failed").mean(),
        p95_ms=pl.col("duration_ms").quantile(0.95, interpolation="linear"),
    )
    # Health checks and the like are not counted here: they would make every group's runs look cheap.
    per_run = _SPENT / (pl.col("runs") - pl.col("trivial_runs")).replace(0, None)
    return groups.with_columns(cost_usd=_SPENT, cost_per_run_usd=per_run)


def _compared(groups: pl.DataFrame, earlier: pl.DataFrame | None, keys: Sequence[str]) -> pl.DataFrame:
    """A group with no runs in one of the periods spent 0 in it."""
    if earlier is None:
        return groups.with_columns(pl.lit(None, pl.Float64).alias(name) for name in (*_PREVIOUS, "change_usd"))
    previous = earlier.group_by(keys).agg(_COST).with_columns(cost_usd=_SPENT)
    previous = previous.rename(dict(zip(("cost_usd", *GAPS), _PREVIOUS, strict=True)))
    both = groups.join(previous, on=keys, how="full", coalesce=True, nulls_equal=True).with_columns(
        pl.col("runs", "trivial_runs", "sampled_out_usd", *GAPS, *_PREVIOUS[1:]).fill_null(0),
        cost_usd=pl.when(pl.col("runs").is_null()).then(0.0).otherwise("cost_usd"),
        previous_cost_usd=pl.when(pl.col("previous_unpriced_calls").is_null()).then(0.0).otherwise("previous_cost_usd"),
    )
    return both.with_columns(change_usd=pl.col("cost_usd") - pl.col("previous_cost_usd"))
