"""The cookie that a sign-in earns, and the limit on guesses at the token."""

import hashlib
import hmac
from collections import OrderedDict

COOKIE_SECONDS = 7 * 86_400
GUESSES, GUESS_SECONDS = 10, 60

_MOST_CLIENTS = 10_000


def new_cookie(token: bytes, now: float) -> str:
    """It holds its own expiry with a signature, so it works after a restart. It is not the token."""
    return _signed(token, str(int(now) + COOKIE_SECONDS))


def is_valid_cookie(cookie: str, token: bytes, now: float) -> bool:
    expiry = cookie.partition(".")[0]
    return hmac.compare_digest(cookie.encode(), _signed(token, expiry).encode()) and int(expiry) > now


def _signed(token: bytes, expiry: str) -> str:
    return f"{expiry}.{hmac.new(token, f'loupe browser session {expiry}'.encode(), hashlib.sha256).hexdigest()}"


class Guesses:
    """Different wrong tokens by client address. An exporter that keeps sending an old token counts only once."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, dict[int, float]] = OrderedDict()

    def are_used_up(self, client: str, now: float) -> bool:
        return len(self._of(client, now)) >= GUESSES

    def add(self, client: str, guess: bytes, now: float) -> None:
        self._recent[client] = self._of(client, now) | {hash(guess): now}
        self._recent.move_to_end(client)
        if len(self._recent) > _MOST_CLIENTS:
            self._recent.popitem(last=False)

    def _of(self, client: str, now: float) -> dict[int, float]:
        return {guess: at for guess, at in self._recent.get(client, {}).items() if now - at < GUESS_SECONDS}
