"""Every convention, in order of rank: where two state one thing, the earlier is believed."""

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

# Those with a kind of their own come before `genai`, whose operation name they often set loosely. Those that only
# add to it come after.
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
