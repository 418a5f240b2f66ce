"""Divisions that return None, never 0 or infinity, when a figure is missing or the divisor is 0."""


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def relative_change(old: float | None, new: float | None) -> float | None:
    """0.35 is a rise of 35%."""
    return new / old - 1 if old and new is not None else None
