"""Which settings of a model a stranger's file may hold."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .errors import ReadError, brief

# These only choose, prompt and sample a local model. Any other setting needs trust, so that one
# which a back end gains later is covered too: it could run a stranger's code, or send a key and
# the questions to their server.
_HARMLESS = frozenset(
    """
    model name revision template examples score rotations instruction views samples temperature
    max_tokens seed stop chat system chat_template_kwargs thinking device device_map dtype
    max_memory quantization batch_tokens max_length head labels hypothesis
    """.split()  # noqa: SIM905
)


def check_trusted(file: object, attributes: Mapping[str, Any]) -> None:
    """Refuse an extractor or embedder whose models have settings that would act on the world."""
    for spec in _specs(list(attributes.values())):
        if risky := list(dict.fromkeys(_risky(spec))):
            raise ReadError(
                f"{file}: model {brief(spec['model'])} sets {brief(', '.join(risky))}. If you "
                "trust the file's author, load it with trust=True (--trust)."
            )


def _specs(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping) and "model" in value:
        yield value
    elif isinstance(value, list | tuple | np.ndarray):
        for item in value:
            yield from _specs(item)


def _risky(settings: Mapping[Any, Any]) -> Iterator[str]:
    yield from (str(key) for key, value in settings.items() if key not in _HARMLESS and value)
    views = settings.get("views")
    for view in views.values() if isinstance(views, Mapping) else views or ():
        if isinstance(view, Mapping):
            yield from _risky(view)
