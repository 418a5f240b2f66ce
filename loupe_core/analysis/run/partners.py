"""The runs worth comparing with a run. Each search is bounded, so none reads the payloads of a whole store."""

import re
from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from loupe_core.analysis.run.messages import canonical, request_of
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import OpenRun, open_runs
from loupe_core.schema.model import Run
from loupe_core.schema.tables import IS_LLM_CALL

NEAREST = 2000  # Runs that are searched for the same input.
_OPENED = 20  # How many likely matches are opened to confirm.
_MOST_FORKS = 10
_CLOCK_SKEW = timedelta(days=1)
_UNESCAPED = re.compile(r"[A-Za-z0-9 .,?!#-]+")  # Characters that no JSON writer escapes.


class Partner(NamedTuple):
    relation: Literal["parent", "fork", "same_input_success", "same_input", "nearest_success"]
    run: Run
    is_baseline: bool  # Whether it is run A of the diff.


def family(selection: Selection, run: Run) -> list[Partner]:
    """The run's parent, if that is in the store, and its latest forks."""
    later = selection.snapshot.runs(run.started_at - _CLOCK_SKEW)
    forks = later.filter(parent_run_id=run.id).sort("started_at", "id").select("id").tail(_MOST_FORKS).collect()
    ids = [one for one in (run.parent_run_id, *forks["id"]) if one and one != run.id]
    found = [one.run for one in open_runs(selection, ids)] if ids else []
    return [
        Partner("parent", one, True) if one.id == run.parent_run_id else Partner("fork", one, False) for one in found
    ]


def partners(selection: Selection, run: OpenRun) -> list[Partner]:
    """The best first. `docs/runs.md` gives the order."""
    found = family(selection, run.run)
    peers = selection.snapshot.runs().filter(
        pl.col("agent") == run.run.agent,
        ~pl.col("id").is_in([run.run.id, *(partner.run.id for partner in found)]),
        pl.col("parent_run_id").is_null(),
    )
    successes = peers.filter(outcome="ok", trivial=False)
    if run.run.outcome != "ok" and (good := _same_input(selection, run, _nearest(successes, run.run, NEAREST))):
        found.insert(0, Partner("same_input_success", good, True))
    others = _nearest(peers.filter(pl.col("model") != run.run.model), run.run, NEAREST) if run.run.model else []
    if alike := _same_input(selection, run, others):
        found.append(Partner("same_input", alike, alike.started_at < run.run.started_at))
    nearest = open_runs(selection, _nearest(successes, run.run, 1))
    once: dict[str, Partner] = {}
    for partner in (*found, *(Partner("nearest_success", one.run, True) for one in nearest)):
        once.setdefault(partner.run.id, partner)
    return list(once.values())


def _nearest(runs: pl.LazyFrame, to: Run, count: int) -> list[str]:
    apart = runs.select("id", gap=(pl.col("started_at") - to.started_at).abs())
    return apart.sort("gap", "id").head(count).collect()["id"].to_list()


def _same_input(selection: Selection, run: OpenRun, candidates: list[str]) -> Run | None:
    """Search the raw payloads for a piece of the input first, which is much faster than converting them all."""
    task = _task(run) if candidates else ""
    if not task:
        return None
    piece = max(_UNESCAPED.findall(task[:5000]), key=len, default="")[:200]
    spans = selection.snapshot.of_runs(candidates).spans
    holders = set(
        spans.filter(pl.col("payload").str.contains(piece, literal=True)).select("run_id").collect()["run_id"]
    )
    likely = [run_id for run_id in candidates if run_id in holders][:_OPENED]
    nearest_first = sorted(open_runs(selection, likely), key=lambda other: likely.index(other.run.id))
    return next((other.run for other in nearest_first if _task(other) == task), None)


def _task(run: OpenRun) -> str:
    """What the user said to the first model call or, where that was not recorded, the input of the top step."""
    first_call = run.steps.filter(IS_LLM_CALL)["idx"].head(1).to_list()
    top = run.steps.head(1).filter(pl.col("kind") != "llm")["idx"].to_list()
    contents = run.contents([*first_call, *top])
    said = (message.text for idx in first_call for message in request_of(contents[idx].input) if message.role == "user")
    return "\n".join(said) or "".join(canonical(contents[idx].input, may_hold_messages=True) for idx in top)
