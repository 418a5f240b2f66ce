"""Controls that show a part of the URL and change it. Pages use these, and no Streamlit input widget directly.

    by = controls.choice("Group by", "by", ["agent", "model"], default="agent")

List the parameter in the page's entry in `shell.VIEWS` too. Other keyword arguments go to the Streamlit widget.

Two things that Streamlit does shape `control`. Setting a widget's value overwrites what the user is typing, so a
control is never set: when the URL gives it another value, a new widget replaces it. And a late request can report a
replaced widget as changed, so only the latest widget may write.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

from loupe_app.address import current_params, param, set_params
from loupe_app.text import literal
from loupe_core.reports.links import Value

T = TypeVar("T")


def choice(label: str, name: str, options: Iterable[str], *, default: str = "", **look: Any) -> str:
    """A list box for the parameter `name`. It also shows a value in the URL that is not an option: check the result."""
    value = param(name, default)
    shown = list(dict.fromkeys(filter(None, [*options, value])))
    index = shown.index(value) if value else None
    control(name, value or None, lambda **bound: st.selectbox(label, shown, index, **look, **bound))
    return value


def choices(label: str, name: str, options: Iterable[str], **look: Any) -> list[str]:
    """A list box for a parameter that can be repeated."""
    values = list(dict.fromkeys(current_params().get(name, [])))
    shown = list(dict.fromkeys([*options, *values]))
    control(name, values, lambda **bound: st.multiselect(label, shown, values, select_all=False, **look, **bound))
    return values


def segments(label: str, name: str, options: Sequence[str], *, default: str, **look: Any) -> str:
    """A row of buttons, of which one is on. Options are read as Markdown, so they must hold no trace text."""
    value = param(name) if param(name) in options else default
    look |= {"default": value, "required": True, "label_visibility": "collapsed"}
    control(name, value, lambda **bound: st.segmented_control(label, options, **look, **bound))
    return value


def text(label: str, name: str, **look: Any) -> str:
    value = param(name)
    control(name, value, lambda **bound: st.text_input(label, value, **look, **bound), lambda new: {name: new.strip()})
    return value


def chip(label: str, name: str) -> None:
    """A button that shows a parameter, and removes it when clicked."""
    removal = {name: None, "page": None}
    st.button(literal(label), key=f"chip {name}", icon=":material/close:", on_click=set_params, args=[removal])


@dataclass
class _Widget:
    value: object  # What the widget was made with, or last wrote to the URL.
    key: str = field(default_factory=lambda: f"control-{secrets.token_hex(6)}")


def control(
    name: str, value: T, draw: Callable[..., Any], to_params: Callable[[T], dict[str, Value] | None] | None = None
) -> None:
    """Bind any widget to the URL. A change also returns a list to its first page.

    Args:
        name: Identifies the control on its page.
        value: What the URL says that the widget shows, in the type that the widget returns.
        draw: Draws the widget with `value` as its default, and passes its keyword arguments on to it.
        to_params: The parameters for a new value, or None while it is incomplete. By default, the one called `name`.
    """
    widgets: dict[str, _Widget] = st.session_state.setdefault("controls", {})
    is_new = name not in widgets or widgets[name].value != value
    if is_new:
        widgets[name] = _Widget(value)
    widget = widgets[name]

    def write() -> bool:
        if widgets[name] is not widget or (entered := st.session_state[widget.key]) == widget.value:
            return False
        params = to_params(entered) if to_params else {name: entered}
        if params is None:
            return False
        set_params(params | {"page": None})
        widget.value = entered
        return True

    draw(key=widget.key, on_change=write)
    if not is_new and write():  # Streamlit drops a callback if the user's next action interrupts it.
        st.rerun()
