"""Every container gives its spans, also when damaged, half written or saved again."""

import csv
import gzip
import json
import re

import pytest

from loupe_core.errors import LoupeError
from loupe_core.importers import detect_format
from tests.support.trace_files import FILES, clean, facts, framed, lines, observation, read, request_bytes, step, table

ROWS = [observation(number) for number in (1, 2, 3)]
STEPS = lines(step(idx) for idx in range(3))
BOM = "\ufeff"


def numbers(spans):
    return [int(span.span_id[1:], 16) for span in spans]


def only_problem(reading):
    [problem] = reading.problems
    return problem


@pytest.mark.parametrize("name", FILES)
def test_a_container_is_known_by_its_content(name):
    assert len({span.span_id for span in clean(FILES[name], "misleading.txt")}) == 3


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "page.json"])
def test_the_container_does_not_change_the_rows(name):
    assert facts(clean(FILES[name], name)) == facts(clean(lines(ROWS)))


SAVED_AGAIN = {
    "bom": lambda text: (BOM + text).encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
@pytest.mark.parametrize("name", ["steps.jsonl", "page.json", "rows.csv"])
def test_a_file_saved_again_gives_the_same_spans(name, how):
    text, expected = FILES[name].decode(), facts(clean(FILES[name], name))
    assert facts(clean(SAVED_AGAIN[how](text), name)) == expected
    assert facts(clean(f"{BOM}{text}\n{BOM}{text}", name)) == expected * 2


@pytest.mark.parametrize(
    "text",
    [
        table(ROWS, delimiter=";"),
        table(ROWS, delimiter="\t"),
        table(ROWS, quoting=csv.QUOTE_ALL),
        table([{key.upper(): cell for key, cell in row.items()} for row in ROWS]),
        table([row | {"": ""} for row in ROWS]),
        "sep=;\nNovember's calls;;;\n;;;\n" + table(ROWS, delimiter=";") + ";;;\n",
        table(ROWS[:1]) + table([dict(reversed(row.items())) for row in ROWS[1:]]),
        table([row | {"input": "x" * 200_000} for row in ROWS]),
        table(
            [row | {"input": '"Fares" are low'} for row in ROWS], delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None
        ),
    ],
    ids=["semicolons", "tabs", "quoted", "capitals", "spare column", "title", "joined", "long cell", "pasted"],
)
def test_csv_layouts(text):
    assert facts(clean(text, "a.csv")) == facts(clean(table(ROWS), "a.csv"))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"metadata": '{"a":"'.ljust(32_767, "x")}, "metadata.*cut short"),
        ({"startTime": "00:00.1"}, "startTime is '00:00.1'.*spreadsheet"),
        ({"startTime": "11/15/2026 12:00"}, "startTime.*spreadsheet"),
        ({"startTime": "2026-11-15 12:00"}, "startTime.*spreadsheet"),
        ({"startTime": "46341.5"}, "startTime.*spreadsheet"),
        ({"startTime": "2026-11-15 12:00:00", "endTime": "2026-11-15 12:00:02"}, "lost its milliseconds"),
        ({"id": "1.23457E+15"}, "id is .*spreadsheet"),
        ({"parentObservationId": "1,23457E+15"}, "parentObservationId is .*spreadsheet"),
    ],
)
def test_a_cell_that_a_spreadsheet_rewrote_is_refused(cells, words):
    spans, reading = read(
        table([row | {"metadata": ""} | change for row, change in zip(ROWS, [{}, cells, {}], strict=True)]), "a.csv"
    )
    assert numbers(spans) == [1, 3]
    assert only_problem(reading).line == 4
    assert re.search(words, only_problem(reading).text)


def test_a_score_column_may_be_named_in_another_encoding():
    text = table([row | {"name": "plain", "Güte": 1} for row in ROWS])
    assert numbers(clean(text.encode("cp1252"), "a.csv")) == [1, 2, 3]


def test_whole_seconds_that_agree_with_the_latency_are_kept():
    row = observation(startTime="2026-11-15 12:00:00", endTime="2026-11-15 12:00:02", latencyMs=2000)
    assert len(clean(table([row]), "a.csv")) == 1


def test_a_lost_quote_does_not_swallow_the_next_row():
    text = table([row | {"input": "plain"} for row in ROWS]).replace("plain", '"plain', 1)
    spans, reading = read(text, "a.csv")
    assert (numbers(spans), only_problem(reading).line) == ([2, 3], 2)


