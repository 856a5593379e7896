"""Window, terminal and file output; input becomes actions."""
