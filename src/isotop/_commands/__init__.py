"""The command line's options, and a module for each command."""
