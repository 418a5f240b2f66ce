"""What the diff page sends to the browser."""

from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from loupe_app.address import href
from loupe_app.explorer import encoded
from loupe_app.explorer.run_data import ROW_COLUMNS, RunData, run_line
from loupe_core.analysis.diff import diff_runs
from loupe_core.analysis.diff.side import Side
from loupe_core.analysis.run.totals import duration_ms
from loupe_core.analysis.run.tree import LABEL, START_MS
from loupe_core.reports.diff import CHANGE_NAMES, compare_totals, facet_title, piece_text, row_label
from loupe_core.reports.formatting import UNKNOWN
from loupe_core.reports.links import link
from loupe_core.reports.run import STEP_LABELS, step_figures

_FIGURES = ("duration_ms", "input_tokens", "output_tokens", "cost_usd")


class DiffData:
    def __init__(self, a: RunData, b: RunData) -> None:
        self.diff = diff_runs(a.run, b.run)
        # Rows are identified by their number, which is valid only while neither run grows.
        self.channel = f"diff {a.channel} {b.channel} {len(self.diff.rows)}"

    @cached_property
    def rows(self) -> bytes:
        diff = self.diff
        pairs = {
            "a": [row.a for row in diff.rows],
            "b": [row.b for row in diff.rows],
            "change": [row.change for row in diff.rows],
            "fields": [", ".join(row.fields) for row in diff.rows],
        }
        return encoded(
            {
                "channel": self.channel,
                "a": _steps(diff.a),
                "b": _steps(diff.b),
                "pairs": pairs,
                "first": diff.first,
                "folds": [(fold.start, fold.stop) for fold in diff.folds()],
                "duration_ms": max(duration_ms(side.run.run) for side in (diff.a, diff.b)),
            }
        )

    def totals(self, tz: str) -> dict[str, Any]:
        a, b = self.diff.a.run, self.diff.b.run
        totals = [{"a": one.a._asdict(), "b": one.b._asdict(), "change": one.change} for one in compare_totals(a, b)]
        return {"a": run_line(a.run, tz), "b": run_line(b.run, tz), "totals": totals}

    def pair_panel(self, at: int) -> dict[str, Any]:
        diff, row = self.diff, self.diff.rows[at]
        steps = [(side, side.run.steps.row(idx, named=True)) for side, idx in diff.steps_of(row)]
        facts = [step_figures(step) for _, step in steps]
        columns = [name for name in _FIGURES if any(name in one for one in facts)]
        sides = [
            {
                "name": f"{'A' if side is diff.a else 'B'}, step {step['idx']}",
                "to": href(link("run", id=step["run_id"], step=step["span_id"])),
                "cells": [own.get(name, UNKNOWN) for name in columns],
            }
            for (side, step), own in zip(steps, facts, strict=True)
        ]
        facets = [
            {
                "title": facet_title(name, pieces),
                "differs": name in row.fields,
                "pieces": [(piece.change, piece_text(piece)) for piece in pieces],
            }
            for name, pieces in diff.words(row).items()
        ]
        return {
            "channel": self.channel,
            "row": at,
            "kind": steps[0][1]["kind"] if steps else None,
            "label": row_label(diff, row)[:400],
            "change": row.change,
            "verdict": CHANGE_NAMES[row.change],
            "columns": [STEP_LABELS[name] for name in columns],
            "sides": sides,
            "facets": facets,
        }


@lru_cache(maxsize=2)
def diff_data(a: RunData, b: RunData) -> DiffData:
    return DiffData(a, b)


def _steps(side: Side) -> dict[str, list[Any]]:
    steps = side.run.steps.with_columns(LABEL, START_MS, depth=pl.Series(side.depths, dtype=pl.Int32))
    return steps.select(ROW_COLUMNS).to_dict(as_series=False)
