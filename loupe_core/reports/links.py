"""Links to the dashboard's pages, as plain data. The dashboard turns them into URLs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

Value = str | int | Sequence[str] | None

ALL_TIME = date(1990, 1, 1)  # As `since`, it includes older traces that arrive later. No dates mean the last days.


@dataclass(frozen=True)
class Link:
    """A page and its query parameters.

    Attributes:
        page: Its path: "" for the overview, "runs", "run" and so on.
        params: Each replaces a kept parameter of the same name. None removes it.
        keeps: Which parameters of the current page the link carries over.
    """

    page: str
    params: Mapping[str, Value] = field(default_factory=dict)
    keeps: Literal["nothing", "filter", "everything"] = "nothing"


def link(page: str, /, **params: Value) -> Link:
    """A link that keeps the current filter."""
    return Link(page, params, "filter")


def here(page: str, /, **params: Value) -> Link:
    """A link to the current page that changes only these parameters."""
    return Link(page, params, "everything")


def runs_of_model(model: str, **params: Value) -> Link:
    """Every run that called the model. The `model` filter would miss runs that have another main model."""
    return link("runs", called=model, **params)


def runs_of_tool(tool: str, *, failed: bool) -> Link:
    """The runs that called the tool or, with `failed`, those in which a call to it failed."""
    return link("runs", failed_tool=tool) if failed else link("runs", tool=tool)


def session_link(session: str | None) -> Link | None:
    return link("session", id=session) if session else None


def user_link(user: str | None, *, has_sessions: bool = True) -> Link | None:
    """All of the user's sessions, whatever the current filter, or their runs if they have no sessions."""
    return Link("sessions" if has_sessions else "runs", {"user": user}) if user else None
