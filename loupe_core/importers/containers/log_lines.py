"""Container logs, in which each line has a prefix or a wrapper: Docker's json-file, CRI, kubectl and Docker Compose.

The runtime splits long lines and interleaves the output of several writers, so records are joined for each writer.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from loupe_core.importers import limits
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import NOT_UTF8, Source, Unreadable
from loupe_core.importers.decoding import loads
from loupe_core.schema.spans import Span

DOCKER_START = b'{"log":"'

_COLOUR = rb"(?:\x1b\[[\d;]{1,12}m)?"
_WRITER = rb"%s[\w.-]{1,200} {1,200}\|%s(?: |$)%s|\[pod/[^\]\n]{1,600}\] " % (_COLOUR, _COLOUR, _COLOUR)
_TIME = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d) "
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?(%s)?(?:%s(?:(stdout|stderr) ([FP])(?: |$))?)?" % (_WRITER, _TIME))
_ANY_PREFIX = re.compile(rb"^(?:%s|%s)" % (_WRITER, _TIME), re.MULTILINE)
_OPENING = re.compile(rb'\s*(?:\[\s*)?(?:\{\s*"|[{\[]\s*$)')
_PATIENCE_LINES = 10_000  # If others write this many lines while a record is open, its writer has probably died.


class _DockerLine(msgspec.Struct):
    log: str
    stream: str


_decode_docker = msgspec.json.Decoder(_DockerLine).decode


def has_prefixes(head: bytes) -> bool:
    return bool(_ANY_PREFIX.search(head))


@dataclass
class _Unfinished:
    """The parts of a split line, or the lines of an indented record."""

    offset: int
    line: int
    indent: int = 0
    last_line: int = 0
    text: bytearray = field(default_factory=bytearray)

    def add(self, text: bytes | bytearray, line: int) -> None:
        self.text += text
        self.last_line = line
        if len(self.text) > limits.RECORD_BYTES:
            raise Unreadable(limits.TOO_LARGE)


class LogLines:
    """One pass over a log. Afterwards `offset` and `lines` tell where the first unfinished record starts."""

    def __init__(self, source: Source, receiver: Receiver) -> None:
        self.offset = self.lines = 0
        self._source, self._receiver = source, receiver
        self._split_lines: dict[bytes, _Unfinished] = {}
        self._records: dict[bytes, _Unfinished] = {}

    def read(self) -> Iterator[list[Span]]:
        self._receiver.expect_other_output()
        while line := self._next_line():
            number = self.lines + 1
            writer, text, goes_on = _unwrapped(line)
            whole = self._split_lines.pop(writer, None) or _Unfinished(self.offset, number)
            whole.add(text, number)
            if goes_on:
                self._split_lines[writer] = whole
            else:
                yield from self._add_line(writer, whole)
            self.offset, self.lines = self._source.offset, self.lines + line.endswith(b"\n")
        for unfinished in (*self._records.values(), *self._split_lines.values()):
            if unfinished.last_line >= number - _PATIENCE_LINES:
                self.offset, self.lines = min((self.offset, self.lines), (unfinished.offset, unfinished.line - 1))
            elif _OPENING.match(unfinished.text):
                yield self._hand_over(unfinished)

    def _next_line(self) -> bytes:
        """Empty at the end. A last line without a line break is returned only if it clearly ends a record."""
        source = self._source
        while not (end := source.data.find(b"\n", source.at) + 1):
            if source.unused > limits.RECORD_BYTES:
                raise Unreadable(limits.TOO_LARGE)
            if not source.fetch():
                end = len(source.data) if _ends_record(source.data[source.at :]) else source.at
                break
        line, source.at = source.data[source.at : end], end
        return line

    def _add_line(self, writer: bytes, line: _Unfinished) -> Iterator[list[Span]]:
        """An indented record ends at the first line that is not indented further than its opening bracket."""
        if not (text := line.text.strip()):
            return
        line.indent = len(line.text) - len(line.text.lstrip())
        if record := self._records.get(writer):
            if belongs := line.indent > record.indent or text.startswith((b"}", b"]")):
                record.add(b"\n" + text, line.last_line)
            if line.indent <= record.indent:
                yield self._hand_over(self._records.pop(writer))
            if belongs:
                return
        if _OPENING.match(text):
            if text.endswith((b"}", b"]")):
                yield self._hand_over(line)
            else:
                self._records[writer] = line

    def _hand_over(self, record: _Unfinished) -> list[Span]:
        receiver = self._receiver
        receiver.line = record.line
        try:
            return receiver.json(bytes(record.text.strip()))
        except limits.OverLimit as error:
            receiver.refuse(str(error))
        except UnicodeDecodeError:
            receiver.refuse(NOT_UTF8)
        except ValueError:
            receiver.refuse("the record is not valid JSON; it may have been cut off or mixed with other output")
        return []


def _unwrapped(line: bytes) -> tuple[bytes, bytes, bool]:
    """Who wrote the line, its text, and whether that text goes on in the writer's next line."""
    line = line.rstrip(b"\r\n")
    prefix = _PREFIX.match(line)
    assert prefix  # All its parts are optional.
    writer, stream, tag = prefix.groups(b"")
    text = line[prefix.end() :]
    if text.startswith(DOCKER_START):
        with suppress(ValueError):
            docker = _decode_docker(text)
            return docker.stream.encode(), docker.log.encode(), not docker.log.endswith("\n")
    return writer.partition(b" ")[0] + stream, text, tag == b"P"


def _ends_record(line: bytes) -> bool:
    _, text, _ = _unwrapped(line)
    with suppress(ValueError):
        return text in (b"}", b"]") or text.endswith(b"\n") or isinstance(loads(text), dict)
    return False
