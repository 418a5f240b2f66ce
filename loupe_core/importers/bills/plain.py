"""A CSV file that anyone can make from an invoice: a period and an amount, with a model, a provider or a project."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from loupe_core.importers.bills.cells import (
    DAY,
    Row,
    count,
    identity,
    label,
    money,
    month_around,
    period,
    require_dollars,
)
from loupe_core.importers.fields import BadField
from loupe_core.schema.bills import BillLine, Tokens

_STARTS = ("day", "date", "usage_date", "start", "start_date", "period_start", "period", "billing_period")
_PERIODS = (*_STARTS, "month", "billing_month")
_ENDS = ("end", "end_date", "period_end")
_MODELS = ("model", "model_name", "model_id")
_PROVIDERS = ("provider", "vendor")
_PROJECTS = ("project", "project_name", "project_id", "workspace", "service", "team")
_INPUT, _OUTPUT = ("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")
_CACHE_READ, _CACHE_WRITE = ("cache_read_tokens", "cached_tokens"), ("cache_write_tokens",)
_AMOUNT = re.compile(r"(?:total_)?(?:amount|cost|spend|billed|charge|total)(?:_(?:in_)?([a-z]{3}|cents))?|usd")
_NO_CURRENCY = ("cents", "due", "net")
# Traces, and Loupe's own CSV of costs, can have a bill's columns too.
_OF_OTHER_FILES = {"trace_id", "traceid", "span_id", "run_id", "unpriced_calls"}
_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?:?( .*)?|sum|.* total")
_ONLY_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?:?")  # For other columns: "Total Recall" can be a project.
_TAX = re.compile(r"(?i)\b(tax|taxes|vat|gst)\b")


def is_header(columns: Collection[str], *, needs_names: bool) -> bool:
    """Any file of expenses has dates and amounts, so a bill found in a folder must also say what they are for."""
    names = {*columns}
    has_names = not names.isdisjoint((*_MODELS, *_PROVIDERS, *_PROJECTS))
    has_amounts = not names.isdisjoint(_PERIODS) and any(map(_AMOUNT.fullmatch, names))
    return has_amounts and names.isdisjoint(_OF_OTHER_FILES) and (has_names or not needs_names)


def read_row(row: Row, columns: Collection[str]) -> BillLine | None:
    """None for a row that holds a total, or only a remark."""
    amount, in_cents = _amount_column(columns)
    texts = [str(row[name]) for name in (*_PERIODS, *_MODELS, *_PROVIDERS) if name in row]
    if any(map(_TOTAL.fullmatch, texts)) or any(_ONLY_TOTAL.fullmatch(str(cell)) for cell in row.values()):
        return None
    if amount not in row and len(row) == 1:
        return None
    usd = money(row, amount)
    require_dollars(label(row, "currency"))
    start, end = _period(row, next(name for name in _PERIODS if name in row or name == _period_column(columns)))
    about = " ".join(str(row[name]) for name in (*_MODELS, "type", "category", "description") if name in row)
    measures = [name for name in row if name == amount or name in _PERIODS or name.endswith("tokens")]
    return BillLine(
        start=start,
        end=end,
        identity=identity(row, without=measures),
        grouped_by=frozenset(columns),
        kind="tax" if _TAX.search(about) else "credit" if usd < 0 else "usage",
        provider=label(row, *_PROVIDERS),
        project=label(row, *_PROJECTS),
        model=label(row, *_MODELS),
        usd=usd / 100 if in_cents else usd,
        tokens=_tokens(row),
        splits_cache=any(name in columns for name in _CACHE_READ),
    )


def with_months(lines: list[BillLine]) -> list[BillLine]:
    """If every date is the first of its month, or every date the last, each means its whole month."""
    days = [line for line in lines if line.end - line.start == DAY]
    if not (all(line.start.day == 1 for line in days) or all(line.end.day == 1 for line in days)):
        return lines
    months = (month_around(line.start) if line.end - line.start == DAY else (line.start, line.end) for line in lines)
    return [replace(line, start=start, end=end) for line, (start, end) in zip(lines, months, strict=True)]


def _amount_column(columns: Collection[str]) -> tuple[str, bool]:
    """Its name, and whether it is in cents."""
    units = {name: found[1] for name in columns if (found := _AMOUNT.fullmatch(name))}
    in_dollars = [name for name, unit in units.items() if unit in (None, "usd", *_NO_CURRENCY)]
    if not in_dollars:
        require_dollars(next(iter(units.values())))
    if len(in_dollars) > 1:
        raise BadField(f"the columns {' and '.join(in_dollars)} could each be the amount; remove all but one")
    return in_dollars[0], units[in_dollars[0]] == "cents"


def _period_column(columns: Collection[str]) -> str:
    return next(name for name in reversed(_PERIODS) if name in columns)


def _period(row: Row, column: str) -> tuple[datetime, datetime]:
    start, end = period(row, column)
    if not (end_column := next((name for name in _ENDS if name in row), None)):
        return start, end
    last, after = period(row, end_column)
    if last < start:
        raise BadField(f"{end_column} is before {column}")
    is_exclusive = last > start and after - last == DAY and (last.day == 1 or last == end)
    return start, last if is_exclusive else after


def _tokens(row: Row) -> Tokens | None:
    """As everywhere in Loupe, the input includes cached tokens, unless it is too small for that."""
    if not any(name in row for name in _INPUT):
        return None
    whole, read, written = count(row, *_INPUT), count(row, *_CACHE_READ), count(row, *_CACHE_WRITE)
    uncached = whole - read - written
    return Tokens(uncached if uncached >= 0 else whole, read, written, 0, count(row, *_OUTPUT))
