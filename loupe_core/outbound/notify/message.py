"""One notification: what opened and what ended since the last one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from loupe_core.reports.formatting import plural

_MAX_ITEMS = 10
# What a chat or mail program could read as markup, a mention, a channel, an emoji or a link. Each is replaced by a
# character that looks the same. No way of escaping works in all of those programs.
_ACTIVE = re.compile(
    r"""[<>@*`~\[\]|&#\\{}]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore inside a word is safe.
    | (?<=\S)\.(?=[^\W\d_]{2})      # A host name.
    | :(?=\S)(?!\d\d\b)             # A URL or an emoji, but not a time.
    """,
    re.VERBOSE,
)
_TO_FULL_WIDTH = 0xFEE0


class Item(msgspec.Struct, frozen=True):
    """An incident as messages show it."""

    id: str
    kind: str
    agent: str | None
    title: str
    subject: str
    text: str
    url: str | None = None

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.subject})" if self.subject else self.title


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    opened: Sequence[Item] = ()
    ended: Sequence[Item] = ()

    def payload(self) -> dict[str, Any]:
        """Slack reads `text`. The lists are for other programs."""
        opened, ended = ([{"id": one.id, "kind": one.kind} for one in items] for items in (self.opened, self.ended))
        return {"text": f"{self.title}\n\n{self.body}", "unfurl_links": False, "opened": opened, "ended": ended}


TEST = Message("Loupe: test message", "Notifications reach this address. This message reports no incident.")


def compose(opened: Sequence[Item], ended: Sequence[Item]) -> Message:
    """`opened` is worst first. The items of one agent are put together."""
    if opened:
        more = f", and {len(opened) - 1:,} more" if len(opened) > 1 else ""
        title = f"Loupe: {opened[0].heading}{more}"
    else:
        title = f"Loupe: Ended: {ended[0].heading}" if len(ended) == 1 else f"Loupe: {len(ended):,} incidents ended"
    return Message(as_text(title), "\n\n".join(_paragraphs(opened, ended)), opened, ended)


def _paragraphs(opened: Sequence[Item], ended: Sequence[Item]) -> Iterator[str]:
    shown = opened[:_MAX_ITEMS]
    for group in dict.fromkeys(item.agent or item.kind for item in shown):
        items = (item for item in shown if (item.agent or item.kind) == group)
        yield "\n".join(line for item in items for line in (as_text(f"{item.title}: {item.text}"), item.url) if line)
    if more := len(opened) - len(shown):
        yield f"{plural(more, 'more incident')} opened. The dashboard's overview and loupe check list them all."
    if ended:
        lines = [as_text(f"Ended: {item.heading}. {item.text}") for item in ended[:_MAX_ITEMS]]
        more = len(ended) - len(lines)
        yield "\n".join([*lines, *[f"{plural(more, 'more incident')} ended."] * bool(more)])


def as_text(text: str) -> str:
    """One line that no program reads as anything but text."""
    visible = "".join(char for char in " ".join(text.split()) if unicodedata.category(char)[0] != "C")
    return _ACTIVE.sub(lambda match: "․" if match[0] == "." else chr(ord(match[0]) + _TO_FULL_WIDTH), visible)
