"""The canyon's past: dated strata, kept lands and charts."""
