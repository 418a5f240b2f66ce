"""Groups, with costs worked out by hand: a call costs $2 on `small` and $20 on `large`."""

import csv
import io

import pytest

from loupe_core.analysis.groups import TOP_GROUPS, by_text, group_runs, parse_by
from loupe_core.errors import LoupeError
from loupe_core.reports.summary import summary_grouping
from loupe_core.schema.filter import Filter
from tests.support.cli import loupe
from tests.support.months import at, chat, priced_store, runs
from tests.support.records import tool
from tests.support.stores import selection_of

TENANT, FORMULA = "attr.tenant id", "attr.a,b;=c"


def of(tenant, **more):
    return {"attributes": {"tenant id": tenant, **more}}


@pytest.fixture(scope="module")
def selection(tmp_path_factory):
    records = [
        *runs(at(10, 5), chat(), times=3, **of("acme")),
        *runs(at(10, 5), chat("large"), **of("gone")),
        *runs(at(11, 5), chat(end=3), chat("large"), tags=["a", "b"], **of("acme")),
        *runs(at(11, 6), chat(), status="error", agent="other", **of("acme")),
        *runs(at(11, 7), chat("unlisted"), **of("=new()", **{"a,b;=c": "x"})),
        *runs(at(11, 8), tool("search"), **of("idle")),
        *runs(at(11, 9), chat(), times=2),
    ]
    return priced_store(tmp_path_factory.mktemp("groups"), records)


def grouped(selection, text):
    october, november = selection.between(at(10), at(11)), selection.between(at(11), at(12))
    return group_runs(november, parse_by(selection, [text]), october)


def test_each_value_has_its_spend_change_and_health(selection):
    rows = grouped(selection, TENANT).rows
    assert rows.select(TENANT, "runs", "cost_usd", "previous_cost_usd", "change_usd", "cost_per_run_usd").rows() == [
        ("acme", 2, 24, 6, 18, 12),
        (None, 2, 4, 0, 4, 2),
        ("gone", 0, 0, 20, -20, None),
        ("idle", 1, 0, 0, 0, 0),
        ("=new()", 1, None, 0, None, None),  # No price is not $0.
    ]
    assert rows.select("failure_rate", "p95_ms", "share").row(0) == pytest.approx((0.5, 2900, 24 / 28))


@pytest.mark.parametrize("by", ["agent", "model", "provider", "prompt", "subagent", "user", f"model,{TENANT}"])
def test_groups_sum_to_the_total(selection, by):
    assert grouped(selection, by).rows.select("cost_usd", "previous_cost_usd").sum().row(0) == (28, 26)


def test_a_model_gets_only_its_own_calls_and_a_tag_the_whole_run(selection):
    models = grouped(selection, "model").rows.select("model", "runs", "cost_usd")
    assert models.rows() == [("large", 1, 20), ("small", 4, 8), (None, 1, 0), ("unlisted", 1, None)]
    tags = summary_grouping(selection.between(at(11), at(12)), parse_by(selection, ["tag"]))
    assert {one.key["tag"]: one.cost_usd for one in tags.documents()} == {"a": 22, "b": 22, None: 6}
    assert "more than the total" in tags.top_table().note
    assert "more than the total" in tags.csv()


def test_an_alias_joins_models_and_keeps_their_prices(tmp_path):
    priced_store(tmp_path, runs(at(11, 2), chat(), chat("large")))
    (tmp_path / "store" / "loupe.toml").write_text('[aliases.model]\nsmall = "large"')
    assert grouped(selection_of(tmp_path / "store"), "model").rows.select("model", "runs", "cost_usd").rows() == [
        ("large", 1, 22)
    ]


def test_sampled_out_spend_stands_beside_the_traced_spend(tmp_path):
    priced_store(tmp_path, [*runs(at(11, 2), chat(), chat("large"), agent="sampled"), *runs(at(11, 2), chat())])
    (tmp_path / "store" / "loupe.toml").write_text('[[sampling]]\nwhere = "agent=sampled"\nrate = 0.25')
    rows = grouped(selection_of(tmp_path / "store"), "model").rows
    assert rows.select("model", "cost_usd", "sampled_out_usd").rows() == [("large", 20, 60), ("small", 4, 6)]


