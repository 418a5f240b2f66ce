"""What a reader learns about a file besides its spans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Refuse = Callable[[str], None]  # Is told of one bad record, while the others are kept.
State = dict[str, Any]  # What a format remembers about one file between reads.

_PROBLEMS_KEPT = 20


@dataclass(frozen=True)
class Problem:
    text: str  # What is wrong and what to do, without the file's name or the line.
    line: int | None = None  # From 1, counted from the start of the range that was read.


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
    resume_at: int = 0  # The byte from which to go on when the file has grown; 0 to read it whole again.
    lines: int = 0  # Line breaks between `start` and where reading stopped.

    @property
    def format(self) -> str | None:
        return self.formats[0] if self.formats else None

    def add(self, text: str, line: int | None = None) -> None:
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(Problem(text, line))
        else:
            self.more_problems += 1
