"""Recover true values, and their distribution, from measurements known only to within a window."""
