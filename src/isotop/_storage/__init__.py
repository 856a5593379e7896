"""The land file."""
