"""The list, the timeline and the digest as a display shows them, read from history."""
