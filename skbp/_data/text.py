"""Users' text where a terminal or a plot will show it."""


def printable(text: object) -> str:
    """Replace control characters, which could move the cursor or restyle a terminal."""
    return "".join(character if character.isprintable() else " " for character in str(text))
