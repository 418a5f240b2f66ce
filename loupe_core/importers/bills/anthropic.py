"""Anthropic's costs and usage, from the Admin API and from the Console's CSV exports.

The API's `amount` is in cents, and the Console's `cost_usd` in dollars. Uncached input is counted apart from the cache.
"""

from typing import Any

from loupe_core.importers.bills.cells import DAY, Row, count, identity, label, moment, money, require_dollars
from loupe_core.importers.fields import BadField
from loupe_core.schema.bills import WEB_SEARCH, BillLine, Tokens

# For each of `Tokens`, its field in the API and its column in the Console.
_TOKENS = (
    ("uncached_input_tokens", "usage_input_tokens_no_cache"),
    ("cache_read_input_tokens", "usage_input_tokens_cache_read"),
    ("cache_creation_ephemeral_5m_input_tokens", "usage_input_tokens_cache_write_5m"),
    ("cache_creation_ephemeral_1h_input_tokens", "usage_input_tokens_cache_write_1h"),
    ("output_tokens", "usage_output_tokens"),
)
_NO_GROUPING = {
    *(name for names in _TOKENS for name in names),
    *("amount", "list_amount", "cost_usd", "list_price_usd", "currency", "requests", "api_key_status"),
    *("web_search_count", "server_tool_use_web_search_requests", "starting_at", "ending_at", "usage_date_utc"),
}


def read_result(row: Row) -> BillLine:
    if "rbac_group_id" in row:
        raise BadField("a report by rbac_group_id counts a user once in each group; fetch it without that grouping")
    require_dollars(label(row, "currency"))
    fields = _fields(row, usd=money(row, "amount") / 100 if "amount" in row or "currency" in row else None)
    return BillLine(
        start=moment(row, "starting_at"),
        end=moment(row, "ending_at"),
        grouped_by=frozenset(row.keys() - _NO_GROUPING),
        **fields,
    )


def read_row(row: Row) -> BillLine:
    """A usage export can have a row for each hour."""
    day = moment(row, "usage_date_utc")
    start = day.replace(hour=0, minute=0, second=0, microsecond=0)
    is_cost = not row.keys().isdisjoint(("cost_usd", "cost_type", "token_type"))
    return BillLine(start=start, end=start + DAY, **_fields(row, usd=money(row, "cost_usd") if is_cost else None))


def _fields(row: Row, *, usd: float | None) -> dict[str, Any]:
    fields = {
        "identity": identity(row, without=_NO_GROUPING),
        "provider": "anthropic",
        "project": label(row, "workspace", "workspace_id"),
        "project_id": label(row, "workspace_id"),
        "model": label(row, "model_version", "model"),
        "usd": usd,
    }
    if (cost_type := label(row, "cost_type") or "token") not in ("token", "tokens"):
        return fields | {
            "kind": "fee",
            "model": WEB_SEARCH if cost_type == "web_search" else cost_type.replace("_", " "),
        }
    if any(name in row for names in _TOKENS for name in names):
        return fields | {"tokens": Tokens(*(count(row, *names) for names in _TOKENS))}
    return fields
