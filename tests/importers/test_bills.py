"""The files are synthetic. Their fields follow the OpenAI SDK's types, Anthropic's API reference and FOCUS 1.0."""
# ruff: noqa: E501

import gzip
import json
from datetime import UTC, datetime

import pytest
from openai.types.admin.organization import UsageCostsResponse

from loupe_core import import_any
from loupe_core.errors import LoupeError
from loupe_core.importers.bills.reading import read_bill
from loupe_core.schema.bills import Tokens
from tests.support.bills import anthropic_page, openai_cost, openai_page, openai_usage
from tests.support.cli import loupe

NOV_2, NOV_3 = datetime(2026, 11, 2, tzinfo=UTC), datetime(2026, 11, 3, tzinfo=UTC)
OPENAI_CSV = """start_time,end_time,start_time_iso,amount_value,amount_currency,quantity,quantity_unit,line_item,project_id,project_name
1793491200,1793577600,2026-11-01T00:00:00+00:00,,,,,,,
1793577600,1793664000,2026-11-02T00:00:00,2.5000000000,usd,1000000.0,tokens,"gpt-4o-2024-08-06, input",proj_1,Search
1793577600,1793664000,2026-11-02T00:00:00,0E-6176,usd,0.5,1000_tokens,"gpt-4o-2024-08-06, cached input",proj_1,Search
1793577600,1793664000,2026-11-02T00:00:00,0.25,usd,100,calls,file search tool calls,proj_1,Search
"""
ANTHROPIC_CSV = """usage_date_utc,model,workspace,api_key,context_window,token_type,cost_usd,list_price_usd,cost_type
2026-11-02,Claude Sonnet 4.5,Default,one,≤ 200k,input_no_cache,2.40,3.00,token
2026-11-02,--,Default,one,--,--,0.10,,web_search
"""
ANTHROPIC_USAGE_CSV = """usage_date_utc,model_version,workspace,usage_input_tokens_no_cache,usage_input_tokens_cache_write_5m,usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,usage_output_tokens
2026-11-02,claude-sonnet-4-5-20250929,Default,1,2,3,4,5
"""
FOCUS_CSV = """BilledCost,BillingCurrency,ChargeCategory,ChargeDescription,ChargePeriodStart,ChargePeriodEnd,ProviderName,ServiceName,SubAccountName
10.5,USD,Usage,Azure OpenAI - gpt 4.1 mini Inp glbl Tokens - US East,2026-11-02T00:00Z,2026-11-03T00:00Z,Microsoft,Azure AI services,prod
4,USD,Usage,Azure OpenAI - gpt-4o-0806-Outp-glbl Tokens,2026-11-02T00:00Z,2026-11-03T00:00Z,Microsoft,Cognitive Services,prod
7,USD,Usage,Million Input Tokens,2026-11-02T00:00:00Z,2026-11-02T01:00:00Z,AWS,Claude 3.5 Haiku (Amazon Bedrock Edition),prod
3,USD,Usage,Gemini 2.5 Pro Text Input - Predictions,2026-11-02T00:00:00Z,2026-11-02T01:00:00Z,Google Cloud,Vertex AI,prod
-2,USD,Credit,Promotion,2026-11-02T00:00:00Z,2026-11-03T00:00:00Z,AWS,Amazon Bedrock,prod
900,USD,Usage,N2 instance core,2026-11-02T00:00:00Z,2026-11-03T00:00:00Z,Google Cloud,Vertex AI,prod
500,USD,Usage,m5.large,2026-11-02T00:00:00Z,2026-11-03T00:00:00Z,AWS,Amazon Elastic Compute Cloud,prod
"""


@pytest.fixture
def read(tmp_path):
    def lines(content, *fields):
        path = tmp_path / f"bill-{len(list(tmp_path.iterdir()))}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = [line for export in read_bill(path) for line in export.lines]
        return [tuple(getattr(line, name) for name in fields) for line in found]

    return lines


