"""The tools. Each function is named like a command and builds that command's report.

Its docstring is the tool's description, its parameters are the tool's, and its report's document is the answer.
`where` is applied to the selection before the function is called. `rows` is how many rows the page needs.
"""

from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import Field

from loupe_core.analysis.alerts.timeline import as_of
from loupe_core.analysis.compare import Criteria
from loupe_core.analysis.compare.judging import METRIC_NAMES
from loupe_core.analysis.compare.metrics import MARGIN
from loupe_core.analysis.costs import parse_month
from loupe_core.analysis.selection import Selection
from loupe_core.reports.alerts import CheckReport
from loupe_core.reports.compare import CompareReport
from loupe_core.reports.costs import CostsReport
from loupe_core.reports.diff import DiffReport
from loupe_core.reports.dimensions import DimensionsReport
from loupe_core.reports.failures import FailuresReport
from loupe_core.reports.report import Block, Report
from loupe_core.reports.run import RunReport
from loupe_core.reports.runs import RunsReport
from loupe_core.reports.scores import ScoresReport
from loupe_core.reports.sessions import SessionReport, SessionsReport
from loupe_core.reports.sources import SourceDocument, source_document
from loupe_core.reports.sql import SqlReport
from loupe_core.reports.summary import SummaryReport
from loupe_core.reports.swaps import SwapsReport

Id = Annotated[str, Field(description="An id, or a unique prefix of it.")]
Side = Annotated[str, Field(description="A filter, like `where`.")]
By = Annotated[str, Field(description="Add `groups` by one or two dimensions, such as attr.tenant.id,agent.")]
Search = Annotated[str, Field(description="Words that a run's names, errors, content or attributes must all hold.")]
Margin = Annotated[float, Field(gt=0, lt=1, description="The smallest change that counts. 0.1 is 10%.")]
Metrics = Annotated[
    tuple[str, ...], Field(description=f"Let only these decide: {', '.join(METRIC_NAMES)}, score:NAME.")
]
Adjust = Annotated[
    tuple[str, ...] | None,
    Field(description="More dimensions whose mix is held equal. Tenants and the like are by default; null stops that."),
]


def summary(selection: Selection, by: By = "") -> SummaryReport:
    """Totals of runs, calls, tokens and cost, with outcomes, latency and failing tools."""
    return SummaryReport(selection, by=[by])


def costs(
    selection: Selection,
    month: Annotated[str, Field(description="YYYY-MM. Default: the latest with data, which may not be over.")] = "",
    by: By = "",
    what_if: Annotated[str, Field(description="A model on which to price each agent's calls too.")] = "",
) -> CostsReport:
    """A month's spend, why it changed from the month before (`bridge`), and where to save. Start here for a bill."""
    return CostsReport(selection, month=parse_month(month) if month else None, by=[by], what_if_model=what_if or None)


def swaps(
    selection: Selection,
    of: Annotated[str, Field(description="What changed: model, prompt, release or another dimension.")] = "model",
    margin: Margin = MARGIN,
    metric: Metrics = (),
    adjust: Adjust = (),
) -> SwapsReport:
    """Find model swaps and roll-outs, and judge whether each did harm to cost, latency, failures or scores."""
    return SwapsReport(selection, Criteria(margin=margin, metrics=metric, adjust=adjust), of=of)


def compare(
    selection: Selection,
    baseline: Side,
    candidate: Side,
    margin: Margin = MARGIN,
    metric: Metrics = (),
    adjust: Adjust = (),
    pair_by: Annotated[str, Field(description="A task id by which to pair runs, such as attr.task.id.")] = "",
) -> CompareReport:
    """Judge one set of runs against another. `change` is relative (0.35 is +35%), but absolute for rates."""
    criteria = Criteria(margin=margin, metrics=metric, adjust=adjust, pair_by=pair_by or None)
    return CompareReport(selection, baseline, candidate, criteria)


def check(
    selection: Selection,
    at: Annotated[str | None, Field(description="As of this time, such as 2026-12-03T14:00. Default: now.")] = None,
) -> CheckReport:
    """What needs attention, worst first: spend spikes, failures, slowdowns, budgets and missing data."""
    return CheckReport(as_of(selection, at))


def failures(selection: Selection) -> FailuresReport:
    """Errors grouped by cause, the most frequent first, each with an example to pass to `show`."""
    return FailuresReport(selection)


def scores(selection: Selection) -> ScoresReport:
    """The count, mean and coverage of each score: judges' results and users' feedback."""
    return ScoresReport(selection)


def dimensions(selection: Selection) -> DimensionsReport:
    """What `where` and `by` can name, with the most common values."""
    return DimensionsReport(selection)


def runs(
    selection: Selection,
    rows: int,
    search: Search = "",
    score: Annotated[str, Field(description="A test that the run's score must pass, such as correctness<0.5.")] = "",
    sort: Annotated[
        str,
        Field(description="Largest first: started, duration, cost, tokens, steps, errors. Worst first: score:NAME."),
    ] = "started",
    reverse: bool = False,
) -> RunsReport:
    """List runs."""
    return RunsReport(selection, sort=sort, reverse=reverse, search=search, score=score, limit=rows)


def show(selection: Selection, run: Id) -> RunReport:
    """One run with its steps. A `part` such as /steps/3/input gives one step's content at greater length."""
    return RunReport(selection, run)


def diff(selection: Selection, a: Id, b: Id) -> DiffReport:
    """Align two runs step by step, and show where they differ."""
    return DiffReport(selection, a, b)


def sessions(
    selection: Selection,
    rows: int,
    search: Search = "",
    sort: Annotated[str, Field(description="Largest first: started, duration, cost, runs, failed.")] = "started",
    reverse: bool = False,
) -> SessionsReport:
    """List sessions. One is listed, whole, if any of its runs passes the filter."""
    return SessionsReport(selection, sort=sort, reverse=reverse, search=search, limit=rows)


def session(selection: Selection, id: Id) -> SessionReport:
    """One session as a conversation: `turns` has what the user said and got in each run."""
    return SessionReport(selection, id)


class _SourcesReport(Report):
    def __init__(self, selection: Selection, *, with_problems: bool) -> None:
        super().__init__(selection)
        self._sources = selection.snapshot.store.sources(with_problems=with_problems)

    def document(self) -> list[SourceDocument]:
        return [source_document(source) for source in self._sources]

    def blocks(self) -> Iterable[Block]:
        return ()


def sources(selection: Selection, only_problems: bool = False) -> _SourcesReport:
    """The files that were ingested: format, spans read, and what was refused and why."""
    return _SourcesReport(selection, with_problems=only_problems)


def sql(selection: Selection, rows: int, query: str) -> SqlReport:
    """A SELECT in Polars' SQL over `runs`, `steps` and `scores`, for what no other tool answers.

    `SELECT * FROM steps LIMIT 1` shows the columns. Write an attribute as "attr.NAME". Use ORDER BY before you page.
    Sums of `steps.cost_usd` leave out calls that have no price.
    """
    return SqlReport(selection, query, limit=rows)


Build = Callable[..., Report]

FILTERED: tuple[Build, ...] = (
    *(summary, costs, swaps, compare, check),
    *(failures, scores, dimensions, runs, sessions, sql),
)
UNFILTERED: tuple[Build, ...] = (show, diff, session, sources)