def test_a_page_has_the_top_groups_no_value_and_the_others_and_a_file_has_all(tmp_path):
    many = [one for n in range(TOP_GROUPS) for one in runs(at(11, 2), chat("large"), user=f"big {n}")]
    small = [one for n in range(4) for one in runs(at(11, 2), chat(end=n + 1), chat(), user=f"small {n}")]
    selection = priced_store(tmp_path, [*many, *small, *runs(at(11, 2), chat())])
    grouping = summary_grouping(selection, parse_by(selection, ["user"]))
    *_, no_value, others = grouping.top_table().texts(max_rows=5)
    assert no_value[:2] == ["(none)", "$2.00"]
    assert others == ["4 others", "$16.00", "2.6%", "4", "$4.00", "0.0%", "3.85 s"]
    assert len(grouping.full_table().texts(max_rows=5)) == len(grouping.csv().splitlines()) - 1 == TOP_GROUPS + 5


def test_names_and_values_stay_text_in_the_csv(selection):
    by = parse_by(selection, [by_text([TENANT, FORMULA])])
    rows = list(csv.DictReader(io.StringIO(summary_grouping(selection, by).csv())))
    assert [(row[TENANT], row["attr.a,b;'=c"], row["cost_usd"]) for row in rows][-1] == ("'=new()", "x", "")


def test_a_row_links_to_its_own_runs(selection):
    table = summary_grouping(selection, parse_by(selection, [f"{TENANT},agent"])).top_table()
    for row, cells in zip(table.head(), table.cells(), strict=True):
        where = {key: value for key, value in cells[0].link.params.items() if value}
        assert selection.where(Filter(**where)).runs().collect().height == row["runs"]


def test_mistakes_in_by_name_the_remedy(selection):
    with pytest.raises(LoupeError, match=f"Did you mean {TENANT}"):
        parse_by(selection, ["tenant.id"])
    with pytest.raises(LoupeError, match="one or two"):
        parse_by(selection, ["agent,user", "model"])


def test_the_commands(selection):
    def ask(*arguments):
        return loupe(*arguments, "--store", selection.snapshot.store.root)

    summary = ask("summary", "--by", TENANT, "--json").json
    assert {one["key"][TENANT]: one["runs"] for one in summary["groups"]} == {
        "acme": 5,
        "gone": 1,
        None: 2,
        "idle": 1,
        "=new()": 1,
    }
    assert sum(one["cost_usd"] or 0 for one in summary["groups"]) == summary["cost_usd"] == 54
    assert "No run matches" in ask("summary", "--by", "model,tag", "--where", "agent=nobody").out

    listed = {one["name"]: one for one in ask("dimensions", "--json").json}
    assert listed[TENANT] == {"name": TENANT, "runs": 8, "values": 4, "top": ["acme", "=new()", "gone", "idle"]}
    assert (listed["model"]["runs"], listed["model"]["top"]) == (9, ["small", "large", "unlisted"])
    assert (listed["tag"]["runs"], listed["tag"]["values"]) == (1, 2)
    assert "user" not in listed
    assert ask("dimensions", "--where", "agent=nobody").out == "No run matches the filter.\n"


def test_the_cost_review_has_the_groups_in_its_json_csv_and_html(selection, tmp_path):
    files = ("--csv", tmp_path / "groups.csv", "--html", tmp_path / "groups.html")
    options = ("--month", "2026-11", "--by", TENANT, "--store", selection.snapshot.store.root, "--json")
    review = loupe("costs", *options, *files).json
    spend = {one["key"][TENANT]: (one["cost_usd"], one["change_usd"]) for one in review["groups"]}
    assert spend == {"acme": (24, 18), None: (4, 4), "idle": (0, 0), "=new()": (None, None)}
    rows = list(csv.DictReader(io.StringIO((tmp_path / "groups.csv").read_text(encoding="utf-8"))))
    assert [(row["month"], row[TENANT], float(row["change_usd"])) for row in rows[:3]] == [
        ("2026-11", "acme", 18),
        ("2026-11", "(none)", 4),
        ("2026-11", "gone", -20),
    ]
    assert '<td>acme</td><td class="number">$24.00</td>' in (tmp_path / "groups.html").read_text(encoding="utf-8")
