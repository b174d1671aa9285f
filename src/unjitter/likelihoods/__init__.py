"""What a row says of its true value, and what a distribution then says of the row."""
