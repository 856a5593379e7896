"""Opening any history to be read, and exporting one."""
