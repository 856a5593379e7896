"""The canyon's grid and its limits."""

SIZE = 256
LOWEST = -0.1
HIGHEST = 1.0
KINDS = 4
