"""The small parts of a report: pieces of text, groups of lines, and headline figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from loupe_core.reports import formatting
from loupe_core.reports.links import Link

Tone = Literal["good", "bad", "warn", "muted", "strong", "code"]


@dataclass(frozen=True)
class Cell:
    """A piece of text in a table or a sentence. A renderer ignores the extras that it cannot show."""

    text: str
    link: Link | None = None
    tone: Tone | None = None
    hint: str | None = None


@dataclass(frozen=True)
class Lines:
    """Lines of text that belong together. `lead` is a report's answer, and `notes` are its small print."""

    lines: Sequence[str]
    style: Literal["text", "heading", "lead", "notes", "warning"] = "text"


@dataclass(frozen=True)
class Card:
    """A headline figure, with its change since an earlier period."""

    label: str
    value: str
    change: float | None = None
    remark: str = ""  # What the change is measured against.
    format_change: Callable[[float | None], str] = formatting.change
    rise_is_bad: bool = True
    help: str | None = None

    @property
    def has_moved(self) -> bool:
        """Whether the change is large enough to show."""
        return bool(round(self.change or 0, 3))

    @property
    def change_text(self) -> str:
        return "" if self.change is None else self.format_change(self.change)

    @property
    def comparison(self) -> str:
        return f"{self.change_text} {self.remark}".strip()
