"""A step as the counting rules see it."""

import msgspec

from loupe_core.tables import USAGE

_IDENTITY = ("call_id", "request_model", "response_model", "provider", "service_tier")


class Node(msgspec.Struct, eq=False, gc=False):
    """The fields are columns of the numbered spans, with times in microseconds."""

    idx: int
    parent_idx: int | None
    parent_id: str | None
    kind: str
    name: str | None
    scope: str | None
    started_at: int
    ended_at: int
    error: str | None
    is_call: bool  # A chat or embedding call, by its own account.
    call_id: str | None
    request_model: str | None
    response_model: str | None
    provider: str | None
    service_tier: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    reasoning_tokens: int | None
    reported_cost_usd: float | None
    counted: bool
    left_out: str | None
    twin_of: int | None

    @property
    def has_usage(self) -> bool:
        return bool(self.input_tokens or self.output_tokens or self.reported_cost_usd)

    def drop_usage(self) -> None:
        for name in USAGE:
            setattr(self, name, None)

    def absorb(self, twin: "Node") -> None:
        """Count in place of `twin`, another record of the same call, and take what this one lacks from it."""
        # A record that knows nothing of a part may have left it out of the total too.
        if self._lacks(twin, "cache_read_tokens", "cache_write_tokens"):
            self.input_tokens = max(self.input_tokens or 0, twin.input_tokens or 0)
        if self._lacks(twin, "reasoning_tokens"):
            self.output_tokens = max(self.output_tokens or 0, twin.output_tokens or 0)
        for name in (*_IDENTITY, *USAGE):
            if not getattr(self, name) and (value := getattr(twin, name)) is not None:
                setattr(self, name, value)
        twin.drop_usage()
        twin.counted, twin.left_out, twin.twin_of = False, "twin", self.idx

    def _lacks(self, twin: "Node", *names: str) -> bool:
        return any(getattr(twin, name) and not getattr(self, name) for name in names)
