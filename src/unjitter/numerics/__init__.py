"""Compiling, threads, sorting and quadrature. No statistics."""
