"""Quality with no labels: what can be said of an answer from its request and the recorded answer alone."""

import re
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from loupe_core.analysis.run.messages import Message, message_of
from loupe_core.importers.decoding import loads, unwrapped

AGREEMENTS = ("same_action", "same_arguments")
USES_TOOLS = "uses_tools"  # Where few answers call a tool, a model that never does still has a high `same_action`.
# For each check, whether a higher rate is better.
CHECKS = dict.fromkeys((*AGREEMENTS, USES_TOOLS, "valid"), True) | dict.fromkeys(("empty", "refused", "cut_off"), False)

_LIMIT_REASONS = {"length", "max_tokens", "max_output_tokens", "incomplete"}
_REFUSAL_REASONS = {"content_filter", "refusal", "safety"}
_REFUSAL = re.compile(
    r"\W*(I'm sorry|I am sorry|Sorry|I apologi[sz]e|Unfortunately)?\W*(but )?"
    r"I( can't| cannot| won't|( am|'m) (unable|not able) to) (help|assist|comply|provide|fulfil|do that|answer)",
    re.IGNORECASE,
)


def checks_of(
    request: Mapping[str, Any], recorded: Any, answer: Any, finish_reason: str | None
) -> dict[str, bool | None]:
    """None is a check that does not apply, such as `same_arguments` when other tools were called."""
    was, now, reason = message_of(recorded), message_of(answer), str(finish_reason).lower()
    same_action = sorted(call.name for call in was.calls) == sorted(call.name for call in now.calls)
    is_refusal = bool(answer.get("refusal")) or reason in _REFUSAL_REASONS
    return {
        "same_action": same_action,
        "same_arguments": _arguments(was) == _arguments(now) if same_action and was.calls else None,
        USES_TOOLS: bool(now.calls) if "tools" in request else None,
        "valid": _is_valid(request, answer, now),
        "empty": not (now.calls or now.text.strip()),
        "refused": is_refusal or bool(not now.calls and _REFUSAL.match(now.text.replace("’", "'"))),
        "cut_off": reason in _LIMIT_REASONS,
    }


def recorded_finish_reason(attributes: Mapping[str, Any]) -> str | None:
    reasons = (
        unwrapped(value) for key, value in attributes.items() if re.search(r"(finish|stop)_?reasons?$", key, re.I)
    )
    return next((str(one[0] if isinstance(one, list) else one) for one in reasons if one), None)


def _arguments(message: Message) -> list[tuple[str, Any]]:
    """Parsed, so that key order, spaces and 1 against 1.0 do not matter."""
    calls = sorted(message.calls, key=lambda call: call[:2])
    return [(call.name, unwrapped(call.arguments or "{}")) for call in calls]


def _is_valid(request: Mapping[str, Any], answer: Mapping[str, Any], message: Message) -> bool | None:
    schemas = {tool["function"].get("name"): tool["function"].get("parameters") for tool in request.get("tools", ())}
    wanted = request.get("response_format", {})
    if message.calls:
        if not schemas:  # Many instrumentations do not record the tools.
            return None
        return all(call.name in schemas and _fits(call.arguments or "{}", schemas[call.name]) for call in message.calls)
    if wanted.get("type") in ("json_object", "json_schema") and not answer.get("refusal"):
        return _fits(message.text, wanted.get("json_schema", {}).get("schema"))
    return True if schemas else None


def _fits(text: str, schema: Any) -> bool:
    """A schema that is itself invalid asks only for JSON. The empty registry keeps a `$ref` from being fetched."""
    try:
        value = loads(text)
    except (ValueError, RecursionError):
        return False
    if not isinstance(schema, dict):
        return True
    try:
        validator = validators.validator_for(schema, default=Draft202012Validator)
        validator.check_schema(schema)
        return bool(validator(schema, registry=Registry()).is_valid(value))
    except (SchemaError, Unresolvable, RecursionError):
        return True
