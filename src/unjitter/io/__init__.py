"""Tables in files, the text in their cells, and saved fits."""
