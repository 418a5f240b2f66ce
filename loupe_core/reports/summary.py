"""`loupe summary` and the overview page: totals, failing tools, and latency and spend by model and by agent."""

from collections.abc import Iterator, Sequence

import polars as pl

from loupe_core.analysis.groups import group_runs, parse_by
from loupe_core.analysis.overview import Headline, summary
from loupe_core.analysis.periods import Trend, covered, extent, period_before
from loupe_core.analysis.scores.figures import score_totals
from loupe_core.analysis.selection import Selection
from loupe_core.reports import formatting
from loupe_core.reports.coding_agents import subscription_note
from loupe_core.reports.documents import Document, mapping
from loupe_core.reports.formatting import NO_AGENT_WORK, cost, duration, number, percent, plural, seconds
from loupe_core.reports.groups import GroupDocument, Grouping
from loupe_core.reports.links import link, runs_of_model, runs_of_tool
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Card, Lines
from loupe_core.reports.price_notes import missing_rate_note, sampling_note
from loupe_core.reports.report import Block, Report
from loupe_core.reports.scores import totals_table
from loupe_core.reports.table import Column, Table, cost_column, count_column
from loupe_core.schema.dimensions import Dimension

NO_MODEL_CALLS = "These runs recorded no model calls."
NO_TOOL_CALLS = "These runs recorded no tool calls."

_LATENCY = (Column("p50_ms", "p50", "right", duration), Column("p95_ms", "p95", "right", duration))
_SPEND = cost_column(bar=True, tone=lambda row: "warn" if row["unpriced_calls"] or row["calls_without_usage"] else None)


class Percentiles(Document, frozen=True):
    p50: float | None
    p95: float | None


class SummaryDocument(Document, frozen=True):
    """Totals of the selected runs. `trivial_runs` are among `runs`, but not in the failure rate or the latency."""

    runs: int
    steps: int
    llm_calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    embedding_tokens: int
    cost_usd: float | None
    reported_cost_usd: float
    unpriced_calls: int
    calls_without_usage: int
    models: dict[str, int]
    cost_by_model: dict[str, float | None]
    cost_by_agent: dict[str, float | None]
    tool_calls: dict[str, int]
    tool_errors: dict[str, int]
    outcomes: dict[str, int]
    failure_rate: float | None
    trivial_runs: int
    run_seconds: Percentiles
    groups: list[GroupDocument] | None
    groups_overlap: bool
    missing_input: MissingInputDocument


class SummaryReport(Report):
    def __init__(self, selection: Selection, *, by: Sequence[str] = ()) -> None:
        super().__init__(selection)
        dimensions = parse_by(selection, by)
        self._grouping = summary_grouping(selection, dimensions) if dimensions else None
        self._summary = summary(selection)
        self._scores = totals_table(score_totals(selection), selection.settings)
        self._is_filtered = bool(selection.filters)

    def document(self) -> SummaryDocument:
        found, head = self._summary, self._summary.headline
        spent_nothing = head.cost_usd is None and not (head.unpriced_calls or head.calls_without_usage)
        return SummaryDocument.from_row(
            vars(head) | found.totals,
            cost_usd=0.0 if spent_nothing else head.cost_usd,
            reported_cost_usd=head.reported_cost_usd or 0.0,
            models=mapping(found.models.filter(pl.col("llm_calls") > 0), "model", "llm_calls"),
            cost_by_model=mapping(found.models, "model", "cost_usd"),
            cost_by_agent=mapping(found.agents, "agent", "cost_usd"),
            tool_calls=mapping(found.tools, "tool", "calls"),
            tool_errors=mapping(found.tools.filter(pl.col("failures") > 0), "tool", "failures"),
            outcomes=found.outcomes,
            run_seconds=Percentiles(seconds(head.p50_ms), seconds(head.p95_ms)),
            groups=self._grouping.documents() if self._grouping else None,
            groups_overlap=bool(self._grouping and self._grouping.overlaps),
            missing_input=self.missing_input,
        )

    def blocks(self) -> Iterator[Block]:
        found, head, totals = self._summary, self._summary.headline, self._summary.totals
        if not head.runs:
            empty = "The store is empty. Add traces with `loupe ingest FOLDER`."
            yield Lines(["No run matches the filter." if self._is_filtered else empty])
            return
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in found.outcomes.items())
        yield Lines(
            [
                f"Runs     {head.runs:,} ({outcomes}); failure rate {percent(head.failure_rate)}",
                f"Steps    {totals['steps']:,}, with {plural(totals['llm_calls'], 'model call')}",
                f"Latency  p50 {duration(head.p50_ms)}, p95 {duration(head.p95_ms)}",
                f"Tokens   {totals['input_tokens']:,} in ({totals['cache_read_tokens']:,} read from the cache), "
                f"{totals['output_tokens']:,} out, {totals['embedding_tokens']:,} embedded",
                f"Spend    {cost(head.cost_usd, head.unpriced_calls, head.calls_without_usage)}",
            ]
        )
        yield Lines(caveats(head), "warning")
        if self._grouping:
            yield self._grouping.top_table()
        if len(self._scores.rows):
            yield self._scores
        yield from (tools_table(found.tools), models_table(found.models), agents_table(found.agents))


