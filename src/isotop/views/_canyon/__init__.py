"""The parts of the canyon view."""
