"""Which of a record's keys become attributes of its run, and under which name.

A key is judged by its spelling alone. So an attribute is never kept for some runs and dropped for others.
"""

import re

from loupe_core.importers.conventions.registry import CONVENTIONS
from loupe_core.schema.attributes import CUT

METADATA = "metadata"
# Where SDKs put the user's metadata. It gets the same name whether it came by OpenTelemetry or in a Langfuse export.
_METADATA_PREFIX = re.compile(
    r"(?:(?:langfuse(?:\.trace|\.observation)?|langsmith|ai\.telemetry)\.)?metadata(?:\.|$)"
    r"|traceloop\.association\.properties\."
)

# The names that hold a prompt's name and its version, best first.
PROMPT_NAMES = (
    *("gen_ai.prompt.name", "langfuse.observation.prompt.name", "langfuse.prompt.name", "langfusePrompt.name"),
    *("langfuse_prompt.name", "lc_hub_repo", "traceloop.prompt.key", "prompt.name", "prompt_name", "prompt.id"),
)
PROMPT_VERSIONS = (
    *("gen_ai.prompt.version", "langfuse.observation.prompt.version", "langfuse.prompt.version"),
    *("langfusePrompt.version", "langfuse_prompt.version", "lc_hub_commit_hash", "traceloop.prompt.version"),
    *("llm.prompt_template.version", "prompt.version", "prompt_version"),
)
_PROMPT_OBJECTS = ("langfusePrompt", "langfuse_prompt")
# Only the dimension `prompt` shows these. A name that the user chose, such as `prompt_version`, is an attribute too.
ONLY_FOR_PROMPT = frozenset(
    name for name in (*PROMPT_NAMES, *PROMPT_VERSIONS, *_PROMPT_OBJECTS) if not name.startswith("prompt")
)

_RUN_FIELDS = ("session", "user")  # A source can have several of each, so only the standard names are left out.
_READ_AS_FIELDS = frozenset(
    key
    for convention in CONVENTIONS.values()
    for keys in (
        convention.kinds,
        convention.totals,
        convention.parameters,
        *convention.content.values(),
        *(keys for field, keys in convention.fields.items() if field not in _RUN_FIELDS),
    )
    for key in keys
    if isinstance(key, str)
) | {"session.id", "user.id"}

# What instrumentations say about one call, and their own bookkeeping.
_PER_CALL = re.compile(
    r"""
    gen_ai\.(?:request|response|usage|aggregated_usage|cost|client|server|tool|execute_tool|input|output|prompt
        |completion|embeddings|retrieval|evaluation|event|openai|conversation|session|is_streaming|agent\.tools)\b
    | llm\.(?:request|response|usage|token_count|cost|prompt_template|function_call|is_streaming|model_name|top_k
        |openai|anthropic|azure|bedrock|vertex_ai\w*|gemini|openrouter|None|user)\b
    | ai\.(?:prompt|request|response|result|usage|toolCall|model|settings|schema|stream|embeddings?|operationId)\b
    | (?:input|output|tool|tool_call|embedding|reranker|retrieval|message|document|exception|error|otel|code|thread
        |span|entity|graph|event_loop|asgi|network|net|annotations|evaluations|usage|usage_object)\.
    | (?:langfuse|langsmith|traceloop|openinference|mlflow|logfire|pydantic_ai|litellm|loupe|openai|anthropic
        |gcp\.vertex\.agent|monocle_apptrace|scope\.agentic|langfusePrompt|langfuse_prompt)\.
    | (?:ls|lc|langgraph|litellm)_
    | (?:model|model_name|provider|system|tags|error|events|operation\.name|resource\.name|server\.port|checkpoint_ns
        |hidden_params|usage_object|usage_metadata|request_data|full_command|is_langchain_root|tool_name)$
    """,
    re.VERBOSE,
)
# The last words of names that hold content, usage, a time, the id of one call, or a secret.
_LAST_WORDS = re.compile(
    r"""(?:^|[._\s-])(?:
        prompts?|completions?|inputs?|outputs?|messages?|msg|contents?|text|body|query|question|answer|statement|sql
        |arguments|args|kwargs|parameters|params|results?|response|reply|instructions|description|schema|documents
        |tools|stacktrace|command|command_line|url\.full|http\.url|http\.target
        |tokens|token_count|usage|cost|cost_usd|spend|duration|latency|ms|timestamp|(?:start|end)_time
        |(?:finish|stop)_reasons?|(?:call|response|span|event|tool_use|message|checkpoint)[._]id
        |headers?(?:\..*)?|authorization|cookie|password|secret|(?:api|secret|private)[._-]?key|token
    )$""",
    re.VERBOSE,
)
_INDEXED = re.compile(r"\.\d+\.")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ALWAYS_KEPT = frozenset((*PROMPT_NAMES, *PROMPT_VERSIONS, *_PROMPT_OBJECTS, "langfuse.version", CUT))
_MOST_CACHED = 20_000


def is_metadata(key: str) -> bool:
    return bool(_METADATA_PREFIX.match(key))


def _name_of(key: str) -> str | None:
    name = key[prefix.end() :] if (prefix := _METADATA_PREFIX.match(key)) else key
    if prefix and not name:
        return METADATA
    if name in _ALWAYS_KEPT:
        return name
    if name in _READ_AS_FIELDS or _PER_CALL.match(name) or _INDEXED.search(name):
        return None
    return None if _LAST_WORDS.search(_WORD_START.sub("_", name[-200:]).lower()) else name or None


class _Names(dict[str, str | None]):
    """A plain dict is twice as fast as `lru_cache` here."""

    def __missing__(self, key: str) -> str | None:
        if len(self) > _MOST_CACHED:
            self.clear()
        name = self[key] = _name_of(key)
        return name


# The attribute's name, or None for a key that is left out. A key that holds all of the metadata gives `METADATA`.
attribute_name = _Names().__getitem__
