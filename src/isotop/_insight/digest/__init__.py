"""What was unusual in a span of history, as sentences. docs/digest.md gives the rules."""
