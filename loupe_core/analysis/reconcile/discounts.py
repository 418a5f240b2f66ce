"""Find the `[[discount]]` that would make the traces agree with the bill.

Any one amount below the list price can be called a discount. So one is proposed only if the bill's tokens confirm it,
or if two or more amounts are below the list price by the same percentage.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from loupe_core.analysis.pricing import Discount
from loupe_core.analysis.reconcile.cells import Cell, Key, sampling_error_usd
from loupe_core.schema.bills import WEB_SEARCH

_MAX_TOLERANCE = 0.03  # An amount that is less exact than this share is no evidence.
_CANDIDATES = 5


class _Point(NamedTuple):
    """A cell as evidence. `tolerance` is how far `billed` may be from the true price of what `listed` prices."""

    cell: Cell
    day: date
    billed: float
    listed: float
    tolerance: float
    has_same_tokens: bool

    def fits(self, share: float) -> bool:
        return abs(self.billed - self.listed * share) <= self.tolerance

    @property
    def fits_prices(self) -> bool:
        return abs(self.billed - self.cell.expected_usd) <= self.tolerance


@dataclass(frozen=True)
class Findings:
    """
    Attributes:
        factors: For each cell that a discount covers, its price with that discount over its price now.
        confirmed: Providers whose billed tokens show that the prices are right, once the discounts are added.
    """

    discounts: list[Discount]
    factors: dict[Key, float]
    confirmed: set[str | None]


def find_discounts(cells: Iterable[Cell], month: date) -> Findings:
    by_provider: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        providers = {cell.key.provider or one.provider for one in cell.traced}
        if len(providers) == 1 and (provider := providers.pop()) and cell.list_usd and cell.expected_usd > 0:
            by_provider[provider].append(cell)
    findings = Findings([], {}, set())
    for provider, own in sorted(by_provider.items()):
        for discount, covered in _of_provider(provider, own, month):
            findings.discounts.append(discount)
            for cell in covered:
                if discount.holds_on(cell.key.day or month):
                    findings.factors[cell.key] = (cell.list_usd or 0) * (1 - discount.percent / 100) / cell.expected_usd
        exact = [point for point in _points(own, month) if point.has_same_tokens]
        factors = (findings.factors.get(point.cell.key, 1.0) for point in exact)
        right = [one for one, k in zip(exact, factors, strict=True) if one.fits(k * one.cell.expected_usd / one.listed)]
        if exact and _weight(right) >= 0.9 * _weight(exact):
            findings.confirmed.add(provider)
    return findings


def _of_provider(provider: str, cells: list[Cell], month: date) -> Iterable[tuple[Discount, list[Cell]]]:
    """One discount for all of the provider's models if that fits, or else one for each model that has its own."""
    if found := _search(_points(cells, month)):
        since, percent, evidence = found
        models = {point.cell.key.model for point in evidence}
        if len(models) > 1 or models == {None}:
            return [(Discount(provider=provider, since=max(since, month), percent=percent), cells)]
    by_name: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.key.model not in (None, WEB_SEARCH):
            by_name[cell.key.model or ""].append(cell)
    return [
        (Discount(provider=provider, model=name, since=max(found[0], month), percent=found[1]), own)
        for _, own in sorted(by_name.items())
        if (found := _search(_points(own, month)))
        for name in sorted({one.model for cell in own for one in cell.traced if one.model})
    ]


def _points(cells: Iterable[Cell], month: date) -> list[_Point]:
    points = []
    for cell in cells:
        excess, listed, is_same = cell.excess, cell.list_usd or 0.0, cell.has_same_tokens
        if excess and (is_same or not excess.is_rough):
            doubt = max(excess.high_usd - excess.low_usd, 0.0)
        else:
            doubt = abs(excess.usd) if excess else sampling_error_usd([cell])
        tolerance = cell.rounding_usd + doubt
        if cell.billed_usd > 0 and not cell.is_estimated and tolerance <= _MAX_TOLERANCE * listed:
            points.append(_Point(cell, cell.key.day or month, cell.billed_usd, listed, tolerance, is_same))
    return points


def _search(points: Sequence[_Point]) -> tuple[date, float, list[_Point]] | None:
    """The first day from which one percentage fits, that percentage, and the points that it fits."""
    days = sorted({point.day for point in points})
    for since in days:
        if found := _percent([point for point in points if point.day >= since]):
            return date.min if since == days[0] else since, *found
        if any(one.billed < one.cell.expected_usd and not one.fits_prices for one in points if one.day == since):
            break  # The price was already lower on this day.
    return None


def _percent(points: Sequence[_Point]) -> tuple[float, list[_Point]] | None:
    largest = sorted(points, key=lambda point: point.listed)[-_CANDIDATES:]
    fitting = max(([one for one in points if one.fits(point.billed / point.listed)] for point in largest), key=_weight)
    exact = 100 * (1 - sum(point.billed for point in fitting) / _weight(fitting))
    percent = next(
        (one for one in (round(exact), round(exact, 1)) if all(p.fits(1 - one / 100) for p in fitting)), None
    )
    percent = round(exact, 1) if percent is None else percent
    share = 1 - percent / 100
    # Untraced traffic can only raise an amount, and cannot be the cause if the tokens are the same.
    against = [
        one
        for one in points
        if not one.fits(share) and (one.has_same_tokens or one.fits_prices or one.billed < one.listed * share)
    ]
    is_shown = len(fitting) > 1 or fitting[0].has_same_tokens
    is_needed = _weight(point for point in fitting if not point.fits_prices) > _weight(points) / 2
    is_valid = percent == 0 or 1 <= percent <= 100
    return (percent, fitting) if is_shown and is_needed and is_valid and not _matters(against, points) else None


def _matters(against: Sequence[_Point], points: Sequence[_Point]) -> bool:
    """A few odd amounts are allowed, but not on the first day, which must be the one on which the discount began."""
    first = min(point.day for point in points)
    began_later = any(point.day == first and point.fits_prices for point in against)
    return began_later or _weight(against) > 0.02 * _weight(points)


def _weight(points: Iterable[_Point]) -> float:
    return sum(point.listed for point in points)
