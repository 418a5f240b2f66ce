"""From the files of a bill to all the figures of one month's reconciliation."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl

from loupe_core.analysis.costs.month import next_month
from loupe_core.analysis.pricing import Discount
from loupe_core.analysis.reconcile.bill import Bill, bill_of, billed_months
from loupe_core.analysis.reconcile.cells import Cell
from loupe_core.analysis.reconcile.discounts import find_discounts
from loupe_core.analysis.reconcile.gap import Line, split_gap
from loupe_core.analysis.reconcile.matching import Matching, cells_of, match
from loupe_core.analysis.reconcile.traced import project_dimensions, traced_calls
from loupe_core.analysis.sampling import unmatched_sampling
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.importers.bills.reading import read_bill
from loupe_core.schema.bills import BILL_FORMAT, Export
from loupe_core.schema.dimensions import NO_VALUE
from loupe_core.schema.settings import Sampling
from loupe_core.store import Store

CAUSES = ("rates", "sampled", "untraced", "unexplained")
_AMOUNTS = ("billed_usd", "traced_usd", *CAUSES)


class NoCharges(LoupeError):
    """The bill has nothing for the month."""


@dataclass(frozen=True)
class Reconciliation:
    """The bill before credits and tax, against the traces of the providers and days that it covers.

    Attributes:
        by_day: `day`, `billed_usd`, `traced_usd` and `gap_usd`, of the providers whose bill has days.
        estimated_usd: The part of `billed_usd` for which the bill has only tokens.
        has_own_prices: The price file already has tables, which may come before a proposed discount.
    """

    bill: Bill
    tz: str
    matching: Matching
    lines: list[Line]
    discounts: list[Discount]
    by_day: pl.DataFrame
    estimated_usd: float
    has_own_prices: bool
    unmatched_sampling: list[Sampling]

    def total(self, amount: str) -> float:
        """The sum of `billed_usd`, `traced_usd` or one of `CAUSES`."""
        return round(math.fsum(getattr(line, amount) for line in self.lines), 9) + 0.0

    @property
    def gap_usd(self) -> float:
        return self.total("billed_usd") - self.total("traced_usd")

    @property
    def payable_usd(self) -> float:
        return self.total("billed_usd") + self.bill.credits_usd + self.bill.tax_usd

    @property
    def by_model(self) -> pl.DataFrame:
        return _sums(self._frame(), "provider", "model")

    @property
    def by_project(self) -> pl.DataFrame:
        """A project that cannot be matched with the traces has only `billed_usd`."""
        unmatched = [
            {"provider": account.provider, "project": line.project or NO_VALUE, "billed_usd": line.usd}
            for account in self.matching.accounts
            if account.has_projects and not account.project_by
            for line in account.amounts
        ]
        matched = self._frame().drop_nulls("project")
        return _sums(pl.concat([matched, pl.DataFrame(unmatched, schema=matched.schema)]), "project")

    def _frame(self) -> pl.DataFrame:
        schema = dict.fromkeys(("provider", "project", "model"), pl.String) | dict.fromkeys(_AMOUNTS, pl.Float64)
        return pl.DataFrame([[getattr(line, name) for name in schema] for line in self.lines], schema, orient="row")


def reconcile(
    selection: Selection, files: Sequence[Path], month: date, *, project_by: str | None = None
) -> Reconciliation:
    exports = _read(files)
    bill = bill_of(exports, month, selection.settings.aliases.get("model", {}))
    if not (bill.amounts or bill.counts):
        months = ", ".join(f"{one:%Y-%m}" for one in billed_months(exports) if one != month)
        raise NoCharges(
            f"The bill has no charges for models in {month:%B %Y}." + f" It covers {months}." * bool(months)
        )
    if any(export.is_utc for export in bill.exports):
        selection = replace(selection, tz="UTC")
    dimensions = []
    if any(line.project for line in (*bill.amounts, *bill.counts)):
        dimensions = [selection.dimension(project_by)] if project_by else project_dimensions(selection)
        if project_by and dimensions[0].is_list and not dimensions[0].belongs_to_calls:
            raise LoupeError(f"A run can have several values of {project_by}, so it cannot name the run's project.")
    named = dimensions[0].name if project_by and dimensions else None
    matching = match(bill, traced_calls(selection, month, dimensions), project_by=named)
    cells = [cell for account in matching.accounts for cell in cells_of(account)]
    for cell in cells:
        cell.settle(selection.prices, month)
    findings = find_discounts(cells, month)
    return Reconciliation(
        bill=bill,
        tz=selection.tz,
        matching=matching,
        lines=split_gap(cells, findings),
        discounts=findings.discounts,
        by_day=_by_day(cells),
        estimated_usd=math.fsum(cell.billed_usd for cell in cells if cell.is_estimated),
        has_own_prices=bool(selection.prices.entries or selection.prices.discounts),
        unmatched_sampling=unmatched_sampling(selection),
    )


def default_bill_month(files: Sequence[Path], today: date) -> date:
    """The bill's last month that is over, or else its last month."""
    if not (months := billed_months(_read(files))):
        raise NoCharges("The bill has no charges for models.")
    return max((month for month in months if next_month(month) <= today), default=months[-1])


def watched_bills(store: Store) -> tuple[Path, ...]:
    """The bills that an ingest has seen, and that are still there."""
    paths = (Path(source.path) for source in store.sources() if source.format == BILL_FORMAT)
    return tuple(path for path in paths if path.is_file())


def _read(files: Iterable[Path]) -> list[Export]:
    return [export for path in files for export in read_bill(path)]


def _sums(lines: pl.DataFrame, *keys: str) -> pl.DataFrame:
    sums = lines.group_by(keys).agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in _AMOUNTS)
    return sums.sort("billed_usd", *keys, descending=[True, *(False for _ in keys)])


def _by_day(cells: Iterable[Cell]) -> pl.DataFrame:
    rows = [(cell.key.day, cell.billed_usd, cell.traced_usd) for cell in cells if cell.key.day]
    days = pl.DataFrame(rows, {"day": pl.Date, "billed_usd": pl.Float64, "traced_usd": pl.Float64}, orient="row")
    return days.group_by("day").sum().with_columns(gap_usd=pl.col("billed_usd") - pl.col("traced_usd")).sort("day")
