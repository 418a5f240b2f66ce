"""Notice a span that may be a model call of an instrumentation that Loupe has no convention for."""

import re
from collections.abc import Sequence
from functools import lru_cache

from loupe_core.importers.conventions import Event
from loupe_core.importers.otlp.values import Json

_TOKEN_COUNT = (
    r"(?:input|output|prompt|completion|total)[._-]?tokens?(?:[._]?count)?"
    r"|tokens?[._](?:count[._])?(?:input|output|prompt|completion|total|in|out)"
)
# A bare `model` is not enough: database libraries and device attributes use that word too.
_MODEL = r"(?:llm|(?<![a-z])ai|genai|openai|anthropic|gemini|bedrock|inference)[._](?:\w+\.)?model(?:[._]?(?:name|id))?"
_NAME = re.compile(rf"(?:{_TOKEN_COUNT}|{_MODEL})$", re.IGNORECASE)


def names_model_or_tokens(attributes: Json, events: Sequence[Event]) -> bool:
    return any(map(_is_such_name, attributes)) or any(any(map(_is_such_name, event.attributes)) for event in events)


@lru_cache(maxsize=4096)
def _is_such_name(name: str) -> bool:
    return bool(_NAME.search(name[-80:]))
