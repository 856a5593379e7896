"""A machine's own history as a desert canyon."""

__version__ = "0.1.0"
