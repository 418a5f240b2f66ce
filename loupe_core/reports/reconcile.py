"""`loupe reconcile` and the Costs page's section: why the bill differs from the traces."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path

from loupe_core.analysis.costs.month import next_month
from loupe_core.analysis.pricing import discount_table
from loupe_core.analysis.reconcile import CAUSES, Reconciliation, default_bill_month, reconcile, watched_bills
from loupe_core.analysis.reconcile.gap import Line
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import UNKNOWN, day, plural, some, usd
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Lines
from loupe_core.reports.price_notes import unmatched_sampling_note
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table

HOW_TO_ADD_A_BILL = (
    "To see why an invoice differs from this total, put the provider's cost export, or a CSV file with the columns "
    "month, model and amount, into a watched folder. Or run: loupe reconcile FILE"
)
_TITLES = {"rates": "Rates", "sampled": "Sampled out", "untraced": "Untraced", "unexplained": "Unexplained"}
_NOTABLE = 0.002  # A line is named if its part of a cause is this share of the bill, and a cent.


class Gap(Document, frozen=True):
    """The causes sum to `billed_usd - traced_usd`."""

    rates: float
    sampled: float
    untraced: float
    unexplained: float


class LineDocument(Document, frozen=True):
    """A key is null if the bill does not give it, or if its projects cannot be matched with the traces."""

    provider: str | None
    project: str | None
    model: str | None
    billed_usd: float
    traced_usd: float
    gap: Gap
    untraced_days: list[date]


class DayDocument(Document, frozen=True):
    day: date
    billed_usd: float
    traced_usd: float


class DiscountDocument(Document, frozen=True):
    provider: str | None
    model: str
    since: date | None
    percent: float
    toml: str


class ReconcileDocument(Document, frozen=True):
    """`billed_usd` is before credits and tax. `traced_usd` is for the providers and days that the bill covers."""

    month: str
    billed_usd: float
    traced_usd: float
    gap: Gap
    credits_usd: float
    tax_usd: float
    estimated_usd: float
    discounts: list[DiscountDocument]
    lines: list[LineDocument]
    days: list[DayDocument]
    files: list[str]
    notes: list[str]
    missing_input: MissingInputDocument


class ReconcileReport(Report):
    max_rows = 31

    def __init__(
        self,
        selection: Selection,
        files: Sequence[Path] = (),
        *,
        month: date | None = None,
        project_by: str | None = None,
    ) -> None:
        super().__init__(selection)
        if not (files := files or watched_bills(selection.snapshot.store)):
            raise LoupeError("No bill was named, and none was found in the ingested folders. Run: loupe reconcile FILE")
        month = month or default_bill_month(files, selection.now.date())
        self.result = reconcile(selection, files, month, project_by=project_by)

    def document(self) -> ReconcileDocument:
        result = self.result
        return ReconcileDocument(
            month=f"{result.bill.month:%Y-%m}",
            billed_usd=result.total("billed_usd"),
            traced_usd=result.total("traced_usd"),
            gap=Gap(*map(result.total, CAUSES)),
            credits_usd=result.bill.credits_usd,
            tax_usd=result.bill.tax_usd,
            estimated_usd=result.estimated_usd,
            discounts=[
                DiscountDocument(one.provider, one.model, one.since, one.percent, discount_table(one))
                for one in result.discounts
            ],
            lines=[
                LineDocument.from_row(vars(line), gap=Gap(*(round(getattr(line, cause), 9) for cause in CAUSES)))
                for line in result.lines
            ],
            days=[DayDocument.from_row(row) for row in result.by_day.to_dicts()],
            files=result.bill.files,
            notes=notes(result),
            missing_input=self.missing_input,
        )

    def blocks(self) -> Iterator[Block]:
        result = self.result
        yield Lines(
            [f"{headline(result)}.", *(f"  {effect} {detail}" for effect, detail in explanation(result))], "lead"
        )
        yield Lines(notes(result), "warning")
        if proposed := discounts_to_paste(result):
            yield from (Lines([how_to_paste(result)]), Lines(proposed.split("\n")))
        yield from tables(result).values()
        yield Lines([scope(result)], "notes")


def headline(result: Reconciliation) -> str:
    billed, traced = (usd(result.total(amount)) for amount in ("billed_usd", "traced_usd"))
    bill = f"The bill for {result.bill.month:%B %Y} is {'about ' * bool(result.estimated_usd)}{billed}"
    if not round(result.gap_usd, 2):
        return f"{bill}, the same as the traces"
    return f"{bill}: {_cents(abs(result.gap_usd))} {'more' if result.gap_usd > 0 else 'less'} than the traces' {traced}"


def explanation(result: Reconciliation) -> list[tuple[str, str]]:
    """For each cause that matters, the largest first: its amount, and where it occurs."""
    smallest = max(0.01, _NOTABLE * abs(result.total("billed_usd")))
    found = []
    for cause in sorted(CAUSES, key=lambda cause: -abs(result.total(cause))):
        lines = [line for line in result.lines if abs(getattr(line, cause)) >= smallest]
        lines.sort(key=lambda line: -abs(getattr(line, cause)))
        if lines or abs(result.total(cause)) >= 0.005:
            found.append((f"{_TITLES[cause]}: {_cents(result.total(cause))}.", _detail(cause, lines, result)))
    return found


def notes(result: Reconciliation) -> list[str]:
    return [*_about_the_bill(result), *_about_the_files(result), *_about_the_traces(result)]


def discounts_to_paste(result: Reconciliation) -> str:
    return "\n\n".join(map(discount_table, result.discounts))


def how_to_paste(result: Reconciliation) -> str:
    others = " Put it above any other discount, and remove any [[price]] entry for the same models."
    return (
        "If this agrees with your contract, add it to the price file (prices.toml in the store), with the day on which "
        f"the contract began.{others * result.has_own_prices}"
    )


def tables(result: Reconciliation) -> dict[str, Table]:
    """By model, and by project and day if the bill has them."""
    amounts = (Column("billed_usd", "Billed", "right", usd), Column("traced_usd", "Traced", "right", usd))
    causes = (*amounts, *(Column(cause, title, "right", _cause_cell) for cause, title in _TITLES.items()))
    names = (Column("provider", "Provider"), Column("model", "Model", format=lambda name: name or "(not named)"))
    found = {"model": Table((*names, *causes), result.by_model, "By model")}
    if len(projects := result.by_project):
        matched = sorted({account.project_by for account in result.matching.accounts if account.project_by})
        note = f"Projects are matched with the traces' {' and '.join(matched)}." if matched else ""
        found["project"] = Table(
            (Column("project", "Project"), *(causes if matched else amounts[:1])), projects, "By project", note
        )
    if len(result.by_day):
        columns = (Column("day", "Day", format=day), *amounts, Column("gap_usd", "Difference", "right", _cause_cell))
        daily = [account.provider or UNKNOWN for account in result.matching.accounts if account.is_daily]
        note = f"Only the bill of {some(daily)} has days." if len(daily) < len(result.matching.accounts) else ""
        found["day"] = Table(columns, result.by_day, "By day", note)
    return found


def scope(result: Reconciliation) -> str:
    return f"From {some(result.bill.files)}. Days are in {result.tz}. Amounts are in US dollars."


def _detail(cause: str, lines: list[Line], result: Reconciliation) -> str:
    if cause == "rates" and result.discounts:
        covered = (
            f"{one.percent:g}% off {one.provider if one.model == '*' else one.model}" for one in result.discounts
        )
        return f"The bill fits list prices with {some(list(covered))}."
    if not lines:
        return "Rounding and other small differences."
    places = [f"{_name(line)} ({_cents(getattr(line, cause))}{_remark(cause, line)})" for line in lines]
    opening = {
        "rates": "The same tokens were billed at other prices for",
        "sampled": "Sampling left calls out of the traces for",
        "untraced": "The bill has traffic that the traces lack for",
        "unexplained": "The cause is not known for",
    }
    advice = ""
    if cause == "unexplained" and any(line.billed_usd and not line.has_tokens for line in lines):
        advice = " Without token counts, other prices and untraced calls look alike: add a usage export."
    elif cause == "unexplained" and any(line.billed_usd and not line.model for line in lines):
        advice = " Export the bill by model to see more."
    return f"{opening[cause]} {some(places, '; ')}.{advice}"


def _name(line: Line) -> str:
    model = line.model or line.provider
    return " in ".join(filter(None, [model, line.project and f"project {line.project}"])) or "the whole bill"


def _remark(cause: str, line: Line) -> str:
    if cause == "untraced" and line.untraced_days:
        return f", on {_days(line.untraced_days)}"
    if cause == "untraced" and not line.traced_calls:
        return ", no traces at all"
    if cause == "unexplained" and not line.billed_usd:
        return ", traced but not on the bill"
    if cause != "sampled" and line.calls_without_cost:
        return f", {plural(line.calls_without_cost, 'traced call')} with no cost"
    return ""


def _about_the_bill(result: Reconciliation) -> Iterator[str]:
    bill = result.bill
    extras = {"credits": bill.credits_usd, "tax": bill.tax_usd}
    if named := [f"{name} of {usd(amount)}" for name, amount in extras.items() if amount]:
        yield f"This is before {' and '.join(named)}. After that, the bill is {usd(result.payable_usd)}."
    if result.estimated_usd:
        yield (
            f"{usd(result.estimated_usd)} of the bill is an estimate: a usage export has tokens but no amounts, so "
            "they were priced like the traces. Add the cost export to check the rates."
        )
    if any(line.billed_usd == 0 and line.has_tokens and not line.traced_usd for line in result.lines):
        yield "Some billed tokens have no amount and no known price. They count as $0."
    if skipped := sum(export.skipped_rows for export in bill.exports):
        yield f"Cloud services other than models are left out ({plural(skipped, 'row')})."
    whole_month = (next_month(bill.month) - bill.month).days
    for account in result.matching.accounts:
        owner = f"The bill of {account.provider}" if account.provider else "The bill"
        if len(account.days) < whole_month:
            yield f"{owner} covers only {_days(account.days)}."
    if unmatched := [one.provider or "the bill" for one in result.matching.accounts if one.has_unmatched_projects]:
        yield (
            f"The projects of {some(unmatched)} match no dimension of the traces, so they are not compared. "
            "Name one with --project-by, and give its values the projects' names with [aliases] in loupe.toml."
        )


def _about_the_files(result: Reconciliation) -> Iterator[str]:
    bill = result.bill
    if bill.unfinished:
        yield f"A page is missing after {some(sorted(bill.unfinished))}, which says has_more. Fetch its next_page too."
    if bill.conflicting:
        yield (
            f"The same charges have different amounts in {some(sorted(bill.conflicting))}. The larger ones count. "
            "If these are separate accounts, export them by project."
        )
    elif bill.repeated:
        yield f"Charges that were given twice count once ({some(sorted(bill.repeated))})."
    if bill.overlapped:
        yield (
            f"Charges in {some(sorted(bill.overlapped))} are left out, because another export covers the same provider "
            "and days. If they are for another account, export both in the same way, by project."
        )


def _about_the_traces(result: Reconciliation) -> Iterator[str]:
    matching = result.matching
    others = [
        f"{name or 'no known provider'} ({usd(amount)})" for name, amount in matching.other_providers.items() if amount
    ]
    if others:
        yield f"Traced spend with providers that are not on the bill is left out: {some(sorted(others))}."
    if matching.other_days_usd:
        yield f"Traced spend of {usd(matching.other_days_usd)} on days that the bill does not cover is left out."
    for traced, billed in sorted(matching.renamed, key=str):
        calls = f"Calls traced as {traced}" if traced else "Calls with no provider"
        yield f"{calls} are compared with the bill of {billed}, which has the same models."
    yield from map(unmatched_sampling_note, result.unmatched_sampling)


def _days(days: Iterable[date]) -> str:
    """Days of one month, with consecutive ones as a range."""
    ordered = sorted(days)
    runs = ([day for _, day in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1].day - pair[0]))
    ranges = (f"{run[0].day}" + f"–{run[-1].day}" * (len(run) > 1) for run in runs)
    return f"{', '.join(ranges)} {ordered[0]:%b}"


def _cents(amount: float) -> str:
    return f"{'−' * (round(amount, 2) < 0)}${abs(amount):,.2f}"


def _cause_cell(amount: float | None) -> str:
    return _cents(amount) if amount and round(amount, 2) else UNKNOWN
