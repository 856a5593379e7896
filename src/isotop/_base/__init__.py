"""Errors, text, times, progress, signals and whole-file writes. The standard library alone."""
