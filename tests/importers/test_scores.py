"""Scores from each source, as the importers read them."""

import json

import pytest

from loupe_core.schema.scores import usual_direction
from tests.support import otel
from tests.support.trace_files import TRACE, clean, lines, observation, read, table

EVENT = "gen_ai.evaluation.result"


def scores_in(data, name="a.json", fields=("name", "value", "label")):
    found = [score for record in clean(data, name) for score in record.scores or ()]
    return [tuple(getattr(score, field) for field in fields) for score in found]


def feedback(name, value):
    return table([{"Trace ID": TRACE, "Name": name, "Value": value}], delimiter=";")


@pytest.mark.parametrize(
    ("name", "cell", "value", "label"),
    [
        ("rating", " 4 ", 4, None),
        ("rating", "-1", -1, None),
        ("correctness", "0,857", 0.857, None),
        ("correctness", "85%", 0.85, None),
        ("resolved", "TRUE", 1, "TRUE"),
        ("thumbs", "👎🏽", 0, "👎🏽"),
        ("thumbs", "Thumbs up", 1, "Thumbs up"),
        ("check", "fail", 0, "fail"),
        ("hallucination", "pass", 0, "pass"),
        ("hallucination", "yes", 1, "yes"),
        ("topic", "billing", None, "billing"),
    ],
)
def test_values_as_people_write_them(name, cell, value, label):
    assert scores_in(feedback(name, cell), "a.csv") == [(name, value, label)]


@pytest.mark.parametrize("cell", ["4/5", "1,234", "inf", "1e999", "#DIV/0!", "x" * 200])
def test_an_unclear_value_is_refused(cell):
    spans, reading = read(feedback("rating", cell), "a.csv")
    assert not spans
    assert cell[:20] in reading.problems[0].text


def test_a_row_that_was_not_rated_is_no_score():
    assert scores_in(feedback("rating", ""), "a.csv") == []


def test_a_column_for_each_score():
    rows = [{"run_id": "r", "rating": 4, "thumbs_up": "no", "feedback": "It was too slow", "browser": "x"}]
    assert scores_in(table(rows), "a.csv") == [("rating", 4, None), ("thumbs_up", 0, "no")]


@pytest.mark.parametrize(
    "row", [{"month": "2026-10", "name": "gpt", "value": 5}, {"trace_id": "t", "name": "a", "status": "ok"}]
)
def test_other_tables_are_no_scores(row):
    assert "scores" not in read(table([row]), "a.csv")[1].formats


@pytest.mark.parametrize(
    ("name", "direction"),
    [
        *(("answerRelevancy", 1), ("user-feedback", 1), ("thumbs_up", 1), ("F1", 1), ("Toxicity", -1)),
        *(("thumbs_down", -1), ("no_hallucination", None), ("relevance_loss", None), ("verbosity", None)),
    ],
)
def test_the_direction_of_a_name(name, direction):
    assert usual_direction(name) == direction


def evaluation(name, **fields):
    return {"gen_ai.evaluation.name": name} | {f"gen_ai.evaluation.score.{key}": one for key, one in fields.items()}


def test_genai_events_on_a_span():
    failed = evaluation("judge", value=0) | {"error.type": "timeout"}
    events = [evaluation("tone", value=0.5, label="pass"), evaluation("tone", label="fail"), failed]
    found = otel.read(events=[(EVENT, one) for one in events]).scores
    assert [(one.span_id, one.value, one.score_id) for one in found] == [
        (otel.SPAN_ID, 0.5, None),
        (otel.SPAN_ID, 0, "#1"),
    ]


def test_a_genai_log_record_with_only_a_response_id():
    log = {"eventName": EVENT, "attributes": otel.key_values(evaluation("tone", value=1) | {"gen_ai.response.id": "x"})}
    data = lines([{"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}])
    assert scores_in(data, fields=("run_id", "response_id", "value")) == [(None, "x", 1)]


def test_openinference_annotations_of_each_scope():
    attributes = {"session.id": "s", "openinference.span.kind": "CHAIN"}
    for prefix in ("annotations.0.annotation", "evaluations.0.evaluation", "trace.annotations.0.annotation"):
        attributes |= {f"{prefix}.name": "tone", f"{prefix}.score": 0.5}
    attributes |= {"session.evaluations.0.evaluation.name": "flow", "session.evaluations.0.evaluation.label": "good"}
    span = otel.read(attributes)
    assert [(one.run_id, one.span_id, one.session, one.value) for one in span.scores] == [
        (otel.TRACE_ID, otel.SPAN_ID, None, 0.5),
        (otel.TRACE_ID, None, None, 0.5),
        (None, None, "s", 1),
    ]
    assert (span.attributes, span.is_score_carrier) == (None, None)


def test_phoenix_annotations():
    row = {"id": "U3", "span_id": "ab", "name": "tone", "identifier": "", "source": "API", "user_id": None}
    data = json.dumps({"data": [row | {"result": {"label": "ok", "score": 0.7, "explanation": "Fine."}}]}).encode()
    assert scores_in(data, fields=("span_id", "value", "comment", "score_id")) == [("ab", 0.7, "Fine.", None)]


def langfuse_score(data_type, value, string_value=None, **fields):
    row = {"id": data_type, "name": "n", "source": "API", "dataType": data_type, "value": value}
    return row | {"stringValue": string_value} | fields


def test_langfuse_data_types():
    typed = [("NUMERIC", 0, None), ("BOOLEAN", 1, "True"), ("CATEGORICAL", 0, "billing"), ("CATEGORICAL", 0, "pass")]
    rows = [langfuse_score(*one, traceId="t") for one in [*typed, ("TEXT", 0, "Hi"), ("CORRECTION", 0, "Ho")]]
    expected = [("n", 0, None), ("n", 1, "True"), ("n", None, "billing"), ("n", 1, "pass")]
    trace = {"id": "t", "timestamp": "2026-11-15T12:00:00Z", "observations": [observation()], "scores": rows}
    assert scores_in(lines(rows)) == scores_in(table(rows), "a.csv") == scores_in(lines([trace])) == expected


def test_langfuse_api_v3_needs_the_subject():
    subject = {"kind": "observation", "id": "o", "traceId": "t"}
    data = lines([{"data": [langfuse_score("BOOLEAN", False, subject=subject)], "meta": {}}])
    assert scores_in(data, fields=("run_id", "span_id", "value")) == [("t", "o", 0)]
    assert "fields=subject" in read(lines([langfuse_score("NUMERIC", 1)]))[1].problems[0].text


def test_the_score_columns_of_a_langfuse_table_export():
    row = observation(comments=[], tags=["a"], toolCallNames=["look"], helpfulness=[1, 0.5], topic=["billing"])
    as_text = {key: json.dumps(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
    expected = [("helpfulness", 1, None), ("helpfulness", 0.5, None), ("topic", None, "billing")]
    assert scores_in(lines([row])) == scores_in(table([as_text]), "a.csv") == expected
