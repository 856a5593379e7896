"""The canyon's physics."""
