"""Every version must open a store of format 1 whole, add to it and rebuild it."""

import shutil
from pathlib import Path

import pytest

from loupe_core import ingest, open_store
from tests.support.cli import loupe
from tests.support.records import llm, run, write
from tests.support.storage import otlp_call, otlp_line, run_ids
from tests.support.stores import content

OTLP_RUN = f"{1:032x}"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "store-v1", tmp_path / "old")


def assert_whole(store):
    summary = loupe("summary", "--json", "--store", store).json
    totals = {"runs": 3, "steps": 6, "llm_calls": 3, "input_tokens": 1200, "output_tokens": 110}
    assert {key: summary[key] for key in totals} == totals
    assert summary["tool_errors"] == {"search": 1}
    assert open_store(store).trace("langfuse-run").run.user == "u-1"
    assert "synthetic answer" in str(open_store(store).trace("langfuse-run").steps[0].output)
    assert "synthetic question" in str(open_store(store).trace("sdk-run").steps[1].input)
    assert open_store(store).trace(OTLP_RUN).steps[1].attributes["note"] == "synthetic"


def test_it_opens_whole(old):
    assert_whole(old)
    sources = loupe("sources", "--json", "--store", old).json
    assert [(source["path"], source["format"], len(source["problems"])) for source in sources] == [
        ("/traces/langfuse.jsonl", "langfuse", 0),
        ("/traces/otlp.jsonl", "otlp", 0),
        ("/traces/refused.json", None, 1),
        ("/traces/sdk.jsonl", "sdk", 0),
    ]


def test_it_takes_new_runs_and_late_spans_and_not_the_pruned_run(old, tmp_path):
    write(tmp_path / "new" / "sdk.jsonl", run("new-run", llm()), run("pruned-run", llm()))
    (tmp_path / "new" / "late.jsonl").write_text(otlp_line(otlp_call(1, 3, parent=1, tokens=5)))
    assert not ingest(tmp_path / "new", old).problems
    assert run_ids(old) == [OTLP_RUN, "langfuse-run", "new-run", "sdk-run"]
    assert open_store(old).trace(OTLP_RUN).run.total_input_tokens == 105

    before = content(old)
    assert loupe("ingest", "--rebuild", "--store", old).status == 0
    assert content(old) == before


def test_it_is_rebuilt_from_its_spans_alone(old):
    (old / "catalog.sqlite").unlink()
    for table in ("steps", "runs"):
        shutil.rmtree(old / table)
    assert loupe("ingest", "--rebuild", "--store", old).status == 0
    assert_whole(old)
