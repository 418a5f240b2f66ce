"""`--config`, which every command with a `--store` takes."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from loupe_core.store import Store

ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A settings file. Default: loupe.toml in the store.")
]

_named: ContextVar[Path | None] = ContextVar("config", default=None)


def with_config_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add the option to a command's signature. While the command runs, `store_at` uses its value."""
    signature = inspect.signature(command)
    if "store" not in signature.parameters:
        return command

    @wraps(command)
    def run(config: Path | None = None, **options: Any) -> None:
        token = _named.set(config)
        try:
            command(**options)
        finally:
            _named.reset(token)

    option = inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=ConfigOption)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "config": ConfigOption}
    return run


def store_at(path: Path | None) -> "Store":
    from loupe_core.store import Store

    store = Store.at(path, config=_named.get())
    if store.config:
        store.settings()  # A file that the user named is checked even by a command that needs nothing from it.
    return store
