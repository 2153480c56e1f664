"""How a back end is found and built."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from .styles import SAMPLING_KEYS


def find_backend(backend: Any) -> Any:
    """Return the class that a spec's ``backend`` is, or names."""
    return backend if isinstance(backend, type) else _installed(str(backend))


@cache
def _installed(name: str) -> Any:
    installed = entry_points(group="skbp.extractors")
    if name not in installed.names:
        raise ValueError(
            f"there is no back end {name!r}. Choose from {sorted(installed.names)}, or install "
            "the package that provides it."
        )
    return installed[name].load()


@cache
def settings_of(factory: Any) -> tuple[list[str], bool]:
    """Return the settings that a back end names, and whether it takes any others too."""
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    return [parameter.name for parameter in parameters], takes_any


def backend_arguments(
    factory: Any, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a model's options, with those pool-wide defaults that its back end takes."""
    known, takes_any = settings_of(factory)
    if not takes_any and (unknown := [key for key in options if key not in known]):
        raise ValueError(
            f"unknown setting {unknown[0]!r}. Its back end takes {', '.join(known)}; every model "
            "takes name, backend, template, instruction, examples, score, rotations and views, and "
            f"with score='generate' also {', '.join(SAMPLING_KEYS)}."
        )
    shared = {key: value for key, value in defaults.items() if key in known and value is not None}
    return {**shared, **options}
