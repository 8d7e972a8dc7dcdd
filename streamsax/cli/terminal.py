"""Text from files and peers, made safe to print."""


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
