"""Which plot a process belongs to. Saved land depends on these rules."""
