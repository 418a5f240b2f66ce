"""The cost formula and the order of precedence of prices, for both single steps and sums of steps."""

from collections.abc import Sequence

import polars as pl

from loupe_core.analysis.pricing.book import PriceBook
from loupe_core.analysis.pricing.rates import NAMES, rate_table
from loupe_core.schema.aliases import with_recorded_names, with_shown_names
from loupe_core.schema.sums import PRICE_FACTS, single_calls
from loupe_core.schema.tables import BILLABLE, CALL_COUNTS, IS_MODEL_CALL, USAGE

_FACTS = ("has_tokens", "is_stated")  # With the names and the band, they decide how a line is priced.
_OF_RUNS = {"run", "run_id"}


def _tokens(name: str) -> pl.Expr:
    return pl.col(f"{name}_tokens").fill_null(0)


def _usd(tokens: pl.Expr, rate: str, **parts: pl.Expr) -> pl.Expr:
    """What `tokens` cost at `rate`, where the `parts` of them have rates of their own."""
    base = pl.col(f"{rate}_rate")
    return sum((count * (pl.col(f"{name}_rate") - base) for name, count in parts.items()), tokens * base) / 1e6


def _parts(*names: str) -> dict[str, pl.Expr]:
    return {name: _tokens(name) for name in names}


# The four token classes: how many tokens each has, and what they cost at the joined rates.
CLASS_TOKENS = {
    "input": _tokens("input") - _tokens("cache_read") - _tokens("cache_write"),
    "cache_read": _tokens("cache_read"),
    "cache_write": _tokens("cache_write"),
    "output": _tokens("output"),
}
_CLASS_PARTS = {
    "input": {
        "input_audio": _tokens("input_audio") - _tokens("cache_read_audio"),
        "input_image": _tokens("input_image") - _tokens("cache_read_image"),
        "input_video": _tokens("input_video"),
    },
    "cache_read": _parts("cache_read_audio", "cache_read_image"),
    "cache_write": _parts("cache_write_1h"),
    "output": _parts("reasoning", "output_audio", "output_image", "output_video"),
}
CLASS_USD = {name: _usd(tokens, name, **_CLASS_PARTS[name]) for name, tokens in CLASS_TOKENS.items()}
_FEES_USD = pl.col("requests") * pl.col("request_rate") + pl.col("web_searches").fill_null(0) * pl.col(
    "web_search_rate"
)

# What the whole input would cost if all of it were in one class.
_INPUT_MEDIA = _parts("input_audio", "input_image", "input_video")
ALL_INPUT_USD = {
    "input": _usd(_tokens("input"), "input", **_INPUT_MEDIA),
    "cache_write": _usd(_tokens("input"), "cache_write", **_INPUT_MEDIA),
    "cache_read": _usd(
        _tokens("input"), "cache_read", cache_read_audio=_tokens("input_audio"), cache_read_image=_tokens("input_image")
    ),
}

_NO_RATE = pl.col("input_rate").is_null()
# A discount also replaces a stated cost: most of those were worked out from the list price.
_IN_PRICE_FILE = pl.col("entry").is_not_null() | pl.col("discount").is_not_null()
_STATED_STANDS = pl.col("is_stated") & ~(pl.col("has_tokens") & _IN_PRICE_FILE)
_UNPRICED = _NO_RATE & ~pl.col("is_stated")
_WITHOUT_USAGE = ~(_NO_RATE | pl.col("is_stated") | pl.col("has_tokens"))
_RATED_USD = pl.when("has_tokens").then(sum(CLASS_USD.values(), _FEES_USD))
_COST_USD = pl.when(_STATED_STANDS).then("reported_cost_usd").otherwise(_RATED_USD)


def known_sum(column: str) -> pl.Expr:
    """A sum that is null, not 0, when no value is known."""
    return pl.when(pl.col(column).count() > 0).then(pl.col(column).sum()).alias(column)


