"""Scores as measures of runs. `Selection.run_scores` gives one value for each run and name."""

from loupe_core.schema.scores import Direction, usual_direction
from loupe_core.schema.settings import Settings

__all__ = ["Direction", "direction"]


def direction(name: str, settings: Settings) -> Direction | None:
    """1 if a higher value is better, -1 if a lower one is, and None if neither the settings nor the name say."""
    if stated := settings.scores.get(name):
        return 1 if stated.better == "higher" else -1
    return usual_direction(name)
