"""The limits of the canyon's grids."""

LOWEST = -0.1
HIGHEST = 1.0
KINDS = 4
