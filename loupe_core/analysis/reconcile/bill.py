"""One month's bill from any number of exports, with every charge in it once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta

from loupe_core.analysis.costs.month import next_month
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import billed_by, provider_id
from loupe_core.errors import LoupeError
from loupe_core.schema.bills import BillLine, Export, Kind

_Hours = set[datetime]
_HOUR = timedelta(hours=1)


@dataclass
class Bill:
    """The lines that count, and what was left out to avoid counting twice.

    Attributes:
        amounts: Lines of usage and fees that have an amount.
        counts: Lines that have tokens. A line with both is in both lists.
        amount_days, count_days: For each provider, the days on which a line that is absent means that nothing was used.
        repeated: Files with charges that another file of the same layout also has.
        conflicting: Those of `repeated` that gave another amount. The larger one counts.
        overlapped: Files with charges for a provider and period that a file of another layout covers.
        unfinished: Files whose last page says that another follows, and no file has the time after it.
    """

    month: date
    exports: list[Export]
    amounts: list[BillLine] = field(default_factory=list)
    counts: list[BillLine] = field(default_factory=list)
    credits_usd: float = 0.0
    tax_usd: float = 0.0
    amount_days: dict[str | None, set[date]] = field(default_factory=lambda: defaultdict(set))
    count_days: dict[str | None, set[date]] = field(default_factory=lambda: defaultdict(set))
    repeated: set[str] = field(default_factory=set)
    conflicting: set[str] = field(default_factory=set)
    overlapped: set[str] = field(default_factory=set)
    unfinished: set[str] = field(default_factory=set)

    @property
    def files(self) -> list[str]:
        return sorted({export.file for export in self.exports})


@dataclass
class _Layout:
    """Lines of one provider that are grouped in the same way, so that copies among them can be found."""

    provider: str | None
    product: str
    exports: set[int] = field(default_factory=set)
    hours: _Hours = field(default_factory=set)
    copies: dict[Hashable, dict[int, list[BillLine]]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def rank(self) -> tuple[int, ...]:
        """The layout that covers the most time counts. Among equals, the one that says the most."""
        lines = [line for copies in self.copies.values() for lines in copies.values() for line in lines]
        details = (any(getattr(line, name) for line in lines) for name in ("model", "tokens", "project"))
        return len(self.hours), *details, len(self.copies)

    def overlaps(self, other: "_Layout") -> bool:
        same_provider = None in (self.provider, other.provider) or self.provider == other.provider
        return same_provider and (self.product == other.product or "" in (self.product, other.product))


def billed_months(exports: Iterable[Export]) -> list[date]:
    return sorted({line.start.date().replace(day=1) for export in exports for line in export.lines})


def bill_of(exports: Sequence[Export], month: date, model_aliases: Mapping[str, str]) -> Bill:
    start, end = (datetime.combine(day, time(), UTC) for day in (month, next_month(month)))
    exports = [_within(export, start, end) for export in exports if export.start < end and export.end > start]
    bill = Bill(month, [replace(one, lines=[_renamed(line, model_aliases) for line in one.lines]) for one in exports])
    amounts = _once(bill, has_amounts=True)
    bill.amounts = [line for line in amounts if line.kind in ("usage", "fee")]
    bill.credits_usd, bill.tax_usd = _total(amounts, "credit"), _total(amounts, "tax")

    own_counts = [line for line in bill.amounts if line.tokens is not None]
    for line in own_counts:
        bill.count_days[_biller(line)] |= bill.amount_days[_biller(line)]
    counted = {(_biller(line), day) for line in own_counts for day in _days(_hours(line))}
    more_counts = _once(bill, has_amounts=False)
    bill.counts = own_counts + [line for line in more_counts if (_biller(line), line.start.date()) not in counted]

    for export in exports:
        if not export.lines and export.provider:  # An empty bucket shows that nothing was used.
            for days in (bill.amount_days, bill.count_days):
                if export.provider in days:
                    days[export.provider] |= _days(_hours(export))
    starts = {(export.format, export.start) for export in exports}
    bill.unfinished = {
        one.file for one in exports if one.has_more and one.end < end and (one.format, one.end) not in starts
    }
    return bill


def _within(export: Export, start: datetime, end: datetime) -> Export:
    for line in export.lines:
        if line.kind == "usage" and (line.start < start < line.end or line.start < end < line.end):
            raise LoupeError(
                f"{export.file} has one amount for {line.start:%Y-%m-%d} to {line.end - DAY:%Y-%m-%d}, which is not "
                "within one month. Export the bill by day or by calendar month."
            )
    lines = [replace(line, end=min(line.end, end)) for line in export.lines if start <= line.start < end]
    return replace(export, start=max(export.start, start), end=min(export.end, end), lines=lines)


def _renamed(line: BillLine, model_aliases: Mapping[str, str]) -> BillLine:
    model = line.model and model_aliases.get(line.model, line.model)
    return replace(line, model=model, provider=line.provider and provider_id(line.provider))


def _once(bill: Bill, *, has_amounts: bool) -> list[BillLine]:
    """The lines that have amounts, or else those that have only tokens, without the copies."""
    kept: list[BillLine] = []
    layouts = sorted(_layouts(bill.exports, has_amounts), key=lambda one: one.rank, reverse=True)
    for position, layout in enumerate(layouts):
        (bill.amount_days if has_amounts else bill.count_days)[layout.provider] |= _days(layout.hours)
        better = [one for one in layouts[:position] if one.overlaps(layout)]
        for copies in layout.copies.values():
            (number, lines), *others = sorted(copies.items(), key=lambda copy: _size(copy[1]), reverse=True)
            # One file never repeats itself in another layout, but a row may lack a provider that other rows name.
            rivals = [one for one in better if number not in one.exports]
            if any(not one.hours.isdisjoint(_hours(lines[0])) for one in rivals):
                bill.overlapped |= {bill.exports[number].file for number in copies}
                continue
            kept += lines
            for other, copy in others:
                bill.repeated.add(bill.exports[other].file)
                if abs(_size(copy) - _size(lines)) > 0.005:
                    bill.conflicting |= {bill.exports[other].file, bill.exports[number].file}
    return kept


def _layouts(exports: Sequence[Export], has_amounts: bool) -> Iterable[_Layout]:
    layouts: dict[Hashable, _Layout] = {}
    for number, export in enumerate(exports):
        lines = [line for line in export.lines if (line.usd is not None) == has_amounts]
        grouped_by, hours = frozenset().union(*(line.grouped_by for line in lines)), _hours(export)
        for line in lines:
            provider = _biller(line)
            key = (export.format, grouped_by, line.end - line.start >= DAY, line.end - line.start > DAY)
            layout = layouts.setdefault((provider, line.product, key), _Layout(provider, line.product))
            if number not in layout.exports:
                layout.exports.add(number)
                layout.hours |= hours
            layout.copies[line.start, line.end, line.identity].setdefault(number, []).append(line)
    return layouts.values()


def _biller(line: BillLine) -> str | None:
    return line.provider or billed_by(None, line.model)


def _size(lines: Iterable[BillLine]) -> float:
    return sum(abs(line.usd) if line.usd is not None else sum(line.tokens or ()) for line in lines)


def _total(lines: Iterable[BillLine], kind: Kind) -> float:
    return sum(line.usd or 0.0 for line in lines if line.kind == kind)


def _hours(period: BillLine | Export) -> _Hours:
    first = period.start.replace(minute=0, second=0, microsecond=0)
    return {first + n * _HOUR for n in range(max(1, -((first - period.end) // _HOUR)))}


def _days(hours: _Hours) -> set[date]:
    return {hour.date() for hour in hours}
