"""Protobuf requests, and the Collector's files in which each message follows its length."""

from collections.abc import Iterator

from loupe_core.importers import limits
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import CUT_SHORT, GZIP, ZSTD, Source, Unreadable, decompressed, whole
from loupe_core.schema.spans import Span

_FIELD_1 = b"\x0a"  # Also a newline.
_MESSAGE_STARTS = (_FIELD_1, b"{", GZIP[:1], ZSTD[:1])


def is_request(head: bytes) -> bool:
    """Every request has a field 2. Its tag is a control character, which text does not contain."""
    return head.startswith(_FIELD_1) and b"\x12" in head


def is_framed(head: bytes) -> bool:
    """Any length under 144 MiB starts with a byte that text never starts with."""
    return head[:1] < b"\t" and any(head[:4]) and head[4:5] in _MESSAGE_STARTS


def read_request(source: Source, receiver: Receiver) -> Iterator[list[Span]]:
    """A request is one repeated field, so each repetition can be decoded separately.

    Joined requests can have any size.
    """
    while head := source.peek(6):
        if not head.startswith(_FIELD_1):
            raise Unreadable(f"the protobuf data is damaged at byte {source.offset:,}; copy the file again")
        size = 0
        for used, byte in enumerate(head[1:]):
            size |= (byte & 0x7F) << 7 * used
            if byte < 0x80:
                size += used + 2
                break
        else:
            size = max(size, len(head) + 1)
        if size > limits.RECORD_BYTES:
            raise Unreadable(limits.TOO_LARGE)
        if len(message := source.peek(size)) < size:
            raise Unreadable(CUT_SHORT.format("a protobuf message"))
        source.at += size
        yield receiver.protobuf(message)


def read_frames(source: Source, receiver: Receiver) -> Iterator[list[Span]]:
    """Stops quietly before a message that is still being written."""
    while len(head := source.peek(5)) >= 4:
        size = int.from_bytes(head[:4])
        if size > limits.RECORD_BYTES or (size and head[4:] and head[4:] not in _MESSAGE_STARTS):
            raise Unreadable("the length before a message is damaged, so the rest cannot be read; copy the file again")
        if not size:  # Empty messages, or the zeros that a crash leaves.
            block = source.peek(4096)
            source.at += (len(block) - len(block.lstrip(b"\0"))) // 4 * 4
            continue
        if len(frame := source.peek(4 + size)) < 4 + size:
            return
        source.at += 4 + size
        try:
            message = whole(decompressed(Source(iter([frame[4:]])))) if frame.startswith((GZIP, ZSTD), 4) else frame[4:]
            yield receiver.json(message) if message.startswith(b"{") else receiver.protobuf(message)
        except (Unreadable, limits.OverLimit) as error:
            receiver.refuse(str(error))
        except ValueError:
            receiver.refuse("a message is not valid JSON; the others were read")
