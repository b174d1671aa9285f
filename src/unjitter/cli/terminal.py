"""Text on a terminal."""


def printable(text: str) -> str:
    """One line, in which nothing from a user's file can act as a control code."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
