"""Spans ingested a second, against Arize Phoenix with its default SQLite.

tests/outbound/export/test_phoenix.py says how to set one up.

Phoenix gets 1,000 runs, as the 40,000 would take it an hour, already converted to the protobuf that it needs. Its time
runs from the first request until every span can be queried.
"""

import base64
import json
import os
import sys
import time
import urllib.request
from tempfile import TemporaryDirectory

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.benchmarks.harness import Workload, in_turn, report, seconds
from tests.benchmarks.ingest import RUNS, ingest_seconds
from tests.support.phoenix import phoenix

_COUNT = json.dumps({"query": "{ projects { edges { node { recordCount } } } }"}).encode()
_LONGEST_SECONDS = 1800


def as_protobuf(line):
    def with_base64_ids(value):
        ids = value.keys() & {"traceId", "spanId", "parentSpanId"}
        return value | {key: base64.b64encode(bytes.fromhex(value[key])).decode() for key in ids}

    return ParseDict(json.loads(line, object_hook=with_base64_ids), ExportTraceServiceRequest()).SerializeToString()


def post(url, body, content_type):
    with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": content_type})) as reply:
        return reply.read()


def stored_spans(url):
    projects = json.loads(post(f"{url}/graphql", _COUNT, "application/json"))["data"]["projects"]
    return sum(edge["node"]["recordCount"] for edge in projects["edges"])


def send(url, requests, spans):
    deadline = time.monotonic() + _LONGEST_SECONDS
    for request in requests:
        post(f"{url}/v1/traces", request, "application/x-protobuf")
    while stored_spans(url) < spans:
        assert time.monotonic() < deadline, "Phoenix did not store every span"
        time.sleep(0.5)


def main():
    if not (python := os.environ.get("LOUPE_PHOENIX_PYTHON")):
        print("Skipped: set LOUPE_PHOENIX_PYTHON to a Python that has arize-phoenix.")
        return 0
    small, large = Workload(1000), Workload(RUNS)
    requests = [as_protobuf(line) for line in small.one_file.read_bytes().splitlines()]
    with TemporaryDirectory() as folder, phoenix(python, folder) as url:
        theirs = small.totals["steps"] / seconds(send, url, requests, small.totals["steps"])
    ours, alike = (
        workload.totals["steps"] / in_turn(lambda workload=workload: ingest_seconds(workload, workload.traces))[0]
        for workload in (large, small)
    )
    detail = f"{ours:,.0f} spans a second against {theirs:.0f}; on 1,000 runs, start-up included, {alike:,.0f}"
    return int(not report("rate against Phoenix", ours / theirs, "×", detail, must=300, aim=1000, at_least=True))


if __name__ == "__main__":
    sys.exit(main())
