"""A model call as a turn of a conversation: which of its messages are new."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from loupe_core.analysis.run.messages import Message, message_of
from loupe_core.importers.decoding import dumps
from loupe_core.schema.spans import Content


class Turn(NamedTuple):
    """The keys of what a call sent and received: enough to recognise them in a later request."""

    sent: list[int]
    received: int | None

    def continues(self, earlier: "Turn") -> bool:
        """Whether this call continues `earlier`.

        A shared system prompt is not enough, because parallel calls share it too.
        """
        return earlier.received in self.sent or (bool(earlier.sent) and earlier.sent[-1] in self.sent[:-1])


class Conversation(NamedTuple):
    reply: Message | None
    previous: int | None  # The idx of the call that this one continues.
    new: list[bool]  # For each message of the request: True if the previous call neither sent nor received it.


class Conversations:
    """Model calls, read in order. Requests repeat their history, so each message is parsed only once."""

    def __init__(self) -> None:
        self._turns: dict[int, Turn] = {}
        self._keys: dict[int, int] = {}
        self._last: dict[int, tuple[int, Any]] = {}  # By `id()`. The message is kept here, so its id is not reused.

    def read(self, idx: int, content: Content, earlier: Iterable[int] = ()) -> Conversation:
        """`earlier` are calls already read that this one may continue, likeliest first."""
        messages = content.input["messages"] if content.input else []
        keyed = [self._last.get(id(message)) or (self._key(message), message) for message in messages]
        self._last, sent = dict(zip(map(id, messages), keyed, strict=True)), [key for key, _ in keyed]
        reply = message_of(content.output) if content.output else None
        turn = self._turns[idx] = Turn(sent, reply.key if reply else None)
        for other in earlier:
            if turn.continues(self._turns[other]):
                return Conversation(reply, other, _new(sent, self._turns[other]))
        return Conversation(reply, None, [True] * len(sent))

    def _key(self, message: Any) -> int:
        written = hash(dumps(message))
        if written not in self._keys:
            self._keys[written] = message_of(message).key
        return self._keys[written]


def _new(sent: list[int], earlier: Turn) -> list[bool]:
    """Mark the new messages. All after the earlier reply are new, even if a looping agent sent the same text before."""
    known = Counter([*earlier.sent, earlier.received])
    history = len(sent) - sent[::-1].index(earlier.received) if earlier.received in sent else len(sent)
    new = []
    for key in sent[:history]:
        new.append(known[key] <= 0)
        known[key] -= 1
    return new + [True] * (len(sent) - history)
