"""Export runs as OTLP. The exporter only reads the store, so it gives the same ids each time, to any backend."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from loupe_core.analysis.selection import Selection
from loupe_core.outbound.export.destinations import Destination
from loupe_core.outbound.export.otlp import requests
from loupe_core.outbound.export.reading import stored_runs
from loupe_core.outbound.export.spans import ExportedRun, exported

_REASONS_KEPT = 5


@dataclass
class ExportReport:
    runs: int = 0
    spans: int = 0
    rejected_spans: int = 0
    messages: list[str] = field(default_factory=list)  # The backend's reasons for rejections, and its warnings.


def export(selection: Selection, destination: Destination, *, service_name: str | None = None) -> ExportReport:
    """Send the selected runs, oldest first, a batch at a time."""
    report = ExportReport()

    def runs() -> Iterator[ExportedRun]:
        for stored in stored_runs(selection):
            run = exported(stored, service_name=service_name)
            report.runs += 1
            report.spans += len(run.spans)
            yield run

    for request in requests(runs()):
        partial = destination(request)
        report.rejected_spans += partial.rejected_spans
        if partial.error_message not in ("", *report.messages) and len(report.messages) < _REASONS_KEPT:
            report.messages.append(partial.error_message)
    return report
