"""Trace text stays text. Streamlit reads most labels as Markdown, and Plotly reads a little HTML."""

import html
import re


def literal(text: str) -> str:
    """Show text as a Markdown code span, the only form in which nothing becomes a link or an image."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def plain(text: str) -> str:
    """For a Plotly tick, legend or hover label."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def own(text: str) -> str:
    """Escape Loupe's own text for a Markdown label, where two dollar signs would start and end a formula."""
    return text.replace("$", r"\$")
