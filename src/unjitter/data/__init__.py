"""Between what users have (series, dates, large integers, groups) and flat arrays of doubles."""
