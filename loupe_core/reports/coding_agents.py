"""What a report says about the spend of coding agents."""

from loupe_core.reports.formatting import plural


def subscription_note(runs: int) -> list[str]:
    note = f"Spend counts {plural(runs, 'run')} of coding agents at API prices. That is not what a subscription costs."
    return [note] if runs else []
