"""One Langfuse row, however its keys are spelled and whether its cells are values or text."""

from functools import lru_cache
from typing import Any

import msgspec

from loupe_core.importers.bad_fields import bad_field
from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.importers.fields import shown

# What ClickHouse, pandas and Python write for an empty cell.
_NOTHING = {"", "\\N", "null", "NULL", "None", "NaN", "nan", "NaT"}
_SEPARATORS = str.maketrans("", "", "_- ")
_OBJECT_COLUMNS = ("usageDetails", "costDetails", "usage", "metadata")


class Row(msgspec.Struct, rename="camel", gc=False):
    """The columns that matter while ingesting, of observations and traces alike. Any of them may hold anything."""

    id: Any = None
    trace_id: Any = None
    parent_observation_id: Any = None
    type: Any = None
    name: Any = None
    timestamp: Any = None
    start_time: Any = None
    end_time: Any = None
    updated_at: Any = None
    level: Any = None
    status_message: Any = None
    metadata: Any = None
    output: Any = None
    depth: Any = None
    comments: Any = None

    model: Any = None
    provided_model_name: Any = None
    model_parameters: Any = None
    prompt_name: Any = None
    prompt_version: Any = None
    usage_details: Any = None
    provided_usage_details: Any = None
    usage: Any = None
    unit: Any = None
    prompt_tokens: Any = None
    completion_tokens: Any = None
    input_usage: Any = None
    output_usage: Any = None
    cost_details: Any = None
    calculated_total_cost: Any = None
    total_cost: Any = None

    trace_name: Any = None
    tags: Any = None
    trace_tags: Any = None
    environment: Any = None
    release: Any = None
    session_id: Any = None
    user_id: Any = None


_CAMEL = {name.lower(): name for name in Row.__struct_encode_fields__}
_decode_row = msgspec.json.Decoder(Row).decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@lru_cache(maxsize=4096)
def column(key: str) -> str:
    """`traceId` for `trace_id`, `Trace ID` and the like. Columns that `Row` lacks come out in lower case."""
    bare = key.strip().translate(_SEPARATORS).lower()
    return _CAMEL.get(bare, bare)


def by_column(value: dict[str, Any]) -> dict[str, Any]:
    """The row under regular names, with None for what is empty. `usage.input` and its like become objects again."""
    columns: dict[str, Any] = {}
    for key, cell in value.items():
        if isinstance(cell, str) and cell in _NOTHING:
            cell = None
        outer, dot, inner = key.partition(".")
        name = column(outer if dot and column(outer) in _OBJECT_COLUMNS else key)
        if dot and name in _OBJECT_COLUMNS:
            if cell is not None and isinstance(earlier := columns.get(name) or {}, dict):
                columns[name] = earlier | {inner: cell}
        elif columns.get(name) is None:  # A score adds a column, which may be called anything.
            columns[name] = cell
    return columns


def row_of(payload: bytes) -> Row:
    """A stored row. If it has the API's column names, typed decoding skips its input and output."""
    if not _has_api_names(tuple(_decode_keys(payload))):
        return msgspec.convert(by_column(loads(payload)), Row)
    cells = msgspec.structs.astuple(_decode_row(payload))
    return Row(*[None if type(cell) is str and cell in _NOTHING else cell for cell in cells])


@lru_cache(maxsize=256)
def _has_api_names(keys: tuple[str, ...]) -> bool:
    return all("." not in key and (column(key) == key or column(key) not in _CAMEL.values()) for key in keys)


def mapping(cell: Any, field: str, *, strict: bool = False) -> dict[str, Any]:
    """An object, its JSON text, or the list of pairs that pandas and Polars make of a Parquet map."""
    if type(cell) is dict:
        return cell
    value = unwrapped(cell)
    if isinstance(value, dict) or not value:
        return value or {}
    if isinstance(value, list):
        pairs = [list(item.values()) if isinstance(item, dict) else item for item in value]
        if all(isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in pairs):
            return dict(pairs)
    bad_field(f"{field} is {shown(cell)}, not a JSON object", strict=strict)
    return {}
