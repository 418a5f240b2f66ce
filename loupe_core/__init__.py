"""Agent Loupe: cost reviews, regression checks and run waterfalls from a folder of LLM-agent traces.

The names in `__all__`, and those in `loupe_core.sdk.__all__`, are the public API. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loupe_core.importers import detect_format
    from loupe_core.ingestion.pipeline import ingest
    from loupe_core.library import import_any, open_store
    from loupe_core.schema.filter import Filter
    from loupe_core.schema.model import Run, Step, Trace

__all__ = ["Filter", "Run", "Step", "Trace", "detect_format", "import_any", "ingest", "open_store"]

# Loaded on first use, so that `from loupe_core import sdk` and `loupe --help` load neither Polars nor pydantic.
_HOMES = {
    "Filter": "schema.filter",
    "Run": "schema.model",
    "Step": "schema.model",
    "Trace": "schema.model",
    "detect_format": "importers",
    "import_any": "library",
    "ingest": "ingestion.pipeline",
    "open_store": "library",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
