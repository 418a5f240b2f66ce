"""Pure functions from a `Selection` of runs to frames and findings."""