def test_openais_api_is_in_dollars_and_its_input_includes_the_cache(read):
    costs = openai_page({2: [openai_cost("gpt-4o, input", 2.5, project_id="p")]})
    UsageCostsResponse.model_validate(costs)
    assert read(json.dumps(costs, indent=2), "start", "end", "model", "project", "usd") == [
        (NOV_2, NOV_3, "gpt-4o", "p", 2.5)
    ]
    usage = openai_page({2: [openai_usage("gpt-4o", 100, 5, input_cached_tokens=60, input_cache_write_tokens=10)]})
    UsageCostsResponse.model_validate(usage)
    assert read(json.dumps([usage]), "usd", "tokens") == [(None, Tokens(30, 60, 10, 0, 5))]


def test_anthropics_api_is_in_cents_and_its_input_leaves_out_the_cache(read):
    cost = {"amount": "123.45", "currency": "USD", "model": "claude-haiku-4-5", "cost_type": "tokens"}
    assert read(json.dumps(anthropic_page({2: [cost]})), "start", "usd") == [(NOV_2, pytest.approx(1.2345))]
    writes = {"ephemeral_5m_input_tokens": 3, "ephemeral_1h_input_tokens": 4}
    usage = {"uncached_input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation": writes, "output_tokens": 5}
    assert read(json.dumps(anthropic_page({2: [usage]})), "usd", "tokens") == [(None, Tokens(1, 2, 3, 4, 5))]


def test_the_providers_csv_exports(read):
    assert read(OPENAI_CSV, "kind", "model", "project", "usd", "tokens") == [
        ("usage", "gpt-4o-2024-08-06", "Search", 2.5, Tokens(input=1e6)),
        ("usage", "gpt-4o-2024-08-06", "Search", 0, Tokens(cache_read=500)),
        ("fee", "file search tool calls", "Search", 0.25, None),
    ]
    assert read(gzip.compress(ANTHROPIC_CSV.encode("utf-16")), "start", "kind", "model", "usd") == [
        (NOV_2, "usage", "Claude Sonnet 4.5", 2.4),
        (NOV_2, "fee", "web search", 0.1),
    ]
    assert read(ANTHROPIC_USAGE_CSV, "tokens") == [(Tokens(1, 4, 2, 3, 5),)]


def test_focus_gives_the_models_and_leaves_out_other_services(read):
    assert read(FOCUS_CSV, "provider", "kind", "model", "usd") == [
        ("azure", "usage", "gpt 4.1 mini", 10.5),
        ("azure", "usage", "gpt-4o", 4),
        ("aws", "usage", "Claude 3.5 Haiku", 7),
        ("google", "usage", "Gemini 2.5 Pro", 3),
        ("aws", "credit", "Promotion", -2),
    ]


def test_a_time_keeps_its_offset_and_a_name_loses_its_odd_spaces(read):
    text = FOCUS_CSV.replace("2026-11-02T00:00Z", "2026-11-01T19:00-05:00").replace("gpt 4.1", "gpt\xa04.1")
    assert read(text, "start", "model")[0] == (NOV_2, "gpt 4.1 mini")


def test_a_plain_file_as_a_spreadsheet_saves_it(read):
    text = "Invoice 17\n\nMonth;Model;Amount (USD)\nNov 2026;gpt-4o;1.234,50\nNov 2026;Credit;($5.00)\nNov 2026;VAT;9\n"
    assert read(text + ";Total;1.238,50\n", "kind", "usd") == [("usage", 1234.5), ("credit", -5), ("tax", 9)]


def test_a_total_row_is_left_out_whichever_column_names_it(read):
    rows = ["Total Recall,,5", "search,,2", "Subtotal,,7", ",Grand total:,7"]
    text = "month,project,description,amount\n" + "".join(f"2026-11,{row}\n" for row in rows)
    assert read(text, "project", "usd") == [("Total Recall", 5), ("search", 2)]


