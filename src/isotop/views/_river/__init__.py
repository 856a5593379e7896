"""The parts of the river view."""
