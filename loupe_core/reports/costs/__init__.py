"""`loupe costs` and the Costs page: the monthly review, and the budget gate."""

from collections.abc import Iterator, Sequence
from datetime import date

from loupe_core.analysis.costs import default_month, review_month, what_if
from loupe_core.analysis.costs.year import year_by
from loupe_core.analysis.groups import parse_by
from loupe_core.analysis.selection import Selection
from loupe_core.reports.costs import charts, explanation, tables, wording, year
from loupe_core.reports.costs.budgets import budget_gate, budget_table
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.costs.document import CostsDocument, costs_document
from loupe_core.reports.costs.grouping import month_grouping
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table


class CostsReport(Report):
    max_rows = 15

    def __init__(
        self,
        selection: Selection,
        *,
        month: date | None = None,
        by: Sequence[str] = (),
        what_if_model: str | None = None,
        budget_usd: float | None = None,
        fail_on_budget: bool = False,
    ) -> None:
        super().__init__(selection)
        # This raises if the filter matches nothing, also when a month is named: a typo must not pass a budget.
        latest = default_month(selection.all_time() if month else selection)
        dimensions = parse_by(selection, by)
        self.review = review_month(selection, month or latest)
        self.grouping = month_grouping(selection, self.review, dimensions) if dimensions else None
        self.year = year_by(selection, month or latest, *dimensions[:1])
        self.what_if = what_if(selection, month or latest, what_if_model) if what_if_model else None
        self.fails_gate, self._verdicts = budget_gate(
            selection, self.review, amount_usd=budget_usd, of_settings=fail_on_budget, month_was_named=bool(month)
        )

    def document(self) -> CostsDocument:
        return costs_document(self.review, self.year, self.what_if, self.missing_input, self.grouping)

    def blocks(self) -> Iterator[Block]:
        review = self.review
        yield Lines([wording.scope(review)], "notes")
        yield Table(
            (Column("label", ""), Column("value", "", "right"), Column("comparison", "")),
            [vars(card) | {"comparison": card.comparison} for card in wording.cards(review)],
        )
        yield Lines(caveats(review), "warning")
        yield Lines([f"{explanation.headline(review)}.", *(f"  {one.text}" for one in explanation.reasons(review))])
        if review.comparable:
            bars = [bar._asdict() for bar in charts.waterfall(review)]
            yield Table((Column("label", ""), Column("text", "", "right")), bars)
        if review.budgets:
            yield budget_table(review.budgets, review.month)
        if self.grouping:
            yield self.grouping.top_table()
        yield from (tables.by_agent(review), tables.by_model(review))
        if self.year.months[1:]:
            yield from year.narrow_tables(self.year)
        yield from tables.savings(review).values()
        if self.what_if:
            yield tables.what_if(review, self.what_if)
        yield tables.prices(review)
        if entries := tables.entries_to_paste(review):
            yield from (Lines([tables.how_to_paste(review)]), Lines(entries.rstrip().split("\n")))
        yield from tables.details(review)

    def messages(self) -> Iterator[str]:
        for verdict in self._verdicts:
            # A scheduled job may keep only this line.
            yield f"{verdict} Some input is missing: see `loupe sources`." if self.missing_input.note else verdict
