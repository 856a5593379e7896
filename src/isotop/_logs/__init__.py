"""Other tools' histories, read as `Usage`."""
