"""Makes a file's name safe to show."""


def printable(text: str) -> str:
    """Spell out line breaks, terminal codes and changes of writing direction, so that the text cannot forge a line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
