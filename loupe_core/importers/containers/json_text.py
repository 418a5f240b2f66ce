"""JSON Lines, JSON documents and arrays, in any sequence, with other output between them.

A line that looks like one object is passed on directly. For anything else, the brackets show where it ends. Each
element of an outer array is a separate record, so an array can have any size. After a damaged record, the indentation
shows where the next one starts.
"""

import codecs
import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress

from loupe_core.importers import limits
from loupe_core.importers.containers.brackets import Broken, Unfinished, measure
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import CUT_SHORT, NOT_UTF8, Source, Unreadable
from loupe_core.importers.fields import shown
from loupe_core.importers.limits import OverLimit
from loupe_core.schema.spans import Span

# Not every bracket opens JSON: log lines start with "[INFO]".
OPENING = re.compile(rb"\{|\[\s*(?:[\[\]{]|\Z)")

# NULs are what a crash or `copytruncate` leaves.
_BLANK = re.compile(rb"[\s\0\x1a\x1e,]*")
_NEXT_OPENING = re.compile(rb"\n(?=(?:\xef\xbb\xbf)?[ \t\0]{0,200}(?:\{|\[[ \t]{0,8}[\r\n\[{]))")
# An indented object up to the array that is its first value, such as a page's `data`.
_PAGE = re.compile(rb'\{\s*"\w+": ?(?=\[\r?\n\s*\{)')
_LONG_LINE = 16 * limits.MIB
_ENDLESS = f"{limits.TOO_LARGE}. The rest of the file was not read"
_INLINE = -1  # The column of a value that has something else before it on its line.