def summary_grouping(selection: Selection, by: tuple[Dimension, ...]) -> Grouping:
    """Spend is compared with the period before, as in `trend_cards`, if the store has all of that period."""
    data = extent(selection.unfiltered())
    earlier = data and period_before(selection, data)
    groups = group_runs(selection, by, earlier.selection if earlier and earlier.is_whole else None)
    days = data and covered(selection, data)
    dates = {"first_day": str(days.first), "last_day": str(days.last)} if days else {}
    where = ",".join(map(str, selection.all_time().filters))
    return Grouping(
        groups,
        page="",
        before=f"{plural(earlier.days, 'day')} before" if earlier else "",
        scope=dates | {"filter": where or "all runs", "time_zone": selection.tz},
    )


def caveats(head: Headline) -> list[str]:
    """What the figures leave out."""
    counts = (
        (head.unpriced_calls, "call", "Spend leaves out {} with no known price."),
        (head.calls_without_usage, "call", "Spend leaves out {} that recorded no usage."),
        (head.in_flight_runs, "run", "The failure rate leaves out {} that may still be running."),
        (head.trivial_runs, "run", f"Failure rate and latency leave out {{}} {NO_AGENT_WORK}."),
        (head.far_off_runs, "run", "Check your clocks: the times of {} leave out a step dated over 90 days away."),
    )
    left_out = [sentence.format(plural(count, noun)) for count, noun, sentence in counts if count]
    prices = [*map(missing_rate_note, head.missing_rates), *sampling_note(head.sampled, head.cost_usd)]
    return left_out + prices + subscription_note(head.coding_agent_runs)


def trend_cards(trend: Trend) -> list[Card]:
    now = trend.now
    before = "the day before" if trend.days_before == 1 else f"the {trend.days_before or 0:,} days before"

    def remark(change: float | None) -> str:
        return "" if change is None else f"from {before}"

    spend = formatting.headline_cost(now.cost_usd, now.unpriced_calls, now.calls_without_usage)
    return [
        Card("Runs", number(now.runs), trend.runs, remark(trend.runs), rise_is_bad=False),
        Card(
            "Failure rate", percent(now.failure_rate), trend.failure_rate, remark(trend.failure_rate), formatting.points
        ),
        Card("p95 latency", duration(now.p95_ms), trend.p95_ms, remark(trend.p95_ms)),
        Card("Spend", spend, trend.cost_usd, remark(trend.cost_usd)),
    ]


def trend_caveats(trend: Trend) -> list[str]:
    if not trend.data_begins:
        return caveats(trend.now)
    begins = formatting.day(trend.data_begins)
    return [*caveats(trend.now), f"Runs and spend are not compared: the data begins on {begins}."]


def tools_table(tools: pl.DataFrame) -> Table:
    columns = (
        Column("tool", "Tool", link=lambda row: runs_of_tool(row["tool"], failed=bool(row["failures"]))),
        count_column("calls", "Calls"),
        count_column("failures", "Failures"),
        Column("failure_rate", "Rate", "right", percent, tone=lambda row: "bad" if row["failures"] else None, bar=True),
        *_LATENCY,
        Column(
            "common_error",
            "Most common error",
            format=lambda error: error or "",
            link=lambda row: link("failures", tool=row["tool"]) if row["failures"] else None,
            tone=lambda row: "muted",
        ),
    )
    return Table(columns, tools, "Failing tools", if_empty=NO_TOOL_CALLS)


def models_table(models: pl.DataFrame) -> Table:
    name = Column("model", "Model", link=lambda row: runs_of_model(row["model"], sort="cost"), swatch="model")
    columns = (name, count_column("calls", "Calls"), *_LATENCY, _SPEND)
    return Table(columns, models, "Models", if_empty=NO_MODEL_CALLS)


def agents_table(agents: pl.DataFrame) -> Table:
    name = Column("agent", "Agent", link=lambda row: link("", agent=row["agent"]), swatch="agent")
    failed = Column("failure_rate", "Failed", "right", percent)
    return Table((name, count_column("runs", "Runs"), failed, *_LATENCY, _SPEND), agents, "Agents")
