"""From the plain data that names a pool to objects that can score."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .backends import Backend, make_backend
from .prompts import Prompter

ModelSpec = str | os.PathLike[str] | Mapping[str, Any]

_PROMPT_SETTINGS = ("template", "examples", "score", "rotations")


class Member(NamedTuple):
    """One model of a pool."""

    name: str
    prompter: Prompter
    backend: Backend
    settings: str  # What built the back end; equal settings may share a loaded model.


def pool_names(models: Sequence[ModelSpec]) -> list[str]:
    """Return the distinct name of every model."""
    if isinstance(models, str | Mapping | os.PathLike) or not len(models):
        raise ValueError("models must be a list of at least one hub name, folder or spec.")
    specs = [_as_mapping(spec, position) for position, spec in enumerate(models)]
    names = [str(spec.get("name", spec["model"])) for spec in specs]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} models are called {name!r}. Give each spec its own 'name'.")
    return names


def build_member(name: str, spec: ModelSpec, defaults: Mapping[str, Any]) -> Member:
    """Check one spec and build its prompter and back end, loading nothing."""
    options = _as_mapping(spec, 0)
    options.pop("name", None)
    model = options.pop("model")
    kind = options.pop("backend", "openai" if "base_url" in options else "transformers")
    try:
        prompter = Prompter(**{key: options.pop(key) for key in _PROMPT_SETTINGS if key in options})
        backend = make_backend(kind, model, options, defaults)
        if not prompter.by_letter and getattr(backend, "letters_only", False):
            raise ValueError(f"the {kind} back end cannot score text; use score='letters'.")
    except ValueError as error:
        raise ValueError(f"Model {name!r}: {error}") from error
    return Member(name, prompter, backend, repr((kind, model, sorted(options.items()), defaults)))


def _as_mapping(spec: ModelSpec, position: int) -> dict[str, Any]:
    mapping = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
    if not isinstance(mapping.get("model"), str | os.PathLike):
        raise ValueError(
            f"models[{position}] must be a hub name, a folder, or a dict whose 'model' is one. "
            "Save a loaded model with save_pretrained and pass its folder."
        )
    return {**mapping, "model": os.fspath(mapping["model"])}
