"""`loupe sdk`."""

import sys

from loupe_core.cli.output import write


def sdk() -> None:
    """Print the recorder: one file that needs only the standard library.

    \b
    loupe sdk > loupe_sdk.py
    """
    from importlib.resources import files

    write(sys.stdout, files("loupe_core").joinpath("sdk.py").read_text(encoding="utf-8"))
