"""Errors, grouped by cause. `docs/failures.md` states the rules."""
