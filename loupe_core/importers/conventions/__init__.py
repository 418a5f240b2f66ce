"""What OpenTelemetry attributes mean. Each convention is one module, listed in `registry`."""

from loupe_core.importers.conventions.anthropic import scope_by_name
from loupe_core.importers.conventions.base import Event
from loupe_core.importers.conventions.facts import describe, fill
from loupe_core.importers.conventions.reading import content
from loupe_core.importers.conventions.responses import read_response

__all__ = ["Event", "content", "describe", "fill", "read_response", "scope_by_name"]
