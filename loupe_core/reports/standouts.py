"""The sentences that say where a change in spend, or a failure, sits."""

from loupe_core.analysis.standouts import Standout
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import usd
from loupe_core.reports.links import Value


class StandoutDocument(Document, frozen=True):
    """Values of one dimension that hold `share` of something, and only `usual_share` of the spend or runs."""

    dimension: str
    values: list[str]
    share: float
    usual_share: float


def standout_document(found: Standout | None) -> StandoutDocument | None:
    if found is None:
        return None
    return StandoutDocument(found.dimension.name, list(found.values), found.share, found.usual_share)


def standout_name(found: Standout) -> str:
    """`attr.region=eu`, or `user=ana, bo and cy`."""
    *others, last = found.values
    return f"{found.dimension.name}={', '.join(others)}{' and ' if others else ''}{last}"


def standout_params(found: Standout) -> dict[str, Value]:
    """The filter for its runs, as a link's parameters."""
    return {found.dimension.name: found.values}


def describe_change(found: Standout, *, before: str) -> str:
    """For a result of `standout_in_change`. `before` names the earlier period, such as "in October"."""
    return f"{standout_name(found)} {what_it_made(found, before=before)}"


def what_it_made(found: Standout, *, before: str) -> str:
    way = "rise" if (found.usd or 0) > 0 else "fall"
    part = f"{_share(found.share)} of the {way}" if found.share < 1.005 else f"more than the whole {way}"
    usual = _share(found.usual_share) if found.usual_share else "none"
    return f"made {part} ({usd(found.usd, signed=True)}), with {usual} of the spend {before}."


def describe_runs(found: Standout, *, among: str = "the same agents' runs") -> str:
    """For a result of `standout_in_runs`."""
    has = "has" if len(found.values) == 1 else "have"
    return (
        f"{_share(found.share)} of these runs are in {standout_name(found)}, "
        f"which {has} {_share(found.usual_share)} of {among}."
    )


def _share(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"
