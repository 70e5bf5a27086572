"""Other people's text, made safe to show."""


def printable(text: object) -> str:
    """Whoever submits to Ray chooses ids and names, which must not drive this terminal."""
    return "".join(filter(str.isprintable, str(text)))
