"""Questions asked of the chronicle."""
