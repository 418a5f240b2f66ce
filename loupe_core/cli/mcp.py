"""`loupe mcp`."""

from contextlib import suppress
from importlib.util import find_spec

from loupe_core.cli.config import store_at
from loupe_core.cli.options import PricesOption, StoreOption, TzOption
from loupe_core.errors import LoupeError


def mcp(store: StoreOption = None, tz: TzOption = "UTC", prices: PricesOption = None) -> None:
    """Give an assistant read-only tools: an MCP server on standard input and output.

    \b
    claude mcp add loupe -- loupe mcp --store /var/lib/loupe
    """
    if not find_spec("mcp"):
        raise LoupeError("This command needs the MCP SDK: install Loupe with its `mcp` extra.")

    from loupe_core.analysis.selection import select
    from loupe_core.mcp_server.server import create_server, serve_stdio

    opened = store_at(store)
    select(opened.snapshot(), tz=tz, prices=prices)  # A wrong store, zone or price file is an error here, not later.
    with suppress(KeyboardInterrupt):
        serve_stdio(create_server(opened, tz=tz, prices=prices))
