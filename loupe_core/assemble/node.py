"""A step as the counting rules see it."""

from collections.abc import Callable, Sequence

import msgspec
import polars as pl

from loupe_core.assemble.names import bare
from loupe_core.schema.spans import FAST, STANDARD
from loupe_core.schema.tables import USAGE

_IDENTITY = ("call_id", "request_model", "response_model", "provider", "prompt", "service_tier", "unbilled")


class Node(msgspec.Struct, eq=False, gc=False):
    """The fields are columns of the numbered spans, with times in microseconds."""

    idx: int
    parent_idx: int | None
    parent_id: str | None
    kind: str
    name: str | None
    tool: str | None
    scope: str | None
    started_at: int
    ended_at: int
    error: str | None
    is_call: bool  # The span itself says that it is a chat or embedding call.
    call_id: str | None
    request_model: str | None
    response_model: str | None
    provider: str | None
    prompt: str | None
    service_tier: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    reasoning_tokens: int | None
    input_audio_tokens: int | None
    input_image_tokens: int | None
    input_video_tokens: int | None
    cache_read_audio_tokens: int | None
    cache_read_image_tokens: int | None
    output_audio_tokens: int | None
    output_image_tokens: int | None
    output_video_tokens: int | None
    web_searches: int | None
    reported_cost_usd: float | None
    unbilled: str | None
    counted: bool
    left_out: str | None
    twin_of: int | None

    @property
    def has_usage(self) -> bool:
        return bool(self.input_tokens or self.output_tokens or self.reported_cost_usd)

    @property
    def unanswered(self) -> bool:
        return self.error is not None and not self.has_usage

    def drop_usage(self) -> None:
        for name in USAGE:
            setattr(self, name, None)

    def absorb(self, twin: "Node") -> None:
        """Mark `twin` as a second record of this call, and fill this node's empty fields from it."""
        cached, thought = self._cached, self.reasoning_tokens or 0
        for name in (*_IDENTITY, *USAGE):
            if not getattr(self, name) and (value := getattr(twin, name)) is not None:
                setattr(self, name, value)
        if (self.service_tier, twin.service_tier) == (STANDARD, FAST):
            self.service_tier = FAST
        self.input_tokens = _with_part(self.input_tokens, cached, self._cached, twin.input_tokens)
        self.output_tokens = _with_part(self.output_tokens, thought, self.reasoning_tokens or 0, twin.output_tokens)
        twin.drop_usage()
        twin.counted, twin.left_out, twin.twin_of = False, "twin", self.idx

    @property
    def _cached(self) -> int:
        return (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)


def edit_as_nodes(steps: pl.DataFrame, edit: Callable[[Sequence[Node]], None]) -> pl.DataFrame:
    """`steps`, with the changes that `edit` makes to a node for each of them."""
    fields, times = Node.__struct_fields__, ("started_at", "ended_at")
    facts = steps.with_columns(pl.col(times).cast(pl.Int64), tool=pl.coalesce("tool", bare("name"))).select(fields)
    nodes = [Node(*row) for row in facts.iter_rows()]
    edit(nodes)
    columns = dict(zip(fields, zip(*map(msgspec.structs.astuple, nodes), strict=True), strict=True))
    return steps.with_columns(pl.DataFrame(columns, schema=facts.schema).drop(*times, "tool"))


def _with_part(whole: int | None, known: int, part: int, twins_whole: int | None) -> int | None:
    """A token total, after the twin has supplied a larger `part` of it (cached or reasoning tokens).

    The total may have left out the newly known tokens. Add them if that gives the twin's total, or if `part` would
    otherwise be larger than the total.
    """
    with_rest = (whole or 0) + part - known
    return with_rest if with_rest == twins_whole or part > (whole or 0) else whole
