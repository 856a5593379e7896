"""Everything that is lettered over the land."""
