"""What OpenTelemetry attributes mean. Each convention is one module, listed in `registry`."""

from loupe_core.importers.conventions.anthropic import scope_by_name
from loupe_core.importers.conventions.base import Event
from loupe_core.importers.conventions.billing import read_requested_tier
from loupe_core.importers.conventions.facts import describe, fill
from loupe_core.importers.conventions.litellm import read_log_fields
from loupe_core.importers.conventions.reading import content
from loupe_core.importers.conventions.responses import read_langchain_cost, read_response, read_usage

__all__ = [
    "Event",
    "content",
    "describe",
    "fill",
    "read_langchain_cost",
    "read_log_fields",
    "read_requested_tier",
    "read_response",
    "read_usage",
    "scope_by_name",
]
