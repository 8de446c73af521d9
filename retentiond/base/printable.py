"""Names come from users and agents, and must stay plain text on a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, direction overrides and bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
