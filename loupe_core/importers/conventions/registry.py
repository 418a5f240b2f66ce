"""Every convention, in order of priority: if two give a value for one field, the earlier wins."""

from loupe_core.importers.conventions import (
    adk,
    anthropic,
    any_agent,
    claude_code,
    genai,
    genkit,
    langfuse,
    langsmith,
    litellm,
    logfire,
    loupe,
    mastra,
    mlflow,
    monocle,
    openinference,
    openlit,
    openllmetry,
    spring_ai,
    strands,
    vercel,
)

# Conventions with their own kind attribute come before `genai`, because they often set its operation name inexactly.
# Those that only extend it come after.
CONVENTIONS = {
    module.__name__.rpartition(".")[2]: module.CONVENTION
    for module in (
        loupe,
        langfuse,
        openinference,
        mlflow,
        vercel,
        langsmith,
        genkit,
        spring_ai,
        genai,
        openllmetry,
        anthropic,
        adk,
        strands,
        logfire,
        litellm,
        openlit,
        mastra,
        any_agent,
        monocle,
        claude_code,
    )
}
