"""The error of reading."""


class ReadError(ValueError):
    """A file cannot be read as asked. The message names the file, the place and the remedy."""


def brief(value: object) -> str:
    """Return a value as a message should quote it: short, and on one line."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 120 else f"{text[:117]}..."
