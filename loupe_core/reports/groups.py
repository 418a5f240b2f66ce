"""`--by` and "Group by": the table of groups, for the summary and for the cost review."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from loupe_core.analysis.groups import Groups
from loupe_core.analysis.scores.figures import PREFIX
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import NO_AGENT_WORK, duration, percent, plural, seconds, usd
from loupe_core.reports.links import Link, Value, here, link
from loupe_core.reports.parts import Tone
from loupe_core.reports.render.csv import table_csv
from loupe_core.reports.scores import SHOWN_NAMES, mean_columns
from loupe_core.reports.table import Column, Row, Table, cost_column, count_column
from loupe_core.schema.dimensions import MODEL, NO_VALUE

_CSV_FIGURES = ("cost_usd", "share", "runs", "cost_per_run_usd", "failure_rate", "p95_seconds")
_CSV_GAPS = ("unpriced_calls", "calls_without_usage", "sampled_out_usd")


class GroupDocument(Document, frozen=True):
    """One group. In `key`, null stands for runs or calls with no value. An unknown figure is null."""

    key: dict[str, str | None]
    runs: int
    cost_usd: float | None
    previous_cost_usd: float | None
    change_usd: float | None
    cost_per_run_usd: float | None
    failure_rate: float | None
    p95_seconds: float | None
    unpriced_calls: int
    calls_without_usage: int
    sampled_out_usd: float  # An estimate, which `cost_usd` does not include.
    scores: dict[str, float]  # The mean of each score that the group's runs have.


@dataclass(frozen=True)
class Grouping:
    """Groups, as one page presents them.

    Attributes:
        page, params: Where a row leads, before its values are added to the filter.
        dates: The `since` and `until` of the period, for a link to another page.
        before: The name of the earlier period.
        scope: The last columns of the CSV, which say what its rows cover.
    """

    groups: Groups
    page: str
    before: str
    params: Mapping[str, Value] = field(default_factory=dict)
    dates: Mapping[str, Value] = field(default_factory=dict)
    scope: Mapping[str, str] = field(default_factory=dict)

    @property
    def overlaps(self) -> bool:
        """Whether the groups can add up to more than the total."""
        return bool(self.groups.overlapping)

    def documents(self) -> list[GroupDocument]:
        """Every group that has runs in the period."""
        names, rows = self.groups.names, self.groups.rows.filter(pl.col("runs") > 0).iter_rows(named=True)
        return [
            GroupDocument.from_row(
                row,
                key={name: row[name] for name in names},
                p95_seconds=seconds(row["p95_ms"]),
                scores={name: mean for name in self.groups.score_names if (mean := row[PREFIX + name]) is not None},
            )
            for row in rows
        ]

    def top_table(self) -> Table:
        """The groups with the highest spend, and one row for the others."""
        first, *second = self.groups.names
        names = [
            Column(first, first, format=_value_or_count, extra_keys=("others",), link=self._link, tone=_name_tone),
            *(Column(name, name, format=_value_or_blank, extra_keys=("others",), tone=_name_tone) for name in second),
        ]
        where = f"There are {self.groups.rows.height:,} groups. The CSV and the JSON have them all."
        return self._table(names, self.groups.top, *([where] if self.groups.is_cut else []))

    def full_table(self) -> Table:
        names = [Column(name, name, format=lambda value: value or NO_VALUE) for name in self.groups.names]
        return self._table(names, self.groups.rows)

    def csv(self) -> str:
        """Every group, with unrounded figures."""
        names, compared = self.groups.names, ("previous_cost_usd", "change_usd") * self.groups.is_compared
        scope = {**self.scope, **({"note": " ".join(_overlap_notes(self.groups))} if self.overlaps else {})}
        rows = self.groups.rows.with_columns(
            pl.col(names).fill_null(NO_VALUE),
            p95_seconds=pl.col("p95_ms") / 1000,
            **{name: pl.lit(value) for name, value in scope.items()},
        )
        scores = (PREFIX + name for name in self.groups.score_names)
        keys = (*names, *_CSV_FIGURES, *compared, *_CSV_GAPS, *scores, *scope)
        return table_csv(Table([Column(key, key) for key in keys], rows))

    def _table(self, names: list[Column], rows: pl.DataFrame, *notes: str) -> Table:
        compared = (
            cost_column("previous_cost_usd", self.before, prefix="previous_"),
            Column("change_usd", "Change", "right", partial(usd, signed=True)),
        )
        columns = (
            *names,
            cost_column(bar=not self.groups.is_cut),  # Beside the others' bar, every other would be too short to see.
            *[Column("sampled_out_usd", "Not traced", "right", _estimate)] * self.groups.is_sampled,
            Column("share", "Share", "right", percent),
            *compared * self.groups.is_compared,
            count_column("runs", "Runs"),
            Column("cost_per_run_usd", "Per run", "right", usd),
            Column("failure_rate", "Failed", "right", percent),
            Column("p95_ms", "p95", "right", duration),
            *mean_columns(self.groups.score_names[:SHOWN_NAMES], digits=2),
        )
        title, note = f"By {' and '.join(self.groups.names)}", " ".join([*notes, *_notes(self.groups)])
        return Table(columns, rows, title, note, "There are no runs to group.", is_uncut=True)

    def _link(self, row: Row) -> Link | None:
        """A filter selects whole runs. So calls with no value have no link, and a model leads to its runs."""
        if row["others"] or any(one.belongs_to_calls and row[one.name] is None for one in self.groups.by):
            return None
        values = {name: row[name] or NO_VALUE for name in self.groups.names}
        if MODEL in self.groups.by:
            return link("runs", called=values.pop(MODEL.name), sort="cost", **self.dates, **values)
        return here(self.page, by=None, **self.params, **values)


def _value_or_count(value: str | None, others: int | None) -> str:
    return plural(others, "other") if others else value or NO_VALUE


def _value_or_blank(value: str | None, others: int | None) -> str:
    return "" if others else value or NO_VALUE


def _estimate(amount: float) -> str:
    return f"about {usd(amount)}" if amount else ""


def _name_tone(row: Row) -> Tone | None:
    return "muted" if row["others"] else None


def _overlap_notes(groups: Groups) -> list[str]:
    return [
        f"A run counts, with all its spend, under each of its {one.name}s, so rows can add up to more than the total."
        for one in groups.overlapping
    ]


def _notes(groups: Groups) -> list[str]:
    notes = _overlap_notes(groups)
    if of_calls := [one.name for one in groups.by if one.belongs_to_calls]:
        notes.append(
            f"Spend is split by each call's {' and '.join(of_calls)}. A run counts in each row that has one of its "
            "calls, and the failure rate and p95 are those of whole runs."
        )
    if groups.is_sampled:
        notes.append(
            "“Not traced” estimates what sampling left out of the traces. The other columns do not include it."
        )
    if groups.rows["trivial_runs"].sum():
        notes.append(f"The cost per run, failure rate and p95 leave out runs {NO_AGENT_WORK}.")
    return notes
