"""`loupe summary`."""

from typing import TYPE_CHECKING

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import print_json, print_table, say
from loupe_core.cli.query import query
from loupe_core.reports.formatting import cost, duration, percent, plural

if TYPE_CHECKING:
    from loupe_core.analysis.overview import Summary


def summary(
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Totals, failing tools, latency and cost by model.

    \b
    loupe summary --where agent=support-bot,since=2026-11-01
    """
    from loupe_core.analysis import overview

    report = query(overview.summary, store=store, where=where, tz=tz, prices=prices)
    if as_json:
        print_json(report.as_json())
    elif not report.headline.runs:
        say("No run passes the filter." if where else "The store is empty. `loupe ingest FOLDER` fills it.")
    else:
        _print_totals(report)
        _print_tables(report)


def _print_totals(report: "Summary") -> None:
    head, totals = report.headline, report.totals
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in report.outcomes.items())
    say(f"Runs     {head.runs:,} ({outcomes}); failure rate {percent(head.failure_rate)}")
    say(f"Steps    {totals['steps']:,}, with {plural(totals['llm_calls'], 'model call')}")
    say(f"Latency  p50 {duration(head.p50_ms)}, p95 {duration(head.p95_ms)}")
    say(
        f"Tokens   {totals['input_tokens']:,} in ({totals['cache_read_tokens']:,} read from the cache), "
        f"{totals['output_tokens']:,} out, {totals['embedding_tokens']:,} embedded"
    )
    say(f"Spend    {cost(head.cost_usd, head.unpriced_calls, head.calls_without_usage)}")
    for caveat in head.caveats:
        say(f"         {caveat}")


def _print_tables(report: "Summary") -> None:
    from loupe_core.reports.columns import AGENTS, MODELS, TOOLS

    for frame, columns in ((report.tools, TOOLS), (report.models, MODELS), (report.agents, AGENTS)):
        if not frame.is_empty():
            say()
            print_table(
                list(columns), ([text(row) for text in columns.values()] for row in frame.iter_rows(named=True))
            )
