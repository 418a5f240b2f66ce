"""The sampling rate that a span states in its W3C trace state.

See https://opentelemetry.io/docs/specs/otel/trace/tracestate-probability-sampling/
"""

import re
from functools import lru_cache

# Python's console exporter writes the entry as `{key=ot, value=th:c}`.
_THRESHOLD = re.compile(r"(?:(?:^|[,\s])ot=|key=ot, value=)(?:[^,;]*;)*th:([0-9a-fA-F]{1,14})(?![^;,\s}])")


@lru_cache(maxsize=256)
def sample_rate(trace_state: str) -> float | None:
    """The share of such spans that the sampler keeps. None if it keeps all, or if the state does not say.

    The threshold is the share that it drops, as the hexadecimal digits of a fraction: `th:c` drops 12/16.
    """
    if not (found := _THRESHOLD.search(trace_state[:1024])):
        return None
    whole, dropped = 1 << 4 * len(found[1]), int(found[1], 16)
    return (whole - dropped) / whole if dropped else None
