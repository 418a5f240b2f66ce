"""Small synthetic trace files in every container, and one way to read them."""

import csv
import gzip
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from loupe_core.importers import Reading, read_spans

TRACE = "0af7651916cd43dd8448eb211c80319c"
NOON_US = 1_794_744_000_000_000  # 2026-11-15T12:00:00Z


def read(data, name="a.json", **limits):
    reading = Reading()
    data = data.encode() if isinstance(data, str) else data
    return list(read_spans(io.BytesIO(data), reading, name=name, **limits)), reading


def clean(data, name="a.json"):
    spans, reading = read(data, name)
    assert reading.problems == reading.bad_fields == []
    return spans


def facts(spans):
    return [msgspec.structs.replace(span, payload=None, resource=None) for span in spans]


def step(idx=0, **fields):
    times = {"started_at": "2026-11-15T12:00:00Z", "ended_at": "2026-11-15T12:00:01.5Z"}
    return {"type": "step", "run_id": "r", "idx": idx, "kind": "llm", "name": "größe", **times, **fields}


def observation(number=1, **fields):
    return {
        "id": f"a{number:015x}",
        "traceId": TRACE,
        "type": "GENERATION",
        "name": "größe",
        "startTime": "2026-11-15 12:00:00.120000",
        "endTime": "2026-11-15 12:00:01.500000",
        "latencyMs": 1380,
        "level": "DEFAULT",
        "model": "gpt-4o",
        "input": 'Two\n"lines", {really};\tand a tab',
        "usageDetails": {"input": 100, "output": 10},
        "totalCost": 0.25,
        "parentObservationId": None,
    } | fields


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def table(rows, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerow(rows[0])
    writer.writerows([json.dumps(c) if isinstance(c, dict | list) else c for c in row.values()] for row in rows)
    return text.getvalue()


def parquet(rows):
    columns = {
        "id": pa.array([row["id"].encode() for row in rows]),
        "trace_id": [row["traceId"] for row in rows],
        **{key: [row[key] for row in rows] for key in ("type", "name")},
        **{
            f"{side}_time": pa.array([datetime.fromisoformat(row[f"{side}Time"]) for row in rows], pa.timestamp("ns"))
            for side in ("start", "end")
        },
        "provided_model_name": [row["model"] for row in rows],
        "usage_details": pa.array([list(r["usageDetails"].items()) for r in rows], pa.map_(pa.string(), pa.uint64())),
        "total_cost": pa.array([Decimal(str(row["totalCost"])) for row in rows], pa.decimal128(18, 12)),
    }
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=2)
    return file.getvalue()


def request_json(number):
    span = {"traceId": TRACE, "spanId": f"{number:016x}", "name": "work", "startTimeUnixNano": f"{NOON_US}000"}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def request_bytes(number):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    spans.add(
        trace_id=bytes.fromhex(TRACE), span_id=number.to_bytes(8), name="work", start_time_unix_nano=NOON_US * 1000
    )
    return request.SerializeToString()


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def _every_container():
    numbers = (1, 2, 3)
    rows, steps = [observation(n) for n in numbers], lines(step(n) for n in numbers).encode()
    requests, binary = [request_json(n) for n in numbers], [request_bytes(n) for n in numbers]
    return {
        "steps.jsonl": steps,
        "requests.jsonl": lines(requests).encode(),
        "array.json": json.dumps(rows).encode(),
        "indented-array.json": json.dumps(requests, indent=2).encode(),
        "page.json": json.dumps({"data": rows, "meta": {}}, indent=1, ensure_ascii=False).encode(),
        "documents.json": "\n".join(json.dumps(request, indent=4) for request in requests).encode(),
        "glued.json": "".join(map(json.dumps, requests)).encode(),
        "wide.jsonl": steps.decode().encode("utf-16"),
        "members.jsonl.gz": b"".join(gzip.compress(line, mtime=0) for line in steps.splitlines(keepends=True)),
        "frames.jsonl.zst": b"".join(map(zstandard.compress, steps.splitlines(keepends=True))),
        "requests.pb": b"".join(binary),
        "requests.pb.gz": gzip.compress(b"".join(binary), mtime=0),
        "collector.pb": framed(binary),
        "collector-zstd.pb": framed(map(zstandard.compress, binary)),
        "collector-zstd.json": framed(zstandard.compress(json.dumps(request).encode()) for request in requests),
        "rows.csv": table(rows).encode(),
        "rows.csv.gz": gzip.compress(table(rows).encode(), mtime=0),
        "rows.zip": zipped({"rows.csv": table(rows)}),
        "app.log": "".join(
            f"app-1  | {line}\n" for row in rows for line in json.dumps(row, indent=1).splitlines()
        ).encode(),
        "rows.parquet": parquet(rows),
        "rows.parquet.gz": gzip.compress(parquet(rows), mtime=0),
    }


FILES = _every_container()  # Each holds three spans.
