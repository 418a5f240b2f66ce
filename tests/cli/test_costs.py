import csv
import re
from datetime import UTC, datetime

import pytest

from tests.support.cli import loupe
from tests.support.months import at, chat, priced_store, runs

FORMULA = '=HYPERLINK("x");@SUM(1)'
MARKUP = "<script>alert(1)</script>\x1b[31m"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("costs")
    odd = runs(at(3, 31), chat(MARKUP), chat(f"s{MARKUP}"), agent=FORMULA, tags=[MARKUP])
    priced_store(folder, [*runs(at(2), chat()), *runs(at(3), chat("large")), *odd])
    return folder / "store"


def test_json_is_of_the_latest_month_by_the_stores_own_prices(store):
    document = loupe("costs", "--store", store, "--json").json
    assert (document["month"], document["cost_usd"], document["previous_cost_usd"]) == ("2026-03", 22, 2)
    assert document["by_model"] == {"large": 20, f"s{MARKUP}": 2, MARKUP: None}
    assert document["by_agent"] == {"bot": 20, FORMULA: 2}
    assert document["unpriced"] == {MARKUP: 1}
    nothing = dict.fromkeys(["calls_per_run", "tokens_per_call", "cache", "price", "other"], 0)
    assert document["bridge"] == {"volume": 2, "model_mix": 18, **nothing}


def test_another_price_file_reprices_history(store, tmp_path):
    (tmp_path / "flat.toml").write_text('[[price]]\nmodel = "*"\ninput = 1000\noutput = 0')
    document = loupe("costs", "--store", store, "--prices", tmp_path / "flat.toml", "--json").json
    assert (document["cost_usd"], document["previous_cost_usd"], document["unpriced"]) == (3, 1, {})


def test_the_lines_to_paste_name_the_price_file_in_use(store, tmp_path):
    (mine := tmp_path / "negotiated.toml").write_text("")
    result = loupe("costs", "--store", store, "--prices", mine, "--html", tmp_path / "r.html")
    for text in (result.out, (tmp_path / "r.html").read_text(encoding="utf-8")):
        assert f"add this to {mine}" in text and "prices.toml" not in text


def test_the_year_follows_the_first_dimension_of_by(store, tmp_path):
    result = loupe("costs", "--store", store, "--by", "model,agent", "--json", "--html", tmp_path / "r.html")
    assert result.json["year"]["by_month"] == {"2026-02": 2, "2026-03": 22}
    assert result.json["year"]["groups"][0] == {"value": "large", "by_month": {"2026-03": 20}}
    assert "2 months by model" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_text_explains_the_change(store):
    result = loupe("costs", "--store", store, "--where", "agent=bot", "--what-if", "small")
    assert result.status == 0
    assert "Spend rose $18.00 (+900%) from February to March.\n  Model mix added $18.00. bot sent" in result.out
    assert re.search(r"The month on small\n.*\nbot +\$2.00 +\$20.00 +−\$18.00", result.out)
    assert "genai-prices 0." in result.out


def test_trace_text_stays_text_in_the_terminal_and_both_files(store, tmp_path):
    result = loupe("costs", "--store", store, "--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv")
    assert "\x1b" not in result.out

    report = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report and "default-src 'none'" in report and report.count("<svg") == 3
    assert not re.search(r"<script|src=|href=|url\(|@import", report)

    with (tmp_path / "r.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["day"], row["agent"], row["model"], row["cost_usd"]) for row in csv.DictReader(file)]
    inert = "'=HYPERLINK(\"x\");'@SUM(1)"
    assert rows == [
        ("2026-03-01", "bot", "large", "20"),
        ("2026-03-31", inert, MARKUP, ""),
        ("2026-03-31", inert, f"s{MARKUP}", "2"),
    ]


@pytest.mark.parametrize(("start", "status"), [(at(3, 15), "finished"), (datetime.now(UTC), "unfinished")])
def test_the_csv_says_what_it_covers_after_its_figures(tmp_path, start, status):
    priced_store(tmp_path, runs(start, chat()))
    options = ["--where", "agent=bot,outcome=ok", "--tz", "Asia/Tokyo", "--csv", tmp_path / "r.csv"]
    loupe("costs", "--store", tmp_path / "store", *options)
    head, row = csv.reader((tmp_path / "r.csv").read_text(encoding="utf-8").splitlines())
    assert ",".join(head) == (
        "day,agent,model,calls,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,cost_usd,"
        "unpriced_calls,calls_without_usage,filter,time_zone,month_status"
    )
    assert row[-3:] == ["agent=bot,outcome=ok", "Asia/Tokyo", status]


@pytest.mark.parametrize(("budget", "status", "verdict"), [(22, 0, "Within"), (21.99, 1, "Over"), (0, 1, "Over")])
def test_budget(store, budget, status, verdict):
    result = loupe("costs", "--store", store, "--month", "2026-03", "--budget", budget, "--json")
    assert (result.status, result.json["cost_usd"]) == (status, 22)
    assert result.err.startswith(verdict) and "not counting 1 call" in result.err


def test_a_month_in_progress_is_judged_by_its_projection(tmp_path):
    now = datetime.now(UTC)
    priced_store(tmp_path, runs(now, chat()))
    result = loupe("costs", "--store", tmp_path / "store", "--budget", 2, "--json")
    assert (result.status, result.json["in_progress"], result.json["cost_usd"]) == (1, True, 2)


@pytest.mark.parametrize("month", ["2020-01", "2026-02", "2026-04", "2026-09"])
def test_a_month_at_or_past_the_edge_of_the_data_still_reports(store, tmp_path, month):
    result = loupe("costs", "--store", store, "--month", month, "--html", tmp_path / "r.html", "--what-if", "small")
    assert result.status == 0
    assert re.search("no change to explain|no agent had data since", result.out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--month", "2026-13"], "YYYY-MM"),
        (["--month", "2099-01"], "has not begun"),
        (["--month", "2020-01", "--budget", "1", "--json"], "No spend is known"),
        (["--budget", "nan"], "not an amount"),
        (["--budget", "-1"], "not an amount"),
        (["--where", "agent=nobody"], "Widen the filter"),
        (["--where", "agent=nobody", "--month", "2026-03", "--budget", "1"], "Widen the filter"),
        (["--what-if", "typo"], "no price for 'typo'"),
        (["--html", "no/such/folder/r.html"], "r.html"),
    ],
)
def test_what_cannot_be_done_is_one_line(store, arguments, cause):
    result = loupe("costs", "--store", store, *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
