"""Which runs there are, and when each started and ended."""

from datetime import UTC, datetime, timedelta

import polars as pl

from loupe_core.assemble.tops import MAY_BE_TOP
from loupe_core.schema.traits import Trait, Traits, has_trait

FAR_OFF = timedelta(days=90)
_FIRST_AGENTS = datetime(2020, 1, 1, tzinfo=UTC)  # An earlier time comes from a clock that was reset.
_START, _END = pl.coalesce("started_at", "ended_at"), pl.coalesce("ended_at", "started_at")
_COLUMNS = ("run_id", "record", "format", "started_at", "ended_at")


def run_times(steps: pl.DataFrame, others: pl.DataFrame, traits: Traits) -> pl.DataFrame:
    """`others` are the records about whole runs. A Langfuse trace row alone makes no run."""
    others = others.filter(pl.col("record") != "trace").select(_COLUMNS)
    runs = (
        pl.concat([steps.select(_COLUMNS), others])
        .group_by("run_id")
        .agg(started_at=_START.min(), ended_at=_END.max(), states_end=has_trait(traits, Trait.RECORDS_RUN_END).any())
        .drop_nulls("started_at")
        .with_columns(far_off_steps=pl.lit(0, pl.Int64))
    )
    too_long = runs.filter(pl.col("ended_at") - pl.col("started_at") > FAR_OFF)
    if too_long.is_empty():
        return runs
    records = pl.concat([steps.select(*_COLUMNS, is_top=MAY_BE_TOP), others.with_columns(is_top=False)])
    return runs.update(_without_wrong_clocks(records.join(too_long, on="run_id", how="semi")), on="run_id")


def _without_wrong_clocks(records: pl.DataFrame) -> pl.DataFrame:
    """Trust the top step's clock. If there are several top steps or none, trust the middle one by start time."""
    trust = 2 * (_START >= _FIRST_AGENTS).cast(pl.Int32) + pl.col("is_top")
    starts = _START.filter(trust == trust.max()).sort()
    trusted = starts.get((starts.len() - 1) // 2)
    is_near = (_START - trusted).abs() <= FAR_OFF
    has_true_end = pl.col("is_top") | (_END - trusted <= FAR_OFF)
    return (
        records.filter(_START.is_not_null())
        .group_by("run_id")
        .agg(
            started_at=_START.filter(is_near).min(),
            ended_at=pl.when(has_true_end).then(_END).otherwise(_START).filter(is_near).max(),
            far_off_steps=(~is_near & (pl.col("record") == "span")).sum().cast(pl.Int64),
        )
    )
