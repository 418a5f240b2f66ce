"""Which kind of bill a CSV header or a JSON object belongs to."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from loupe_core.importers.bills import anthropic, focus, openai, plain
from loupe_core.importers.bills.cells import Row, column_name
from loupe_core.schema.bills import BillLine

PLAIN, FOCUS = "plain CSV", "FOCUS"
_LONGEST_TITLE = 100


class Layout(NamedTuple):
    format: str
    provider: str | None  # None if one file can have several.
    read: Callable[[Row], BillLine | None]


def table_layout(titles: tuple[str, ...], *, is_named: bool = False) -> Layout | None:
    """`is_named`: the user said that the file is a bill. This is asked of every row of every CSV file."""
    could_be_header = all(len(title) < _LONGEST_TITLE and not title[:1].isdigit() for title in titles)
    return _table_layout(titles, is_named) if could_be_header else None


@lru_cache(maxsize=64)
def _table_layout(titles: tuple[str, ...], is_named: bool) -> Layout | None:
    columns = tuple(map(column_name, titles))
    names = set(columns)
    if {"billedcost", "chargeperiodstart", "chargeperiodend"} <= names:
        return Layout(FOCUS, None, focus.read_row)
    if {"start_time", "end_time"} <= names and names & {"amount_value", "num_model_requests"}:
        return Layout("OpenAI CSV", "openai", openai.read_row)
    if "usage_date_utc" in names and names & {"token_type", "cost_type", "usage_input_tokens_no_cache"}:
        return Layout("Anthropic CSV", "anthropic", anthropic.read_row)
    if plain.is_header(columns, needs_names=not is_named):
        return Layout(PLAIN, None, partial(plain.read_row, columns=columns))
    return None


def bucket_layout(value: dict[str, Any]) -> Layout | None:
    """Both providers' APIs return pages of time buckets, each with a list of results."""
    if not isinstance(value.get("results"), list):
        return None
    if {"object", "start_time", "end_time"} <= value.keys():
        return Layout("OpenAI API", "openai", openai.read_row)
    if "starting_at" in value and "ending_at" in value:
        return Layout("Anthropic API", "anthropic", anthropic.read_result)
    return None
