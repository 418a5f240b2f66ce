"""Trace text stays text. Streamlit reads most labels as Markdown, and Plotly reads a little HTML."""

import html
import re


def literal(text: str) -> str:
    """A Markdown code span, the one form in which nothing becomes a link or an image."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def plain(text: str) -> str:
    """For a Plotly tick, legend or hover label."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def own(text: str) -> str:
    """For a Markdown label in Loupe's own words, where two dollar signs would enclose a formula."""
    return text.replace("$", r"\$")
