import json

import pytest

from loupe_core import ingest
from loupe_core.analysis.listing import list_runs
from tests.support.records import llm, run, tool
from tests.support.stores import selection_of, store_of
from tests.support.trace_files import observation

ARGUMENTS = {"city": "Paris", "note": 'Größe 😀 a.b*c (x|y) [z] C:\\temp "hi" <b>& $5 Привет'}
RESULT = "one\nok"


@pytest.fixture(scope="module", params=[True, False], ids=["escaped", "as written"])
def formats(request, tmp_path_factory):
    """The same tool call in each of the three formats."""

    def dump(value):
        return json.dumps(value, ensure_ascii=request.param)

    attributes = {"openinference.span.kind": "TOOL", "input.value": dump(ARGUMENTS), "output.value": RESULT}
    span = {
        "traceId": "a" * 32,
        "spanId": "b" * 16,
        "startTimeUnixNano": "1790000000000000000",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    files = {
        "sdk.jsonl": "".join(dump(one) + "\n" for one in run("sdk", tool("t", input=ARGUMENTS, output=RESULT))),
        "otlp.json": dump({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}),
        "langfuse.json": dump([observation(type="TOOL", name="t", input=ARGUMENTS, output=RESULT)]),
    }
    folder = tmp_path_factory.mktemp("search")
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert not ingest([folder / name for name in files], folder / "store").problems
    return selection_of(folder / "store")


def found(selection, text):
    return len(list_runs(selection, search=text).run_ids)


@pytest.mark.parametrize(
    "text", [ARGUMENTS["note"].swapcase().replace("SS", "ß"), RESULT, '"city": "Paris"', '{"city":"Paris","note"']
)
def test_text_is_found_in_every_format(formats, text):
    assert found(formats, text) == 3


@pytest.mark.parametrize("text", ["a.b.c", "nok", r"one\nok", "u00f6", "]]"])
def test_neither_an_escape_nor_a_pattern_is_text(formats, text):
    assert found(formats, text) == 0


def test_the_frame_of_a_conversation_is_not_what_it_says(tmp_path):
    def saying(name, text):
        return run(name, llm(input={"messages": [{"role": "user", "content": text}]}))

    everything = store_of(tmp_path, [saying("a", "Hello"), saying("b", "A user broke the content policy")])
    assert [found(everything, word) for word in ("content", "user", "messages")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("refund order", ["apart", "phrase"]),
        ("order  REFUND", ["apart", "phrase"]),
        ('"refund order"', ["phrase"]),
        ("“refund order” 7", ["phrase"]),
        ('"order refund"', []),
        ("refund parcel", []),
        ("ana@example.com", ["attribute"]),
        ("ana@example.com parcel", ["attribute"]),
        ("customer.email", []),
        ("u-17", ["apart"]),
    ],
)
def test_words_match_in_any_order_and_in_attribute_values(shop, text, expected):
    assert sorted(list_runs(shop, search=text).run_ids) == expected


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    runs = [
        run("phrase", tool("t", input="refund order 7")),
        run("apart", tool("t", input="the order"), tool("t", output="no refund"), user="u-17"),
        run("attribute", tool("t", input="order a parcel"), attributes={"customer.email": "Ana@example.com"}),
    ]
    return store_of(tmp_path_factory.mktemp("shop"), runs)
