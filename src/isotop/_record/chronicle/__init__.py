"""The chronicle's SQLite file: what each plot did, and when."""
