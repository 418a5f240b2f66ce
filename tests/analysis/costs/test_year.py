from datetime import UTC, date, datetime

import pytest

from loupe_core.analysis.costs.year import year_by
from loupe_core.reports.costs import year as report
from tests.support.months import NOVEMBER, at, chat, priced_store, runs


@pytest.fixture(scope="module")
def selection(tmp_path_factory):
    records = [
        *runs(datetime(2025, 11, 30, tzinfo=UTC), chat("large")),
        *runs(datetime(2025, 12, 1, tzinfo=UTC), chat(), attributes={"team": "search"}),
        *runs(at(10), chat("large"), chat(), attributes={"team": "docs"}, tags=["a", "b"]),
        *runs(at(11), chat("unlisted"), attributes={"team": "docs"}),
        *(one for number in range(20) for one in runs(at(11), chat(), user=f"u{number:02}")),
    ]
    return priced_store(tmp_path_factory.mktemp("year"), records, now=at(11, 20))


def year_of(selection, by, month=NOVEMBER):
    return year_by(selection, month, selection.dimension(by))


def test_twelve_months_by_an_attribute(selection):
    table = report.table(year_of(selection, "attr.team"))
    titles = [column.title for column in table.columns]
    assert (table.title, titles[:3], titles[-2:]) == (
        "12 months by attr.team",
        ["attr.team", "Nov so far", "Oct 2026"],
        ["Dec 2025", "All 12 months"],
    )
    assert [row[:3] + row[-2:] for row in table.texts()] == [
        ["(none)", "$40.00", "$0.00", "$0.00", "$40.00"],
        ["docs", "no price", "$22.00", "$0.00", "$22.00 + unpriced"],
        ["search", "$0.00", "$0.00", "$2.00", "$2.00"],
        ["Total", "$40.00 + unpriced", "$22.00", "$2.00", "$64.00 + unpriced"],
    ]


@pytest.mark.parametrize("by", ["agent", "model", "provider", "prompt", "user"])
def test_the_chart_and_the_json_sum_to_the_year(selection, by):
    year = year_of(selection, by)
    assert sum(usd for months in report.series(year).values() for usd in months.values()) == pytest.approx(64)
    assert sum(usd or 0 for one in report.year_document(year).groups for usd in one.by_month.values()) == pytest.approx(
        64
    )


def test_a_printed_year_has_every_column_in_two_narrower_tables(selection):
    year = year_of(selection, "agent")
    recent, earlier = (table.texts()[0] for table in report.narrow_tables(year))
    assert (len(recent), recent + earlier[1:]) == (7, report.table(year).texts()[0])


def test_small_values_share_a_row_and_tags_do_not_inflate_the_total(selection):
    assert report.table(year_of(selection, "user")).texts()[-2][:2] == ["10 others", "$20.00"]
    tags = report.table(year_of(selection, "tag"))
    assert [row[2] for row in tags.texts()] == ["$0.00", "$22.00", "$22.00", "$22.00"]
    assert "more than the total" in tags.note


def test_months_from_before_the_traces_are_not_shown_as_zero(selection):
    table = report.table(year_of(selection, "agent", date(2025, 12, 1)))
    assert table.texts() == [["bot", "$2.00", "$20.00", "$22.00"]]
    assert "The traces begin on 30 Nov 2025" in table.note
