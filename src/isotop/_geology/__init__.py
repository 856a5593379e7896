"""Landscape physics on plain arrays. Knows no processes and no pixels."""
