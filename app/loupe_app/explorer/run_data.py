"""What the run page sends to the browser, except for the step panel."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from loupe_app.address import href
from loupe_app.explorer import encoded
from loupe_core.analysis.pricing import GAPS, PriceBook
from loupe_core.analysis.run.calls import Calls, calls_of
from loupe_core.analysis.run.critical_path import critical_path
from loupe_core.analysis.run.facets import Reading, read_run
from loupe_core.analysis.run.failure import failure_of
from loupe_core.analysis.run.findings import Finding, content_findings, context_sizes, quick_findings
from loupe_core.analysis.run.partners import Partner
from loupe_core.analysis.run.totals import duration_ms
from loupe_core.analysis.run.tree import tree
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import OpenRun, find_run
from loupe_core.reports.formatting import number, short_id, timestamp
from loupe_core.reports.links import Link, link, session_link, user_link
from loupe_core.reports.run import (
    Note,
    describe_finding,
    describe_partner,
    describe_totals,
    failure_notes,
    failure_text,
    run_notes,
)
from loupe_core.schema.dimensions import LABELS
from loupe_core.schema.model import Run
from loupe_core.store import Snapshot

LONG_RUN = 20_000  # Steps. Reading every payload of a longer run would hold up its page for many seconds.
_CHART_BARS = 100
_LONGEST_NAME = 200

# What a row of the waterfall or the diff shows of a step.
ROW_COLUMNS = (
    "depth",
    "kind",
    "start_ms",
    "duration_ms",
    "left_out",
    "wrong_clock",
    pl.col("label", "error").str.slice(0, _LONGEST_NAME),
)
_TREE_COLUMNS = ("idx", "counted", "model", "descendants", "errors_below", "total_tokens", "total_cost_usd", *GAPS)


class RunData:
    """An open run, and what has been worked out about it so far."""

    def __init__(self, run: OpenRun) -> None:
        self.run = run
        self.channel = f"run {run.run.id}"
        self.is_long = run.steps.height > LONG_RUN

    @cached_property
    def waterfall(self) -> bytes:
        return encoded(
            {
                "channel": self.channel,
                "rows": tree(self.run.steps).select(*ROW_COLUMNS, *_TREE_COLUMNS).to_dict(as_series=False),
                "duration_ms": duration_ms(self.run.run),
                "critical_path": critical_path(self.run.steps),
                "searches_content": not self.is_long,
            }
        )

    @cached_property
    def calls(self) -> Calls:
        return calls_of(self.run.steps)

    @cached_property
    def reading(self) -> Reading:
        return read_run(self.run)

    @cached_property
    def quick_findings(self) -> list[Finding]:
        return quick_findings(self.run)

    @cached_property
    def content_findings(self) -> list[Finding]:
        return content_findings(self.run, self.calls)

    @property
    def first_step(self) -> int:
        """The step that the page opens on: in a failed run, the one where the error began."""
        failure = failure_of(self.run)
        return (failure and failure.origin) or 0

    def failure(self) -> dict[str, Any] | None:
        if self.run.run.error is None:
            return None
        notes = map(note_data, failure_notes(self.run, self.calls))
        return {"channel": self.channel, "error": failure_text(self.run.run.error), "notes": list(notes)}

    def findings(self, *, with_content: bool) -> dict[str, Any]:
        found = [*self.quick_findings, *(self.content_findings if with_content else ())]
        lines = [describe_finding(one)._asdict() for one in found]
        return {"channel": self.channel, "findings": lines, "can_read_more": not with_content}

    def context_chart(self) -> dict[str, Any]:
        bars = context_sizes(self.run.steps, bars=_CHART_BARS)
        caption = f"up to {number(max(bars['input_tokens']))}" if bars.height else "No model call reports any."
        return {"channel": self.channel, "bars": bars.to_dicts(), "caption": caption}

    def totals(self, family: Sequence[Partner]) -> dict[str, Any]:
        run = self.run.run
        relatives = [
            {
                "text": f"{describe_partner(run, one)}: {short_id(one.run.id)}"
                + (f", {one.run.model}" if one.run.model else ""),
                "run": href(link("run", id=one.run.id)),
                "diff": _diff_href(run, one),
            }
            for one in family
        ]
        is_orphan = run.parent_run_id and all(one.run.id != run.parent_run_id for one in family)
        notes = run_notes(self.run)
        if is_orphan:
            notes.insert(0, Note(f"Forked from {run.parent_run_id}, which is not in the store."))
        return {
            "channel": self.channel,
            "totals": [total._asdict() for total in describe_totals(self.run).values()],
            "relatives": relatives,
            "notes": list(map(note_data, notes)),
            "attributes": [
                {"name": name, "value": value, "to": href(Link("runs", {f"attr.{name}": value}))}
                for name, value in sorted(run.attributes.items())
            ],
        }


def run_data(selection: Selection, id_or_prefix: str) -> RunData:
    return _run_data(selection.snapshot, selection.prices, id_or_prefix)


@lru_cache(maxsize=4)  # Not the pages' shared cache: that keeps too many entries for long runs.
def _run_data(snapshot: Snapshot, prices: PriceBook, id_or_prefix: str) -> RunData:
    return RunData(find_run(Selection(snapshot, prices), id_or_prefix))


def note_data(note: Note) -> dict[str, Any]:
    run = note.run_id and {"text": f"run {short_id(note.run_id)}", "to": href(link("run", id=note.run_id))}
    return {"text": note.text, "step": note.step, "run": run}


def run_title(run: Run, tz: str) -> dict[str, Any]:
    labels = {"agent": run.agent if run.agent != run.name else None} | run.model_dump(include=set(LABELS))
    links = {"session": session_link(run.session), "user": user_link(run.user, has_sessions=bool(run.session))}

    def stated_label(name: str, value: str) -> str | dict[str, str]:
        text, to = f"{name} {value[:_LONGEST_NAME]}", links.get(name)
        return {"text": text, "to": href(to)} if to else text

    stated = (stated_label(name, value) for name, value in labels.items() if value)
    meta = [f"{timestamp(run.started_at, tz)} {tz}", run.model, run.id, *stated]
    return {
        "name": run.name[:_LONGEST_NAME],
        "outcome": run.outcome,
        "tags": run.tags,
        "meta": list(filter(None, meta)),
    }


def run_line(run: Run, tz: str) -> dict[str, Any]:
    """A run in one line, as a link to it."""
    meta = list(filter(None, (run.model, timestamp(run.started_at, tz), short_id(run.id))))
    return {"name": run.name[:_LONGEST_NAME], "outcome": run.outcome, "meta": meta, "to": href(link("run", id=run.id))}


def partner_links(run: Run, partners: Sequence[Partner], tz: str) -> dict[str, Any]:
    return {
        "runs": [
            run_line(one.run, tz) | {"reason": describe_partner(run, one), "to": _diff_href(run, one)}
            for one in partners
        ]
    }


def _diff_href(run: Run, partner: Partner) -> str:
    a, b = (partner.run, run) if partner.is_baseline else (run, partner.run)
    return href(link("diff", a=a.id, b=b.id))