class JsonText:
    """One pass over JSON text. Afterwards `source.offset` and `lines` tell where a later pass can resume."""

    def __init__(self, source: Source, receiver: Receiver, *, series: bool) -> None:
        self.lines = 0
        self.series = series  # A series of records grows by appending. A single document is rewritten.
        self._source, self._receiver = source, receiver
        self._column = 0
        self._in_array = False
        self._last_fault: object = None  # An error in a page is found again in one of its rows. Report it once.

    def read(self) -> Iterator[list[Span]]:
        first = True
        while self._skip_blanks():
            self.series |= not first
            first = False
            if self._column == 0 and (yield from self._whole_lines()):
                continue
            try:
                yield from self._value()
            except Unfinished:
                if self.series and not self._in_array and self._source.data.find(b"\n", self._source.at) < 0:
                    return  # The last line is still being written.
                raise Unreadable(CUT_SHORT.format("a JSON document")) from None

    def _whole_lines(self) -> Generator[list[Span], None, bool]:
        """The fast path: read lines while each is one object. Return True if any was read."""
        source, receiver, before = self._source, self._receiver, self.lines
        data, at, read = source.data, source.at, receiver.json
        while data.startswith(b"{", at):
            if (end := data.find(b"\n", at)) < 0:
                if source.unused > _LONG_LINE or not source.fetch():
                    break
                data, at = source.data, source.at
                continue
            line = data[at:end].rstrip()
            if not line.endswith(b"}"):
                break
            receiver.line = self.lines + 1
            try:
                spans = read(line)
            except ValueError:
                break
            self.lines += 1
            source.at = at = end + 1
            yield spans
        self.series |= self.lines > before + 1
        return self.lines > before

    def _value(self) -> Iterator[list[Span]]:
        head = self._source.peek(256)
        if not OPENING.match(head):
            self._receiver.stray(f"{_first_line(head)} is not JSON; fix or remove it")
            self._skip_to(_NEXT_OPENING)
        elif head.startswith(b"["):
            yield from self._array()
        else:
            yield from self._record()

    def _array(self) -> Iterator[list[Span]]:
        self._in_array = True
        yield from self._elements()
        self._in_array = False

    def _elements(self) -> Iterator[list[Span]]:
        self._take(1)
        while self._skip_blanks():
            head, column = self._source.peek(60), self._column
            if head.startswith(b"]"):
                self._take(1)
                return
            if head.startswith((b"{", b"[")):
                measured = yield from self._record()
            else:
                self._receiver.refuse(f"{_first_line(head)} is not a JSON object; fix or remove it")
                self._skip_to(self._next_record(column))
                measured = False
            if column == _INLINE and not measured:
                self._receiver.refuse("the rest of this array cannot be read until that is fixed")
                return
        raise Unfinished

    def _record(self) -> Generator[list[Span], None, bool]:
        """Read or refuse the next value. Return False if its end is unknown; reading then continues at a later line."""
        source, following = self._source, self._next_record(self._column)
        try:
            size = measure(source)
            try:
                yield self._receiver.json(source.peek(size))
            except OverLimit as error:
                self._receiver.refuse(str(error))
            except ValueError:
                if self._column != _INLINE:  # The brackets may be damaged, so use the indentation instead.
                    raise Broken from None
                self._explain(source.peek(size))
        except OverLimit as error:
            self._receiver.refuse(str(error))
        except (Broken, Unfinished) as error:
            found = following.search(source.data, source.at)
            text = source.data[source.at : found.start() if found else None]
            ended_line = self.series and text.endswith(b"\n") and len(text.strip().splitlines()) == 1
            if isinstance(error, Unfinished) and not found and not (ended_line and text.strip() != b"{"):
                raise
            self._explain(text)
            if not self._in_array and (page := _PAGE.match(text)):
                self._take(page.end())
                yield from self._array()
            else:
                yield self._record_after_damage(text)
        else:
            self._take(size)
            return True
        self._skip_to(following)
        return False

    def _record_after_damage(self, text: bytes) -> list[Span]:
        """Read a complete record that follows half a record on the same line, as a restarted writer leaves it."""
        line, at = text.partition(b"\n")[0].rstrip(), 0
        for _ in range(20 if self._column == 0 and len(line) < _LONG_LINE else 0):
            if (at := line.find(line[:6], at + 1)) < 0:
                break
            with suppress(ValueError):
                return self._receiver.json(line[at:])
        return []

    def _explain(self, text: bytes) -> None:
        cause = "not valid JSON; fix or remove the record"
        try:
            if len(text) < _LONG_LINE:
                json.loads(text.rstrip().decode())
        except UnicodeDecodeError as error:
            self._receiver.line, cause = self.lines + 1 + text.count(b"\n", 0, error.start), NOT_UTF8
        except json.JSONDecodeError as error:
            self._receiver.line = self.lines + error.lineno
            cause = cause.replace(";", f" ({error.msg.removesuffix(' at')} at column {error.colno});")
        except (ValueError, RecursionError):
            pass
        if (fault := (self._receiver.line, cause)) != self._last_fault or self._column == _INLINE:
            self._receiver.refuse(cause)
        self._last_fault = fault

    def _next_record(self, column: int) -> re.Pattern[bytes]:
        """The line break before an outer bracket, or before an object indented no further than `column`."""
        column = min(max(column, 0), 200)
        bracket = rb"[ \t]{0,%d}\]" % max(column - 1, 0) if self._in_array else rb"\["
        return re.compile(rb"\n(?=(?:\xef\xbb\xbf)?(?:[ \t]{0,%d}\{|%s))" % (column, bracket))

    def _skip_to(self, pattern: re.Pattern[bytes]) -> None:
        source, start = self._source, self._source.offset
        while not (found := pattern.search(source.data, source.at)):
            self._take(max(source.unused - 256, 0))  # Keep the end: a match may continue in the next chunk.
            if source.offset - start > 2 * limits.RECORD_BYTES:
                raise Unreadable(_ENDLESS)
            if not source.fetch():
                self._take(source.unused)
                return
        self._take(found.start() - source.at)

    def _skip_blanks(self) -> bool:
        """Move to the next value, and note its line and column. False at the end."""
        source, start = self._source, self._source.offset
        while source.unused or source.fetch():
            blank = _BLANK.match(source.data, source.at)[0]  # type: ignore[index]
            newline = blank.rfind(b"\n")
            column = 0 if newline >= 0 else self._column
            self._take(len(blank))
            if column != _INLINE:
                self._column = column + blank.count(b" ", newline + 1) + blank.count(b"\t", newline + 1)
            if source.offset - start > limits.RECORD_BYTES:
                raise Unreadable(_ENDLESS)
            if source.unused and source.peek(3) != codecs.BOM_UTF8:
                self._receiver.line = self.lines + 1
                return True
            source.at += 3 if source.unused else 0  # A byte-order mark, also where two files were joined.
        return False

    def _take(self, size: int) -> None:
        source = self._source
        self.lines += source.data.count(b"\n", source.at, source.at + size)
        source.at += size
        self._column = _INLINE


def _first_line(head: bytes) -> str:
    return shown(head.partition(b"\n")[0].decode(errors="replace").strip())
