"""One call to an OpenAI-compatible Chat Completions endpoint, for `rerun` and `replay`. No tool is ever executed."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from loupe_core.errors import LoupeError
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField
from loupe_core.importers.usage import apply_usage_details
from loupe_core.outbound.http import Answer, check_url, post, shown
from loupe_core.schema.spans import COUNTS, Span

Json = dict[str, Any]

_OPENAI = "https://api.openai.com/v1"
_TIMEOUT_SECONDS = 600
_REASONING_MODEL = re.compile(r"(^|/)(o\d|gpt-[5-9])")


class Refused(LoupeError):
    """The server answered with an error status."""

    def __init__(self, url: str, answer: Answer) -> None:
        remedy = "Check OPENAI_API_KEY, --base-url and --model."
        super().__init__(f"{url} answered {answer.status} ({answer.quote()}). {remedy}")
        self.answer = answer


class Endpoint(NamedTuple):
    url: str
    key: str | None

    @classmethod
    def named(cls, base_url: str | None, environment: Mapping[str, str]) -> "Endpoint":
        """Choose the endpoint as OpenAI's client does, but default to OpenAI only if its key is set."""
        key = environment.get("OPENAI_API_KEY", "").strip() or None
        base_url = base_url or environment.get("OPENAI_BASE_URL") or (key and _OPENAI)
        if not base_url:
            raise LoupeError(
                "Name an OpenAI-compatible endpoint with --base-url or OPENAI_BASE_URL, or set OPENAI_API_KEY."
            )
        check_url(base_url)
        base, mark, query = base_url.partition("?")
        return cls(f"{base.rstrip('/')}/chat/completions{mark}{query}", key)

    @property
    def shown(self) -> str:
        return shown(self.url)

    def ask(self, model: str, body: Json) -> Json:
        """Send once. Return the fields of a step in Loupe JSONL, with the settings that were sent."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {})
        sent = {"model": model} | {self._name_of(key, model): value for key, value in body.items()}
        started_at = datetime.now(UTC)
        answer = post(self.url, dumps(sent), headers, timeout_seconds=_TIMEOUT_SECONDS)
        times = {"started_at": started_at, "ended_at": datetime.now(UTC)}
        if answer.status >= 400:
            raise Refused(self.shown, answer)
        usage = Span("sdk", "", "")
        try:
            completion = loads(answer.body)
            choice = completion["choices"][0]
            message = {key: value for key, value in choice["message"].items() if value}
            apply_usage_details(usage, completion.get("usage") or {})
        except (ValueError, LookupError, TypeError, AttributeError, BadField):
            raise LoupeError(f"{self.shown} gave no chat completion ({answer.quote()}). Check --base-url.") from None
        return {
            **times,
            **{key: value for key, value in body.items() if key not in ("messages", "tools")},
            "input": {key: body.get(key) for key in ("messages", "tools")},
            "output": {"role": "assistant", "content": None} | message,
            "model": completion.get("model") or model,
            "service_tier": completion.get("service_tier"),
            "finish_reason": choice.get("finish_reason"),
            **{name: getattr(usage, name) for name in COUNTS},
        }

    def _name_of(self, setting: str, model: str) -> str:
        """OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its newer name."""
        is_openai = urlsplit(self.url).hostname == urlsplit(_OPENAI).hostname or _REASONING_MODEL.search(model)
        return "max_completion_tokens" if setting == "max_tokens" and is_openai else setting
