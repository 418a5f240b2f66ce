"""The owner of the page's URL. Every view is a link, so all code reads and changes the query through this module.

Streamlit sets `st.query_params` from each request of the browser, and `live.status` makes it send one every second.
A request that was sent before the browser heard of a change carries the old query, which would undo the change. So
the session keeps the query itself. A link, Back or Forward can return to an earlier query; no other request can.
"""

from collections import deque
from dataclasses import dataclass, field
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from loupe_core.reports.links import Link, Value
from loupe_core.schema.filter import Filter, from_params

Params = dict[str, list[str]]

_REMEMBERED_QUERIES = 20  # Far more than a person can go through while one request is on its way.


@dataclass
class _Address:
    params: Params
    earlier: deque[Params] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_QUERIES))
    needs_redraw: bool = False

    def move_to(self, params: Params, *, redraw: bool) -> None:
        self.earlier.append(self.params)
        self.params = params
        self.needs_redraw |= redraw


def param(name: str, default: str = "") -> str:
    """The parameter's last value, or `default` if the URL has none."""
    return _address().params.get(name, [""])[-1] or default


def current_params() -> Params:
    return dict(_address().params)


def current_filter() -> Filter:
    return from_params(current_params())


def href(link: Link) -> str:
    """A relative URL, so that it also works behind a proxy."""
    kept: Params = {}
    if link.keeps != "nothing":
        kept = current_filter().params() if link.keeps == "filter" else current_params()
    params = {key: value for key, value in {**kept, **link.params}.items() if value is not None}
    return f"./{link.page}?{urlencode(params, doseq=True)}" if params else f"./{link.page}"


def set_params(changes: dict[str, Value], *, redraw: bool = True) -> None:
    """Change the URL, as one entry in the browser's history. An empty value removes its parameter.

    Pass `redraw=False` if only the current fragment shows these parameters.
    """
    address = _address()
    merged: dict[str, Value] = {**address.params, **changes}
    params = {
        key: [str(value)] if isinstance(value, str | int) else list(value) for key, value in merged.items() if value
    }
    if params != address.params:
        address.move_to(params, redraw=redraw)
        st.query_params.from_dict(params)


def needs_redraw() -> bool:
    """Whether the URL has changed since `begin_drawing`. That can happen in a request that draws only a fragment."""
    return _address().needs_redraw


def begin_drawing() -> None:
    _address().needs_redraw = False


def _address() -> _Address:
    """The session's address. If this request carries an outdated query, the browser is sent the current one again."""
    sent = {key: st.query_params.get_all(key) for key in st.query_params}
    address: _Address = st.session_state.setdefault("address", _Address(sent))
    if sent != address.params:
        request = get_script_run_ctx()
        if sent in address.earlier and not (request and request.is_history_navigation):
            st.query_params.from_dict(address.params)
        else:
            address.move_to(sent, redraw=True)
    return address
