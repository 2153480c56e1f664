"""The error of extraction."""


class ExtractionError(RuntimeError):
    """A model, a server or the cache failed. Scores finished before it are kept in the cache."""
