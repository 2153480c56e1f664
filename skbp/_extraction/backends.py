"""How a back end is found and built."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from ..backends import Backend as Backend
from ..backends import Batch as Batch
from ..backends import Request as Request
from ..backends import Score as Score


def make_backend(
    name: str, model: str, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Backend:
    """Build a back end from a model's options and those pool-wide defaults that it takes."""
    factory = _find(name)
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    known = [parameter.name for parameter in parameters]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not takes_any and (unknown := [key for key in options if key not in known]):
        raise ValueError(
            f"unknown setting {unknown[0]!r}. The {name} back end takes {', '.join(known)}; every "
            "model takes name, backend, template, examples, score and rotations."
        )
    shared = {key: value for key, value in defaults.items() if key in known and value is not None}
    backend: Backend = factory(model, **{**shared, **options})
    return backend


@cache
def _find(name: str) -> Any:
    installed = entry_points(group="skbp.extractors")
    if name not in installed.names:
        raise ValueError(
            f"there is no back end {name!r}. Choose from {sorted(installed.names)}, or install "
            "the package that provides it."
        )
    return installed[name].load()
