"""Metering, and the record that it feeds. The standard library alone."""
