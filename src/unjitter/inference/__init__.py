"""How sure the answers are, and whether the stated noise is believable."""
