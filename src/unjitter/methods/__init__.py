"""The ways to turn rows into a model of the true values."""
