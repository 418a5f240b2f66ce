"""Looking at a store's files, and traces in the formats that `records` does not build."""

import json
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from loupe_core import ingest
from loupe_core.schema.tables import TABLES
from loupe_core.store import Store
from tests.support.records import START, jsonl, llm, run, tool
from tests.support.stores import content


def runs(*numbers, padding=0):
    """For each number a run `rN` of three steps, with 1,000 + N input tokens."""
    return [run(f"r{n}", llm(tokens=(1000 + n, 10), input="x" * padding), tool("search")) for n in numbers]


def append(path, text):
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(text)


def run_ids(store):
    return Store.at(store).read(lambda snapshot: sorted(snapshot.runs().select("id").collect()["id"]))


def stored_records(store):
    return Store.at(store).snapshot().spans().select(pl.len()).collect().item()


def clean_content(*all_runs):
    """What a new store says after reading these runs from one file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "all.jsonl").write_text(jsonl(*all_runs), encoding="utf-8")
        ingest(Path(folder, "all.jsonl"), Path(folder, "store"))
        return content(Path(folder, "store"))


def live_files(store, *tables):
    snapshot = Store.at(store).snapshot()
    return {path for table in tables or TABLES for path in snapshot.paths(table)}


def files_on_disk(store, *tables):
    return {path for table in tables or TABLES for path in (store / table).rglob("*") if path.is_file()}


def all_bytes(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def files_holding(store, text):
    """The files in which `text` stands, as it is or once Parquet is decompressed."""
    return [
        path
        for path, data in all_bytes(store).items()
        if text.encode() in data or (data.endswith(b"PAR1") and text in pl.read_parquet(data).write_ndjson())
    ]


def flip_bit(path, offset, bit=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1 << bit
    path.write_bytes(data)


def otlp_span(trace, span, *, parent=None, at=START, events=(), **attributes):
    """Ids are numbers. In the names of attributes, two underscores stand for a dot."""
    nanoseconds = int(at.timestamp()) * 10**9

    def listed(values):
        return [
            {"key": key.replace("__", "."), "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
            for key, value in values.items()
        ]

    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{span:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"step {span}",
        "startTimeUnixNano": str(nanoseconds),
        "endTimeUnixNano": str(nanoseconds + 10**9),
        "attributes": listed(attributes),
        "events": [{"name": "gen_ai.user.message", "attributes": listed({"content": text})} for text in events],
    }


def otlp_call(trace, span, *, tokens=100, **options):
    chat = {"gen_ai__operation__name": "chat", "gen_ai__request__model": "gpt-4o-mini"}
    return otlp_span(trace, span, **chat, gen_ai__usage__input_tokens=tokens, **options)


def otlp_line(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n"


def langfuse_trace(trace, **fields):
    row = {"id": trace, "name": "helpdesk", "timestamp": START.isoformat(), "tags": [], "projectId": "p", **fields}
    return json.dumps(row) + "\n"


def langfuse_call(trace, **fields):
    times = {"startTime": START.isoformat(), "endTime": (START + timedelta(seconds=1)).isoformat()}
    call = {"type": "GENERATION", "model": "gpt-4o-mini", "usageDetails": {"input": 100, "output": 10}}
    return json.dumps({"id": f"{trace}-call", "traceId": trace, "name": "answer", **times, **call, **fields}) + "\n"
