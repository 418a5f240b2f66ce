"""The stored tables with their columns, and the few definitions that every report shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import polars as pl

from loupe_core.schema import attributes
from loupe_core.schema.dimensions import LABELS
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import COUNTS, Span

TIME = pl.Datetime("us", "UTC")
USAGE = (*COUNTS, "reported_cost_usd")
PAYLOADS = ("payload", "resource")

_SPAN_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("started_at", "ended_at", "updated_at"), TIME),
    **dict.fromkeys(("sequence", "forked_from_step", *COUNTS), pl.Int64()),
    **dict.fromkeys(("replayed", "possible_call", "is_score_carrier", "error_is_content"), pl.Boolean()),
    **dict.fromkeys(("reported_cost_usd", "sample_rate"), pl.Float64()),
    "tags": pl.List(pl.String),
}

# The fields of `Span`, text unless typed above, and where each record came from.
SPANS = pl.Schema(
    {name: _SPAN_TYPES.get(name, pl.String()) for name in Span.__struct_fields__ if name != "scores"}
    | {"source": pl.String(), "importer_version": pl.Int32()}
)

# Which of two versions of a score was written later, if their own times do not say: the time of the source file, and
# a number that rises within that file.
SCORE_ARRIVAL = ("source_modified_at", "position")
_SCORE_TYPES: dict[str, pl.DataType] = {"value": pl.Float64(), "at": TIME, "updated_at": TIME, "is_copy": pl.Boolean()}

# The fields of `Score`, as they were read: with every version of a score, and before its run is found.
SCORES = pl.Schema(
    {name: _SCORE_TYPES.get(name, pl.String()) for name in Score.__struct_fields__}
    | {"source": pl.String(), "source_modified_at": TIME, "position": pl.Int64()}
)

# What SQL and the library show of a score, once its run is found.
SCORE_COLUMNS = ("run_id", "span_id", "session", "name", "value", "label", "comment", "source", "at", "user")

# Internal: what a counted call said about itself, for matching it with a trace that arrives later.
MATCH_KEYS = {"match_service": pl.String(), "match_scope": pl.String(), "match_counts": pl.Int64()}

STEPS = pl.Schema(
    {
        "run_id": pl.String(),
        "idx": pl.Int32(),
        "parent_idx": pl.Int32(),
        "span_id": pl.String(),
        "kind": pl.String(),
        "name": pl.String(),
        "tool": pl.String(),  # Set on tool steps alone.
        "started_at": TIME,
        "ended_at": TIME,
        "duration_ms": pl.Float64(),
        "error": pl.String(),
        "model": pl.String(),
        "provider": pl.String(),
        "prompt": pl.String(),
        "subagent": pl.String(),  # The nearest agent step above, or the step itself, unless that is the run's own.
        "service_tier": pl.String(),
        # Counted usage only: a plain sum over any steps is right.
        **dict.fromkeys(COUNTS, pl.Int64()),
        "reported_cost_usd": pl.Float64(),
        "sample_rate": pl.Float64(),  # 0.1 if the span says that it is one of a 10% sample. Else null.
        # False on a span that is no call of its own: a twin, a wrapper of several calls, a replayed or unbilled step.
        "counted": pl.Boolean(),
        # Why the span, or its usage, is left out: twin, wrapper, totals, replayed, cached or reread. Else null.
        "left_out": pl.String(),
        "twin_of": pl.Int32(),  # For a twin, the idx of the step that counts in its place.
        "twin_run_id": pl.String(),  # For a twin of a call in another run, that run.
        "call_id": pl.String(),
        **MATCH_KEYS,
        # Copied from the run, so that the usual filters and groupings need no join.
        "agent": pl.String(),
        "run_started_at": TIME,
    }
)

RUNS = pl.Schema(
    {
        "id": pl.String(),
        "name": pl.String(),
        "agent": pl.String(),
        "started_at": TIME,
        "ended_at": TIME,
        "duration_ms": pl.Float64(),
        "status": pl.String(),
        "outcome": pl.String(),
        "error": pl.String(),  # Why it failed. Null unless the outcome is `failed`.
        "model": pl.String(),
        "steps": pl.Int64(),
        "llm_calls": pl.Int64(),
        "tool_calls": pl.Int64(),
        "tool_errors": pl.Int64(),
        "total_input_tokens": pl.Int64(),  # Embedding tokens are in neither total.
        "total_output_tokens": pl.Int64(),
        "tags": pl.List(pl.String),
        **dict.fromkeys(("tools", "providers", "prompts", "subagents"), pl.List(pl.String)),
        "parent_run_id": pl.String(),
        "forked_from_step": pl.Int64(),
        **dict.fromkeys(LABELS, pl.String()),
        "attributes": attributes.MAP,
        # Only `other` steps, such as a health check, or twins of another run's calls. Left out of latency and rates.
        "trivial": pl.Boolean(),
        "far_off_steps": pl.Int64(),  # Steps with a wrong clock, which do not set the run's times.
    }
)

# What calls must have in common to be summed before they are priced. `schema/sums.py` makes these rows.
PRICE_KEYS = {
    **dict.fromkeys(("kind", "provider", "model", "service_tier"), pl.String()),
    **dict.fromkeys(("started_at", "ended_at"), TIME),
    "prompt_size": pl.Int64(),
    **dict.fromkeys(("has_tokens", "is_stated"), pl.Boolean()),
    "sample_rate": pl.Float64(),
}
# Billable steps, and those of them that are model calls, that are chat calls, and that have no error.
CALL_COUNTS = ("calls", "requests", "llm_calls", "succeeded")
_SUMMED_USAGE = PRICE_KEYS | dict.fromkeys((*CALL_COUNTS, *COUNTS), pl.Int64()) | {"reported_cost_usd": pl.Float64()}

SUMS = pl.Schema(
    {
        "subject": pl.String(),  # It says which of the other columns a row has.
        "run_started_at": TIME,
        "agent": pl.String(),
        **_SUMMED_USAGE,
        "tool": pl.String(),
        "causes": pl.List(pl.String),
        # A column for each subject, so that a query decodes only the durations that it needs.
        **dict.fromkeys(("model_durations_us", "tool_durations_us", "run_durations_us"), pl.List(pl.Int64)),
        "outcome": pl.String(),
        "trivial": pl.Boolean(),
        **dict.fromkeys(
            ("runs", "steps", "far_off_runs", "coding_agent_runs", "most_calls", "most_tokens"), pl.Int64()
        ),
        "last_started_at": TIME,
        "subagent": pl.String(),
        "value": pl.String(),
    }
)

# The usage of each run, in the order of the part's `runs` file. Every run has at least one row, so counting `is_first`
# finds its run: a join on run ids would take longer than all the rest of a report.
RUN_SUMS = pl.Schema(
    {"is_first": pl.Boolean(), "idx": pl.Int32(), "subagent": pl.String(), "prompt": pl.String(), **_SUMMED_USAGE}
)


@dataclass(frozen=True, eq=False)
class Table:
    """A folder of Parquet files in the store.

    A *record* table holds what the importers read, and cannot be made again without the sources. A *derived* table is
    made from the records. Its rows are stored by the UTC day on which their run started, which is in `run_start`.
    """

    name: str
    schema: pl.Schema
    run_key: str = ""  # The column with the run's id. Sums have none: they are made again from the steps and runs.
    order: tuple[str, ...] = ()  # The columns by which a file is sorted.
    run_start: str | None = None

    @property
    def is_derived(self) -> bool:
        return self.run_start is not None


# Compaction, rebuild, migration and the checks for damage loop over these.
TABLES = {
    table.name: table
    for table in (
        # Sorted by run, so that a run's repeated history compresses well, and row-group statistics can find the run.
        Table("spans", SPANS, run_key="run_id", order=("run_id",)),
        Table("scores", SCORES, run_key="run_id", order=("run_id",)),
        Table("steps", STEPS, run_key="run_id", order=("run_id", "idx"), run_start="run_started_at"),
        Table("runs", RUNS, run_key="id", order=("id",), run_start="started_at"),
        Table("sums", SUMS, run_start="run_started_at"),
        Table("run_sums", RUN_SUMS, run_start="run_started_at"),
    )
}
RECORD_TABLES = tuple(name for name, table in TABLES.items() if not table.is_derived)
DERIVED_TABLES = tuple(name for name, table in TABLES.items() if table.is_derived)

REPLAY_AGENT = "loupe-replay"  # Its runs are single calls on trial. They are `trivial`, and count only as spend.
IS_REPLAY = pl.col("agent") == REPLAY_AGENT
IS_FORK = pl.col("parent_run_id").is_not_null()
IS_LLM_CALL = (pl.col("kind") == "llm") & pl.col("counted")
IS_TOOL_CALL = (pl.col("kind") == "tool") & pl.col("counted")
IS_RETRIEVAL = pl.col("kind") == "retrieval"  # Its tokens are embedding tokens, which are reported apart.
HAS_USAGE = pl.any_horizontal(pl.col("input_tokens", "output_tokens", "reported_cost_usd") > 0).fill_null(False)
IS_MODEL_CALL = IS_LLM_CALL | (IS_RETRIEVAL & pl.col("counted") & (pl.col("model").is_not_null() | HAS_USAGE))
BILLABLE = IS_MODEL_CALL | HAS_USAGE
HAS_TOKENS = pl.any_horizontal(pl.col("input_tokens", "output_tokens") > 0).fill_null(False)


_NULLS = {name: pl.lit(None, dtype).alias(name) for name, dtype in SPANS.items()}


def span_frame(spans: Sequence[Span], *, sources: Sequence[str], versions: Mapping[str, int]) -> pl.DataFrame:
    """Turn records, and the source of each, into a frame with the `SPANS` schema. `versions` is by format."""
    if not spans:
        return SPANS.to_frame()
    # One long list is faster to cut into columns than many short tuples are.
    cells: list[object] = []
    for span in spans:
        cells += msgspec.structs.astuple(span)
    width, unset = len(Span.__struct_fields__), [None] * len(spans)
    fields = {name: cells[place::width] for place, name in enumerate(Span.__struct_fields__) if name in SPANS}
    columns = [_series(name, values) for name, values in (*fields.items(), ("source", sources)) if values != unset]
    stated = pl.DataFrame(columns).lazy()
    if "score" in fields["record"]:
        stated = stated.filter(pl.col("record") != "score")
    stated = stated.with_columns(importer_version=pl.col("format").replace_strict(versions, return_dtype=pl.Int32))
    names = {"importer_version", *(column.name for column in columns)}
    # Most fields are unset throughout. As literals, they cost nothing to hold, sort or filter.
    return stated.select(name if name in names else _NULLS[name] for name in SPANS).collect(engine="in-memory")


def score_frame(rows: Sequence[tuple[Score, str, int | None, int]]) -> pl.DataFrame:
    """Turn scores, each with its source and the values of `SCORE_ARRIVAL`, into a frame with the `SCORES` schema."""
    given_as = {name: pl.Int64() if dtype == TIME else dtype for name, dtype in SCORES.items()}
    values = [(*msgspec.structs.astuple(score), *rest) for score, *rest in rows]
    return pl.DataFrame(values, schema=given_as, orient="row").cast(SCORES)


def _series(name: str, values: Sequence[object]) -> pl.Series:
    dtype = SPANS[name]
    given_as = pl.Binary() if name in PAYLOADS else pl.Int64() if dtype == TIME else dtype
    return pl.Series(name, values, dtype=given_as).cast(dtype)


def milliseconds_between(start: str, end: str) -> pl.Expr:
    return (pl.col(end) - pl.col(start)).dt.total_microseconds() / 1000
