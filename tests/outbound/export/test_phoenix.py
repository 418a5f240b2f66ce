"""Opt-in: export to a real Phoenix, and read the runs back from its API.

python -m venv phoenix-env
phoenix-env/bin/pip install arize-phoenix==20.26.1 'opentelemetry-sdk<1.46' 'opentelemetry-instrumentation>=0.60b0'
LOUPE_PHOENIX_PYTHON=$PWD/phoenix-env/bin/python .venv/bin/pytest tests/outbound/export/test_phoenix.py
"""

import json
import os
from pathlib import Path

import pytest

from loupe_core import ingest, open_store
from tests.support.browser import eventually
from tests.support.cli import loupe
from tests.support.phoenix import get, phoenix
from tests.support.records import llm, run, step, tool, write

PYTHON = os.environ.get("LOUPE_PHOENIX_PYTHON")
SAMPLES = Path(__file__).parents[3] / "samples"
KINDS = {"agent": "AGENT", "llm": "LLM", "tool": "TOOL", "retrieval": "EMBEDDING", "other": "CHAIN"}


@pytest.mark.skipif(not PYTHON, reason="set LOUPE_PHOENIX_PYTHON to a Python that has arize-phoenix")
def test_phoenix_shows_the_same_trees(tmp_path):
    question = {"messages": [{"role": "user", "content": "Is it true?"}], "tools": None}
    records = run(
        "split",
        llm(0, 1),
        tool("delegate", 1, 6),
        step("agent", "checker", 2, 6, parent=2),
        step("retrieval", "embed", 2, 3, parent=3, model="text-embedding-3-small", input_tokens=8),
        tool("fetch", 3, 4, parent=3, error="HTTP 403"),
        llm(4, 5, parent=3, input=question, output={"role": "assistant", "content": "Yes."}),
    )
    write(tmp_path / "traces" / "sub-agent.jsonl", [record for record in records if record.get("idx", 0) >= 3])
    write(tmp_path / "traces" / "agent.jsonl", [record for record in records if record.get("idx", 0) < 3])
    ingest([tmp_path / "traces", SAMPLES], tmp_path / "store")
    store = open_store(tmp_path / "store")
    traces = [store.trace(run_id) for run_id in store.runs().collect()["id"]]
    count = sum(len(trace.steps) for trace in traces)

    with phoenix(PYTHON, tmp_path) as url:

        def stored():
            spans = get(f"{url}/v1/projects/default/spans?limit=1000")["data"]
            return spans if len(spans) >= count else None

        for _ in range(2):
            assert loupe("export", "--store", tmp_path / "store", "--endpoint", url).status == 0
        refused = loupe("export", "--store", tmp_path / "store", "--endpoint", url, "--encoding", "json")
        spans = eventually(stored, seconds=300)

    assert "415" in refused.err
    assert len(spans) == count
    idx_of = {span["context"]["span_id"]: span["attributes"]["loupe.sequence"] for span in spans}
    for trace in traces:
        own = [s for s in spans if s["attributes"].get("loupe.run.id", s["context"]["trace_id"]) == trace.run.id]
        own.sort(key=lambda span: span["attributes"]["loupe.sequence"])
        tree = [(s["name"], s["span_kind"], idx_of.get(s["parent_id"]), s["status_message"] or None) for s in own]
        assert tree == [(step.name, KINDS[step.kind], step.parent_idx, step.error) for step in trace.steps]
        tokens = [span["attributes"].get("llm.token_count.prompt", 0) for span in own if span["span_kind"] == "LLM"]
        assert sum(tokens) == trace.run.total_input_tokens
    [answer] = [span["attributes"] for span in spans if "Is it true?" in json.dumps(span)]
    assert answer["llm.output_messages.0.message.content"] == "Yes."