@pytest.mark.parametrize(
    ("columns", "periods", "days"),
    [
        ("period", ["2026-11"], [30]),
        ("month", ["2026-11-15"], [30]),
        ("date", ["2026-10-01", "2026-11-01"], [31, 30]),
        ("date", ["11/30/2026"], [30]),
        ("date", ["2026-11-01", "02.11.2026"], [1, 1]),
        ("start,end", ["2026-11-01,2026-11-30", "2026-11-01,2026-12-01", "2026-11-02,2026-11-03"], [30, 30, 1]),
    ],
)
def test_the_period_of_a_plain_row(read, columns, periods, days):
    found = read(f"{columns},amount\n" + "".join(f"{period},1\n" for period in periods), "start", "end")
    assert [(end - start).days for start, end in found] == days


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("month,model,amount,currency\n2026-11,a,1,EUR", "line 2: the bill is in 'EUR'"),
        ("month,model,Amount (€)\n2026-11,a,1", "the bill is in 'EUR'"),
        ("month,model,amount\n2026-11,a,£1", "the bill is in 'GBP'"),
        ("month,model,amount\n2026-11,a,CA$1", "the bill is in 'CA"),
        (FOCUS_CSV.replace("USD", "JPY"), "the bill is in 'JPY'"),
        (OPENAI_CSV.replace("usd", "eur"), "line 3: the bill is in 'EUR'"),
        ('month,model,amount\n2026-11,a,"1,234"', "the comma may be a decimal mark"),
        ("date,model,amount\n01/11/2026,a,1", "either number may be the month"),
        ("month,model,amount\n2026-11,a,1\n2026-11,b,nan", "line 3: amount is 'nan', not a number"),
        ("month,model,amount\n2026-11,a,1\n,b,2", "line 3: month is empty"),
        (ANTHROPIC_CSV.replace("2.40", ""), "line 2: cost_usd is empty"),
        (FOCUS_CSV.replace("10.5", "n/a"), "line 2: billedcost is empty"),
        (json.dumps(openai_page({2: [openai_cost("gpt-4o, input", None)]})), "amount_value is empty"),
        ("month,model,amount,cost\n2026-11,a,1,2", "could each be the amount"),
        ("month,model,amount\n2026-11,a,1\n2026-11,b\n", "line 3: the row fills 2"),
        (json.dumps(openai_page({2: [openai_cost("gpt-4o, input", 1)]}))[:-30], "ends in the middle|cut"),
        ('{"error": {"message": "Invalid key"}}', "is not a bill"),
        ("name,age\nann,3\n", "is not a bill"),
        ("", "is not a bill"),
    ],
)
def test_a_bill_that_cannot_be_read_whole_is_an_error(read, content, cause):
    with pytest.raises(LoupeError, match=cause):
        read(content)


def test_the_library_does_not_take_a_bill_for_a_file_with_no_runs():
    with pytest.raises(ValueError, match="a provider's bill, not a trace file"):
        import_any(OPENAI_CSV)


def test_ingest_recognises_bills_and_takes_nothing_else_for_one(tmp_path):
    bills = [OPENAI_CSV, ANTHROPIC_CSV, FOCUS_CSV, "month,model,amount\n2026-11,a,1\n"]
    bills += [json.dumps(page({2: []})) for page in (openai_page, anthropic_page)]
    others = ["date,amount\n2026-11-02,1\n", "day,model,cost_usd,unpriced_calls\n2026-11-02,a,1,0\n"]
    (tmp_path / "in").mkdir()
    for number, text in enumerate([*bills, *others]):
        (tmp_path / "in" / f"{number}.{'json' if text[0] == '{' else 'csv'}").write_text(text, encoding="utf-8")
    loupe("ingest", tmp_path / "in")
    found = [(source["format"], bool(source["problems"])) for source in loupe("sources", "--json").json]
    assert found == [("bill", False)] * len(bills) + [(None, True)] * len(others)