GAPS = ("unpriced_calls", "calls_without_usage")  # The calls that a cost leaves out.
# How rows of `charges` add up.
TOTALS = (
    known_sum("cost_usd"),
    known_sum("reported_cost_usd"),
    pl.col(*GAPS, "llm_calls").sum(),
)


def with_costs(steps: pl.LazyFrame, prices: PriceBook) -> pl.LazyFrame:
    """`steps`, in their order, with `cost_usd` (null where unknown), `unpriced` and `without_usage`."""
    steps = with_recorded_names(steps)
    bands, rates = rate_table(steps.filter(BILLABLE), prices)
    return (
        steps.with_columns(requests=IS_MODEL_CALL.cast(pl.Int32), **PRICE_FACTS)
        .with_columns(bands.of_call())
        .join(rates, on=[*NAMES, "band"], how="left", nulls_equal=True, maintain_order="left")
        .select(
            *steps.collect_schema(),
            cost_usd=pl.when(BILLABLE).then(_COST_USD),
            unpriced=BILLABLE & _UNPRICED,
            without_usage=BILLABLE & _WITHOUT_USAGE & pl.col("error").is_null(),
        )
        .pipe(with_shown_names, prices.aliases)
    )


def cost_totals(steps: pl.LazyFrame, prices: PriceBook, *, by: Sequence[str | pl.Expr] = ()) -> pl.LazyFrame:
    """`TOTALS` for each group that has anything billable, in no order. With no `by`, always one row."""
    lines = charges(steps, prices, by=by)
    return lines.group_by(map(_name, by)).agg(TOTALS) if by else lines.select(TOTALS)


def charges(steps: pl.LazyFrame, prices: PriceBook, *, by: Sequence[str | pl.Expr] = ()) -> pl.LazyFrame:
    """`summed_charges` of single steps. It reads each of them twice, so prefer `analysis/sums.py` for many."""
    return _charges(single_calls(steps), prices, by, is_small=False)


def summed_charges(usage: pl.LazyFrame, prices: PriceBook, *, by: Sequence[str | pl.Expr] = ()) -> pl.LazyFrame:
    """Sums of usage, added up into lines that each have one price, like those of an invoice.

    A line has the `by` columns, those of `RATE_TABLE` and `TOTALS`, its tokens, `calls`, `has_tokens`, `stated`
    (its cost is the traces' own), and `stated_usd` and `rated_usd`: the two candidates for its cost.
    """
    return _charges(usage, prices, by, is_small=True)


def _charges(usage: pl.LazyFrame, prices: PriceBook, by: Sequence[str | pl.Expr], *, is_small: bool) -> pl.LazyFrame:
    keys = {_name(key): key for key in (*by, *NAMES)}
    calls = with_recorded_names(usage).select(*keys.values(), *USAGE, *CALL_COUNTS, *PRICE_FACTS, "started_at")
    calls = calls.collect().lazy() if is_small else calls
    bands, rates = rate_table(calls, prices)
    lines = calls.with_columns(bands.of_call()).drop("started_at", "prompt_size")
    if _OF_RUNS.isdisjoint(keys):  # A run has so few calls that summing them first takes longer than it saves.
        lines = lines.group_by(*keys, "band", *_FACTS).sum()
    return (
        lines.join(rates, on=[*NAMES, "band"], how="left", nulls_equal=True)
        .with_columns(
            cost_usd=_COST_USD,
            rated_usd=_RATED_USD,
            stated=_STATED_STANDS,
            stated_usd="reported_cost_usd",
            reported_cost_usd=pl.when(_STATED_STANDS).then("reported_cost_usd"),
            unpriced_calls=pl.when(_UNPRICED).then("calls").otherwise(0),
            calls_without_usage=pl.when(_WITHOUT_USAGE).then("succeeded").otherwise(0),
        )
        .drop("band", "is_stated", "succeeded")
        .pipe(with_shown_names, prices.aliases)
    )


def _name(key: str | pl.Expr) -> str:
    return key if isinstance(key, str) else key.meta.output_name()
