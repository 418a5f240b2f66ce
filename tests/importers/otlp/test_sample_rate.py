import io
import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace._sampling_experimental import composable_traceid_ratio_based, composite_sampler
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from loupe_core.importers.format import Stored
from loupe_core.importers.otlp import FORMAT
from loupe_core.importers.otlp.sampling import sample_rate
from loupe_core.importers.reading import read_spans
from loupe_core.importers.report import Reading


@pytest.mark.parametrize(
    ("state", "rate"),
    [
        ("ot=th:c", 0.25),
        ("ot=th:e666", 0.1),
        ("vendor=x, ot=rv:6e6d1a75832a2f;th:8;p:1,other=th:f", 0.5),
        ("ot=th:0", None),
        ("ot=rv:6e6d1a75832a2f,other=th:8", None),
        ("robot=th:8", None),
        ("ot=th:8z", None),
        ("ot=th:" + "f" * 15, None),
    ],
)
def test_the_threshold_is_the_share_that_was_dropped(state, rate):
    assert sample_rate(state) == (rate and pytest.approx(rate, rel=1e-3))


def _sampled_span():
    exporter, provider = InMemorySpanExporter(), TracerProvider(composite_sampler(composable_traceid_ratio_based(0.25)))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    while not exporter.get_finished_spans():
        provider.get_tracer("test").start_span("chat").end()
    return exporter.get_finished_spans()[0]


def _otlp_json(span):
    times = {"startTimeUnixNano": span.start_time, "endTimeUnixNano": span.end_time}
    one = {"traceId": "a" * 32, "spanId": "b" * 16, "traceState": span.context.trace_state.to_header(), **times}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}).encode()


@pytest.mark.parametrize(
    "encode", [lambda span: encode_spans([span]).SerializeToString(), lambda span: span.to_json().encode(), _otlp_json]
)
def test_the_rate_of_a_real_sampler_is_read_and_stays_in_the_payload(encode):
    (span,) = read_spans(io.BytesIO(encode(_sampled_span())), Reading(), name="traces.json")
    (again,) = FORMAT.read_again(Stored("span", span.run_id, span.span_id, span.payload, span.resource))
    assert (span.sample_rate, again.sample_rate) == (0.25, 0.25)
