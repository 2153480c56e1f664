"""The error of reading."""


class ReadError(ValueError):
    """A file cannot be read as asked. The message names the file, the place and the remedy."""

    __module__ = "skbp"
