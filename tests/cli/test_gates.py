"""No report hides missing input, and a gate's exit status depends only on its question."""

import json
import os
import subprocess

import pytest

from tests.support.cli import COMMAND, loupe
from tests.support.records import llm, run, step, tool, write

REPORTS = [
    ["summary"],
    ["runs"],
    ["failures"],
    ["show", "a"],
    ["diff", "a", "b"],
    ["sql", "SELECT 1 AS one"],
    ["costs", "--month", "2026-11", "--budget", "1"],
    ["swaps", "--fail-on-regression"],
    ["compare", "--baseline", "agent=bot", "--candidate", "agent=other", "--fail-on-regression"],
]
NOTE = (
    "Input was refused in odd.json, and 1 possible model call was not recognised in calls.jsonl, "
    "and 1 bad field was ignored in costs.jsonl, so the figures may be incomplete."
)


@pytest.fixture(scope="module")
def incomplete(tmp_path_factory):
    folder = tmp_path_factory.mktemp("incomplete")
    write(folder / "in" / "calls.jsonl", run("a", step("chat", "ask", model="gpt-4o")))
    write(folder / "in" / "costs.jsonl", run("b", llm(cost_usd=-1), agent="other"))
    (folder / "in" / "odd.json").write_text('{"a": 1}')
    assert loupe("ingest", folder / "in", "--store", folder / "store").status == 1
    return folder / "store"


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report[0])
def test_every_report_names_missing_input_and_still_passes(incomplete, report, flags):
    result = loupe(*report, *flags, "--store", incomplete)
    assert result.status == 0, result.err
    assert NOTE in (result.err if flags else result.out + result.err)


def test_json_counts_each_kind_of_missing_input(incomplete):
    found = loupe("summary", "--json", "--store", incomplete).json["missing_input"]
    assert found == {"refused_files": 1, "bad_fields": 1, "unrecognised_calls": 1, "note": NOTE}


@pytest.mark.parametrize(("budget", "status"), [("1", 0), ("0", 1)])
def test_a_closed_pipe_keeps_a_gates_status(incomplete, budget, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [*COMMAND, "costs", "--month", "2026-11", "--budget", budget, "--store", incomplete]
        assert subprocess.run(command, stdout=pipe, stderr=pipe, check=False).returncode == status


def test_the_summary_notes_a_step_with_a_wrong_clock(tmp_path):
    path = write(tmp_path / "a.jsonl", run("a", llm(), tool("search")), run("b", llm()))
    loupe("ingest", path)
    assert "clocks" not in loupe("summary").out
    reset = {"type": "step", "run_id": "a", "idx": 9, "kind": "tool", "started_at": "2000-01-02T00:00:00Z"}
    (tmp_path / "b.jsonl").write_text(json.dumps(reset) + "\n")
    loupe("ingest", tmp_path / "b.jsonl")
    assert "the times of 1 run leave out a step dated over 90 days away" in loupe("summary").out
