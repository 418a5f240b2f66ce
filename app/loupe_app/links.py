"""Every view is a URL, and the URL owns the filter."""

from urllib.parse import urlencode

import streamlit as st

from loupe_core.reports.links import Link, Value
from loupe_core.schema.filter import Filter, from_params


def current_params() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def current_filter() -> Filter:
    return from_params(current_params())


def href(link: Link) -> str:
    """A relative URL, so that it also works behind a proxy."""
    kept: dict[str, list[str]] = {}
    if link.keeps != "nothing":
        kept = current_filter().params() if link.keeps == "filter" else current_params()
    params = {key: value for key, value in {**kept, **link.params}.items() if value is not None}
    return f"./{link.page}?{urlencode(params, doseq=True)}" if params else f"./{link.page}"


def set_params(**params: Value) -> None:
    """Change the URL of the page in view, as one entry of the browser's history. For a widget's callback."""
    merged: dict[str, Value] = {**current_params(), **params}
    st.query_params.from_dict(
        {key: str(value) if isinstance(value, int) else value for key, value in merged.items() if value}
    )
