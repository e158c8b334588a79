"""Users' text in a terminal."""


def printable(text: str) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
