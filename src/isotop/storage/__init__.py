"""The writer lock, the versioned land file and the chronicle."""
