"""What changed when an incident began, and which runs it is in."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from loupe_core.analysis.alerts.incident import Burst, Incident, NewError, Shift
from loupe_core.analysis.costs.one_offs import OneOff, find_one_offs
from loupe_core.analysis.failures.origins import own_errors
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.analysis.standouts import Standout, standout_in_change, standout_in_runs
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import IS_TOOL_CALL

_SAMPLE = timedelta(days=7)  # The week before an incident is compared with its first week.
_LEAD = timedelta(hours=1)  # A run that ended in an incident's first slot may have started earlier.
_LOOP_SHARE = 0.5


@dataclass(frozen=True)
class Causes:
    """`standout` holds most of the extra spend, or of the runs that went wrong."""

    loop: OneOff | None = None
    standout: Standout | None = None


def find_causes(selection: Selection, incident: Incident) -> Causes:
    if incident.agent is None or not isinstance(incident.facts, Shift | Burst | NewError):
        return Causes()
    own = selection.all_time().where(Filter(agent=incident.agent))
    since, until = incident.since - _LEAD, min(incident.facts.last, incident.since + _SAMPLE)
    during = own.between(since, until)
    loop = _loop(during, incident) if isinstance(incident.facts, Burst) else None
    if loop:
        return Causes(loop, standout_in_runs(own.between(since - _SAMPLE, until), loop.run_ids))
    return Causes(None, _standout(own, incident, since, until))


def _loop(during: Selection, incident: Incident) -> OneOff | None:
    loops = (one for one in find_one_offs(during) if one.is_loop)
    return next((one for one in loops if one.cost_usd >= _LOOP_SHARE * (incident.usd or 0)), None)


def _standout(own: Selection, incident: Incident, since: datetime, until: datetime) -> Standout | None:
    during, among = own.between(since, until), None
    match incident.kind, incident.facts:
        case "spend_spike" | "cache_drop", _:
            found = standout_in_change(
                own.between(since - _SAMPLE, since), during, before_weight=(until - since) / _SAMPLE
            )
            return found if found and (found.usd or 0) > 0 else None
        case "failure_rise", _:
            wrong = during.rated_runs().filter(FAILED).select(run_id="id")
        case "latency_rise", Shift(level=level):
            wrong = during.timed_runs().filter(pl.col("duration_ms") > level).select(run_id="id")
        case "failing_tool", _:
            among = during.steps().filter(IS_TOOL_CALL, tool=incident.subject)
            wrong = among.filter(pl.col("error").is_not_null())
        case _, NewError(kind=kind, signature=signature):
            wrong = own_errors(during).lazy().filter(kind=kind, signature=signature)
        case _:
            return None
    run_ids = wrong.select("run_id").unique().collect().to_series()
    return standout_in_runs(during, run_ids, among=among) if len(run_ids) else None
