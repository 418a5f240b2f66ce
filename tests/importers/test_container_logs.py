"""Spans in container logs, whose lines have a prefix or a wrapper."""

import gzip
import json

import pytest

from loupe_core.importers.containers import log_lines
from tests.support.trace_files import FILES, clean, facts, read, request_json

TIME = "2026-11-15T12:00:00.123456789Z"
OUTPUT = [
    "Starting up",
    *json.dumps(request_json(1), indent=4).splitlines(),
    '{"level": "info", "msg": "größe"}',
    "{'a Python': 'dict'}",
    "",
    json.dumps(request_json(2)),
    *json.dumps([request_json(3)], indent=2).splitlines(),
]
EXPECTED = facts(clean(FILES["requests.jsonl"]))


def parts(text):
    return [text[start : start + 60] for start in range(0, len(text) or 1, 60)]


def docker(text, stream="stdout"):
    return [json.dumps({"log": part, "stream": stream, "time": TIME}, separators=",:") for part in parts(text + "\n")]


def cri(text, stream="stdout"):
    *first, last = parts(text)
    return [*(f"{TIME} {stream} P {part}" for part in first), f"{TIME} {stream} F {last}"]


def prefixed(template):
    return lambda text, writer="agent": [template.format(writer) + text]


RUNTIMES = {
    "docker": docker,
    "cri": cri,
    "compose": prefixed("{}-1  | "),
    "compose with colour and time": prefixed("\x1b[36m{}-1  | \x1b[0m" + TIME + " "),
    "kubectl with prefix": prefixed("[pod/{}-7d4b9/app] 2026-11-15T13:00:00.1+01:00 "),
    "timestamps": lambda text: [f"{TIME} {text}"],
}


def log(runtime, output=OUTPUT):
    return "".join(f"{line}\n" for text in output for line in RUNTIMES[runtime](text)).encode()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_spans_are_read_whatever_the_name_and_encoding(runtime):
    data = log(runtime)
    saved_again = [data.rstrip(), data.replace(b"\n", b"\r\n"), gzip.compress(data), data.decode().encode("utf-16")]
    for variant in (data, b"\xef\xbb\xbf" + data, *saved_again):
        assert facts(clean(variant, "app.log")) == facts(clean(variant, "app.json")) == EXPECTED


@pytest.mark.parametrize("runtime", [name for name in RUNTIMES if name != "timestamps"])
def test_another_writer_may_interrupt_a_record(runtime):
    [other] = RUNTIMES[runtime]("a warning", "stderr")
    assert facts(clean(log(runtime).replace(b"\n", f"\n{other}\n".encode()), "app.log")) == EXPECTED


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_growing_log_gives_each_span_once(runtime):
    data, at, spans, lines = log(runtime), 0, [], 0
    for end in [*range(150, len(data), 13), len(data)]:
        more, reading = read(data, "app.log", start=at, end=end)
        assert reading.problems == []
        spans, at, lines = spans + more, reading.resume_at, lines + reading.lines
    assert (facts(spans), at, lines) == (EXPECTED, len(data), data.count(b"\n"))


def test_a_record_that_was_cut_off_costs_only_itself():
    spans, reading = read(log("compose", OUTPUT[:5] + OUTPUT), "app.log")
    assert (facts(spans), [problem.line for problem in reading.problems]) == (EXPECTED, [2])


def test_the_record_of_a_writer_that_died_does_not_wait_for_ever(monkeypatch):
    monkeypatch.setattr(log_lines, "_PATIENCE_LINES", 5)
    data = b"other-1 | {\n" + log("compose")
    spans, reading = read(data, "app.log")
    assert (len(spans), reading.resume_at, [problem.line for problem in reading.problems]) == (3, len(data), [1])


def test_a_log_without_spans_is_refused_only_if_it_is_named_like_data():
    data = log("docker", ["Starting up", '{"level": "info"}'])
    assert clean(data, "app.log") == []
    assert "not a trace file" in read(data, "app.json")[1].problems[0].text
