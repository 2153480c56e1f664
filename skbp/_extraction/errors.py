"""The errors of extraction."""


class ExtractionError(RuntimeError):
    """A model, a server or the cache failed. What was finished before it is kept in the cache."""


class Halted(KeyboardInterrupt):
    """Ends one model's work because the run is ending. To a back end it looks like Ctrl-C."""
