"""OpenTelemetry spans in any envelope, also as Jaeger and Phoenix export them."""

from loupe_core.importers.format import Format, Reader
from loupe_core.importers.otlp.envelopes import from_value
from loupe_core.importers.otlp.stored import content, read_again
from loupe_core.importers.otlp.typed import from_json
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span
from loupe_core.schema.traits import Trait

__all__ = ["FORMAT", "content", "from_json", "from_protobuf", "from_value"]


def from_protobuf(data: bytes, refuse: Refuse) -> list[Span] | None:
    """Read one protobuf request, or return None when the bytes are not one. Logs and metrics are not an error."""
    # Imported here, so that only protobuf files load the library.
    from loupe_core.importers.otlp.protobuf import read_request

    return read_request(data, refuse)


_READER = Reader(from_value=from_value, from_json=from_json, from_protobuf=from_protobuf)

FORMAT = Format(
    name="otlp",
    title="OpenTelemetry",
    version=2,
    reader=lambda *_: _READER,
    traits=[Trait.TAGS_RUNS],
    content=content,
    read_again=read_again,
)
