import subprocess
import sys
from pathlib import Path

import pytest

from loupe_core import Filter, detect_format, import_any, ingest, open_store
from tests.support.records import jsonl, llm, run, tool, write

SAMPLES = sorted(path for path in (Path(__file__).parents[1] / "samples").iterdir() if ".json" in path.suffix)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_sample_reads_the_same_with_and_without_a_store(sample, tmp_path):
    traces = import_any(sample.read_text(encoding="utf-8"))
    ingest(sample, tmp_path / "store")
    assert traces
    assert [open_store(tmp_path / "store").trace(trace.run.id) for trace in traces] == traces


def test_the_samples_cover_every_format():
    assert {detect_format(sample.read_bytes()) for sample in SAMPLES} == {"otlp", "langfuse", "sdk"}


def test_a_crashed_run():
    (trace,) = import_any(jsonl(run("r", llm(), tool("search", 1, 2, output="found"), status=None)))
    assert (trace.run.status, trace.run.outcome) == ("error", "unfinished")
    assert [(step.idx, step.parent_idx, step.output) for step in trace.steps] == [
        (0, None, None),
        (1, 0, None),
        (2, 0, "found"),
    ]
    assert trace.run.total_cost_usd == pytest.approx(0.00021)


@pytest.mark.parametrize("data", ["", "hello", '{"a": 1}', "[1, 2]", b"\x89PNG\r\n"])
def test_an_unknown_format_is_a_value_error_in_plain_words(data):
    with pytest.raises(ValueError, match="Loupe reads"):
        import_any(data)


def test_a_bad_record_is_not_dropped_silently():
    with pytest.raises(ValueError, match="line 2"):
        import_any(jsonl(run("r", llm())).replace('"idx": 0', '"idx": "first"'))


def test_frames_have_costs_and_take_a_filter(tmp_path):
    ingest([write(tmp_path / "a.jsonl", run("a", llm(), agent="x"), run("b", llm(), agent="y"))], tmp_path / "store")
    store = open_store(tmp_path / "store")
    assert store.runs("agent=x").select("id", "total_cost_usd").collect().rows() == [("a", pytest.approx(0.00021))]
    assert store.steps(Filter(agent="y")).collect()["cost_usd"].to_list() == [None, pytest.approx(0.00021)]


def test_opening_no_store_creates_none(tmp_path):
    with pytest.raises(ValueError, match="no store"):
        open_store(tmp_path / "nowhere")
    assert not (tmp_path / "nowhere").exists()


def test_help_loads_nothing_heavy():
    program = "import sys, loupe_core.cli as cli; cli.main(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr.split()
    assert {"polars", "pydantic", "streamlit", "numpy", "rich", "msgspec"}.isdisjoint(loaded)
