"""Every view is a URL, and the URL owns the filter."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

import streamlit as st

from loupe_core.schema.filter import Filter, from_params

Value = str | int | Sequence[str] | None


class Link(NamedTuple):
    page: str  # Its path: "" for the overview, "runs", "run" and so on.
    params: Mapping[str, Value] = {}

    @property
    def href(self) -> str:
        """Relative, so that it holds behind a proxy."""
        query = urlencode({key: value for key, value in self.params.items() if value is not None}, doseq=True)
        return f"./{self.page}?{query}" if query else f"./{self.page}"


def current_params() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def current_filter() -> Filter:
    return from_params(current_params())


def link(page: str, /, **params: Value) -> Link:
    """A link that keeps the filter in view. A parameter replaces the filter's term of that name; None drops it."""
    return Link(page, {**current_filter().params(), **params})


def runs_of_model(model: str, **params: Value) -> Link:
    """Every run that called it. The `model` filter would leave out those with another main model."""
    return link("runs", called=model, **params)


def here(page: str, /, **params: Value) -> Link:
    """A link to the page in view, with all of its parameters but these."""
    return Link(page, {**current_params(), **params})


def set_params(**params: Value) -> None:
    """Change the URL of the page in view, as one entry of the browser's history. For a widget's callback."""
    merged: dict[str, Value] = {**current_params(), **params}
    st.query_params.from_dict(
        {key: str(value) if isinstance(value, int) else value for key, value in merged.items() if value}
    )
