"""The numerical core: windows, the exact solver, distributions and posteriors."""
