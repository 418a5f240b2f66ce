"""One version of a source, as a listing shows it."""

import os
from typing import NamedTuple, Self


class Found(NamedTuple):
    path: str  # Or the address of an object in a bucket.
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        """The time is only compared, so it may wrap around.

        SQLite cannot hold extreme ones, such as Windows' year 1601.
        """
        return cls(path, status.st_size, status.st_mtime_ns % (1 << 63))
