"""The parser, and a module for each command, with its flags."""
