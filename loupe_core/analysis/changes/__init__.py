"""When an agent moved from one model, prompt or release to another. `analysis/swaps.py` judges such a change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loupe_core.analysis.changes.detection import Change, changes_of
from loupe_core.analysis.changes.usage import Usage, daily_usage, usage_of_scopes
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import MODEL, Dimension

__all__ = ["Change", "Usage", "changes_in", "find_changes"]

_SAME_CHANGE_DAYS = 2


def find_changes(selection: Selection, dimension: Dimension = MODEL) -> list[Change]:
    """Oldest first. It takes the days around a change to see it, so the selection's dates are ignored."""
    return changes_in(usage_of_scopes(daily_usage(selection.all_time(), dimension)), dimension)


def changes_in(scopes: Sequence[Usage], dimension: Dimension) -> list[Change]:
    found = [change for usage in scopes for change in changes_of(usage, dimension)]
    return list(_merged(sorted(found, key=lambda one: (one.day, one.agent, one.old, one.subagent or ""))))


def _merged(changes: list[Change]) -> Iterator[Change]:
    """The same change in several parts of an agent is one change of the whole agent."""
    while changes:
        first, *rest = changes
        same = [
            one
            for one in rest
            if (one.agent, one.old, one.new) == (first.agent, first.old, first.new)
            and (one.day - first.day).days <= _SAME_CHANGE_DAYS
        ]
        yield replace(first, subagent=None) if same else first
        changes = [one for one in rest if one not in same]
