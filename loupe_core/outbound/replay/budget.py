"""A limit on spend that holds with concurrent requests."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class OverBudget(Exception):
    """The next call could cost more than is left."""


@dataclass
class Reservation:
    usd: float  # Set it to the real cost once that is known. Until then the whole reservation counts as spent.


class Budget:
    def __init__(self, limit_usd: float, *, spent_usd: float) -> None:
        self._left, self._reserved, self._open = limit_usd - spent_usd, 0.0, 0
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, usd: float) -> Iterator[Reservation]:
        """Wait for calls under way, which usually cost less than they reserved, before giving up."""
        with self._changed:
            self._changed.wait_for(lambda: usd <= self._left - self._reserved or not self._open)
            if usd > self._left - self._reserved:
                raise OverBudget
            self._reserved, self._open = self._reserved + usd, self._open + 1
        reservation = Reservation(usd)
        try:
            yield reservation
        finally:
            with self._changed:
                self._left, self._open = self._left - reservation.usd, self._open - 1
                self._reserved = self._reserved - usd if self._open else 0
                self._changed.notify_all()
