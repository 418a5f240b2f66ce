"""Spring AI, whose model calls follow `gen_ai.*` but whose tool calls have the operation `framework`."""

from loupe_core.importers.conventions.base import Convention

CONVENTION = Convention(
    kinds={"spring.ai.kind": {"tool_call": "tool", "chat_client": "agent", "vector_store": "retrieval"}},
    fields={"tool": ["spring.ai.tool.definition.name"], "session": ["spring.ai.chat.client.conversation.id"]},
    content={"arguments": ["spring.ai.tool.call.arguments"], "result": ["spring.ai.tool.call.result"]},
)
