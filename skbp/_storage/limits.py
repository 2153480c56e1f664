"""How much the readers accept: well above real use, and below what exhausts a machine."""

from .errors import ReadError

MAX_BYTES = 2**30  # Of one file, also after decompression.
MAX_NESTING = 64
MAX_OPTIONS = 256
MAX_MODELS = 1_000
MAX_SCORES = 2**28  # Questions x models x options, and the cells of one table.


def check_size(name: object, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ReadError(
            f"{name}: over the limit of {MAX_BYTES / 2**20:g} MiB, uncompressed. Split it into "
            "several files."
        )


def check_shape(name: object, n_questions: int, n_models: int, n_options: int) -> None:
    for count, limit, what in (
        (n_models, MAX_MODELS, "models"),
        (n_options, MAX_OPTIONS, "options"),
        (n_questions * n_models * n_options, MAX_SCORES, "scores"),
    ):
        if count > limit:
            raise ReadError(
                f"{name}: {count:,} {what}, over the limit of {limit:,}. Check the layout, or "
                "split the data."
            )
