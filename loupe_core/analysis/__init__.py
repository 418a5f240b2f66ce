"""Pure functions from a `Selection` of runs to numbers and facts. `reports/` puts them into words."""
