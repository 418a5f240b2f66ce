"""A score finds its run at query time, replaces its earlier self, and is erased with its run."""

import os
import shutil
from datetime import timedelta

import pytest

from loupe_core import ingest, open_store
from loupe_core.importers.rereading import read_again
from loupe_core.store import Store
from tests.support import otel
from tests.support.cli import loupe
from tests.support.records import START, llm, run, write
from tests.support.storage import files_holding, live_files
from tests.support.stores import selection_of
from tests.support.trace_files import observation

LATER = START + timedelta(hours=1)
RUNS = [
    run("a", llm(attributes={"response_id": "resp-a"}), session="s", user="ann"),
    run("b", llm(), session="s", user="ann", at=LATER),
    run("c", llm(), user="bob"),
]


def score(value, name="rating", **fields):
    return {"name": name, "value": value, **fields}


def add(folder, name, *records, modified=None):
    path = write(folder / name, records)
    if modified:
        os.utime(path, (modified, modified))
    assert not ingest(path, folder / "store").problems


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    add(folder, "runs.jsonl", *(record for one in RUNS for record in one), observation(traceId="d", id="only-here"))
    return folder / "store"


@pytest.fixture
def store(template, tmp_path):
    return shutil.copytree(template, tmp_path / "store")


def means(store, where=""):
    rows = selection_of(store, where=where).run_scores().select("run_id", "name", "value").collect().rows()
    return {(run_id, name): value for run_id, name, value in rows}


def test_each_kind_of_id_finds_the_run_and_no_run_file_changes(store):
    parts, between = live_files(store, "runs", "steps"), (START + timedelta(minutes=5)).isoformat()
    add(
        store.parent,
        "scores.jsonl",
        score(1, "by run", trace_id="c"),
        score(2, "by span", span_id="only-here"),
        score(3, "by response", response_id="resp-a", trace_id="the judge's own"),
        score(4, "after a", session_id="s", timestamp=between),
        score(5, "by session", session_id="s"),
        score(6, "span of several runs", span_id=f"{2:016x}"),
        score(7, "no such run", trace_id="gone", session_id="s"),
    )
    found = {
        ("c", "by run"): 1,
        ("d", "by span"): 2,
        ("a", "by response"): 3,
        ("a", "after a"): 4,
        ("b", "by session"): 5,
    }
    assert means(store) == found
    assert means(store, "user=bob") == {("c", "by run"): 1}
    assert open_store(store).scores().collect().height == 7
    assert live_files(store, "runs", "steps") == parts


def test_a_score_may_come_before_its_run(store):
    add(store.parent, "scores.jsonl", {"type": "score", "run_id": "new", "idx": 1, "name": "check", "label": "pass"})
    assert means(store) == {}
    add(store.parent, "new.jsonl", *run("new", llm()))
    (row,) = selection_of(store).run_scores().collect().rows()
    assert row == ("new", "check", 1, START + timedelta(seconds=1), True)


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_replaces_and_another_rater_adds(store, order):
    first, second = START.isoformat(), LATER.isoformat()
    files = [
        (
            "old.jsonl",
            1e9,
            score(1, run_id="a", at=second),
            score(1, run_id="b", at=first),
            score(1, run_id="c", user="x"),
        ),
        (
            "new.jsonl",
            2e9,
            score(5, run_id="a", at=first),
            score(5, run_id="b", at=first),
            score(2, run_id="c", user="y"),
        ),
        ("one.jsonl", 1e9, score(9, run_id="d"), score(3, run_id="d")),
    ]
    for name, modified, *records in files[::order]:
        add(store.parent, name, *records, modified=modified)
    assert means(store) == {("a", "rating"): 1, ("b", "rating"): 5, ("c", "rating"): 1.5, ("d", "rating"): 3}


def test_a_langfuse_column_gives_way_to_the_score_itself(store):
    row = observation(traceId="d", id="only-here", comments=[], rating=[2], tone=[1])
    trace = {"id": "d", "timestamp": row["startTime"], "name": "bot", "bookmarked": False, "rating": [2], "tone": [1]}
    add(
        store.parent,
        "export.jsonl",
        row,
        trace,
        score(4, id="s1", source="API", traceId="d", observationId="only-here"),
    )
    assert sorted(open_store(store).scores().select("name", "value").collect().rows()) == [("rating", 4), ("tone", 1)]


def test_labels_of_which_only_some_have_a_number_give_no_mean(store):
    grades = [
        score(label, "grade", run_id=run_id) for run_id, label in zip("abc", ("good", "fair", "poor"), strict=True)
    ]
    add(store.parent, "scores.jsonl", *grades, score(4, run_id="a"), score("unsure", run_id="b"))
    assert means(store) == {("a", "rating"): 4}
    assert "The mean of rating leaves out 1 label with no number." in loupe("summary", "--store", store).out


def carrier():
    feedback = {"evaluations.0.evaluation.name": "tone", "evaluations.0.evaluation.label": "good"}
    feedback |= {"evaluations.0.evaluation.explanation": "private words", "openinference.span.kind": "EVALUATOR"}
    return otel.request(otel.otlp_span(feedback, links=[{"traceId": "d", "spanId": "only-here"}]))


def test_a_carrier_span_is_no_run(store):
    add(store.parent, "late.jsonl", carrier())
    assert means(store) == {("d", "tone"): 1}
    assert selection_of(store).runs().collect().height == 4


def test_a_migration_finds_the_scores_in_stored_payloads(store):
    trace = {"id": "d", "timestamp": START.isoformat(), "name": "bot", "scores": [score(3, id="s1", source="API")]}
    event = ("gen_ai.evaluation.result", {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5})
    add(store.parent, "more.jsonl", trace, otel.request(otel.otlp_span(events=[event])))
    found = read_again(Store.at(store).snapshot().spans().collect())["scores"]
    assert sorted(found.select("run_id", "name", "value").rows()) == [(otel.TRACE_ID, "tone", 0.5), ("d", "rating", 3)]


PRIVATE = [
    score(1, "a", comment="private words", **target)
    for target in ({"run_id": "a"}, {"response_id": "resp-a"}, {"session_id": "s"}, {"run_id": "gone", "user": "ann"})
]


@pytest.mark.parametrize(("flags", "left"), [((), 1), (("--payloads-only",), 5)])
def test_prune_erases_scores_and_a_second_read_does_not_bring_them_back(store, flags, left):
    records = [*PRIVATE, score(2, run_id="c", comment="stays")]
    add(store.parent, "scores.jsonl", *records)
    assert files_holding(store, "private words")
    result = loupe("prune", "--where", "user=ann", "--yes", "--json", "--store", store, *flags)
    assert (result.json["scores"], str(store.parent / "scores.jsonl") in result.json["sources"]) == (4, True)
    add(store.parent, "again.jsonl", *records)
    assert not files_holding(store, "private words")
    kept = open_store(store).scores().collect()
    assert (kept.height, kept["comment"].drop_nulls().to_list()) == (left, ["stays"])


def test_a_store_with_no_content_keeps_no_comments(tmp_path):
    ingest(write(tmp_path / "scores.jsonl", PRIVATE), tmp_path / "store", content=False)
    assert not files_holding(tmp_path / "store", "private words")
    assert loupe("sql", "SELECT count(*) AS n FROM scores", "--json", "--store", tmp_path / "store").json == [{"n": 4}]
