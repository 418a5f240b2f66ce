"""The dimension values in which one cause of failure mostly occurs."""

import polars as pl

from loupe_core.analysis.failures.groups import Failures
from loupe_core.analysis.failures.origins import RUN
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.standouts import Standout, standout_in_runs
from loupe_core.assemble.names import bare

_MIN_RUNS = 3


def standout_of_cause(selection: Selection, found: Failures, kind: str, name: str, signature: str) -> Standout | None:
    """Only runs that have the failing step are compared, so an attribute of that step does not stand out."""
    run_ids = found.of({"kind": kind, "name": name, "signature": signature})["run_id"].unique()
    if len(run_ids) < _MIN_RUNS:
        return None
    if kind == RUN:
        return standout_in_runs(selection, run_ids)
    steps = selection.steps().filter(kind=kind).select("run_id", "tool", "name").collect()
    names = steps.select("tool", "name").unique().filter(pl.coalesce("tool", bare("name")) == name)
    among = steps.join(names, on=names.columns, how="semi", nulls_equal=True)
    return standout_in_runs(selection, run_ids, among=among.lazy())
