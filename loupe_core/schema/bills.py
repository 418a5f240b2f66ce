"""A provider's bill, as every bill reader returns it. Bills are not stored: they are read when a report needs them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

BILL_FORMAT = "bill"  # In the ledger of sources.
WEB_SEARCH = "web search"  # The name of the one fee that traces also record.

# A `fee` is a charge for something that has no tokens, such as storage. Its name is in `model`.
Kind = Literal["usage", "fee", "credit", "tax"]


class Tokens(NamedTuple):
    """Counts that do not overlap, named like the rates that they pay."""

    input: float = 0
    cache_read: float = 0
    cache_write: float = 0
    cache_write_1h: float = 0
    output: float = 0

    @property
    def all_input(self) -> float:
        return sum(self) - self.output

    def plus(self, other: "Tokens", times: float = 1) -> "Tokens":
        return Tokens(*(own + times * more for own, more in zip(self, other, strict=True)))


@dataclass(frozen=True, kw_only=True)
class BillLine:
    """One row of a bill. A row with no amount and no tokens only says that the bill covers its period.

    Attributes:
        end: The first instant after the period.
        identity: The values that identify this row in its period, so that a second copy of it can be found.
        grouped_by: The names of the fields in `identity`. Exports that differ in them cannot be compared row by row.
        product: For a usage export, what it counts. Exports of different products add up.
        splits_cache: False if `tokens.input` includes cached tokens.
    """

    start: datetime
    end: datetime
    identity: Hashable = ()
    grouped_by: frozenset[str] = frozenset()
    kind: Kind = "usage"
    provider: str | None = None
    project: str | None = None
    project_id: str | None = None
    model: str | None = None
    product: str = ""
    usd: float | None = None
    tokens: Tokens | None = None
    splits_cache: bool = True


@dataclass
class Export:
    """One table of a CSV file, or one time bucket of an API page. It is complete from `start` to `end`.

    Attributes:
        is_utc: Its days are UTC days. Those of a plain CSV file have no time zone.
        has_more: It is the last bucket of a page that is followed by another page.
        skipped_rows: Rows for cloud services other than models.
    """

    file: str
    format: str
    provider: str | None
    start: datetime
    end: datetime
    lines: list[BillLine] = field(default_factory=list)
    is_utc: bool = True
    has_more: bool = False
    skipped_rows: int = 0
