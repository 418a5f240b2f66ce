"""Attribute values as the fields of `Span` want them."""

import ast
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from loupe_core.importers import fields
from loupe_core.importers.decoding import dumps, loads, unwrapped
from loupe_core.schema.spans import COUNTS

# How instrumentations spell a value that they did not have.
_ABSENT = ("", "None", "null", "undefined", "NaN", "nan")
_LONGEST_REPR = 1_000_000

# Some frameworks write their own name as the provider. That would select the wrong price list, or none.
_FRAMEWORKS = (
    "ag2", "agent", "agno", "autogen", "crewai", "dspy", "gcp.vertex.agent", "genkit", "google_adk", "haystack",
    "koog", "langchain", "langgraph", "litellm", "llama_index", "llamaindex", "mastra", "microsoft.agent",
    "openai_agents", "openai.agents", "pydantic", "semantic_kernel", "smolagents", "spring_ai", "strands", "unknown",
    "vercel_ai", "_other",
)  # fmt: skip
# The Vercel AI SDK appends the API that it called: `openai.chat`.
_APIS = ("chat", "completion", "embedding", "embeddings", "generative-ai", "messages", "responses")


def label(value: Any, field: str = "") -> str | None:
    """A name or an id. Some SDKs write every value as JSON, so that a string keeps its quotes."""
    if type(value) is not str:
        return fields.text(value)
    if value in _ABSENT:
        return None
    return (decoded(value) or None) if value[0] == '"' else value


def decoded(value: Any) -> Any:
    """The object, array or string that JSON text holds. Any other text, such as JSON cut short, stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return loads(value)
        except ValueError:
            pass
    return value


def structure(value: Any) -> Any:
    """The object or array that text holds as JSON or as Python's `repr`; else the value itself."""
    value = unwrapped(value)
    if not isinstance(value, str) or not value.startswith(("{", "[")) or len(value) > _LONGEST_REPR:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return loads(dumps(ast.literal_eval(value)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return value


def mapping(value: Any) -> dict[str, Any]:
    """The object that a value holds, or an empty one."""
    found = structure(value)
    return found if isinstance(found, dict) else {}


def count(value: Any, field: str) -> int | None:
    """A count of tokens."""
    return None if value in _ABSENT else fields.count(value, field)


def plain_count(value: Any, field: str = "") -> int | None:
    """A count under a name that no convention lists. Any other value shows that it is no count, and is no error."""
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 16
    return int(value) if is_digits or (type(value) in (int, float) and 0 <= value < 2**53 and not value % 1) else None


def is_true(value: Any) -> bool:
    return value is True or value in ("true", "True")


def cost(value: Any, field: str) -> float | None:
    """A stated cost. 0 counts as unknown, because SDKs write it when they have no price."""
    return None if value in _ABSENT else fields.amount(value, field) or None


def provider(value: Any, field: str = "") -> str | None:
    """Who served the call, in lower case."""
    return _provider(value) if isinstance(value, str) else None


@lru_cache(maxsize=256)
def _provider(value: str) -> str | None:
    name = (label(value) or "").lower()
    if name.replace("-", "_").replace(" ", "_").startswith(_FRAMEWORKS):
        return None
    head, _, tail = name.rpartition(".")
    return (head if head and tail in _APIS else name) or None


def tier(value: Any, field: str = "") -> str | None:
    """The service tier. `auto` is a request to choose one."""
    name = label(value.get("type") if isinstance(value, dict) else value)  # Bedrock's is an object.
    return None if name == "auto" else name


def tags(value: Any, field: str = "") -> list[str] | None:
    """Tags from an array, JSON text of one, or a list with commas."""
    found = structure(value)
    items = found if isinstance(found, list) else [item.strip() for item in (label(found) or "").split(",")]
    return list(filter(None, map(fields.text, items))) or None


READERS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys((*COUNTS, "sequence", "forked_from_step"), count),
    "reported_cost_usd": cost,
    "provider": provider,
    "service_tier": tier,
    "tags": tags,
}
