"""`python -m loupe_core` is `loupe`."""

from loupe_core.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
