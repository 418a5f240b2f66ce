"""The cost review by the dimensions that `--by` or "Group by" names."""

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.month import whole_month
from loupe_core.analysis.groups import group_runs
from loupe_core.analysis.selection import Selection
from loupe_core.reports.costs.wording import period_names
from loupe_core.reports.groups import Grouping
from loupe_core.schema.dimensions import Dimension


def month_grouping(selection: Selection, review: Review, by: tuple[Dimension, ...]) -> Grouping:
    """It covers the same two periods as the review."""
    month = review.month
    before = selection.all_time().between(month.previous_start, month.previous_end) if review.comparable else None
    name = f"{month.first:%Y-%m}"
    return Grouping(
        group_runs(whole_month(selection, month.first), by, before),
        page="costs",
        before=period_names(review)[0],
        params={"month": name},
        dates={"since": str(month.first), "until": str(month.until)},
        scope={
            "month": name,
            "filter": review.where or "all runs",
            "time_zone": month.tz,
            "month_status": "finished" if month.is_over else "unfinished",
        },
    )