@pytest.mark.parametrize("name", ["rows.csv", "steps.jsonl", "page.json"])
def test_another_encoding_is_named(name):
    spans, reading = read(FILES[name].decode().encode("cp1252"), name)
    assert not spans
    assert "UTF-8" in reading.problems[0].text


@pytest.mark.parametrize("bad", ['{"type":"step","na', '{"a":[1,', '{"a":1,}', "Traceback", '{"theme":"dark"}', "{"])
@pytest.mark.parametrize("place", range(3))
def test_a_bad_line_costs_only_itself(bad, place):
    text = STEPS.splitlines()
    text.insert(place, bad)
    spans, reading = read("\n".join(text) + "\n", "a.jsonl")
    assert (numbers(spans), only_problem(reading).line) == ([1, 2, 3], place + 1)


def test_a_whole_record_behind_half_of_one_is_kept():
    spans, reading = read('{"type": "step", "run_i' + STEPS, "a.jsonl")
    assert (numbers(spans), only_problem(reading).line) == ([1, 2, 3], 1)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_bad_element_costs_only_itself(indent):
    text = json.dumps([ROWS[0], ROWS[1] | {"name": "BAD"}, ROWS[2]], indent=indent).replace('"BAD"', "oops")
    spans, reading = read(text)
    assert numbers(spans) == [1, 3]
    assert only_problem(reading).line == text[: text.index("oops")].count("\n") + 1


def test_a_bad_message_costs_only_itself():
    spans, reading = read(framed([request_bytes(1), b"\n\xff\xff\xff", request_bytes(3)]), "a.pb")
    assert numbers(spans) == [1, 3]
    assert "protobuf" in only_problem(reading).text


def test_a_log_may_hold_other_output_between_its_spans():
    text = '[INFO] starting\n{"level": "info"}\n' + FILES["documents.json"].decode() + "\ndone\n"
    assert numbers(clean(text, "app.log")) == [1, 2, 3]


def test_zeros_left_by_a_crash_are_passed_over():
    assert numbers(clean("\0" * 9000 + STEPS + "\0" * 10, "a.jsonl")) == [1, 2, 3]


@pytest.mark.parametrize(
    "name",
    ["array.json", "page.json", "members.jsonl.gz", "frames.jsonl.zst", "requests.pb", "rows.csv", "rows.parquet"],
)
def test_a_half_copied_file_says_so_and_is_read_again(name):
    _, reading = read(FILES[name][:-12], name)
    assert "still being copied" in reading.problems[0].text
    assert reading.resume_at == 0


@pytest.mark.parametrize("data", [b'{"theme": "dark"}', b"[1, 2]", b"a,b\n1,2\n", b"\x89PNG\r\n\x1a\n\0\0", b"hello"])
def test_an_unknown_file_is_refused_only_if_its_name_promises_data(data):
    assert "OpenTelemetry" in only_problem(read(gzip.compress(data), "A.JSON.gz")[1]).text
    assert clean(data, "notes.txt") == []
    with pytest.raises(LoupeError, match="not a trace file"):
        detect_format(data)


def test_a_cut_line_in_a_complete_compressed_file_says_so():
    spans, reading = read(gzip.compress(STEPS[:-9].encode()), "a.jsonl.gz")
    assert (numbers(spans), "ends in the middle" in only_problem(reading).text) == ([1, 2], True)


def test_problems_are_capped_and_the_rest_counted():
    _, reading = read(STEPS + '{"a":}\n' * 50, "a.jsonl")
    assert (len(reading.problems), reading.more_problems) == (20, 30)


def test_detect_format():
    found = [detect_format(FILES[name]) for name in ("steps.jsonl", "collector.pb", "rows.csv")]
    assert found == ["sdk", "otlp", "langfuse"]


@pytest.mark.parametrize("damage", ["oops", '"open', '"a" "b"', "[1"])
@pytest.mark.parametrize("bad", range(3))
def test_a_bad_row_of_an_indented_page_costs_only_itself(bad, damage):
    rows = [row | {"name": "BAD"} if at == bad else row for at, row in enumerate(ROWS)]
    page = json.dumps({"data": rows, "meta": {"page": 1}}, indent=2)
    following = json.dumps({"data": [ROWS[bad]]}, indent=2)
    spans, reading = read(page.replace('"BAD"', damage) + "\n" + following)
    assert [span.span_id for span in spans] == [row["id"] for row in (*ROWS[:bad], *ROWS[bad + 1 :], ROWS[bad])]
    [problem] = reading.problems
    assert problem.line - page[: page.index("BAD")].count("\n") in (1, 2)
