"""The live view in a window."""
