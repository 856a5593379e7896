"""The river's physics."""
