"""What a reader learns about a file besides its spans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Refuse = Callable[[str], None]  # Reports one bad record, or with a `FieldNote` one bad field. Reading goes on.
State = dict[str, Any]  # What a format remembers about one file between reads.

_PROBLEMS_KEPT = 20  # Of refused records, and again of bad fields. The others are only counted.


class FieldNote(str):
    """A message about a bad field of a record that was kept."""


@dataclass(frozen=True)
class Problem:
    text: str  # What is wrong and what to do, without the file's name or the line.
    line: int | None = None  # From 1, counted from the start of the range that was read.

    def with_line(self, *, lines_before: int = 0) -> str:
        return self.text if self.line is None else f"line {lines_before + self.line}: {self.text}"


@dataclass
class Reading:
    """Filled in while `read_spans` is iterated."""

    formats: list[str] = field(default_factory=list)  # In the order in which they were recognised.
    has_unknown: bool = False  # Whether there was a record that no format recognised.
    # By format. The caller gives the states at `start`, or None if another task reads the bytes before it. Reading then
    # stops at the first record of a format that is not splittable.
    states: dict[str, State] | None = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    more_problems: int = 0  # Those that were only counted.
    bad_fields: list[Problem] = field(default_factory=list)  # The records with these were kept.
    more_bad_fields: int = 0
    skip_reason: str | None = None  # Why nothing could be read, for a file that is not refused.
    resume_at: int = 0  # The byte at which to continue when the file has grown. 0: read it all again.
    lines: int = 0  # Line breaks between `start` and where reading stopped.

    @property
    def format(self) -> str | None:
        return self.formats[0] if self.formats else None

    def add(self, text: str, line: int | None = None) -> None:
        is_field = isinstance(text, FieldNote)
        if len(listed := self.bad_fields if is_field else self.problems) < _PROBLEMS_KEPT:
            listed.append(Problem(str(text), line))
        elif is_field:
            self.more_bad_fields += 1
        else:
            self.more_problems += 1

    def include(self, other: "Reading", *, path: str) -> None:
        """Add what was learnt about a file inside this one."""
        self.formats += [name for name in other.formats if name not in self.formats]
        self.has_unknown |= other.has_unknown or not other.formats
        self.more_problems += other.more_problems
        self.more_bad_fields += other.more_bad_fields
        place = "".join(character if character.isprintable() else "?" for character in path[-200:])
        for problem in other.problems:
            self.add(f"{place}: {problem.with_line()}")
        for problem in other.bad_fields:
            self.add(FieldNote(f"{place}: {problem.with_line()}"))
