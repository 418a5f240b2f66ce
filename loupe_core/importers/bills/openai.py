"""OpenAI's costs and usage. The CSV exports have the fields of the API's results, with those of their bucket.

Amounts are in dollars. `input_tokens` includes cache reads and writes.
"""

import re
from typing import Any

from loupe_core.importers.bills.cells import Row, count, identity, label, moment, money, require_dollars
from loupe_core.schema.bills import WEB_SEARCH, BillLine, Tokens

_GROUPINGS = (
    *("organization_id", "project_id", "user_id", "api_key_id", "api_source", "line_item"),
    *("model", "model_family", "batch", "service_tier", "completion_window"),
)
_TOKENS_PER_UNIT = {"tokens": 1, "1000_tokens": 1000}
# The first pattern that a line item's token type contains.
_TOKEN_CLASSES = {"write": "cache_write", "cache": "cache_read", "output": "output", "": "input"}


def read_row(row: Row) -> BillLine:
    groups = {name: row[name] for name in _GROUPINGS if name in row}
    common: dict[str, Any] = {
        "start": moment(row, "start_time"),
        "end": moment(row, "end_time"),
        "identity": identity(groups),
        "grouped_by": frozenset(groups),
        "provider": "openai",
        "project": label(row, "project_name", "project_id"),
        "project_id": label(row, "project_id"),
    }
    if "amount_value" in row or "amount_currency" in row:
        require_dollars(label(row, "amount_currency"))
        return BillLine(**common, usd=money(row, "amount_value"), **_line_item(row))
    if "input_tokens" not in row:
        return BillLine(**common)
    read, written = count(row, "input_cached_tokens"), count(row, "input_cache_write_tokens")
    tokens = Tokens(count(row, "input_tokens") - read - written, read, written, 0, count(row, "output_tokens"))
    product = "completions" if "output_tokens" in row else "embeddings"
    return BillLine(**common, model=label(row, "model"), product=product, tokens=tokens)


def _line_item(row: Row) -> dict[str, Any]:
    """An item is `gpt-4o-2024-08-06, cached input`, or a fee such as `file search tool calls`."""
    item = label(row, "line_item")
    if not item:
        return {}
    if re.search(r"(?i)web.?search", item):
        return {"kind": "fee", "model": WEB_SEARCH}
    name, _, token_type = item.rpartition("|")[2].strip().partition(",")
    if not (token_type or "model" in row or "embedding" in name):
        return {"kind": "fee", "model": item}
    model = label(row, "model") or name
    if not (per_unit := _TOKENS_PER_UNIT.get(label(row, "quantity_unit") or "")) or "quantity" not in row:
        return {"model": model}
    token_type = (label(row, "token_type") or token_type).lower()
    token_class = next(name for pattern, name in _TOKEN_CLASSES.items() if pattern in token_type)
    quantity = count(row, "quantity") if per_unit == 1 else money(row, "quantity") * per_unit
    return {"model": model, "tokens": Tokens(**{token_class: quantity})}
