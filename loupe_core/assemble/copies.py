"""Merge the copies of a record that was delivered more than once."""

import polars as pl

from loupe_core.schema.spans import CONVENTION_SCOPE, COUNTS, TOKENS

_KEY = ("run_id", "record", "span_id")
_VERSION = pl.col("importer_version")


def finished_first(copies: pl.DataFrame) -> pl.DataFrame:
    """Sort the best copy first: by end, update time, importer version and number of filled fields.

    Content breaks ties, so the input order has no effect.
    """
    version = _VERSION - _VERSION.max().over(*_KEY, "format")  # Versions of different formats cannot be compared.
    filled = pl.sum_horizontal(pl.all().is_not_null())
    content = [pl.col(name).list.join("\n") if name == "tags" else pl.col(name) for name in copies.columns]
    return copies.sort("ended_at", "updated_at", version, filled, *content, descending=True, nulls_last=True)


def best_copies(records: pl.DataFrame) -> pl.DataFrame:
    """Keep the most complete copy of each record, and fill its empty fields from the other copies.

    Exports have different fields, so the latest copy may lack the model or the usage. Usage is taken only from copies
    with the same token counts, so two stages of a stream are never mixed. The error comes only from the best copy. A
    copy from an older importer fills no field of a copy from a newer importer, which may have left it empty on purpose.
    """
    repeated = records.select(pl.len().over(_KEY) > 1).to_series()
    if not repeated.any():
        return records

    copies = finished_first(records.filter(repeated)).filter(_VERSION.cum_max().over(*_KEY, "format") == _VERSION)
    has_tokens = pl.any_horizontal(pl.col(TOKENS[:2]) > 0).fill_null(False)
    agrees = pl.all_horizontal(
        pl.col(name).eq_missing(pl.col(name).filter(has_tokens).first().over(_KEY)) for name in TOKENS[:2]
    )
    recorded_scope = pl.when(~pl.col("scope").str.starts_with(CONVENTION_SCOPE)).then("scope")
    merged = (
        copies.with_columns(
            pl.when(agrees | ~has_tokens.any().over(_KEY)).then(pl.col(COUNTS)),
            pl.when(agrees | ~has_tokens).then("reported_cost_usd"),
            pl.col("kind").replace("other", None),
        )
        .group_by(_KEY)
        .agg(
            pl.exclude("error", "scope").first(ignore_nulls=True),
            pl.col("error").first(),
            scope=pl.coalesce(recorded_scope.first(ignore_nulls=True), pl.col("scope").first(ignore_nulls=True)),
        )
        .with_columns(pl.col("kind").fill_null("other"))
    )
    return pl.concat([records.filter(~repeated), merged.select(records.columns)])
