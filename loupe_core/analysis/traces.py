"""One run, opened for reading. Its steps are loaded at once. Payloads are read and converted only when needed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from loupe_core.analysis.pricing import PriceBook, with_costs
from loupe_core.analysis.selection import Selection
from loupe_core.assemble.copies import finished_first
from loupe_core.errors import LoupeError
from loupe_core.importers import read_content
from loupe_core.schema.model import Run, Step, Trace, run_from_row
from loupe_core.schema.spans import Content, Kind


@dataclass(frozen=True, eq=False)
class OpenRun:
    run: Run
    steps: pl.DataFrame  # `STEPS` with costs, and `wrong_clock`. Row i is the step with idx i.
    spans: pl.LazyFrame

    def contents(self, idxs: Iterable[int] | None = None, *, shared: bool = False) -> dict[int, Content]:
        """The input, output and attributes of some steps, or of all.

        A call's missing content is taken from its twins.
        """
        wanted = list(range(self.steps.height) if idxs is None else idxs)
        involved = self.steps.filter(pl.col("idx").is_in(wanted) | pl.col("twin_of").is_in(wanted))
        spans = (
            self.spans if idxs is None else self.spans.filter(pl.col("span_id").is_in(involved["span_id"].implode()))
        )
        by_span = _read_contents(spans, kinds=dict(involved.select("span_id", "kind").iter_rows()), shared=shared)
        contents = {idx: by_span[span_id] for idx, span_id in involved.select("idx", "span_id").iter_rows()}
        for idx, counted in involved.drop_nulls("twin_of").select("idx", "twin_of").reverse().iter_rows():
            if call := contents.get(counted):
                call.input = contents[idx].input if call.input is None else call.input
                call.output = contents[idx].output if call.output is None else call.output
        return {idx: contents[idx] for idx in wanted}

    def trace(self) -> Trace:
        contents = self.contents().values()
        steps = [
            Step(**row, input=content.input, output=content.output, attributes=content.attributes)
            for row, content in zip(self.steps.iter_rows(named=True), contents, strict=True)
        ]
        return Trace(run=self.run, steps=steps)


def find_run(selection: Selection, id_or_prefix: str) -> OpenRun:
    """Open a run by its id or a unique prefix of it, whatever the selection's filters."""
    found = open_runs(selection, [selection.snapshot.store.run_id(id_or_prefix)])
    if not found:
        raise LoupeError(f"The run {id_or_prefix} has just been pruned.")
    return found[0]


def open_runs(selection: Selection, run_ids: Iterable[str]) -> list[OpenRun]:
    return opened(*selection.of_runs(run_ids), prices=selection.prices)


def opened(runs: pl.LazyFrame, steps: pl.LazyFrame, spans: pl.LazyFrame, *, prices: PriceBook) -> list[OpenRun]:
    """Open each of `runs`, oldest first, with its rows of `steps` and `spans`."""
    priced = with_costs(steps.sort("run_id", "idx").collect().lazy(), prices).collect()
    steps_of = priced.partition_by("run_id", as_dict=True)
    found = []
    for row in runs.sort("started_at", "id").collect().iter_rows(named=True):
        own = steps_of.get((row["id"],), priced.clear())
        total = float(own["cost_usd"].sum()) if own["cost_usd"].count() else None
        unpriced, without_usage = (int(own[gap].sum()) for gap in ("unpriced", "without_usage"))
        run = run_from_row(row, total_cost_usd=total, unpriced_calls=unpriced, calls_without_usage=without_usage)
        # A run spans its steps, except for those whose times are too far off to be true.
        own = own.with_columns(
            wrong_clock=(pl.col("started_at") < run.started_at) | (pl.col("ended_at") > run.ended_at)
        )
        found.append(OpenRun(run, own, spans.filter(pl.col("run_id") == run.id)))
    return found


def _read_contents(spans: pl.LazyFrame, *, kinds: dict[str, Kind], shared: bool) -> dict[str, Content]:
    """Convert the best copy of each span. Content that it lacks is taken from the other copies."""
    records = spans.filter(pl.col("record").is_in(["span", "log"])).drop_nulls("payload").drop("source").collect()
    logs = defaultdict(list)
    in_order = records.filter(record="log").unique(["span_id", "payload"]).sort("started_at", "sequence", "payload")
    for span_id, payload in in_order.select("span_id", "payload").iter_rows():
        logs[span_id].append(payload)

    contents = {span_id: Content() for span_id in kinds}
    copies = finished_first(records.filter(record="span")).select("span_id", "format", "payload", "resource")
    for span_id, format, payload, resource in copies.iter_rows():
        best = contents.get(span_id)
        if best and (best.input is None or best.output is None):
            copy = read_content(
                format, kinds[span_id], payload, resource=resource, logs=logs.get(span_id, ()), shared=shared
            )
            best.input = copy.input if best.input is None else best.input
            best.output = copy.output if best.output is None else best.output
            best.attributes = best.attributes or copy.attributes
    return contents
