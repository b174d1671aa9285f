"""Between what users have (frames, dates, files) and the arrays of doubles that the core works on."""
