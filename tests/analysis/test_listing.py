import json
from datetime import timedelta

import pytest

from loupe_core import ingest
from loupe_core.analysis.listing import list_runs, run_rows
from tests.support.records import START, llm, run, tool
from tests.support.stores import selection_of, store_of


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listing")
    question = {"messages": [{"role": "user", "content": 'Where is my "Größe 42" 订单 😀 (a+b)?'}]}
    store_of(
        folder,
        [
            run("asks", llm(0, 5, input=question, tokens=(4711, 1))),
            run("fails", llm(0, 9, model="acme-7b"), tool("lookup", error="Disk FULL"), at=START + timedelta(hours=1)),
            run("dear", llm(model="gpt-4o"), tool("pay", input={"iban_code": 7}), at=START + timedelta(hours=2)),
        ],
    )
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": json.dumps({"q": "Café/Bar"})}
    span = {
        "traceId": "nested",
        "spanId": "s",
        "startTimeUnixNano": "1790000000000000000",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    (folder / "otlp.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
    ingest(folder / "otlp.json", folder / "store")
    return selection_of(folder / "store")


def ids(selection, **options):
    return list_runs(selection, **options).run_ids.to_list()


def test_sorting(everything):
    assert ids(everything) == ["dear", "fails", "asks", "nested"]
    assert ids(everything, sort="duration", limit=2) == ["fails", "asks"]
    assert ids(everything, sort="cost", reverse=True)[:2] == ["asks", "dear"]


def test_rows_come_in_the_order_asked_for_with_their_costs(everything):
    rows = run_rows(everything, ("fails", "dear"))
    assert rows.select("id", "total_cost_usd", "unpriced_calls").rows() == [
        ("fails", None, 1),
        ("dear", pytest.approx(1000 * 2.5e-6 + 100 * 10e-6), 0),
    ]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("disk full", ["fails"]),
        ("LOOKUP", ["fails"]),
        ('"GRÖßE 42"', ["asks"]),
        ("订单 😀", ["asks"]),
        ("(a+b)?", ["asks"]),
        ("CAFÉ/bar", ["nested"]),
        ("iban_code", ["dear"]),
        ("ACME-7b", ["fails"]),
        ("a.b", []),
        ("4711", []),
        ("input_tokens", []),
        ("stringValue", []),
    ],
)
def test_search_is_literal_and_reads_only_what_a_run_says(everything, text, found):
    assert ids(everything, search=text) == found


def test_a_search_that_stops_early_says_so(everything):
    assert not list_runs(everything, search="bot", limit=2).is_complete
    assert list_runs(everything, search="bot", limit=3).is_complete


def test_tokens_that_nothing_reports_are_unknown_not_zero(everything):
    assert run_rows(everything, ("asks", "nested"))["tokens"].to_list() == [4712, None]
    assert ids(everything, sort="tokens", reverse=True)[-2:] == ["asks", "nested"]


def test_the_runs_behind_a_model_are_all_that_called_it(tmp_path):
    runs = [
        run("main", llm(model="gpt-4o")),
        run("aside", llm(0, 1), llm(1, 2), llm(2, 3, model="gpt-4o")),
        run("mini", llm(), tool("ask", input="gpt-4o or unknown?")),
        run("nameless", llm(model=None)),
    ]
    everything = store_of(tmp_path, runs)
    assert ids(everything, called="gpt-4o") == ["aside", "main"]
    assert ids(everything, called="unknown", sort="cost") == ["nameless"]


def test_a_failing_tool_lists_only_the_runs_in_which_it_failed(tmp_path):
    runs = [
        run("it-failed", tool("get_order", error="down"), tool("pay")),
        run("another-failed", tool("get_order"), tool("pay", error="down"), tool("pay", error="down")),
    ]
    assert ids(store_of(tmp_path, runs), failed_tool="get_order") == ["it-failed"]
