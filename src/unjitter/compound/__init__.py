"""The compound decision problem of Nogami (1975)."""
